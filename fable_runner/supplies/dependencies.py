"""Applies the table of toolchains to a project's ignored paths."""

import os
import re
from collections.abc import Callable, Iterable, Sequence

from fable_runner.supplies.listed import is_covered
from fable_runner.system.walk import CACHES
from fable_runner.toolchains import TOOLCHAINS, Dependencies

KINDS = list(dict.fromkeys(toolchain.dependencies for toolchain in TOOLCHAINS if toolchain.dependencies))
_BUILD_MARKERS = [toolchain.build.marker for toolchain in TOOLCHAINS if toolchain.build]


def _any_of(globs: Iterable[str]) -> str:
    return "|".join(re.escape(glob).replace(r"\*", "[^/]*") for glob in globs) or "(?!)"


_NAMING_THE_PROJECT = re.compile(_any_of(glob for kind in KINDS for glob in kind.naming_the_project))


def may_name_the_project(path: str) -> bool:
    names = path.split("/")
    return any(_NAMING_THE_PROJECT.fullmatch(ending) for ending in (names[-1], "/".join(names[-2:])))


def kind_of(folder: str) -> Dependencies | None:
    for kind in KINDS:
        if kind.name == os.path.basename(folder.rstrip("/")):
            return kind
        if kind.marker and os.path.isfile(os.path.join(folder, kind.marker)):
            return kind
    return None


def is_built(top: str, path: str) -> bool:
    """Whether it is a build folder, or the file that marks one."""
    if os.path.basename(path) in _BUILD_MARKERS:
        return True
    return any(os.path.isfile(os.path.join(top, path, marker)) for marker in _BUILD_MARKERS)


def find(top: str, ignored: Sequence[str]) -> dict[str, Dependencies]:
    """The dependency folders, each with a slash at its end. One may be a link to a folder outside the project."""
    listed = set(ignored)
    # uv's environment ignores itself from within, so Git lists what it holds instead.
    parents = {os.path.dirname(path.rstrip("/")) for path in ignored} - {""}
    found: dict[str, Dependencies] = {}
    for path in sorted({path.rstrip("/") for path in ignored} | parents):
        folder = os.path.join(top, path)
        kind = kind_of(folder)
        if not kind or not os.path.isdir(folder) or is_covered(path, set(found)):
            continue
        if path in parents and not kind.name and _holds_source(top, path, listed):
            continue
        found[path + "/"] = kind
    return found


def _holds_source(top: str, folder: str, ignored: set[str]) -> bool:
    """As after `python -m venv backend`. A file such as .gitkeep does not count."""
    names = [name for name in os.listdir(os.path.join(top, folder)) if name not in CACHES and name[0] != "."]
    return not all(is_covered(f"{folder}/{name}", ignored) for name in names)


def run_time_test(folder: str, kind: Dependencies) -> Callable[[str], bool]:
    """Says of a path in `folder` whether it is one that merely running the project writes."""
    at_the_top = re.compile(rf"{re.escape(folder)}(?:{_any_of(kind.caches + kind.notes)})(?:/|$)")
    anywhere = set(CACHES)
    return lambda path: bool(at_the_top.match(path)) or not anywhere.isdisjoint(path.split("/"))
