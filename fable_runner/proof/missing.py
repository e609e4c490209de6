"""Reads from a failed check's output what it could not find."""

import os
import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from fable_runner.proof.check import Outcome, Result
from fable_runner.workspace.copies import Copy

_NOT_FOUND = re.compile(
    r"no such file|not a directory|ENOENT|does not exist|not found|can(?:not|'t) (?:find|open)|could not (?:find|load)"
    r"|failed to (?:read|load|open|change working directory)",
    re.IGNORECASE,
)
_PATH = re.compile(r"""(?:\b[A-Za-z]:)?[^\s'"`:,()]+""")
_QUOTED = re.compile(r"""(['"`])([^'"`]+)\1""")
_MODULE = re.compile(r"No module named '([\w.]+)'")
_NAME_IN_PACKAGE = re.compile(r"cannot import name '(\w+)' from (?:partially initialized module )?'([\w.]+)'")
_PACKAGE = re.compile(r": ([\w.-]+): (?:command )?not found|Cannot find (?:package|module) '((?:@[\w.-]+/)?\w[\w.-]+)")


class Package(NamedTuple):
    name: str
    line: str


def package_line(output: str) -> str | None:
    """The first line that misses a program, or an import that is not a path."""
    return next((line for line in output.splitlines() if _PACKAGE.search(line) or _MODULE.search(line)), None)


def package(output: str) -> Package | None:
    """The first that is missed by name. A Python import does not name its package."""
    for line in output.splitlines():
        if found := _PACKAGE.search(line):
            return Package(found[1] or found[2], line)
    return None


def left_out_path(words: Sequence[str], result: Result, folder: str, copy: Copy) -> str | None:
    """What the check missed that the original has, and Git does not carry. It is from the root, as Git lists it."""
    program = [result.subject] if result.outcome is Outcome.NO_PROGRAM else []
    names = dict.fromkeys([*program, *_names_not_found(result.output, copy.top, words)])
    paths = [path for name in names if (path := _only_in_the_original(name, folder, copy))]
    modules = _modules_not_found(result.output)
    if not paths and not modules:
        return None
    if outside := [path for path in paths if path.startswith("../")]:
        return outside[0]
    for left_out in copy.left_out():
        if any(_is_or_holds(left_out, path) for path in paths) or _is_one_of(left_out, modules):
            return None if os.path.lexists(os.path.join(copy.top, left_out)) else left_out
    return None


def _names_not_found(output: str, top: str, words: Sequence[str]) -> Iterator[str]:
    """A bare word counts only where it stands as a name: in quotes, or beside a colon. `words` are the check's."""
    for line in filter(_NOT_FOUND.search, output.splitlines()):
        yield from (found[2] for found in _QUOTED.finditer(line))
        yield from (word for word in words if " " in word and word in line)
        line = line.replace(top, "\0")  # it may have spaces in it
        for found in _PATH.finditer(line):
            is_a_path = re.search(r"[./\\]\w", found[0])
            if is_a_path or line.startswith(": ", found.end()):
                yield found[0].replace("\0", top).rstrip(".")


def _only_in_the_original(name: str, folder: str, copy: Copy) -> str | None:
    in_the_copy = os.path.normpath(os.path.join(folder, name))
    if os.path.splitdrive(in_the_copy)[0] != os.path.splitdrive(copy.top)[0] or os.path.lexists(in_the_copy):
        return None
    path = os.path.relpath(in_the_copy, copy.top).replace(os.sep, "/")
    is_far_away = os.path.isabs(name) and path.startswith("../../")  # then it was never relative to the project
    return path if not is_far_away and os.path.lexists(os.path.join(copy.original, path)) else None


def _is_or_holds(listed: str, path: str) -> bool:
    return f"{path}/".startswith(listed) if listed.endswith("/") else path == listed


def _modules_not_found(output: str) -> list[str]:
    """Python's, as paths with no ending."""
    names = _MODULE.findall(output) + [f"{package}.{name}" for name, package in _NAME_IN_PACKAGE.findall(output)]
    return [name.replace(".", "/") for name in names]


def _is_one_of(path: str, modules: list[str]) -> bool:
    """A generated `_version.py`, or an extension that was built in place."""
    return any(re.search(rf"(^|/){module}\.(py|([\w-]+\.)?(so|pyd))$", path) for module in modules)
