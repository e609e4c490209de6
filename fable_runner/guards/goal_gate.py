"""PreToolUse for `update_goal`: a goal cannot be completed while Stop would hold. Each denial counts as a hold."""

import os

from fable_runner.errors import FableError
from fable_runner.guards import lost_ledger
from fable_runner.guards.event import Event, Reply, deny, tell_person
from fable_runner.guards.holding import LetGo
from fable_runner.guards.log import Log
from fable_runner.guards.messages import summary
from fable_runner.guards.review import review
from fable_runner.guards.stop import weigh
from fable_runner.proof.current import HOOK_SECONDS, ProjectFiles
from fable_runner.spare import find_lost

_STAYS_ACTIVE = "The goal stays active."


def decide(event: Event, root: str | None) -> Reply:
    is_completion = event.get("tool_name").endswith("update_goal") and event.get("status") == "complete"
    if event.agent_id or not is_completion:
        return None
    lost = find_lost(os.getcwd())
    if lost and (reply := lost_ledger.at_stop(event, lost)):
        return deny(f"{reply['reason']}\n{_STAYS_ACTIVE}") if "reason" in reply else reply
    if not root:
        return None

    with Log(root, event.session_id) as log:
        log.follow(event)
        files = ProjectFiles(root, seconds=HOOK_SECONDS)
        decision = weigh(event, log, files)
        if isinstance(decision, LetGo):
            return _tell_if_unproved(log, files, decision.notice)
        log.append(decision.fact)
        if not log.is_kept:  # denials that cannot be counted would never end
            return _tell_if_unproved(log, files, None)
        return deny(f"{decision.reason}\n{_STAYS_ACTIVE}")


def _tell_if_unproved(log: Log, files: ProjectFiles, notice: str | None) -> Reply:
    try:
        findings = review(log, files)
        if findings.current.is_proved and not findings.current.blocked:
            return None
        state = notice or summary(findings)
    except FableError, OSError:
        state = notice or "it cannot be checked"
    return tell_person(f"the goal is marked complete, but its round is not proved: {state}")
