"""Tells a card's work from what setup and checks wrote in its worktree."""

import json
import os
from pathlib import Path

from fable_runner.system.files import remove, stamp, write_atomic
from fable_runner.system.trees import Trees


class ByProducts:
    """What it knows is kept beside the worktree, so that it survives a kill."""

    def __init__(self, trees: Trees) -> None:
        self.trees = trees
        self._stamps_file = Path(trees.folder + ".stamps")
        self._checking_file = Path(trees.folder + ".checking")

    def forget(self) -> None:
        """For a worktree that now serves another card."""
        self._stamps_file.unlink(missing_ok=True)
        self.end_checks()

    def _stamps(self) -> dict[str, list[int]]:
        if not self._stamps_file.exists():
            return {}
        return dict(json.loads(self._stamps_file.read_bytes()))

    def _stamp(self, path: str) -> list[int]:
        return [] if path.endswith("/") else stamp(os.path.join(self.trees.folder, path))

    def _note(self, paths: list[str]) -> None:
        if paths:
            stamps = self._stamps() | {path: self._stamp(path) for path in paths}
            write_atomic(str(self._stamps_file), json.dumps(stamps).encode(), durable=False)

    def note_setup(self) -> None:
        self._note(self.trees.changed() + self.trees.untracked() + self.trees.ignored())

    def paths(self) -> set[str]:
        """A file that the model has written since is its work."""
        return {path for path, then in self._stamps().items() if self._stamp(path) == then}

    def begin_checks(self, ignored_work: set[str]) -> None:
        """Until `undo_checks`, whatever differs from the last snapshot and `ignored_work` is a check's doing."""
        write_atomic(str(self._checking_file), json.dumps(sorted(ignored_work)).encode(), durable=False)

    def ignored_work(self) -> set[str]:
        """As it was when the checks began."""
        return set(json.loads(self._checking_file.read_bytes()) if self._checking_file.exists() else ())

    def undo_checks(self) -> None:
        """Returns to the last snapshot, so that the next check sees what would land."""
        if not self._checking_file.exists():
            return
        kept = self.paths()
        ignored_work = self.ignored_work()
        for path in self.trees.untracked():
            if path not in kept and path not in ignored_work and not path.endswith("/"):
                remove(os.path.join(self.trees.folder, path))
        self.trees.restore([path for path in self.trees.changed() if path not in kept])
        self._note([path for path in self.trees.ignored() if path not in ignored_work and not path.endswith("/")])
        self.end_checks()

    def end_checks(self) -> None:
        self._checking_file.unlink(missing_ok=True)
