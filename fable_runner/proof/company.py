"""The checks of one run that may meet at a file outside their copies."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager

_POLL_SECONDS = 0.1


class Company:
    """A trial that waits to be alone keeps nobody back, so a check that hangs stalls only that trial."""

    def __init__(self, raise_if_stopped: Callable[[], None] = lambda: None) -> None:
        self._raise_if_stopped = raise_if_stopped
        self._running = 0
        self._is_closed = False
        self._changed = threading.Condition()

    @contextmanager
    def joined(self) -> Iterator[None]:
        with self._changed:
            self._wait_while(lambda: self._is_closed)
            self._running += 1
        try:
            yield
        finally:
            with self._changed:
                self._running -= 1
                self._changed.notify_all()

    @contextmanager
    def alone(self) -> Iterator[None]:
        with self._changed:
            self._wait_while(lambda: self._is_closed or self._running > 0)
            self._is_closed = True
        try:
            yield
        finally:
            with self._changed:
                self._is_closed = False
                self._changed.notify_all()

    def _wait_while(self, is_in_the_way: Callable[[], bool]) -> None:
        while is_in_the_way():
            self._raise_if_stopped()
            self._changed.wait(_POLL_SECONDS)
