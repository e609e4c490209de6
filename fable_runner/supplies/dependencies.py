"""Applies the table of toolchains to a project's ignored paths."""

import os
import re
from collections.abc import Callable, Iterable, Sequence

from fable_runner.supplies.listed import folders_above, is_covered, outermost
from fable_runner.supplies.tool_files import names_in
from fable_runner.system.walk import CACHES
from fable_runner.toolchains import TOOLCHAINS, Dependencies

KINDS = list(dict.fromkeys(toolchain.dependencies for toolchain in TOOLCHAINS if toolchain.dependencies))
BUILD_MARKERS = [toolchain.build.marker for toolchain in TOOLCHAINS if toolchain.build]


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
    if os.path.basename(path) in BUILD_MARKERS:
        return True
    return any(os.path.isfile(os.path.join(top, path, marker)) for marker in BUILD_MARKERS)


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
    """As after `python -m venv backend`."""
    return not all(is_covered(f"{folder}/{name}", ignored) for name in _telling_names(os.path.join(top, folder)))


def _telling_names(folder: str) -> set[str]:
    """A file such as .gitkeep says nothing of what a folder is for."""
    return {name for name in names_in(folder) if name not in CACHES and name[0] != "."}


def installed_among(top: str, untracked: Iterable[str]) -> list[str]:
    """The folders on these paths that hold dependencies and nothing else, whether or not they are ignored."""
    folders = {folder for path in untracked for folder in folders_above(path)}
    return outermost({folder for folder in folders if _is_only_installed(os.path.join(top, folder))})


def _is_only_installed(folder: str) -> bool:
    kind = kind_of(folder)
    if kind and kind.marker:
        return _telling_names(folder) <= {kind.marker, *kind.entries}
    return kind is not None


def run_time_test(folder: str, kind: Dependencies) -> Callable[[str], bool]:
    """Says of a path in `folder` whether it is one that merely running the project writes."""
    at_the_top = re.compile(rf"{re.escape(folder)}(?:{_any_of(kind.caches + kind.notes)})(?:/|$)")
    anywhere = set(CACHES)
    return lambda path: bool(at_the_top.match(path)) or not anywhere.isdisjoint(path.split("/"))
