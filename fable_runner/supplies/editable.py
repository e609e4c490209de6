"""The ignored files that an editable install made in the project, and without which it cannot be imported."""

import os
import re
from collections.abc import Iterable, Iterator, Sequence

from fable_runner.supplies.listed import folders_above, is_covered, path_within
from fable_runner.supplies.python_environments import Environment, pointers
from fable_runner.supplies.tool_files import matching, read

_LINK_TREE = "__editable__."  # setuptools' strict mode imports from such a folder under build/
_VERSION_FILE = re.compile(r"""\b(?:write[-_]to|version[-_]file)["']?\s*[=:]\s*["']([^"']+)["']""")


def generated(top: str, ignored: Sequence[str], environments: Iterable[Environment]) -> list[str]:
    found = (path_within(top, path) for environment in environments for path in _pointed_at(environment))
    listed = set(ignored)
    version_files = [path for path in ignored if path.endswith(".py") and _is_version_file(top, path)]
    return version_files + [path for path in found if path and is_covered(path, listed)]


def _pointed_at(environment: Environment) -> Iterator[str]:
    for pointer, named in pointers(environment):
        if pointer.endswith(".egg-link"):  # only this old kind keeps its metadata beside the source
            yield from matching(os.path.realpath(named), "*.egg-info")
        elif is_link_tree(named):
            yield os.path.realpath(named)


def is_link_tree(path: str) -> bool:
    return os.path.basename(path).startswith(_LINK_TREE) and os.path.isdir(path)


def _is_version_file(top: str, path: str) -> bool:
    """Whether setuptools-scm or hatch-vcs is told to write it."""
    for folder in ("", *folders_above(path)):
        for name in ("pyproject.toml", "setup.py"):
            if path.removeprefix(folder) in _VERSION_FILE.findall(read(os.path.join(top, folder, name))):
                return True
    return False
