"""Copies that belong to no run. They can be made inside Codex's sandbox, and the next call sweeps up after a kill."""

import os
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from fable_runner import places
from fable_runner.codex import sandbox
from fable_runner.errors import FableError
from fable_runner.supplies.supplies import MOST_BYTES, TooLarge
from fable_runner.system.git import clean_environment
from fable_runner.system.large_trees import remove_large_tree
from fable_runner.system.lock import Lock, is_held
from fable_runner.system.process import end_started_by
from fable_runner.system.temp import private_temp, temp_path
from fable_runner.workspace.copies import Copies
from fable_runner.workspace.repository import Repository
from fable_runner.workspace.snapshots import IsDenied, Snapshots
from fable_runner.workspace.store import Store

_NAME = "copies"
_LOCK_SECONDS = 10


class TemporaryCopies:
    """Start their processes with `token`, so that those can be ended after a kill too."""

    def __init__(self, repository: Repository, folder: Path) -> None:
        self.token = folder.name
        self.store = Store(folder / "store" / "git", repository, clean_environment())
        # Inside a denied folder, Linux's sandbox can mount these only if their name sorts after the store's.
        self._home = folder / "worktrees"

    def of(self, top: str, is_denied: IsDenied) -> Copies:
        snapshots = Snapshots(top, self.store, is_denied, MOST_BYTES)
        snapshots.take()
        if snapshots.size > MOST_BYTES:
            raise TooLarge(f"the project's files are over the limit of {MOST_BYTES // 2**30} GiB for a copy")
        self.store.copy_refs()
        return Copies(snapshots, self.store, self._home)


@contextmanager
def temporary_copies(
    repository: Repository, discard: Callable[[str], object] = remove_large_tree
) -> Iterator[TemporaryCopies]:
    """`discard` gets their folder afterwards. Whatever it leaves is swept up later."""
    parent = _parent()
    sweep(parent)
    folder = parent / os.urandom(8).hex()
    try:
        with _held(folder):
            yield TemporaryCopies(repository, folder)
    finally:
        discard(str(folder))


def sweep_all() -> None:
    sweep(Path(places.private(_NAME)))
    if temp_path(_NAME).exists():
        with suppress(FableError):  # then it is not ours
            sweep(private_temp(_NAME))


def sweep(parent: Path) -> None:
    """Removes those whose maker has died."""
    if not parent.is_dir():
        return
    with _listing(parent):
        abandoned = [each for each in parent.iterdir() if each.is_dir() and not is_held(str(each / "lock"))]
    for folder in abandoned:
        end_started_by(folder.name)
        with suppress(OSError):  # another sweep may be at it
            remove_large_tree(str(folder))


def _parent() -> Path:
    """Outside the sandbox they lie where no other sandboxed command can write."""
    if sandbox.is_inside():
        return private_temp(_NAME)
    parent = Path(places.private(_NAME))
    parent.mkdir(0o700, parents=True, exist_ok=True)
    return parent


def _listing(parent: Path) -> Lock:
    """Held while a folder is made, since one that is not locked yet looks abandoned."""
    return Lock(str(parent / "lock"), _LOCK_SECONDS)


@contextmanager
def _held(folder: Path) -> Iterator[None]:
    with ExitStack() as held:
        with _listing(folder.parent):
            folder.mkdir(0o700)
            held.enter_context(Lock(str(folder / "lock"), wait=0))
        yield
