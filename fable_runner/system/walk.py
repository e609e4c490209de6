"""Lists a project's files where there is no Git repository to ask."""

import os
import re
from collections.abc import Iterator
from itertools import islice

from fable_runner.system.deadline import Deadline

# What running a check leaves behind.
CACHES = ("__pycache__", ".pytest_cache", ".mypy_cache", ".ruff_cache", ".DS_Store")
SKIPPED = {*CACHES, ".git", ".hg", ".svn", ".fable", "node_modules", ".venv"}
_WILDCARDS = {"**/": "(?:.*/)?", "/**": "/.*", "*": "[^/]*", "?": "[^/]"}
Rule = tuple[re.Pattern[str], bool]


class TooManyFiles(Exception):
    pass


def walk(root: str, deadline: Deadline | None = None, most_entries: int | None = None) -> Iterator[str]:
    """Paths from `root`, with forward slashes, less what `.gitignore` files leave out."""
    pending: list[tuple[str, list[Rule]]] = [("", [])]
    seen = 0
    while pending:
        if deadline:
            deadline.check()
        prefix, inherited = pending.pop()
        rules = _read_rules(root, prefix) + inherited
        entries = _entries(os.path.join(root, prefix), most_entries)
        seen += len(entries)
        if most_entries and seen >= most_entries:
            raise TooManyFiles
        for entry in entries:
            is_folder = entry.is_dir(follow_symlinks=False)
            path = prefix + entry.name + "/" * is_folder
            if entry.name in SKIPPED or next((ignore for rule, ignore in rules if rule.fullmatch(path)), False):
                continue
            if is_folder:
                pending.append((path, rules))
            else:
                yield path


def _entries(folder: str, most: int | None) -> list[os.DirEntry[str]]:
    try:
        with os.scandir(folder) as entries:
            return list(islice(entries, most))
    except OSError:  # it is closed to us, or is no folder any more
        return []


def _read_rules(root: str, prefix: str) -> list[Rule]:
    """The last line of the file comes first, since it wins."""
    path = os.path.join(root, prefix, ".gitignore")
    if not os.path.isfile(path):  # opening a pipe would wait for a writer
        return []
    try:
        with open(path, encoding="utf-8-sig", errors="replace") as file:
            lines = [line.rstrip() for line in file]
    except OSError:
        return []
    return [(_compile(prefix, line.removeprefix("!")), line[0] != "!") for line in lines[::-1] if line[:1] not in "#"]


def _compile(prefix: str, pattern: str) -> re.Pattern[str]:
    anywhere = "" if "/" in pattern.rstrip("/") else _WILDCARDS["**/"]
    tokens = re.findall(r"\*\*/|/\*\*$|\[!?[\w.-]+\]|\\?.", pattern.strip("/"))
    body = "".join(_translate(token) for token in tokens)
    try:
        return re.compile(re.escape(prefix) + anywhere + body + ("/" if pattern.endswith("/") else "/?"))
    except re.error:  # such as [z-a], which matches nothing in Git either
        return re.compile("(?!)")


def _translate(token: str) -> str:
    if token[0] == "[" and len(token) > 1:
        return token.replace("[!", "[^")
    return _WILDCARDS.get(token) or re.escape(token[-1])
