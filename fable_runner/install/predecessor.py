"""What SeireiA/fable-mode leaves in Codex's config.

It lives in the same folder as we do. Once that folder is ours its scripts are gone, Python exits 2, and Codex takes
that for "block", so that no turn can end.
"""

import re
from typing import Any

NAME = "SeireiA/fable-mode"
BEGIN = "# BEGIN fable-mode Codex hooks"
END = "# END fable-mode Codex hooks"
EARLIER_SWITCH = "# fable-mode previous features.hooks:"
PROFILE_HEADER = "# fable-mode managed strict runner profile"

_SCRIPT = r"[/\\]hooks[/\\]+fable_(profile_inject|spawn_guard|fail_streak|close_guard)\.py"
_RUNS_ITS_SCRIPT = re.compile(_SCRIPT + r"[\"']?\s*\Z")
_QUOTED = re.compile(r"\"[^\"]*\"|'[^']*'")


def is_its_hook(handler: Any) -> bool:
    """Known by the command, since other tools strip the markers."""
    if not isinstance(handler, dict):
        return False
    commands = [str(handler[key]) for key in ("command", "command_windows", "commandWindows") if key in handler]
    return any(_RUNS_ITS_SCRIPT.search(each) for each in commands) and not any(map(_does_more, commands))


def _does_more(command: str) -> bool:
    """Then it is the person's own work. A leading `&` is only how PowerShell calls a quoted program."""
    unquoted = _QUOTED.sub("", command).strip().removeprefix("&")
    return any(operator in unquoted for operator in ";&|\n")
