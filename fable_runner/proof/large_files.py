"""Files that would take too long to read get a stamp, made of their size, times and inode, in place of a hash.

Committing such a file gives it a hash in Git's index, which would change the fingerprint. So `verify` lists the
stamps in `.fable/`, where hooks and sandboxed commands both find them, and a file keeps its stamp until it is written.
That list can be lost or forged without harm, since a stamp counts only while the file on disk agrees with it.

The same file lists the sandbox's masks, so that a hook outside leaves out what `verify` could not see. Their names
are part of the fingerprint, so changing them only makes receipts stale.
"""

import json
import os
from collections import Counter
from contextlib import suppress

from fable_runner.errors import FableError
from fable_runner.places import STAMPS
from fable_runner.proof.file_version import Version, Versions, size_of, version_at
from fable_runner.proof.listing import Masks
from fable_runner.system.files import read_text, remove, write_atomic

MOST_BYTES_READ = 2**25  # in one look
_MOST_STAMPS_BYTES = 2**27
_MASKS = ""  # in place of a folder's name
_HIDDEN, _SHOWN = "hidden", "shown"

_Listed = dict[str, dict[str, str]]  # by folder, then by path


class Stamps:
    """The stamps of one look. Its folders share one allowance of bytes to read."""

    def __init__(self, root: str) -> None:
        self._root = os.path.realpath(root)
        self._file = os.path.join(root, STAMPS)
        self._earlier = _read(self._file)
        self._given: _Listed = {}
        self._bytes_left = MOST_BYTES_READ

    def still_valid(self, folder: str) -> list[bytes]:
        """The files in the folder that were stamped earlier, and have not been written since."""
        base = os.fsencode(os.path.join(folder, ""))
        valid = []
        for path, stamp in self._earlier_in(folder).items():
            version = version_at(base + path)
            if version and _stamp(version) == stamp:
                valid.append(path)
        return valid

    def give(self, folder: str, versions: Versions) -> dict[bytes, bytes]:
        """The stamps of those files that are not to be read."""
        earlier = self._earlier_in(folder)
        kept = {path for path in earlier if path in versions and earlier[path] == _stamp(versions[path])}
        sizes = {path: size_of(version) for path, version in versions.items() if path not in kept}
        limit = size_limit(list(sizes.values()), self._bytes_left)
        self._bytes_left -= sum(size for size in sizes.values() if size < limit)

        too_large = [path for path, size in sizes.items() if size >= limit]
        stamps = {path: _stamp(versions[path]) for path in [*kept, *too_large]}
        if stamps:
            given = self._given.setdefault(self._name(folder), {})
            given.update((os.fsdecode(path), stamp) for path, stamp in stamps.items())
        return {path: stamp.encode() for path, stamp in stamps.items()}

    @property
    def masks(self) -> Masks:
        return {os.fsencode(path): kind == _HIDDEN for path, kind in self._earlier.get(_MASKS, {}).items()}

    def save(self, masks: Masks) -> None:
        if masks:
            self._given[_MASKS] = {os.fsdecode(path): _HIDDEN if masks[path] else _SHOWN for path in masks}
        if self._given == self._earlier:
            return
        with suppress(OSError):
            if self._given:
                write_atomic(self._file, json.dumps(self._given).encode(), 0o644, durable=False)
            else:
                remove(self._file)

    def _earlier_in(self, folder: str) -> dict[bytes, str]:
        listed = self._earlier.get(self._name(folder), {})
        return {os.fsencode(path): stamp for path, stamp in listed.items()}

    def _name(self, folder: str) -> str:
        try:
            return os.path.relpath(os.path.realpath(folder), self._root)
        except ValueError:  # it is on another drive
            return folder


def size_limit(sizes: list[int], most_bytes: int) -> int:
    """A power of two, such that the files smaller than it hold no more than `most_bytes` in all."""
    bytes_by_digits: Counter[int] = Counter()
    for size in sizes:
        bytes_by_digits[size.bit_length()] += size
    total = 0
    limit = 1
    for digits in sorted(bytes_by_digits):
        total += bytes_by_digits[digits]
        if total > most_bytes:
            break
        limit = 1 << digits
    return limit


def _stamp(version: Version) -> str:
    return "{}:{}:{}:{}".format(*version)


def _read(file: str) -> _Listed:
    try:
        listed: _Listed = json.loads(read_text(file, STAMPS, _MOST_STAMPS_BYTES))
        is_sound = all(b"\0" not in os.fsencode(path) for stamps in listed.values() for path, _ in stamps.items())
    except OSError, FableError, ValueError, AttributeError, RecursionError:
        return {}
    return listed if is_sound else {}
