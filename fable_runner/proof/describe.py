"""Gives each file that Git's index cannot speak for its mode and its hash."""

import os
import stat
import time
from collections.abc import Callable
from typing import NamedTuple

from fable_runner import places
from fable_runner.proof.file_version import Version, Versions, size_of, status_at, version_of
from fable_runner.proof.hashing import UNREADABLE, Hashes, hash_link
from fable_runner.proof.large_files import Stamps
from fable_runner.proof.listing import EXECUTABLE, PLAIN_FILE, SUBMODULE, SYMLINK, Changes, Modes
from fable_runner.proof.sources import Folder
from fable_runner.system.memory import Memory

_SETTLED_NS = 3 * 10**9  # a file written more recently could change again within one tick of its clock
_WORTH_REMEMBERING = 2**22  # bytes read
_BYTES_PER_OPEN = 2**14  # opening a file costs as much as reading this many


class Described(NamedTuple):
    contents: Changes  # each path's "mode hash", or None if Git would have nothing to add there
    versions: Versions


def describe(
    folder: Folder, modes: Modes, memory_name: str, stamps: Stamps | None, fingerprint_of: Callable[[str], str]
) -> Described:
    """With no `stamps`, every file is read, however large. `fingerprint_of` is for the repositories inside."""
    contents: Changes = dict.fromkeys(modes)
    file_modes: Modes = {}
    versions: Versions = {}
    others = []
    for path, mode in modes.items():
        folder.deadline.check()
        status = status_at(folder.base + path)
        if not status:
            continue
        if stat.S_ISREG(status.st_mode):
            file_modes[path] = mode or _mode_on_disk(status, folder.trusts_executable_bit)
            versions[path] = version_of(status)
        elif not stat.S_ISLNK(status.st_mode):
            others.append(path)
        elif link_hash := hash_link(folder.base + path, folder.algorithm):
            contents[path] = b"%s %s" % (SYMLINK, link_hash)

    stamped = stamps.give(folder.root, versions) if stamps else {}
    to_hash = {path: version for path, version in versions.items() if path not in stamped}
    for path, file_hash in (_hashes(folder, to_hash, memory_name) | stamped).items():
        if file_hash:
            contents[path] = b"%s %s" % (file_modes[path], file_hash)

    for path in sorted(others):
        inner = os.path.normpath(os.fsdecode(folder.base + path))
        if places.find_git_root(inner) == inner:
            contents[path] = b"%s %s" % (SUBMODULE, fingerprint_of(inner).encode())
    return Described(contents, versions)


def _mode_on_disk(status: os.stat_result, trusts_executable_bit: bool) -> bytes:
    if trusts_executable_bit and status.st_mode & stat.S_IXUSR:
        return EXECUTABLE
    return PLAIN_FILE


def _hashes(folder: Folder, versions: Versions, memory_name: str) -> Hashes:
    """A version whose hash is remembered is not read again."""
    if not versions:
        return {}
    memory = Memory(folder.root)
    remembered = memory.load(memory_name)
    hashes: Hashes = {}
    to_read: Versions = {}
    for path, version in versions.items():
        old_version, old_hash = remembered.get(path, (None, b""))
        if old_version == version:
            hashes[path] = old_hash
        elif os.access(folder.base + path, os.R_OK):
            to_read[path] = version
        elif os.path.lexists(folder.base + path):
            hashes[path] = UNREADABLE
    hashes |= folder.hash_files(to_read)
    if sum(size_of(version) + _BYTES_PER_OPEN for version in to_read.values()) > _WORTH_REMEMBERING:
        memory.save(memory_name, _settled(hashes, versions))
    return hashes


def _settled(hashes: Hashes, versions: Versions) -> dict[bytes, tuple[Version, bytes]]:
    """The hashes that are safe to remember, each with its version."""
    limit = time.time_ns() - _SETTLED_NS
    settled = {}
    for path, file_hash in hashes.items():
        _, modified, changed, _ = versions[path]
        if file_hash and file_hash != UNREADABLE and max(modified, changed) < limit:
            settled[path] = (versions[path], file_hash)
    return settled
