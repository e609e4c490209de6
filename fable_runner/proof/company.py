"""Those of one run's children that may meet at a file outside their copies."""

import threading
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from enum import Enum, auto

_POLL_SECONDS = 0.1


class Member(Enum):
    CHECK = auto()
    MODEL = auto()  # in its turn, it may run the tests too


class Company:
    """A trial that waits to be alone keeps nobody back, so a check that hangs stalls only such trials."""

    def __init__(self, raise_if_stopped: Callable[[], None]) -> None:
        self._raise_if_stopped = raise_if_stopped
        self._running: Counter[Member] = Counter()
        self._kept_out: tuple[Member, ...] = ()
        self._changed = threading.Condition()

    @contextmanager
    def joined(self, member: Member) -> Iterator[None]:
        with self._changed:
            self._wait_while(lambda: member in self._kept_out)
            self._running[member] += 1
        try:
            yield
        finally:
            with self._changed:
                self._running[member] -= 1
                self._changed.notify_all()

    @contextmanager
    def without(self, *members: Member) -> Iterator[None]:
        with self._changed:
            self._wait_while(lambda: bool(self._kept_out) or any(self._running[each] for each in members))
            self._kept_out = members
        try:
            yield
        finally:
            with self._changed:
                self._kept_out = ()
                self._changed.notify_all()

    def _wait_while(self, is_in_the_way: Callable[[], bool]) -> None:
        while is_in_the_way():
            self._raise_if_stopped()
            self._changed.wait(_POLL_SECONDS)
