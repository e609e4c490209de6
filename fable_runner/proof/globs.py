"""What a `protect` pattern means. It is Git's glob, but goes by name, since Git cannot match a file that is gone."""

import posixpath
import re
from collections.abc import Iterable

_WILDCARD = re.compile(r"((?<![^/])\*\*/|(?<![^/])\*\*$|\*|\?|\[[!^]?\w[\w-]*\])")
_WILDCARDS = {"**/": "(?:.*/)?", "**": ".*", "*": "[^/]*", "?": "[^/]"}


def as_glob(written: str) -> str:
    pattern = written.replace("\\", "/").removeprefix("./")
    at_any_depth = "*" in pattern and "/" not in pattern
    return f"**/{pattern}" if at_any_depth else pattern


def protected_by(patterns: Iterable[str], folder: str) -> re.Pattern[str]:
    """It matches paths from the Git root. The patterns start at `folder`, whose own name is no glob."""
    regexes = []
    for pattern in patterns:
        glob = posixpath.normpath(posixpath.join(folder, as_glob(pattern)))
        prefix = f"{folder}/" if glob.startswith(f"{folder}/") else ""
        regexes.append(f"{re.escape(prefix)}(?:{_as_regex(glob.removeprefix(prefix))})")
    return _either(regexes)


def any_of(globs: Iterable[str]) -> re.Pattern[str]:
    return _either(map(_as_regex, globs))


def _either(regexes: Iterable[str]) -> re.Pattern[str]:
    return re.compile("|".join(regexes) or "(?!)", re.DOTALL)


def _as_regex(glob: str) -> str:
    """As Git reads it: a plain name stands for all that is below it too."""
    if glob == ".":
        return ".*"
    plain = re.escape(glob) + "(?:/.*)?"
    pieces = _WILDCARD.split(glob)
    if len(pieces) == 1:
        return plain
    pieces[::2] = map(re.escape, pieces[::2])
    pieces[1::2] = [_WILDCARDS.get(piece) or _as_class(piece) for piece in pieces[1::2]]
    return f"{plain}|{''.join(pieces)}"


def _as_class(written: str) -> str:
    pattern = written.replace("[!", "[^")
    try:
        re.compile(pattern)
    except re.error:  # such as [user-id], whose range runs backwards
        return re.escape(written)
    return pattern
