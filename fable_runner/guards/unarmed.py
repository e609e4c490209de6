"""The hooks of a session with no `.fable/`, once a quick look has found that there may be something to say."""

import os

from fable_runner import places
from fable_runner.guards.event import Event, Reply, together
from fable_runner.guards.unguarded import warn
lazy from fable_runner.guards import lost_ledger, user_prompt
lazy from fable_runner.guards.arming import keep_unseen_ledger
lazy from fable_runner.guards.plan_gate import before_arming
lazy from fable_runner.spare import Spare, find_lost


def decide(guard: str, event: Event, folder: str) -> Reply:
    if os.environ.get(places.CHILD_VARIABLE) == "1":
        return None
    match guard:
        case "user_prompt":
            return _at_prompt(event, folder)
        case "stop":
            return _at_stop(event, folder)
        case "plan_gate":
            return _at_patch(event, folder)
    return warn(guard, event, folder)


def _at_prompt(event: Event, folder: str) -> Reply:
    rules = user_prompt.decide(event, None)
    if not places.is_near_a_known_project(folder):
        return rules
    lost = _find_lost(event, folder)
    notice = lost_ledger.at_prompt(event, lost) if lost else None
    return together(together(notice, warn("user_prompt", event, folder)), rules)


def _at_stop(event: Event, folder: str) -> Reply:
    lost = _find_lost(event, folder)
    return lost_ledger.at_stop(event, lost) if lost else None


def _find_lost(event: Event, folder: str) -> Spare | None:
    keep_unseen_ledger(folder, event.session_id)
    return find_lost(folder)


def _at_patch(event: Event, folder: str) -> Reply:
    if b"LEDGER.md" not in event.payload:
        return None
    return before_arming(event, folder)
