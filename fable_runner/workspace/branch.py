"""Puts a commit on the person's branch, and brings their index along.

Git's lock on the index is held over both steps. Between them, a `git commit` would take the card's change back.
"""

import os
import shutil
import time
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from fable_runner.system.files import read_bytes, remove, replace
from fable_runner.system.git import Git, GitError, join, split
from fable_runner.system.trees import differences, index_entries, tree_with
from fable_runner.workspace.anchor import Anchor
from fable_runner.workspace.commits import hand_over, merge, tree_of
from fable_runner.workspace.repository import git_folder
from fable_runner.workspace.store import Store

_OUR_LOCK = b"fable-mode is making a commit. If it was killed, `fable-mode resume` removes this file.\n"
_LOCK_WAIT_SECONDS = 2


class Branch:
    def __init__(self, top: str, anchor: Anchor, store: Store) -> None:
        self._git = Git(top, store.env)
        self._anchor = anchor
        self._name = anchor.position.head
        self._store = store
        git_dir = Path(git_folder(top))
        self._index = git_dir / "index"
        self._lock = git_dir / "index.lock"
        self._next_lock = git_dir / "fable-mode-lock"
        self._next_index = git_dir / "fable-mode-index"

    def tip(self) -> str | None:
        return self._resolve(self._name)

    def _resolve(self, name: str) -> str | None:
        return self._git.line("rev-parse", "--quiet", "--verify", f"{name}^{{commit}}", allow=1) or None

    def advance(self, parent: str | None, commit: str) -> bool:
        """False, with nothing changed, if the branch is no longer at `parent`."""
        with self._index_locked():
            self._prepare_index(parent, commit)
            try:
                self._git("update-ref", "-m", "commit: fable-mode run", self._name, commit, parent or "")
            except GitError:
                if self.tip() in (parent, commit):
                    raise
                return False
            replace(str(self._next_index), str(self._index))
        return True

    def repair(self, commit: str) -> bool:
        """For an `advance` that was cut short. Says whether the commit is on the branch."""
        self._remove_our_locks(commit)
        tip = self.tip()
        if not (tip and self._resolve(commit)) or self._git.line("merge-base", commit, tip, allow=1) != commit:
            return False
        with self._index_locked():
            self._prepare_index(self._resolve(f"{commit}^"), commit)
            replace(str(self._next_index), str(self._index))
        return True

    @contextmanager
    def _index_locked(self) -> Iterator[None]:
        deadline = time.monotonic() + _LOCK_WAIT_SECONDS
        while not self._try_to_lock():
            if time.monotonic() > deadline:
                raise GitError(f"another Git command holds {self._lock}; end it, or remove that file", 1)
            time.sleep(0.05)
        try:
            self._anchor.raise_if_moved()
            yield
        finally:
            self._unlock()

    def _try_to_lock(self) -> bool:
        """A link has its text from the first moment, so a kill cannot leave a lock that might be somebody else's."""
        self._next_lock.write_bytes(_OUR_LOCK)
        try:
            os.link(self._next_lock, self._lock)
        except FileExistsError:
            return False
        except OSError:  # the file system has no links
            try:
                with open(self._lock, "xb") as lock:
                    lock.write(_OUR_LOCK)
            except FileExistsError:
                return False
        finally:
            remove(str(self._next_lock))
        return True

    def _unlock(self) -> None:
        for path in (self._next_lock, self._next_index, f"{self._next_index}.lock"):
            remove(str(path))
        if _content(self._lock) == _OUR_LOCK:
            remove(str(self._lock))

    def _remove_our_locks(self, commit: str) -> None:
        """Git writes the commit into its lock on the branch. An empty lock is ours only while the index's is."""
        ours = [f"{commit}\n".encode(), commit.encode()]
        if _content(self._lock) == _OUR_LOCK:
            ours.append(b"")
        own = self._index.parent
        shared = Path(self._git.folder, self._git.line("rev-parse", "--git-common-dir"))
        locks = [own / "HEAD.lock", shared / f"{self._name}.lock"]
        locks += [folder / "reftable/tables.list.lock" for folder in (own, shared)]
        deadline = time.monotonic() + _LOCK_WAIT_SECONDS  # a command that is alive lets go by itself
        while (left := [lock for lock in locks if _content(lock) in ours]) and time.monotonic() < deadline:
            time.sleep(0.05)
        for lock in left:
            remove(str(lock))
        self._unlock()

    def _prepare_index(self, parent: str | None, commit: str) -> None:
        index = str(self._next_index)
        with suppress(FileNotFoundError):
            shutil.copy2(self._index, index)
        entries = self._entries_after(tree_of(self._git, parent), tree_of(self._git, commit))
        if gone := [path for path, content in entries.items() if not content]:
            self._git("update-index", "--force-remove", "-z", "--stdin", data=join(map(os.fsencode, gone)), index=index)
        flagged = self._flagged({path for path, content in entries.items() if content})
        self._git("update-index", "-z", "--index-info", data=index_entries(entries), index=index)
        for flag, paths in flagged.items():
            self._git("update-index", flag, "-z", "--stdin", data=join(paths), index=index)
        self._git("update-index", "-q", "--unmerged", "--refresh", "--force-write-index", index=index, allow=1)

    def _flagged(self, paths: set[str]) -> dict[str, list[bytes]]:
        """Those of them that have each flag, which a new entry would lack."""
        flagged = defaultdict(list)
        for record in split(self._git("ls-files", "-z", "-v")):
            tag, path = record.split(b" ", 1)
            if os.fsdecode(path) not in paths:
                continue
            if tag.islower():
                flagged["--assume-unchanged"].append(path)
            if tag.upper() == b"S":
                flagged["--skip-worktree"].append(path)
        return flagged

    def _entries_after(self, old: str, new: str) -> dict[str, bytes | None]:
        """What the person staged in a card's file is merged with its change. If the two clash, theirs is left."""
        entries = {change.path: change.new for change in differences(self._git, old, new)}
        staged, unmerged = self._staged(old)
        if shared := {path: content for path, content in staged.items() if path in entries}:
            git = Git(self._git.folder, self._store.env_for(self._git.folder))
            theirs = tree_with(git, old, shared)
            merged, conflicts = merge(self._store, old, theirs, new)
            hand_over(self._store, self._git, merged, new)
            entries = {each.path: each.new for each in differences(git, theirs, merged) if each.path not in conflicts}
        return {path: content for path, content in entries.items() if path not in unmerged}

    def _staged(self, tree: str) -> tuple[dict[str, bytes | None], set[str]]:
        """The index's entries that differ from a tree, and its paths that are in conflict."""
        records = split(self._git("diff-index", "-z", "--cached", "--no-renames", "--ita-invisible-in-index", tree))
        staged: dict[str, bytes | None] = {}
        unmerged = set()
        for header, path in zip(records[::2], map(os.fsdecode, records[1::2]), strict=True):
            _, mode, _, blob, status = header.split()
            if status == b"U":
                unmerged.add(path)
            else:
                staged[path] = None if status == b"D" else mode + b" " + blob
        return staged, unmerged


def _content(path: Path) -> bytes | None:
    try:
        return read_bytes(str(path))
    except FileNotFoundError, NotADirectoryError:
        return None
