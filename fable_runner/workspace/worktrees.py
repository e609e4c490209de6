"""The project as `--isolate` reads and writes it, and the removal of a run's worktrees."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from fable_runner.system.files import remove, remove_tree
from fable_runner.system.large_trees import remove_large_tree
from fable_runner.system.trees import Trees
from fable_runner.workspace.anchor import Anchor
from fable_runner.workspace.checkout import WORKTREE_NAME
from fable_runner.workspace.copies import Copies
from fable_runner.workspace.folders import git_dir_of
from fable_runner.workspace.repository import Repository, git_folder


class Project:
    """One of the person's worktrees, as the source and the destination of isolated work."""

    def __init__(self, copies: Copies, anchor: Anchor) -> None:
        self.copies = copies
        self.snapshots = copies.snapshots
        self.top = copies.snapshots.top
        self._anchor = anchor
        self._files = threading.Condition()
        self._readers = 0
        self._snapshots_begun = 0
        self._latest: str | None = None

    def snapshot(self) -> str:
        """Cards that start together share one, provided that it began after they asked."""
        asked_after = self._snapshots_begun
        with self._files:
            if self._latest is None or self._snapshots_begun == asked_after:
                self._snapshots_begun += 1
                self._latest = None
                self._latest = self.snapshots.take()
            tree = self._latest
        self._anchor.raise_if_moved()  # afterwards, since a switch may come while the files are read
        return tree

    @contextmanager
    def reading(self) -> Iterator[None]:
        """Explorers and verifiers run in the project itself, and nothing lands under them."""
        with self._files:
            self._readers += 1
        try:
            yield
        finally:
            with self._files:
                self._readers -= 1
                self._files.notify_all()

    @contextmanager
    def writing(self) -> Iterator[None]:
        with self._files:
            self._files.wait_for(lambda: not self._readers)
            self._anchor.raise_if_moved()
            self._latest = None
            yield


def unlock(trees: Trees) -> None:
    """A Git that was killed leaves its locks behind."""
    for lock in Path(git_folder(trees.folder)).glob("*.lock"):
        remove(str(lock))


def remove_worktrees(repository: Repository, home: Path, keep: set[str]) -> list[str]:
    """Says what it could not remove. `git worktree prune` would also drop the person's worktrees on unmounted disks."""
    run_id = home.name
    # Version 1 registered its worktrees in the person's repository.
    registries = [git_dir_of(run_id) / "worktrees", repository.common_dir / "worktrees"]
    # A record outlives a worktree that was deleted by hand.
    pointers = [pointer for registry in registries for pointer in registry.glob("fable-*/gitdir")]
    registered = {pointer.parent.name for pointer in pointers if run_id.encode() in pointer.read_bytes()}
    problems = []
    for name in registered | {path.name for path in home.glob("*")}:
        if name.partition(".")[0] in keep:
            continue
        try:
            _remove(home / name, registries)
        except OSError as error:
            problems.append(f"Could not remove {home / name}: {error.strerror}. Fix that, then clean.")
    for empty in (*registries, home):
        with suppress(OSError):
            empty.rmdir()
    return problems


def _remove(path: Path, registries: list[Path]) -> None:
    if WORKTREE_NAME.fullmatch(path.name):
        for registry in registries:
            remove_tree(str(registry / path.name))
    if path.is_dir():
        remove_large_tree(str(path))
    else:
        remove(str(path))
