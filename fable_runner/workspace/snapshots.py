"""Saves one of the person's worktrees in the store, as the bytes that are on disk."""

import os
import shutil
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import cached_property
from itertools import accumulate
from pathlib import Path

from fable_runner.system.files import remove, stamp
from fable_runner.system.git import Git, GitError, split
from fable_runner.system.memory import safe_name
from fable_runner.system.trees import GITLINK, Trees
from fable_runner.workspace.left_out import LeftOut
from fable_runner.workspace.repository import git_folder
from fable_runner.workspace.store import Store

IsDenied = Callable[[str], bool]  # takes a path from the Git root
_HAS_A_FILTER = ":(exclude,attr:!filter !ident !working-tree-encoding)"
_FRESH_SECONDS = 0.5


class Snapshots:
    """With `most_bytes`, a snapshot reads no more than that, and leaves the largest files out for good."""

    def __init__(self, top: str, store: Store, is_denied: IsDenied, most_bytes: int | None = None) -> None:
        self.top = top
        self._store = store
        self.is_denied = is_denied
        self._most_bytes = most_bytes
        self._too_large: set[str] = set()
        self._submodules: list[str] = []
        self.latest = ""  # the last snapshot's tree
        self._fresh_until = 0.0
        self._trees: Trees | None = None
        self._index = store.git_dir / f"index-{os.urandom(4).hex()}"
        self._index_lock = threading.Lock()  # resumed cards ask at the same time
        self.size = 0  # of the tracked files, in bytes, once the first snapshot has begun
        self.count = 0  # of those files

    @property
    def trees(self) -> Trees:
        if self._trees is None:
            with self._writing_the_index():
                self._trees = self._trees or self._start_from_their_index()
        return self._trees

    @contextmanager
    def _writing_the_index(self) -> Iterator[None]:
        """Nobody else writes it, so a lock of Git's that is found there was left by one that was killed."""
        with self._index_lock:
            remove(f"{self._index}.lock")
            yield

    def take(self) -> str:
        try:
            return self._take_once()
        except GitError:  # a file changed while Git read it
            return self._take_once()

    def _take_once(self) -> str:
        trees = self.trees
        with self._writing_the_index():
            self.latest = trees.snapshot(self._savable)
            self._fresh_until = time.monotonic() + _FRESH_SECONDS
            return self.latest

    def take_before_a_worker(self) -> str:
        """Where one card follows another at once, the snapshot after the first is the one before the second."""
        self._left_out.add(self.trees.ignored())
        return self.take_unless_fresh()

    def take_unless_fresh(self) -> str:
        return self.latest if time.monotonic() < self._fresh_until else self.take()

    @property
    def has_submodules(self) -> bool:
        """Once the first snapshot has begun."""
        return bool(self._submodules)

    @property
    def inner_repositories(self) -> list[str]:
        """As the last snapshot found them."""
        return self._submodules + [path.rstrip("/") for path in self.trees.nested_repositories]

    @cached_property
    def _left_out(self) -> LeftOut:
        return LeftOut(self._store.git_dir / f"left-out-{safe_name(os.path.relpath(self.top, self._store.top))}")

    def stamps_of_unsaved(self) -> dict[str, list[int]]:
        return {path: stamp(os.path.join(self.top, path)) for path in self._too_large}

    def _savable(self, paths: list[str]) -> list[str]:
        refused = [path for path in paths if self.is_denied(path) or _is_unreadable(os.path.join(self.top, path))]
        self._leave_out(refused)
        paths = [path for path in paths if path not in self._left_out]
        if self._most_bytes is not None:
            too_large = self._largest(paths, self._most_bytes)
            self._too_large.update(too_large)
            self._leave_out(too_large)
        return [path for path in paths if path not in self._left_out]

    def _largest(self, paths: list[str], most_bytes: int) -> list[str]:
        """Those without which the rest would fit."""
        sizes = {path: sum(stamp(os.path.join(self.top, path))[-1:]) for path in paths}
        smallest_first = sorted(paths, key=sizes.__getitem__)
        totals = accumulate(sizes[path] for path in smallest_first)
        return [path for path, total in zip(smallest_first, totals, strict=True) if total > most_bytes]

    def _leave_out(self, paths: list[str]) -> None:
        self.trees.forget([path for path in paths if path not in self._left_out and not path.endswith("/")])
        self._left_out.add(paths)

    def _start_from_their_index(self) -> Trees:
        """A copy of it says what is tracked, and saves reading every file."""
        env = self._store.env_for(self.top)
        theirs = Path(git_folder(self.top))
        with suppress(FileNotFoundError):
            shutil.copy2(theirs / "index", self._index)
        for shared_part in theirs.glob("sharedindex.*"):
            shutil.copy2(shared_part, self._store.git_dir)
        trees = Trees(self.top, env, str(self._index))
        self._store.copy_staged(self.top, self.is_denied)
        filtered = Git(self.top)("ls-files", "-z", "--", _HAS_A_FILTER)
        self._distrust(trees, set(map(os.fsdecode, split(filtered))))
        return trees

    def _distrust(self, trees: Trees, filtered: set[str]) -> None:
        """Their index may say that a file is unchanged, and yet name other bytes than the file has."""
        absent = []
        to_read: dict[str, bytes | None] = {}
        to_compare = {}
        for flag, content, path in trees.entries():
            is_outside_the_cone = flag != "H" and not os.path.lexists(os.path.join(self.top, path))
            if is_outside_the_cone or self.is_denied(path) or path in self._left_out:
                absent.append(path)
            elif content.startswith(GITLINK):
                self._submodules.append(path)
            elif flag == "M":  # a file in conflict is read in any case
                continue
            elif flag != "H" or path in filtered:  # any other flag tells Git not to look at the file
                to_read[path] = content
            else:
                to_compare[path] = content
        self.count = len(to_read) + len(to_compare)
        # Converted line ends show in the size.
        for (path, content), size in zip(to_compare.items(), trees.sizes(to_compare.values()), strict=True):
            self.size += size or 0
            if stamp(os.path.join(self.top, path))[-1:] != [size]:
                to_read[path] = content
        trees.forget(absent)
        self._left_out.add(filter(self.is_denied, absent))
        trees.mark_unread(to_read)


def _is_unreadable(path: str) -> bool:
    return os.path.isfile(path) and not os.access(path, os.R_OK)
