"""What lies in a worktree beside the files of its snapshot. A check may end otherwise where that differs."""

import os
import posixpath
from collections.abc import Collection
from fnmatch import fnmatch

from fable_runner.supplies.listed import is_covered
from fable_runner.system.git import split
from fable_runner.system.trees import SKIP_CACHES, Trees

# Reports, and the files of editors. No check takes them as input.
_INERT = ("*.log", ".coverage", ".coverage.*", "coverage.xml", "htmlcov", ".idea", ".vscode", "*.swp", "*~")
_INSTALLED = "*.egg-info"  # an environment has the same in its dist-info
_PLACEHOLDERS = (".codex", ".agents", ".aws")


def extras(trees: Trees, supplied: Collection[str]) -> list[str]:
    """Ignored files and folders, such as a build's, and folders with no other file. A new copy has none of them."""
    listing = ("ls-files", "-z", "--others", "--directory", "--exclude-standard", *SKIP_CACHES, "--exclude=.fable")
    untracked = map(os.fsdecode, split(trees.git(*listing)))
    folders = [path for path in untracked if path.endswith("/") and _name(path) not in _PLACEHOLDERS]
    bare = [folder for folder in folders if not any(path.startswith(folder) for path in supplied)]
    given = set(supplied)
    return [path for path in [*trees.ignored(), *bare] if not is_covered(path, given) and not _is_inert(path)]


def _is_inert(path: str) -> bool:
    return any(fnmatch(_name(path), pattern) for pattern in (*_INERT, _INSTALLED))


def _name(path: str) -> str:
    return posixpath.basename(path.rstrip("/"))
