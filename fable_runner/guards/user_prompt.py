"""UserPromptSubmit: notes how the turn began, and points to the skill when the prompt names it."""

import os
import re

from fable_runner import places
from fable_runner.guards.event import Event, Reply, tell_model, together

# Codex itself injects the skill for `$fable-mode`, and a path that has the name in it is no request.
_NAMED = r"(?<![a-z$/\\])(fable|rigorous)[\s_-]*mode(?![a-z/\\])|严谨模式"
_MAY_ARM = rf"{_NAMED}|\$fable-mode"


def decide(event: Event, root: str | None) -> Reply:
    prompt = event.get("prompt")
    if not root and not event.agent_id and re.search(_MAY_ARM, prompt.lower()):
        from fable_runner.guards.start_keeping import at_unarmed_prompt

        at_unarmed_prompt(event, os.getcwd())
    notice = _begin_turn(event, root, prompt) if root and not event.agent_id else None
    return together(notice, _point_to_the_skill(prompt))


def _begin_turn(event: Event, root: str, prompt: str) -> Reply:
    from fable_runner.guards import lost_ledger
    from fable_runner.guards.turn_start import begin
    from fable_runner.spare import find_lost

    lost_ledger.keep_ledger(root, event.session_id, event.turn_id)
    begin(event, root, question=prompt.rstrip().endswith(("?", "？")))
    lost = find_lost(os.getcwd())
    return lost_ledger.at_prompt(event, lost) if lost else None


def _point_to_the_skill(prompt: str) -> Reply:
    if not re.search(_NAMED, prompt.lower()):
        return None
    skill = os.path.join(places.bundle(), "SKILL.md")
    return tell_model("UserPromptSubmit", f"If the person is asking for fable mode, read {skill} and follow it.")
