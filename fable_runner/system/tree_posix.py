"""Finding and ending process trees on Linux and macOS."""

import os
import signal
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import suppress
from functools import cache

assert sys.platform != "win32"


class Tree:
    """A child that leads its own process group."""

    CREATION_FLAGS = 0

    def __init__(self, pid: int) -> None:
        self.pid = pid

    def end(self, gently: bool) -> None:
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(self.pid, signal.SIGTERM if gently else signal.SIGKILL)

    def close(self) -> None:
        self.end(gently=False)


def start_identity(pid: int) -> str | None:
    """When a living process started. A later process with the same id gives another answer."""
    if sys.platform != "linux":
        state, _, started = _ps("-o", "stat=,lstart=", "-p", str(pid)).decode().strip().partition(" ")
        return None if state.startswith("Z") else started.strip() or None
    fields = _read(f"/proc/{pid}/stat").rpartition(b")")[2].split()
    if not fields or fields[0] == b"Z":
        return None
    return (_boot_id() + b":" + fields[19]).decode()


@cache
def _boot_id() -> bytes:
    return _read("/proc/sys/kernel/random/boot_id")[:8]


def end_leftovers(tag: str, recorded: list[tuple[int, str]]) -> list[int]:
    """Ends what carries `tag` in its environment, and each recorded tree whose start identity still matches.

    Returns the ids of the processes that survived.
    """
    deadline = time.monotonic() + 1
    while True:
        leaders = [pid for pid, identity in recorded if start_identity(pid) == identity]
        alive = sorted({*leaders, *_tagged(tag.encode())} - {os.getpid()})
        if not alive or time.monotonic() > deadline:
            return alive
        for pid in alive:
            Tree(pid).close()  # a group has this id only if this process made it
            with suppress(ProcessLookupError, PermissionError):
                os.kill(pid, signal.SIGKILL)
        time.sleep(0.01)


def _tagged(tag: bytes) -> Iterator[int]:
    if sys.platform == "linux":
        yield from (int(n) for n in os.listdir("/proc") if n.isdigit() and tag in _read(f"/proc/{n}/environ"))
    else:
        yield from (int(line.split()[0]) for line in _ps("-axEww", "-o", "pid=,command=").splitlines() if tag in line)


def _read(path: str) -> bytes:
    try:
        with open(path, "rb", buffering=0) as file:
            return file.read()
    except OSError:  # it has ended, or belongs to someone else
        return b""


def _ps(*args: str) -> bytes:
    try:
        return subprocess.run(["/bin/ps", *args], capture_output=True, env={"LC_ALL": "C", "TZ": "UTC"}).stdout
    except OSError:  # macOS's sandbox refuses to run ps
        return b""
