"""The temporary worktrees of `--isolate`. A finished card's worktree serves the next, which saves a checkout."""

import os
import shutil
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from fable_runner.system.files import remove, remove_tree
from fable_runner.system.trees import Trees
from fable_runner.workspace.checkout import WORKTREE_NAME
from fable_runner.workspace.repository import Repository, git_folder

_ADDING = threading.Lock()  # `git worktree add` trips over another that is half made


class Project:
    """One of the person's worktrees, as the source and the destination of isolated work."""

    def __init__(self, trees: Trees, head: str | None, home: Path, env: dict[str, str]) -> None:
        self.trees = trees
        self.head = head
        self.home = home  # where the run's worktrees are
        self.env = env
        self.landing = threading.RLock()  # cards land one at a time
        self._files = threading.Condition()
        self._readers = 0
        self._spare: list[str] = []

    @classmethod
    def open(cls, top: str, home: Path, env: dict[str, str]) -> "Project":
        home.mkdir(0o700, parents=True, exist_ok=True)
        index = str(home / f"index-{os.urandom(4).hex()}")
        with suppress(FileNotFoundError):  # a copy of theirs says what is tracked, and saves reading every file
            shutil.copy2(os.path.join(git_folder(top), "index"), index)
        trees = Trees(top, env, index)
        trees.overlook_nothing()
        head = trees.git.line("rev-parse", "--quiet", "--verify", "HEAD", allow=1)
        return cls(trees, head or None, home, env)

    def snapshot(self) -> str:
        with self._files:
            return self.trees.snapshot()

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
            yield

    def open_worktree(self) -> tuple[str, str]:
        """The name of a worktree that has the project's files as they are now, and their commit."""
        tree = self.snapshot()
        base = self.trees.commit(tree, self.head)
        with _ADDING:
            reused = bool(self._spare)
            name = self._spare.pop() if reused else self._add_worktree(base)
        trees = self.trees_of(name)
        trees.check_out(tree, base)
        if reused:
            trees.git("clean", "-ffdxq")
        return name, base

    def _add_worktree(self, base: str) -> str:
        name = f"fable-{os.urandom(4).hex()}"
        (self.home / name).mkdir()  # first, so that a record which Git leaves half made is known as ours
        self.trees.git("worktree", "add", "--quiet", "--detach", "--no-checkout", str(self.home / name), base)
        return name

    def trees_of(self, name: str) -> Trees:
        return Trees(os.path.realpath(self.home / name), self.env)

    def give_back(self, name: str) -> None:
        self._spare.append(name)


def unlock(trees: Trees) -> None:
    """A Git that was killed leaves its locks behind."""
    for lock in Path(git_folder(trees.folder)).glob("*.lock"):
        remove(str(lock))


def remove_worktrees(repository: Repository, home: Path, keep: set[str]) -> list[str]:
    """Says what it could not remove. `git worktree prune` would also drop the person's worktrees on unmounted disks."""
    problems = []
    records = Path(repository.worktree_records)
    pointers = records.glob("fable-*/gitdir")  # they outlive a worktree that was deleted by hand
    registered = {each.parent.name for each in pointers if home.name.encode() in each.read_bytes()}
    for name in registered | {path.name for path in home.glob("*")}:
        if name.partition(".")[0] in keep:
            continue
        try:
            if WORKTREE_NAME.fullmatch(name):
                remove_tree(str(records / name))
                remove_tree(str(home / name))
            else:
                remove(str(home / name))
        except OSError as error:
            problems.append(f"Could not remove {home / name}: {error.strerror}. Fix that, then clean.")
    for empty in (records, home):
        with suppress(OSError):
            empty.rmdir()
    return problems
