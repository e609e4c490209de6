"""UserPromptSubmit: notes how the turn began, and gives the rules when the prompt names the mode."""

import os

from fable_runner.guards import naming, request
from fable_runner.guards.event import Event, Reply, together


def decide(event: Event, root: str | None) -> Reply:
    prompt = event.get("prompt")
    notice = _begin_turn(event, root, prompt) if root and not event.agent_id else None
    return together(notice, request.at_turn_start(event, root, prompt, "UserPromptSubmit"))


def _begin_turn(event: Event, root: str, prompt: str) -> Reply:
    from fable_runner.guards import lost_ledger
    from fable_runner.guards.turn_start import begin
    from fable_runner.spare import find_lost

    lost_ledger.keep_ledger(root, event.session_id, event.turn_id)
    begin(event, root, question=naming.is_question(prompt))
    lost = find_lost(os.getcwd())
    return lost_ledger.at_prompt(event, lost) if lost else None
