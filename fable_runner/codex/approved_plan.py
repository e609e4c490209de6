"""The prompt that "clear context and implement" sends. Only the plan's text ties its session to the one before."""

import os

from fable_runner import places
from fable_runner.errors import FableError
from fable_runner.system.files import read_text
from fable_runner.system.shell import is_inside

_BEFORE_PATH = "Read the approved plan at "
_AFTER_PATH = " and implement it."
_BEFORE_TEXT = "A previous agent produced the plan below"  # Codex 0.160


def approved_plan(prompt: str) -> str:
    """Empty for any other prompt."""
    if prompt.startswith(_BEFORE_TEXT):
        return prompt.partition("\n\n")[2]
    if not prompt.startswith(_BEFORE_PATH):
        return ""
    path = prompt.removeprefix(_BEFORE_PATH).rpartition(_AFTER_PATH)[0]
    try:
        if is_inside(os.path.realpath(path), os.path.realpath(places.codex_home())):
            return read_text(path, "the plan", places.MOST_LEDGER_BYTES)
    except FableError, OSError, ValueError:
        pass
    return ""
