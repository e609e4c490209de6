"""Keeps the first ledger out of Git when one command both writes it and runs `git add`, with no hook in between.

`.fable/` cannot be made beforehand: `mkdir .fable` would fail, and a command that is refused would leave it behind.
"""

import os
import re

from fable_runner import places
from fable_runner.errors import FableError
from fable_runner.guards.event import Event, Reply, deny
from fable_runner.system.memory import Memory, session_file
lazy from fable_runner.system.git import Git

_GIT_ADD = r"\bgit(?:\.exe)?(?: +-[Cc] +\S+)* +add\b([^\n;&|]*)"
_REASON = (
    "fable-mode: nothing was run, because `git add` would take the new ledger too. "
    "Run it again, and before `git add` write the one line `*` to .fable/.gitignore."
)


def decide(event: Event, root: str | None) -> Reply:
    """A command's words are only a sign of what it does, so a session is denied once."""
    folder = root or os.getcwd()
    if event.get("tool_name") != "Bash" or os.path.lexists(os.path.join(folder, places.LEDGER)):
        return None
    if not _adds_after_the_ledger(event.get("command")) or not _git_would_see_it(folder):
        return None
    memory = Memory(folder)
    mark = session_file(event.session_id, "staging")
    if memory.load(mark) or not memory.save(mark, {"denied": True}):
        return None
    return deny(_REASON)


def _adds_after_the_ledger(command: str) -> bool:
    """Someone who names `.fable` to `git add` means to track it."""
    before, _, after = command.partition("LEDGER.md")
    if ".fable" not in before or re.search(r"\.fable[/\\]\.gitignore", command):
        return False
    return any(".fable" not in paths for paths in re.findall(_GIT_ADD, after))


def _git_would_see_it(folder: str) -> bool:
    if not places.find_git_root(folder):
        return False
    try:
        return not Git(folder).line("check-ignore", "--no-index", places.LEDGER, allow=1)
    except FableError, OSError:
        return False
