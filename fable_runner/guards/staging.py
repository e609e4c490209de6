"""Keeps the first ledger out of Git when one command both writes it and runs `git add`, with no hook in between.

`.fable/` cannot be made beforehand: `mkdir .fable` would fail, and a command that is refused would leave it behind.
"""

import os
import re
from fnmatch import fnmatch

from fable_runner import places
from fable_runner.errors import FableError
from fable_runner.guards.event import Event, Reply, deny
from fable_runner.system.memory import Memory, session_file
from fable_runner.system.shell import is_inside
lazy from fable_runner.system.git import Git

_GIT_ADD = r"\bgit(?:\.exe)?(?: +-[Cc] +\S+)* +add\b([^\n;&|]*)"
_LEDGER_LINE = r"(?m)^\s*([-*+] |SUITE:).*"  # in a here-document
_REASON = (
    "fable-mode: nothing was run, because `git add` would take the new ledger too. "
    "Run it again, and before `git add` write the one line `*` to .fable/.gitignore."
)


def decide(event: Event, root: str | None) -> Reply:
    """A command's words are only a sign of what it does, so a session is denied once."""
    folder = root or os.getcwd()
    if event.get("tool_name") != "Bash" or os.path.lexists(os.path.join(folder, places.LEDGER)):
        return None
    if not _adds_after_the_ledger(event.get("command"), folder) or not _git_would_see_it(folder):
        return None
    memory = Memory(folder)
    mark = session_file(event.session_id, "staging")
    if memory.load(mark) or not memory.save(mark, {"denied": True}):
        return None
    return deny(_REASON)


def _adds_after_the_ledger(command: str, folder: str) -> bool:
    before, _, after = command.partition("LEDGER.md")
    if ".fable" not in before or re.search(r"\.fable[/\\]\.gitignore", command):
        return False
    additions = re.findall(_GIT_ADD, re.sub(_LEDGER_LINE, "", after))
    return any(_takes_it_unasked(arguments, folder) for arguments in additions)


def _takes_it_unasked(arguments: str, folder: str) -> bool:
    """Someone who names `.fable` to `git add` means to track it."""
    if ".fable" in arguments:
        return False
    words = [word.strip("\"'()") for word in re.sub(r"\d?>.*", "", arguments).split()]
    if paths := [word for word in words if word and not word.startswith("-")]:
        return any(_may_cover_it(path, folder) for path in paths)
    return any(re.fullmatch(r"--all|-\w*A\w*", word) for word in words)


def _may_cover_it(path: str, folder: str) -> bool:
    is_unknown = path.startswith(("$", "`", "%", ":"))  # the shell or Git says what it stands for
    is_a_folder_above = is_inside(folder, os.path.realpath(os.path.join(folder, path)))
    return is_unknown or is_a_folder_above or fnmatch(places.LEDGER, path)


def _git_would_see_it(folder: str) -> bool:
    if not places.find_git_root(folder):
        return False
    try:
        return not Git(folder).line("check-ignore", "--no-index", places.LEDGER, allow=1)
    except FableError, OSError:
        return False
