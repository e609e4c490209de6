"""Lists a project's files where there is no Git repository to ask."""

import os
import re
from collections.abc import Iterator

# What running a check leaves behind.
CACHES = ("__pycache__", ".pytest_cache", ".mypy_cache", ".ruff_cache", ".DS_Store")
_SKIPPED = {*CACHES, ".git", ".hg", ".svn", ".fable", "node_modules", ".venv"}
_WILDCARDS = {"**/": "(?:.*/)?", "/**": "/.*", "*": "[^/]*", "?": "[^/]"}
Rule = tuple[re.Pattern[str], bool]


def walk(root: str) -> Iterator[str]:
    """Paths from `root`, with forward slashes, less what `.gitignore` files leave out."""
    pending: list[tuple[str, list[Rule]]] = [("", [])]
    while pending:
        prefix, inherited = pending.pop()
        rules = _read_rules(root, prefix) + inherited
        try:
            entries = list(os.scandir(os.path.join(root, prefix)))
        except (PermissionError, FileNotFoundError):
            continue
        for entry in entries:
            is_folder = entry.is_dir(follow_symlinks=False)
            path = prefix + entry.name + "/" * is_folder
            if entry.name in _SKIPPED or next((ignore for rule, ignore in rules if rule.fullmatch(path)), False):
                continue
            if is_folder:
                pending.append((path, rules))
            else:
                yield path


def _read_rules(root: str, prefix: str) -> list[Rule]:
    """The last line of the file comes first, since it wins."""
    try:
        with open(os.path.join(root, prefix, ".gitignore"), encoding="utf-8-sig", errors="replace") as file:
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
