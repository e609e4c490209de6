"""File locks. The system drops them when their holder dies, and they show through Codex's sandbox."""

import os
import sys
import time

if sys.platform == "win32":
    import msvcrt
    from _thread import get_native_id

    # These locks are never shared. So a holder takes every byte, and each onlooker a byte of its own.
    _EVERY_BYTE = 2**31 - 1

    def _take(descriptor: int, shared: bool) -> None:
        os.lseek(descriptor, 1 + get_native_id() % (_EVERY_BYTE - 1) if shared else 0, os.SEEK_SET)
        msvcrt.locking(descriptor, msvcrt.LK_NBLCK, 1 if shared else _EVERY_BYTE)

    def _close(descriptor: int) -> None:
        shared = os.lseek(descriptor, 0, os.SEEK_CUR) > 0
        try:
            msvcrt.locking(descriptor, msvcrt.LK_UNLCK, 1 if shared else _EVERY_BYTE)  # closing alone releases it late
        except PermissionError:
            pass
        os.close(descriptor)

    _BUSY = PermissionError
else:
    import fcntl

    def _take(descriptor: int, shared: bool) -> None:
        fcntl.flock(descriptor, (fcntl.LOCK_SH if shared else fcntl.LOCK_EX) | fcntl.LOCK_NB)

    _close = os.close
    _BUSY = BlockingIOError


class Lock:
    """Raises TimeoutError on entry if another process holds it for more than `wait` seconds."""

    def __init__(self, path: str, wait: float) -> None:
        self.path, self.wait = path, wait

    def __enter__(self) -> None:
        self.descriptor = os.open(self.path, os.O_RDWR | os.O_CREAT | getattr(os, "O_NOFOLLOW", 0), 0o600)
        deadline = time.monotonic() + self.wait
        while True:
            try:
                return _take(self.descriptor, shared=False)
            except _BUSY:
                if time.monotonic() > deadline:
                    os.close(self.descriptor)
                    raise TimeoutError(f"{self.path} is locked by another process") from None
                time.sleep(0.005)

    def __exit__(self, *_error: object) -> None:
        _close(self.descriptor)


def is_held(path: str) -> bool:
    try:
        descriptor = os.open(path, os.O_RDONLY)
    except FileNotFoundError, NotADirectoryError:
        return False
    try:
        _take(descriptor, shared=True)
    except _BUSY:
        return True
    finally:
        _close(descriptor)
    return False
