"""UserPromptSubmit: notes how the turn began, and points to the skill when the prompt names it."""

import os
import re

from fable_runner import places
from fable_runner.guards.event import Event, Reply, tell_model

# Codex itself injects the skill for `$fable-mode`, and a path that has the name in it is no request.
_NAMED = r"(?<![a-z$/\\])(fable|rigorous)[\s_-]*mode(?![a-z/\\])|严谨模式"


def decide(event: Event, root: str | None) -> Reply:
    prompt = event.get("prompt")
    if root and not event.agent_id:
        from fable_runner.guards.turn_start import begin

        begin(event, root, question=prompt.rstrip().endswith(("?", "？")))
    if not re.search(_NAMED, prompt.lower()):
        return None
    skill = os.path.join(places.bundle(), "SKILL.md")
    return tell_model("UserPromptSubmit", f"If the person is asking for fable mode, read {skill} and follow it.")
