"""A goal's turn has no prompt, so the first hook that it fires begins it. Every command of a goal runs this."""

import os

from fable_runner.codex.transcript import has_run_a_command, last_goal
from fable_runner.guards.event import Event, Reply, together
from fable_runner.system.memory import Memory, expire, session_file
lazy from fable_runner.guards import lost_ledger, request
lazy from fable_runner.guards.log import Log
lazy from fable_runner.guards.lost_ledger import keep_ledger
lazy from fable_runner.guards.turn_start import begin
lazy from fable_runner.spare import find_lost
lazy from fable_runner.system.lock import Lock

_LOCK_SECONDS = 25  # a command that was sent along with the first waits for the snapshot


def begin_once(event: Event, root: str | None, turn_id: str) -> Reply:
    if event.agent_id:
        return None
    event.turn_id = turn_id  # SessionStart's payload has none
    # Not in the log, and under the session's folder, since the turn may arm a project.
    memory = Memory(os.getcwd())
    name = session_file(event.session_id, "goal")
    if memory.load(name).get("turn") == turn_id:
        return None
    try:
        os.makedirs(memory.folder, 0o700, exist_ok=True)
        with Lock(memory.path(f"{name}.lock"), _LOCK_SECONDS):
            latest = memory.load(name)
            if latest.get("turn") == turn_id:
                return None
            set_at, objective = last_goal(event.get("transcript_path"))
            is_the_same_goal = latest.get("set_at") == set_at
            try:
                reply = _begin(event, root, objective, latest["turn"] if is_the_same_goal else None)
            finally:  # after the first command it would be too late to try again
                memory.save(name, {"turn": turn_id, "set_at": set_at})
    except OSError:  # the other hooks follow the turn as well as they can
        return None
    if not is_the_same_goal:
        expire()
    return reply


def _begin(event: Event, root: str | None, objective: str, turn_before: str | None) -> Reply:
    """`turn_before` is the same goal's last turn."""
    event_name = event.get("hook_event_name")
    # The goal gate is not trusted, and a snapshot taken now would pass the command's work off as the person's.
    is_late = event_name == "PostToolUse" or has_run_a_command(event.get("transcript_path"), event.turn_id)
    if root:
        _log_the_turn(event, root, turn_before, is_late)
    if is_late:
        return None
    lost = find_lost(os.getcwd())
    notice = lost_ledger.at_prompt(event, lost) if lost else None
    if event_name == "Stop":  # it cannot carry the rules, and this turn used no tool
        return notice
    return together(notice, request.at_turn_start(event, root, objective, event_name))


def _log_the_turn(event: Event, root: str, turn_before: str | None, is_late: bool) -> None:
    with Log(root, event.session_id) as log:
        previous = log.turn
    if previous.began.turn_id == event.turn_id:  # the person wrote before any tool ran
        return
    if not is_late:
        keep_ledger(root, event.session_id, event.turn_id)
        begin(event, root, question=False)
    with Log(root, event.session_id) as log:
        log.follow(event)
        # Only the person gives new holds: by a turn of their own in between, or by setting the goal again.
        if previous.began.turn_id == turn_before:
            log.append(*previous.holds)
