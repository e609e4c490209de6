"""Ways in which a card's work can reach a check past the files of a copy. A pass there then proves nothing."""

import os
import re
from collections.abc import Iterator
from pathlib import Path

from fable_runner.ledger.command_roles import program_name
from fable_runner.ledger.exit_status import Check
from fable_runner.ledger.nested import commands_in
from fable_runner.supplies.relocation import Relocation
from fable_runner.supplies.tool_files import read
from fable_runner.system.git import split
from fable_runner.system.shell import is_inside
from fable_runner.text import plain
from fable_runner.workspace import ignored
from fable_runner.workspace.copies import Copy

_READS_ONLY_FILES = re.compile(r"\b(grep|ls-files|diff --check)\b")
_PROSE = ("*.md", "*.rst", "*.txt", "*.log")


def unseen_work(check: Check, folder: str, began: float, changed: set[str]) -> str | None:
    """Why the work may lie where no snapshot has it. `changed` are the real paths of the files that one has."""
    for words in commands_in(check):
        if words and program_name(words[0]) == "git" and not _READS_ONLY_FILES.search(" ".join(words)):
            return "its check reads Git's history or index"
        for word in words:
            path = os.path.realpath(os.path.join(folder, os.path.expanduser(word))) if "\0" not in word else ""
            if began and path not in changed and os.path.isfile(path) and os.path.getmtime(path) > began:
                return f"{plain(word)} was written since, and no snapshot has that change"
    return None


def way_back(check: Check, copy: Copy) -> str | None:
    """What would lead the check from the copy to the person's files, which a trial must neither read nor write."""
    return next(_ways_back(check, copy), None)


def _ways_back(check: Check, copy: Copy) -> Iterator[str]:
    words = [each for command in commands_in(check) for each in (*command, ";")]
    yield from copy.supplies.ways_back(words, os.environ)
    for path in _links_to_the_original(copy):
        yield f"{plain(path)} is a link to the project itself"
    for path in _naming_the_original(copy):
        yield f"{plain(path)} names the project by its full path"


def _links_to_the_original(copy: Copy) -> Iterator[str]:
    links = (path for _, content, path in copy.trees.entries() if content.startswith(b"120000"))
    for path in links:
        target = os.path.realpath(os.path.join(copy.top, path))
        if is_inside(target, copy.original) and not is_inside(target, copy.top):
            yield path


def _naming_the_original(copy: Copy) -> Iterator[str]:
    not_prose = (f":(exclude){pattern}" for pattern in _PROSE)
    found = copy.trees.git(
        "grep", "-lzIF", "-e", copy.original, "--", ".", ":(exclude,glob)**/.fable/**", *not_prose, allow=1
    )
    listed = set(copy.supplies.paths).difference(copy.supplies.dependency_folders)
    settings = (path for path in ignored.files_of(Path(copy.top), listed) if not path.endswith(".md"))
    relocation = Relocation({copy.original: copy.top})
    for path in [*map(os.fsdecode, split(found)), *settings]:
        text = read(os.path.join(copy.top, path))
        if any(relocation.path(named) != named for named in relocation.paths_in(text)):
            yield path
