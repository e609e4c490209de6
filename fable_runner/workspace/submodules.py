"""A new worktree has its submodules empty. Workers get a copy to read; an edit there could not land."""

import os
import shutil
import zlib
from collections.abc import Callable
from pathlib import Path

from fable_runner.system.files import remove_tree, stamp
from fable_runner.system.trees import Trees
from fable_runner.system.walk import walk


def copy(project: str, trees: Trees, is_denied: Callable[[str], bool]) -> list[str]:
    paths = [path for path in trees.submodules() if Path(project, path).is_dir()]

    def left_out(folder: str, names: list[str]) -> list[str]:
        within = Path(folder).relative_to(project)
        return [name for name in names if name == ".git" or is_denied((within / name).as_posix())]

    for path in paths:
        remove_tree(os.path.join(trees.folder, path))
        shutil.copytree(Path(project, path), Path(trees.folder, path), symlinks=True, ignore=left_out)
    return paths


def digest(trees: Trees, submodule: str) -> int:
    folder = os.path.join(trees.folder, submodule)
    return zlib.crc32(repr([(path, stamp(os.path.join(folder, path))) for path in sorted(walk(folder))]).encode())
