"""Uncommitted work in a submodule or a nested repository. No snapshot has it, so it is copied first."""

import os
from collections.abc import Iterator
from pathlib import Path

from fable_runner.system.files import remove_tree, stamp
from fable_runner.system.git import clean_environment
from fable_runner.system.trees import Trees
from fable_runner.workspace import ignored
from fable_runner.workspace.snapshots import Snapshots


class InnerWork:
    def __init__(self, snapshots: Snapshots, kept: Path, most_bytes: int) -> None:
        self._snapshots = snapshots
        self._folder = kept / f"before-{os.urandom(4).hex()}"
        self._room = most_bytes
        self._stamps: dict[str, list[int]] = {}

    def save(self) -> None:
        self._stamps = self._look()
        for path in sorted(self._stamps, key=self._size):
            self._room -= self._size(path)
            if self._room >= 0 and os.access(os.path.join(self._snapshots.top, path), os.R_OK):
                ignored.copy([path], Path(self._snapshots.top), self._folder)

    def _size(self, path: str) -> int:
        return sum(self._stamps[path][-1:])

    def notes(self) -> list[str]:
        """For a card that stopped unfinished."""
        now = self._look()
        changed = {path for path in now.keys() | self._stamps.keys() if now.get(path) != self._stamps.get(path)}
        note = f"changed {ignored.names(changed)} in another repository, which `undo` does not reach"
        if any(os.path.lexists(self._folder / path) for path in changed):
            return [f"{note}; what was uncommitted there is kept in {self._folder}"]
        self.discard()
        return [note] if changed else []

    def discard(self) -> None:
        remove_tree(str(self._folder))

    def _look(self) -> dict[str, list[int]]:
        paths = (path for inner in self._snapshots.inner_repositories for path in self._uncommitted(inner))
        top = self._snapshots.top
        return {path: stamp(os.path.join(top, path)) for path in paths if not self._snapshots.is_denied(path)}

    def _uncommitted(self, inner: str) -> Iterator[str]:
        folder = os.path.join(self._snapshots.top, inner)
        if not os.path.exists(os.path.join(folder, ".git")):  # a submodule that was never checked out
            return
        trees = Trees(folder, clean_environment())
        unsaved = trees.unsaved()
        yield from (f"{inner}/{path}" for path in unsaved.changed + unsaved.deleted + unsaved.new)
        for deeper in trees.submodules() + unsaved.new_repositories:
            yield from self._uncommitted(f"{inner}/{deeper.rstrip('/')}")
