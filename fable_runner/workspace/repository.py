"""The project's repository, and the folders in it that a task may name."""

import os
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from fable_runner import places
from fable_runner.errors import FableError
from fable_runner.setback import Setback
from fable_runner.system.git import Git
from fable_runner.system.shell import is_inside


class Location(NamedTuple):
    folder: str  # its real path
    top: str  # the root of its worktree

    def if_gone(self) -> Setback | None:
        if os.path.realpath(self.folder) == self.folder and os.path.isdir(self.folder):
            return None
        name = os.path.relpath(self.folder, self.top)
        return Setback(f"its workspace, {name}, was removed or replaced during the run")


class Repository:
    def __init__(self, root: str) -> None:
        top = places.find_git_root(root)
        if top is None:
            raise FableError(f"the runner needs a Git repository, and {root} is not in one; run `git init` there")
        self.root, self.top = root, os.path.realpath(top)
        self.within = os.path.relpath(os.path.realpath(root), self.top)  # the project, as a workspace
        self._located: dict[str, Location] = {}

    @cached_property
    def worktrees(self) -> set[str]:
        lines = Git(self.top).line("worktree", "list", "--porcelain").split("\n")
        return {os.path.realpath(line.removeprefix("worktree ")) for line in lines if line.startswith("worktree ")}

    @cached_property
    def common_dir(self) -> Path:
        """The Git folder that all of its worktrees share."""
        return Path(self.top, Git(self.top).line("rev-parse", "--git-common-dir")).resolve()

    def locate(self, workspace: str, must_exist: bool = False) -> Location:
        """It need not exist, since a later card may have removed it."""
        if workspace not in self._located:
            folder = self._resolve(workspace)
            if must_exist and not os.path.isdir(folder):
                raise FableError(f'"{workspace}" is not a folder; give one that exists, relative to the Git root')
            top = places.find_git_root(folder)
            if (
                not top
                or (top != self.top and top not in self.worktrees)
                or is_inside(folder, os.path.join(top, ".git"))
            ):
                raise FableError(f'"{workspace}" is not in a worktree of this repository; see `git worktree list`')
            self._located[workspace] = Location(folder, top)
        return self._located[workspace]

    def file(self, name: str) -> str:
        path = self._resolve(name)
        if not is_inside(path, self.top):
            raise FableError(f'"{name}" is outside the repository; move the file into it')
        if not os.path.isfile(path):
            raise FableError(f'"{name}" does not exist as a file; create it, relative to the Git root')
        return path

    def _resolve(self, name: str) -> str:
        if os.path.isabs(name):
            raise FableError(f'"{name}" is an absolute path; give it relative to the Git root')
        return os.path.realpath(os.path.join(self.top, name.replace("\\", "/")))


def git_folder(worktree: str) -> str:
    """Sandboxed commands cannot write there."""
    return os.path.normpath(Git(worktree).line("rev-parse", "--absolute-git-dir"))
