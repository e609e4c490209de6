"""Denying one command some paths, as far as that cannot keep it from starting."""

import os
import re
import sys
from collections.abc import Sequence

from fable_runner.codex.config import Table
from fable_runner.codex.path_rules import DENY, READ, is_below, is_glob, is_within, judge

# Linux's sandbox holds a descriptor for each file, and gets the whole profile in one argument of at most 128 KiB.
_MOST_PATHS = 200
_MOST_BYTES = 24_000


def hideable(paths: Sequence[str], needed: Sequence[str]) -> list[str]:
    """`needed` are real paths without which no command starts. If there are too many, folders go first."""
    if sys.platform == "win32":  # there, a denial is written into the file's own access list
        return []
    real = {os.path.join(os.path.realpath(folder), name) for folder, name in map(os.path.split, paths)}
    safe = [path for path in real if _is_plain(path) and not any(is_within(each, path) for each in needed)]
    chosen: list[str] = []
    room = _MOST_BYTES
    for path in sorted(safe, key=lambda path: (not os.path.isdir(path), path)):
        room -= len(os.fsencode(path))
        if room < 0 or len(chosen) == _MOST_PATHS:
            break
        if not any(is_below(path, folder) for folder in chosen):
            chosen.append(path)
    return chosen


def hiding(filesystem: Table, paths: Sequence[str]) -> Table:
    """A rule inside a hidden folder would reopen a part of it, or need a mount point that cannot be made."""
    denied = [rule for rule, access in filesystem.items() if access == DENY]
    paths = [path for path in paths if not _would_nest(path, denied)]
    kept = {rule: access for rule, access in filesystem.items() if not any(is_within(rule, path) for path in paths)}
    return kept | dict.fromkeys(paths, DENY)


def _would_nest(path: str, denied: Sequence[str]) -> bool:
    """Codex 0.160 cannot start if one denied path lies in another, even if it is a glob that denies the inner one."""
    if any(is_below(path, rule) for rule in denied):
        return True
    from_above = [rule for rule in denied if is_glob(rule) and path.startswith(re.split(r"[*?[{]", rule)[0])]
    if not from_above:
        return False
    access = judge({":root": READ} | dict.fromkeys(from_above, DENY))
    return any(access(f"{parent}/{name}") == DENY for parent, _, names in os.walk(path) for name in names)


def _is_plain(path: str) -> bool:
    if is_glob(path) or not path.isprintable() or os.path.islink(path):
        return False
    return os.path.isdir(path) or os.path.isfile(path)
