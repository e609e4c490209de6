"""The branch that a run began on. Its work belongs there, and nowhere else."""

import os
from typing import NamedTuple

from fable_runner.errors import FableError
from fable_runner.system.git import Git, GitError
from fable_runner.text import plain
from fable_runner.workspace.repository import git_folder

_BRANCH = "refs/heads/"
# By what each leaves in the Git folder while it is under way.
_OPERATIONS = {
    "rebase-merge": "rebase",
    "rebase-apply": "rebase",
    "MERGE_HEAD": "merge",
    "CHERRY_PICK_HEAD": "cherry-pick",
    "REVERT_HEAD": "revert",
    "BISECT_LOG": "bisect",
}


class Position(NamedTuple):
    head: str  # a branch's full name, or a commit
    operation: str | None

    @property
    def is_on_a_branch(self) -> bool:
        return self.head.startswith(_BRANCH)

    def __str__(self) -> str:
        return f"branch {plain(self.head.removeprefix(_BRANCH))}" if self.is_on_a_branch else f"commit {self.head[:12]}"


class Moved(FableError):
    def __init__(self, message: str) -> None:
        super().__init__(message, 1)


class Anchor:
    """With no `position`, it is anchored where the worktree is now."""

    def __init__(self, top: str, position: Position | None = None) -> None:
        self._top = top
        self._git_dir = git_folder(top)
        self.position = position or self._look()

    def raise_if_moved(self) -> None:
        now = self._look()
        if now.operation not in (None, self.position.operation):
            raise Moved(
                f"a {now.operation} is under way, so nothing more lands; end it on {self.position}, then resume"
            )
        if now.head != self.position.head and not self._has_only_committed(now):
            raise Moved(f"the run began on {self.position} and the project is now on {now}; switch back, then resume")

    def _has_only_committed(self, now: Position) -> bool:
        if now.is_on_a_branch or self.position.is_on_a_branch:
            return False
        try:
            Git(self._top)("merge-base", "--is-ancestor", self.position.head, now.head)
        except GitError:
            return False
        return True

    def _look(self) -> Position:
        """It reads files, because it is asked before most steps."""
        present = os.listdir(self._git_dir)
        sign = next((name for name in _OPERATIONS if name in present), None)
        operation = _OPERATIONS.get(sign or "")
        head = self._read("HEAD").removeprefix("ref: ")
        if "reftable" in present:  # that file is then only a placeholder
            git = Git(self._top)
            head = git.line("symbolic-ref", "--quiet", "HEAD", allow=1) or git.line("rev-parse", "HEAD")
        if sign and operation == "rebase":  # HEAD is detached meanwhile
            rebased = self._read(f"{sign}/head-name")
            head = rebased if rebased.startswith(_BRANCH) else head
        return Position(head, operation)

    def _read(self, name: str) -> str:
        try:
            with open(f"{self._git_dir}/{name}", "rb", buffering=0) as file:
                return os.fsdecode(file.read()).strip()
        except FileNotFoundError:
            return ""
