"""UserPromptSubmit: notes how the turn began, and gives the rules when the prompt names the mode."""

import os

from fable_runner.guards import naming, request
from fable_runner.guards.event import Event, Reply, together
from fable_runner.guards.request_record import Record
from fable_runner.guards.waiting import Heard
lazy from fable_runner.guards import lost_ledger, reminders
lazy from fable_runner.guards.turn_start import begin
lazy from fable_runner.spare import find_lost


def decide(event: Event, root: str | None) -> Reply:
    prompt = event.get("prompt")
    if event.agent_id:
        return None
    notice = _begin_turn(event, root, prompt) if root else None
    rules = request.at_turn_start(event, root, prompt, "UserPromptSubmit")
    if root or Record(event.session_id).words:  # a session that has named the mode may write cards in any turn
        Heard(event).add(prompt)
    return together(notice, rules)


def _begin_turn(event: Event, root: str, prompt: str) -> Reply:
    lost_ledger.keep_ledger(root, event.session_id, event.turn_id)
    current = begin(event, root, question=naming.is_question(prompt))
    lost = find_lost(os.getcwd())
    if lost:
        return lost_ledger.at_prompt(event, lost)
    return reminders.at_prompt(event, root, current) if current else None
