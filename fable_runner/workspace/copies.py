"""The one way to make a faithful copy of the project. A copy that is given back serves the next, which saves time."""

import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cached_property
from pathlib import Path, PurePosixPath

from fable_runner.errors import FableError
from fable_runner.supplies.supplies import Supplies
from fable_runner.system.git import Git, exact_pattern, split
from fable_runner.system.trees import Trees
from fable_runner.workspace import ignored, submodules
from fable_runner.workspace.snapshots import Snapshots
from fable_runner.workspace.store import Store

_ADDING = threading.Lock()  # `git worktree add` trips over another that is half made
_MOST_LEVELS = 200  # a command line must hold them, and a sandbox can hide no more
_QUICK_SECONDS = 0.5  # a check that ends sooner is worth no further copy, however small
_FILES_A_SECOND = 10_000
_BYTES_A_SECOND = 200 * 2**20


class Copy:
    """A worktree of the store, with what the project needs to run."""

    def __init__(self, top: str, original: Snapshots, env: dict[str, str]) -> None:
        self.top = top
        self.name = os.path.basename(top)
        self.original = original.top
        self.trees = Trees(top, env)
        self.supplies = Supplies(original.top, top)
        self.is_denied = original.is_denied
        self._original_trees = original.trees
        self._has_submodules = original.has_submodules
        self._ignored_there: list[str] | None = None  # as they were when its supplies were brought

    def place_of(self, folder: str) -> str:
        """`folder` is in the original."""
        return os.path.normpath(os.path.join(self.top, os.path.relpath(folder, self.original)))

    def bring_supplies(self) -> None:
        self._ignored_there = self._original_trees.ignored()
        self.supplies.bring(self._ignored_there, self.is_denied)

    def bring_submodules(self) -> list[str]:
        return submodules.copy(self.original, self.trees, self.is_denied) if self._has_submodules else []

    def left_out(self) -> list[str]:
        """The original's ignored paths, but for those that it was given or may not have. A folder ends in a slash."""
        given = set(self.supplies.paths)
        return [path for path in self._original_trees.ignored() if path not in given and not self.is_denied(path)]

    def twins_in_the_original(self) -> list[str]:
        """The largest files and folders there that hold nothing ignored. A faithful check needs none of them."""
        assert self._ignored_there is not None, "it has no supplies"
        theirs = [PurePosixPath(path) for path in self._ignored_there]
        mixed = {str(parent) for path in theirs for parent in path.parents} - {"."}
        # Git lists one level at a time, so the cost does not grow with the files below a folder.
        levels = [".", *(f"{folder}/" for folder in sorted(mixed)[:_MOST_LEVELS])]
        listed = split(self.trees.git("--literal-pathspecs", "ls-tree", "-z", "--name-only", "HEAD", "--", *levels))
        return [os.path.join(self.original, path) for path in map(os.fsdecode, listed) if path not in mixed]

    def clean(self) -> None:
        """Removes what is not in the last checkout. Supplies stay, and so do caches such as Cargo's `target/`."""
        caches = [path for path in self.trees.ignored() if ignored.is_a_cache(Path(self.top, path))]
        kept = [f"--exclude={exact_pattern(path)}" for path in [*self.supplies.paths, *caches]]
        self.trees.git("clean", "-ffdxq", *kept)


class Copies:
    """`home` is where they are made."""

    def __init__(self, snapshots: Snapshots, store: Store, home: Path) -> None:
        self.snapshots = snapshots
        self.store = store
        self.home = home
        self._spare: list[str] = []
        self._is_making_one = False
        self._changed = threading.Condition()
        self._commits: dict[tuple[str, str | None], str] = {}
        self._first = threading.Lock()  # never released

    @cached_property
    def seconds_for_another(self) -> float:
        """About how long a check must take for a further copy to save time."""
        count = size = 0
        with suppress(FableError, OSError):  # whoever makes a copy reports it
            supplies = Supplies(self.snapshots.top, str(self.home / "unmade"))
            count, size = supplies.weigh(self.snapshots.trees.ignored(), self.snapshots.is_denied)
        count += self.snapshots.count
        size += self.snapshots.size
        return max(_QUICK_SECONDS, count / _FILES_A_SECOND + size / _BYTES_A_SECOND)

    def claim_the_first(self) -> bool:
        """True for one caller, who may then make a copy before any is needed."""
        return self._first.acquire(blocking=False)

    def commit(self, tree: str) -> str:
        head = Git(self.snapshots.top).head()
        if (tree, head) not in self._commits:
            self._commits[tree, head] = self.snapshots.trees.commit(tree, head)
        return self._commits[tree, head]

    def open(self, tree: str, base: str) -> Copy:
        """A copy that has the files of `tree`, and the commit `base` as its HEAD."""
        with self._spare_or_a_turn() as spare:
            copy = self.named(spare or self._add_worktree(base))
            if spare:
                copy.trees.check_out(tree, base)
                copy.clean()
            else:
                copy.trees.write_files(tree)
            copy.bring_supplies()
        return copy

    @contextmanager
    def _spare_or_a_turn(self) -> Iterator[str | None]:
        """New copies are made one at a time. Together they would be no sooner, and one may be given back meanwhile."""
        with self._changed:
            self._changed.wait_for(lambda: self._spare or not self._is_making_one)
            spare = self._spare.pop() if self._spare else None
            if not spare:
                self._is_making_one = True
        try:
            yield spare
        finally:
            if not spare:
                with self._changed:
                    self._is_making_one = False
                    self._changed.notify_all()

    @contextmanager
    def borrowed(self, tree: str, folder: str) -> Iterator[Copy]:
        """For one check, which starts at the original's `folder`."""
        copy = self.open(tree, self.commit(tree))
        try:
            copy.bring_submodules()
            os.makedirs(copy.place_of(folder), exist_ok=True)
            yield copy
        finally:
            self.give_back(copy)

    def _add_worktree(self, base: str) -> str:
        name = f"fable-{os.urandom(4).hex()}"
        self.home.mkdir(0o700, parents=True, exist_ok=True)
        (self.home / name).mkdir()  # first, so that a record which Git leaves half made is known as ours
        with _ADDING:
            self.store.git()("worktree", "add", "--quiet", "--detach", "--no-checkout", str(self.home / name), base)
        return name

    def has(self, name: str) -> bool:
        return (self.home / name / ".git").exists()

    def named(self, name: str) -> Copy:
        return Copy(os.path.realpath(self.home / name), self.snapshots, self.store.env)

    def give_back(self, copy: Copy) -> None:
        with self._changed:
            self._spare.append(copy.name)
            self._changed.notify_all()
