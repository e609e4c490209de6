"""Removes a folder of many files. On some disks each removal waits for the device, so several wait together."""

import os
import sys
import threading
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

from fable_runner.system.files import remove_tree

_THREADS = 8


def remove_large_tree(folder: str) -> None:
    """No link is followed, not even one that takes a folder's place meanwhile."""
    if sys.platform != "win32":  # it has no way to hold a folder open
        walk = os.fwalk(folder)
        turn = threading.Lock()
        with ThreadPoolExecutor(_THREADS) as pool:
            for _ in range(_THREADS):
                pool.submit(_remove_files, walk, turn)
    remove_tree(folder)  # the folders, and whatever met an error


def _remove_files(walk: Iterator[tuple[str, list[str], list[str], int]], turn: threading.Lock) -> None:
    while True:
        with turn:
            found = next(walk, None)
            if found is None:
                return
            _, _, names, borrowed = found
            folder = os.dup(borrowed)  # the walk closes its own as it goes on
        for name in names:
            with suppress(OSError):
                os.unlink(name, dir_fd=folder)
        os.close(folder)
