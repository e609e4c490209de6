"""The filesystem rules of a permission profile, and what they say of a path."""

import glob
import os
import re
import sys
from collections.abc import Callable, Iterable
from functools import cache
from itertools import dropwhile

READ, WRITE, DENY = "read", "write", "deny"
Rules = dict[str, str]  # a path or a glob, with forward slashes, and its access
_WEAKEST_FIRST = (READ, WRITE, DENY)
_GLOB_PIECE = re.compile(r"(?<=/)\*\*/|(?<=/)\*\*$|\[[!^]?\]?[^\]]*\]|\{[^{}]*\}|.", re.DOTALL)
_WILDCARDS = {"**/": "(?:.*/)?", "**": ".*", "*": "[^/]*", "?": "[^/]"}
_IGNORES_CASE = sys.platform in ("win32", "darwin")


def slashed(path: str) -> str:
    return path.replace(os.sep, "/")


def is_glob(path: str) -> bool:
    return any(character in path for character in "*?[]")


def is_below(path: str, folder: str) -> bool:
    return path.startswith(folder.rstrip("/") + "/")


def is_within(path: str, folder: str) -> bool:
    return path == folder or is_below(path, folder)


def as_globs(path: str) -> list[str]:
    """Globs for the file at `path`, and for the files in a folder there."""
    last = f"[{path[-1]}]" if path[-1].isalnum() else "?"
    return [path[:-1] + last, f"{path}/**/*"]


def wild_part(pattern: str) -> list[str]:
    """Its names, from the first that has a wildcard."""
    return list(dropwhile(lambda name: not is_glob(name), pattern.split("/")))


def combined(*sets: Rules) -> Rules:
    """Of two rules for one path, Codex keeps deny over write, and write over read."""
    rules: Rules = {}
    for each in sets:
        for path, access in each.items():
            rules[path] = max(access, rules.get(path, access), key=_WEAKEST_FIRST.index)
    return rules


def only(access: str, rules: Rules) -> Rules:
    return {path: access for path in rules if rules[path] == access}


def without_writes(rules: Rules) -> Rules:
    return rules | dict.fromkeys(only(WRITE, rules), READ)


def anchored(relative: Rules, folder: str) -> Rules:
    base = _as_rule(folder)
    rules = {base if path == "." else f"{base}/{path}": access for path, access in relative.items()}
    if not is_glob(base):
        return rules
    # Codex takes a folder with brackets in its name for a glob, and a glob can only deny files.
    denied = only(DENY, rules)
    return denied | {f"{path}/**": DENY for path in denied if not is_glob(path.removeprefix(base))}


def within(rules: Rules, folder: str) -> Rules:
    """The rules for `folder` and what is in it, relative to it."""
    prefix = _as_rule(folder) + "/"
    inside = {path: access for path, access in rules.items() if (path + "/").startswith(prefix)}
    return {path[len(prefix) :] or ".": access for path, access in inside.items()}


def with_real_paths(rules: Rules) -> Rules:
    """A rule may name the project through a link."""
    real = [{slashed(os.path.realpath(path)): access} for path, access in rules.items() if os.path.isabs(path)]
    return combined(rules, *real)


def judge(rules: Rules) -> Callable[[str], str]:
    """Gives the access to an absolute path. A glob that matches decides, and otherwise the nearest rule above it."""
    fold = str.lower if _IGNORES_CASE else str
    exact = {fold(path).rstrip("/"): access for path, access in rules.items() if not is_glob(path)}
    matches_a_glob = _any_of(fold(path) for path in only(DENY, rules) if is_glob(path)).fullmatch
    everywhere = rules.get(":root", DENY)

    @cache
    def of_folder(folder: str) -> str:
        if folder in exact:
            return exact[folder]
        return of_folder(folder.rpartition("/")[0]) if folder else everywhere

    def access(path: str) -> str:
        path = fold(path)
        if matches_a_glob(path):
            return DENY
        return exact.get(path) or of_folder(path.rpartition("/")[0])

    return access


def _as_rule(folder: str) -> str:
    return glob.escape(slashed(folder)).rstrip("/")


def _any_of(globs: Iterable[str]) -> re.Pattern[str]:
    return re.compile("|".join(map(_regex, globs)) or "(?!)", re.DOTALL)


def _regex(pattern: str) -> str:
    return "".join(map(_piece_regex, _GLOB_PIECE.findall(pattern)))


def _piece_regex(piece: str) -> str:
    if piece in _WILDCARDS:
        return _WILDCARDS[piece]
    if len(piece) == 1:
        return re.escape(piece)
    inner = piece[1:-1]
    if piece.startswith("{"):
        return f"(?:{'|'.join(map(_regex, inner.split(',')))})"
    negation = "^" if inner.startswith(("!", "^")) else ""
    members = re.escape(inner[len(negation) :]).replace(r"\-", "-")
    try:
        return re.compile(f"[{negation}{members}]").pattern
    except re.error:  # such as [z-a]; denying too much is the safe mistake
        return "[^/]"
