"""A digest of the project's files.

It hashes the list that `git ls-files --stage` would print after `git add --all`, without writing to `.git`.
So staging, committing and touching change nothing, and only files that differ from the index are read.
`large_files.py` has the exception for files that take too long to read.
"""

import os
import posixpath
import threading
from collections.abc import Callable, Iterable
from contextlib import suppress
from functools import cached_property

from fable_runner import places
from fable_runner.errors import FableError
from fable_runner.proof.large_files import Stamps
from fable_runner.proof.listing import ASK_THE_DISK, path_of
from fable_runner.proof.look import Look, Looker
from fable_runner.proof.masks import masks_in
from fable_runner.proof.scope import holds_home
from fable_runner.proof.sources import Folder, TrackedFolder, open_folder
from fable_runner.system.deadline import Deadline
from fable_runner.system.tether import Tether


class Lister:
    """Looks at one project again and again, having read its Git settings once."""

    def __init__(self, root: str, deadline: Deadline | None = None) -> None:
        self.root = root
        self._tether = Tether(deadline or Deadline())

    def __call__(self) -> Look:
        """A look that a receipt may be based on, so its stamps and masks are kept."""
        stamps = Stamps(self.root)
        look = self.look(stamps)
        masks = masks_in(self._folder.root, look)
        stamps.save(masks)
        return look._replace(masks=masks)

    def look(self, stamps: Stamps) -> Look:
        with self._tether:
            look = Looker(self.root, self._tether, stamps).look_at_project(self._folder)
        return look._replace(masks=stamps.masks)

    @cached_property
    def _folder(self) -> Folder:
        """A check may use any package in the repository, unless the project only happens to lie there."""
        own = open_folder(self.root, self._tether)
        top = places.find_git_root(self.root)
        if not isinstance(own, TrackedFolder) or not top or top == self.root:
            return own
        if holds_home(top) or own.is_ignored():
            return own
        return TrackedFolder(top, top, self._tether)


def list_meanwhile(lister: Lister) -> Callable[[], Look]:
    """Starts a listing, which is mostly Git's work, and returns a function that waits for it."""
    found: list[Look] = []

    def list_quietly() -> None:
        with suppress(FableError, OSError):  # the second try, below, reports it
            found.append(lister())

    thread = threading.Thread(target=list_quietly, daemon=True)
    thread.start()

    def wait() -> Look:
        thread.join()
        return found[0] if found else lister()

    return wait


def look_at(root: str, deadline: Deadline | None = None) -> Look:
    """It writes nothing in the project."""
    return Lister(root, deadline).look(Stamps(root))


def fingerprint(root: str, deadline: Deadline | None = None) -> str:
    return look_at(root, deadline).fingerprint


def changed_paths(before: Look, after: Look) -> tuple[set[str], set[str]]:
    """Every path that changed, and those of them that are new. They start at the project's root.

    A file that was written and put back, as by `git stash` and `git stash pop`, has changed too.
    """
    written = {path for path, version in after.versions.items() if before.versions.get(path) != version}
    if before.listing == after.listing:
        return _names(written, after.project), set()
    old = set(map(path_of, set(before.listing).difference(after.listing)))
    new = set(map(path_of, set(after.listing).difference(before.listing)))
    return _names(written | old | new, after.project), _names(new - old, after.project)


def contents(top: str, paths: Iterable[str], deadline: Deadline | None = None) -> dict[str, str]:
    """Each file's "mode hash", or "" where there is none. It depends on content alone, whatever the size."""
    modes = dict.fromkeys(map(os.fsencode, paths), ASK_THE_DISK)
    with Tether(deadline or Deadline()) as tether:
        described = Looker(top, tether, stamps=None).contents(TrackedFolder(top, top, tether), modes)
    return {os.fsdecode(path): (content or b"").decode() for path, content in described.items()}


def _names(paths: set[bytes], project: bytes) -> set[str]:
    if project:
        paths = {posixpath.relpath(b"/" + path, b"/" + project) for path in paths}
    return set(map(os.fsdecode, paths))
