"""How one Linux sandbox keeps another from starting.

While it runs, a sandbox keeps an empty placeholder for each missing path that it guards. That may appear or vanish
just as another sandbox mounts it, or lists its folder.
"""

import os
import re
from collections.abc import Callable

# The placeholder for any other name is a file.
PLACEHOLDER_FOLDERS = (".git", ".codex", ".agents", ".aws")

# What the system says of a path that has changed since it was looked at. A mount point that is gone cannot be made
# again in a folder that is already read-only.
_PATH_CHANGED = "(?:no such file|file exists|not a directory|is a directory|read-only file system)"
SIGNS = (
    rf"bwrap: can't (?!chdir).*{_PATH_CHANGED}",
    r"bwrap: can't (?:find source|get type|bind)",
    rf"bubblewrap command: .*(?:{_PATH_CHANGED}|mount source (?:moved|changed))",
    r"unreadable glob .*no such file",
)
# How the lines begin that a sandbox prints when it does not start.
_START_FAILURE = ("bwrap: ", "error building bubblewrap command: ")
_BESIDE_A_START_FAILURE = ("rg: ", "warning: ")
_MOST_STARTS = 3


def may_be_a_placeholder(path: str) -> bool:
    try:
        if os.path.isdir(path):
            return os.path.basename(path) in PLACEHOLDER_FOLDERS and not os.listdir(path)
        return os.path.isfile(path) and os.path.getsize(path) == 0
    except OSError:
        return False


def start_again_if_lost[T](start: Callable[[], T], failure_output: Callable[[T], str]) -> T:
    """`failure_output` is empty for a command that passed."""
    for _ in range(_MOST_STARTS):
        result = start()
        if not _was_lost(failure_output(result)):
            break
    return result


def _was_lost(output: str) -> bool:
    """If so, its command was never started. Any other output shows that it was, and that it may be quoting."""
    lines = [line for line in output.lower().splitlines() if line and not line.startswith(_BESIDE_A_START_FAILURE)]
    if not all(line.startswith(_START_FAILURE) for line in lines):
        return False
    return any(re.search(sign, line) for sign in SIGNS for line in lines)
