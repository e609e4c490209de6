"""Compares files with Git's index by their status alone, where `git diff-files` would read too much.

Git reads in full each file that was written in the same second as its index, or later. It calls these "racily clean",
and a checkout leaves its last files so. The index also has nanoseconds, which settle the question without reading.
"""

import os
import re
import stat
from collections.abc import Iterator
from functools import cache
from typing import NamedTuple

from fable_runner.proof.file_version import status_at
from fable_runner.proof.large_files import MOST_BYTES_READ
from fable_runner.proof.listing import ASK_THE_DISK, DELETED, PLAIN_FILE, SYMLINK, Modes

LIST_ENTRIES = ("ls-files", "-z", "--stage", "--debug")  # what this prints is called `printed` here

_SECOND = 10**9
_INDEX_SIZE_LIMIT = 2**32  # the index keeps only the remainder of a size
_QUICK_TO_READ = 2**20  # bytes
_RECORD = re.compile(
    rb"(\d+) \w+ \d\t([^\0]*)\0  ctime: (\d+):(\d+)\n  mtime: (\d+):(\d+)\n[^\n]*\n[^\n]*\n  size: (\d+)[^\n]*\n"
)
_PATH_AND_SECOND = re.compile(rb" \w{40,} \d\t([^\0]*)\0[^\n]*\n  mtime: (\d+)")


class Entry(NamedTuple):
    """A file as it was when Git last looked."""

    mode: bytes
    path: bytes
    changed_ns: int
    modified_ns: int
    size: int


def git_would_read_too_much(base: bytes, printed: bytes, index_ns: int) -> bool:
    """It parses only what it needs, since Git may merely be slow."""
    index_second = index_ns // _SECOND
    racy = (path for path, second in _PATH_AND_SECOND.findall(printed) if int(second) >= index_second)
    statuses = (status_at(base + path) for path in racy)
    return sum(status.st_size for status in statuses if status) > MOST_BYTES_READ // 2


def differences(base: bytes, printed: bytes, index_ns: int, trusts_executable_bit: bool) -> Modes:
    """What `git diff-files` would say: the new mode of each path that may differ."""

    @cache
    def is_behind_link(folder: bytes) -> bool:
        return bool(folder) and (os.path.islink(base + folder) or is_behind_link(os.path.dirname(folder)))

    modes = {}
    for entry in _entries(printed):
        status = status_at(base + entry.path)
        if not status or is_behind_link(os.path.dirname(entry.path)):
            modes[entry.path] = DELETED
        elif not _is_unchanged(entry, status, index_ns):
            modes[entry.path] = _new_mode(entry, trusts_executable_bit)
    return modes


def _entries(printed: bytes) -> Iterator[Entry]:
    for mode, path, *numbers in _RECORD.findall(printed):
        changed, changed_ns, modified, modified_ns, size = map(int, numbers)
        yield Entry(mode, path, changed * _SECOND + changed_ns, modified * _SECOND + modified_ns, size)


def _is_racy(entry: Entry, index_ns: int) -> bool:
    return entry.modified_ns // _SECOND >= index_ns // _SECOND


def _is_unchanged(entry: Entry, status: os.stat_result, index_ns: int) -> bool:
    if stat.S_ISDIR(status.st_mode):
        return False
    size = status.st_size % _INDEX_SIZE_LIMIT
    # For a multiple of the limit, newer Git stores half the limit.
    sizes = (0, _INDEX_SIZE_LIMIT // 2) if status.st_size and not size else (size,)
    if entry.size not in sizes:
        return False
    if status.st_size < _QUICK_TO_READ and max(entry.modified_ns, entry.changed_ns) >= index_ns:
        return False  # it may have been written again within one tick of the clock
    unit = 1 if _is_racy(entry, index_ns) else _SECOND
    times = ((entry.modified_ns, status.st_mtime_ns), (entry.changed_ns, status.st_ctime_ns))
    return all(then // unit == now // unit for then, now in times)


def _new_mode(entry: Entry, trusts_executable_bit: bool) -> bytes:
    if trusts_executable_bit:
        return ASK_THE_DISK
    if entry.mode.startswith(b"100") or entry.mode == SYMLINK:
        return entry.mode
    return PLAIN_FILE
