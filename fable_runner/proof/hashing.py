"""Hashes files as Git would. Any of them may vanish, or become a folder or a pipe, while that goes on."""

import hashlib
import os
import stat

from fable_runner.proof.file_version import Versions, version_at
from fable_runner.system.deadline import Deadline
from fable_runner.system.tether import TetheredGit

Hashes = dict[bytes, bytes | None]  # None where there is no file any more
UNREADABLE = b"unreadable"

_CHUNK_BYTES = 2**16
# Opening a pipe would wait for a writer. Each system has only some of these flags.
_OPEN_FLAGS = os.O_RDONLY | sum(getattr(os, name, 0) for name in ("O_NONBLOCK", "O_NOFOLLOW", "O_BINARY"))


def hash_link(path: bytes, algorithm: str) -> bytes | None:
    try:
        target = os.readlink(path)
    except OSError:
        return None
    return hashlib.new(algorithm, _blob_header(len(target)) + target).hexdigest().encode()


def hash_file(path: bytes, algorithm: str, deadline: Deadline) -> bytes | None:
    try:
        descriptor = os.open(path, _OPEN_FLAGS)
        try:
            return _hash_open_file(descriptor, algorithm, deadline)
        finally:
            os.close(descriptor)
    except OSError:
        return UNREADABLE if os.path.isfile(path) else None


def _hash_open_file(descriptor: int, algorithm: str, deadline: Deadline) -> bytes | None:
    status = os.fstat(descriptor)
    if not stat.S_ISREG(status.st_mode):
        return None
    blob = hashlib.new(algorithm, _blob_header(status.st_size))
    left = status.st_size  # a log may grow as fast as it is read
    while left and (chunk := os.read(descriptor, min(left, _CHUNK_BYTES))):
        deadline.check()
        blob.update(chunk)
        left -= len(chunk)
    return blob.hexdigest().encode()


def hash_with_git(git: TetheredGit, prefix: bytes, versions: Versions, algorithm: str) -> Hashes:
    """Git converts line ends as it would on commit. `prefix` leads from the repository's top to Git's folder."""
    base = os.fsencode(os.path.join(git.folder, ""))
    hashes: Hashes = {}
    waiting = list(versions)

    def disturbed() -> list[bytes]:
        return [path for path in waiting if version_at(base + path) != versions[path]]

    while waiting:
        lines = b"".join(b'"%s"\n' % _escape(prefix + path) for path in waiting)
        command = git.begin("hash-object", "--stdin-paths", data=lines)
        printed = command.partial_output(give_up=lambda: bool(disturbed()))
        hashes.update(zip(waiting, printed.splitlines(), strict=False))
        waiting = [path for path in waiting if path not in hashes]
        # Git stops at the first file that it cannot read, and waits for ever at a pipe.
        for path in disturbed() or waiting[:1]:
            hashes[path] = hash_file(base + path, algorithm, git.tether.deadline)
        waiting = [path for path in waiting if path not in hashes]
    return hashes


def _blob_header(size: int) -> bytes:
    return b"blob %d\0" % size


def _escape(path: bytes) -> bytes:
    return path.replace(b"\\", b"\\\\").replace(b'"', b'\\"').replace(b"\n", b"\\n")
