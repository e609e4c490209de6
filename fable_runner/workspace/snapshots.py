"""Saves one of the person's worktrees in the store, as the bytes that are on disk."""

import os
import shutil
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from fable_runner.system.files import stamp
from fable_runner.system.git import Git, GitError, split
from fable_runner.system.trees import Trees
from fable_runner.workspace.repository import git_folder
from fable_runner.workspace.store import Store

IsDenied = Callable[[str], bool]  # takes a path from the Git root
_HAS_A_FILTER = ":(exclude,attr:!filter !ident !working-tree-encoding)"
_GITLINK = b"160000"
_FRESH_SECONDS = 0.5


class Snapshots:
    """With `most_bytes`, a snapshot reads no more than that, and leaves the largest files out for good."""

    def __init__(self, top: str, store: Store, is_denied: IsDenied, most_bytes: int | None = None) -> None:
        self.top = top
        self._store = store
        self.is_denied = is_denied
        self._most_bytes = most_bytes
        self._trees: Trees | None = None
        self._too_large: set[str] = set()
        self._last_tree = ""
        self._fresh_until = 0.0

    @property
    def trees(self) -> Trees:
        if self._trees is None:
            self._trees = self._start_from_their_index()
        return self._trees

    def take(self) -> str:
        try:
            self._last_tree = self.trees.snapshot(self._savable)
        except GitError:  # a file changed while Git read it
            self._last_tree = self.trees.snapshot(self._savable)
        self._fresh_until = time.monotonic() + _FRESH_SECONDS
        return self._last_tree

    def take_unless_fresh(self) -> str:
        """Where one card follows another at once, the snapshot after the first is the one before the second."""
        return self._last_tree if time.monotonic() < self._fresh_until else self.take()

    def stamps_of_unsaved(self) -> dict[str, list[int]]:
        return {path: stamp(os.path.join(self.top, path)) for path in self._too_large}

    def _savable(self, paths: list[str]) -> list[str]:
        paths = [path for path in paths if not self.is_denied(path) and path not in self._too_large]
        if self._most_bytes is None:
            return paths
        sizes = {path: _readable_size(os.path.join(self.top, path)) for path in paths}
        total = 0.0
        for path in sorted(paths, key=sizes.__getitem__):
            total += sizes[path]
            if total > self._most_bytes:
                self._too_large.add(path)
        self.trees.forget([path for path in paths if path in self._too_large])
        return [path for path in paths if path not in self._too_large]

    def _start_from_their_index(self) -> Trees:
        """A copy of it says what is tracked, and saves reading every file."""
        env = self._store.env_for(self.top)
        theirs = Path(git_folder(self.top))
        index = self._store.git_dir / f"index-{os.urandom(4).hex()}"
        with suppress(FileNotFoundError):
            shutil.copy2(theirs / "index", index)
        for shared_part in theirs.glob("sharedindex.*"):
            shutil.copy2(shared_part, self._store.git_dir)
        trees = Trees(self.top, env, str(index))
        filtered = Git(self.top)("ls-files", "-z", "--", _HAS_A_FILTER)
        self._distrust(trees, set(map(os.fsdecode, split(filtered))))
        return trees

    def _distrust(self, trees: Trees, filtered: set[str]) -> None:
        """Their index may say that a file is unchanged, and yet name other bytes than the file has."""
        left_out = []
        to_read: dict[str, bytes | None] = {}
        to_compare = {}
        for flag, content, path in trees.entries():
            if self.is_denied(path) or (flag != "H" and not os.path.lexists(os.path.join(self.top, path))):
                left_out.append(path)  # denied, or outside a sparse checkout
            elif content.startswith(_GITLINK) or flag == "M":  # a file in conflict is read in any case
                continue
            elif flag != "H" or path in filtered:  # any other flag tells Git not to look at the file
                to_read[path] = content
            else:
                to_compare[path] = content
        # Converted line ends show in the size.
        for (path, content), size in zip(to_compare.items(), trees.sizes(to_compare.values()), strict=True):
            if stamp(os.path.join(self.top, path))[-1:] != [size]:
                to_read[path] = content
        trees.forget(left_out)
        trees.mark_unread(to_read)


def _readable_size(path: str) -> float:
    if os.path.isfile(path) and not os.access(path, os.R_OK):
        return float("inf")
    return sum(stamp(path)[-1:])
