"""Time that leaves out a suspension, whether the machine slept or the process was stopped.

No system clock does both, so a long gap between two looks at the clock is taken for one.
"""

import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

TICK_SECONDS = 0.05
_LONGEST_GAP_SECONDS = 0.5


class AwakeClock:
    """Some thread must ask it at every tick."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._asked_at = time.monotonic()
        self._seconds = 0.0

    def now(self) -> float:
        with self._lock:
            before, self._asked_at = self._asked_at, time.monotonic()
            self._seconds += min(self._asked_at - before, _LONGEST_GAP_SECONDS)
            return self._seconds


@contextmanager
def watchdog(seconds: float, bite: Callable[[], object]) -> Iterator[None]:
    """Calls `bite` on another thread if the block takes longer."""
    left = threading.Event()

    def watch() -> None:
        clock = AwakeClock()
        while not left.wait(TICK_SECONDS):
            if clock.now() >= seconds:
                bite()
                return

    threading.Thread(target=watch, daemon=True).start()
    try:
        yield
    finally:
        left.set()
