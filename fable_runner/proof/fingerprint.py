"""A digest of the project's files that depends on their content alone.

It hashes the list that `git ls-files --stage` would print after `git add --all`, without writing to `.git`.
So staging, committing and touching change nothing, and only files that differ from the index are read.
"""

import hashlib
import os
import stat
import threading
import time
from collections.abc import Callable, Iterable
from contextlib import suppress
from typing import NamedTuple

from fable_runner import places
from fable_runner.errors import FableError
from fable_runner.proof.listing import (
    EXECUTABLE,
    PLAIN_FILE,
    SUBMODULE,
    SYMLINK,
    Changes,
    Listing,
    path_of,
    with_changes,
)
from fable_runner.proof.sources import ASK_THE_DISK, Folder, Modes, TrackedFolder
from fable_runner.system.memory import Memory
from fable_runner.system.shell import find_program

_NOTES = (places.SPEC.encode(), places.PROGRESS.encode())
_SETTLED_NS = 3 * 10**9  # a file written more recently could change again within one tick of its clock
_WORTH_REMEMBERING = 2**22  # bytes read
_BYTES_PER_OPEN = 2**14  # opening a file costs as much as reading this many
# Saving replaces all that a memory held, so callers that ask about different files each have their own.
_LISTING_MEMORY = "hashes"
_CONTENTS_MEMORY = "content-hashes"

_Version = tuple[int, int, int, int]  # a plain tuple, since a Memory can hold no other kind


class Look(NamedTuple):
    """The project's files at one moment."""

    listing: Listing
    versions: dict[bytes, _Version]  # of the files that had to be read

    @property
    def fingerprint(self) -> str:
        return hashlib.sha256(b"\0".join(self.listing)).hexdigest()


class Lister:
    """Looks at one project again and again, having read its Git settings once."""

    def __init__(self, root: str) -> None:
        self.root = root
        self._tracked: TrackedFolder | None = None
        top = places.find_git_root(root)
        if top and find_program("git", outside=root):
            self._tracked = TrackedFolder(root, top)

    def __call__(self) -> Look:
        look = _look(self._tracked) if self._tracked else None
        if not (look and look.listing):  # no Git, or a repository above that ignores this whole folder
            look = _look(Folder(self.root))
        return look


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


def fingerprint(root: str) -> str:
    return Lister(root)().fingerprint


def changed_paths(before: Look, after: Look) -> tuple[set[str], set[str]]:
    """Every path that changed, and those of them that are new.

    A file that was written and put back, as by `git stash` and `git stash pop`, has changed too.
    """
    written = {os.fsdecode(path) for path, version in after.versions.items() if before.versions.get(path) != version}
    if before.listing == after.listing:
        return written, set()
    old = _paths(set(before.listing).difference(after.listing))
    new = _paths(set(after.listing).difference(before.listing))
    return written | old | new, new - old


def contents(top: str, paths: Iterable[str]) -> dict[str, str]:
    """Each file's "mode hash", or "" where there is none."""
    modes = dict.fromkeys(map(os.fsencode, paths), ASK_THE_DISK)
    described, _ = _describe(TrackedFolder(top, top), modes, _CONTENTS_MEMORY)
    return {os.fsdecode(path): (content or b"").decode() for path, content in described.items()}


def _paths(entries: Iterable[bytes]) -> set[str]:
    return {os.fsdecode(path_of(entry)) for entry in entries}


def _look(folder: Folder) -> Look:
    survey = folder.survey()
    described, versions = _describe(folder, survey.to_read, _LISTING_MEMORY)
    left_out = [*survey.left_out, *_NOTES, *_linked_ledger(folder.root)]
    for path in left_out:
        versions.pop(path, None)
    changes: Changes = dict.fromkeys(survey.deleted) | described | dict.fromkeys(left_out)
    return Look(with_changes(survey.staged, changes), versions)


def _linked_ledger(root: str) -> list[bytes]:
    """The ledger may be a link to a file of the project, and a tick must not make its own receipt stale."""
    ledger = os.path.join(root, places.LEDGER)
    if not os.path.islink(ledger):
        return []
    inside_root = os.path.join(os.path.realpath(root), "")
    return [os.fsencode(os.path.realpath(ledger).removeprefix(inside_root).replace(os.sep, "/"))]


def _describe(folder: Folder, modes: Modes, memory_name: str) -> tuple[Changes, dict[bytes, _Version]]:
    """Each path's "mode hash", or None if Git would have nothing to add there; and each file's version."""
    described: Changes = dict.fromkeys(modes)
    file_modes: Modes = {}
    versions: dict[bytes, _Version] = {}
    for path, mode in modes.items():
        try:
            status = os.lstat(folder.base + path)
        except (FileNotFoundError, NotADirectoryError, PermissionError):
            continue
        if stat.S_ISREG(status.st_mode):
            file_modes[path] = mode or _mode_on_disk(status, folder.trusts_executable_bit)
            versions[path] = (status.st_size, status.st_mtime_ns, status.st_ctime_ns, status.st_ino)
        elif stat.S_ISLNK(status.st_mode):
            described[path] = b"%s %s" % (SYMLINK, folder.hash_link(path))
        else:
            inner = os.path.normpath(os.fsdecode(folder.base + path))
            if places.find_git_root(inner) == inner:
                described[path] = b"%s %s" % (SUBMODULE, fingerprint(inner).encode())

    hashes = _hashes(folder, versions, memory_name)
    for path, mode in file_modes.items():
        described[path] = b"%s %s" % (mode, hashes.get(path, b"unreadable"))
    return described, versions


def _mode_on_disk(status: os.stat_result, trusts_executable_bit: bool) -> bytes:
    if trusts_executable_bit and status.st_mode & stat.S_IXUSR:
        return EXECUTABLE
    return PLAIN_FILE


def _hashes(folder: Folder, versions: dict[bytes, _Version], memory_name: str) -> dict[bytes, bytes]:
    """The hash of each file that can be read. A version whose hash is remembered is not read again."""
    if not versions:
        return {}
    memory = Memory(folder.root)
    remembered = memory.load(memory_name)
    hashes = {}
    to_read = []
    bytes_read = 0
    for path, version in versions.items():
        old_version, old_hash = remembered.get(path, (None, b""))
        if old_version == version:
            hashes[path] = old_hash
        elif os.access(folder.base + path, os.R_OK):
            to_read.append(path)
            size, _, _, _ = version
            bytes_read += size + _BYTES_PER_OPEN
    if to_read:
        hashes.update(zip(to_read, folder.hash_files(to_read), strict=True))
    if bytes_read > _WORTH_REMEMBERING:
        memory.save(memory_name, _settled(hashes, versions))
    return hashes


def _settled(hashes: dict[bytes, bytes], versions: dict[bytes, _Version]) -> dict[bytes, tuple[_Version, bytes]]:
    """The hashes that are safe to remember, each with its version."""
    limit = time.time_ns() - _SETTLED_NS
    settled = {}
    for path, file_hash in hashes.items():
        _, modified, changed, _ = versions[path]
        if max(modified, changed) < limit:
            settled[path] = (versions[path], file_hash)
    return settled
