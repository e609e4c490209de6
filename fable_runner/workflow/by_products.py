"""Tells a card's work from what setup and checks wrote in its worktree."""

import json
import os
from pathlib import Path

from fable_runner.system.files import remove, stamp, write_atomic
from fable_runner.workflow.trees import Trees


class ByProducts:
    """The list of setup's files is kept beside the worktree, so that it survives a kill."""

    def __init__(self, trees: Trees, fresh: bool) -> None:
        self.trees, self.notes = trees, Path(trees.folder + ".setup")
        if fresh:
            self.notes.unlink(missing_ok=True)
        self.stamps: dict[str, list[int]] = json.loads(self.notes.read_bytes()) if self.notes.exists() else {}

    def _stamp(self, path: str) -> list[int]:
        return [] if path.endswith("/") else stamp(os.path.join(self.trees.folder, path))

    def note_setup(self) -> None:
        trees = self.trees
        self.stamps = {path: self._stamp(path) for path in trees.changed() + trees.untracked() + trees.ignored()}
        write_atomic(str(self.notes), json.dumps(self.stamps).encode(), durable=False)

    def of_setup(self) -> set[str]:
        """A file that the model has written since is its work."""
        return {path for path, then in self.stamps.items() if self._stamp(path) == then}

    def undo_checks(self) -> None:
        """Returns to the last snapshot, so that the next check sees what would land."""
        kept = self.of_setup()
        for path in self.trees.untracked():
            if path not in kept and not path.endswith("/"):
                remove(os.path.join(self.trees.folder, path))
        self.trees.restore([path for path in self.trees.changed() if path not in kept])
