"""Telling one version of a file from another without reading it."""

import os

Version = tuple[int, int, int, int]  # a plain tuple, since a Memory can hold no other kind
Versions = dict[bytes, Version]


def version_of(status: os.stat_result) -> Version:
    return (status.st_size, status.st_mtime_ns, status.st_ctime_ns, status.st_ino)


def size_of(version: Version) -> int:
    return version[0]


def status_at(path: bytes) -> os.stat_result | None:
    try:
        return os.lstat(path)
    except OSError:
        return None


def version_at(path: bytes) -> Version | None:
    status = status_at(path)
    return version_of(status) if status else None
