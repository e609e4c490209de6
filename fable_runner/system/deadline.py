"""A time after which work gives up."""

import time

from fable_runner.errors import FableError


class OutOfTime(FableError):
    pass


class Deadline:
    def __init__(self, seconds: float | None = None, complaint: str = "") -> None:
        """With no `seconds`, it never passes."""
        self._end = None if seconds is None else time.monotonic() + seconds
        self._complaint = complaint

    def check(self) -> None:
        if self._end is not None and time.monotonic() >= self._end:
            raise OutOfTime(self._complaint, 1)
