"""The batches that are being checked, each on top of the one ahead of it. They land in that order."""

import threading
import time
from collections.abc import Callable

_POLL_SECONDS = 0.05
_GRACE_SECONDS = 5


class Batch:
    """`trees` are its base, and then the files after each of its cards. `seconds` is what its checks should take."""

    def __init__(self, trees: list[str], seconds: float) -> None:
        self.trees = trees
        self.patience = 2 * seconds + _GRACE_SECONDS
        self.is_on_a_forecast = False  # its base is what the batch ahead would leave, not a snapshot
        self.is_being_written = False
        self.is_dropped = False  # its base will never be the project


class Train:
    def __init__(self, raise_if_stopped: Callable[[], None]) -> None:
        self._raise_if_stopped = raise_if_stopped
        self._batches: list[Batch] = []
        self._first_since = 0.0
        self._changed = threading.Condition()

    def last(self) -> tuple[Batch, str] | None:
        """The last batch, and the files that it would leave."""
        with self._changed:
            return (self._batches[-1], self._batches[-1].trees[-1]) if self._batches else None

    def add(self, batch: Batch, behind: Batch | None) -> None:
        with self._changed:
            batch.is_on_a_forecast = behind is not None
            batch.is_dropped = behind is not None and (behind.is_dropped or behind.trees[-1] != batch.trees[0])
            if not self._batches:
                self._first_since = time.monotonic()
            if not batch.is_dropped:
                self._batches.append(batch)

    def void(self, batch: Batch) -> None:
        """It has failed, so nothing may build on it. It keeps its place, since the fault may lie ahead of it."""
        with self._changed:
            if batch in self._batches and batch.trees[-1] != batch.trees[0]:
                self._drop_from(self._batches.index(batch) + 1)
            batch.trees = batch.trees[:1]

    def wait_for_turn(self, batch: Batch) -> bool:
        """Says whether its base has become the project. Nobody waits for a check that takes far longer than before."""
        with self._changed:
            while not batch.is_dropped and (first := self._batches[0]) is not batch:
                self._raise_if_stopped()
                if not first.is_being_written and time.monotonic() > self._first_since + first.patience:
                    self._drop_from(0)
                else:
                    self._changed.wait(_POLL_SECONDS)
            return not batch.is_dropped

    def wait_to_write(self, batch: Batch) -> bool:
        """Like `wait_for_turn`, and from then on nobody can overtake it."""
        with self._changed:
            batch.is_being_written = self.wait_for_turn(batch)
            return batch.is_being_written

    def is_first(self, batch: Batch) -> bool:
        with self._changed:
            return self._batches[:1] == [batch]

    def remove(self, batch: Batch, has_landed: bool) -> None:
        with self._changed:
            if batch not in self._batches:
                return
            if has_landed:
                self._batches.remove(batch)
                self._first_since = time.monotonic()
                self._changed.notify_all()
            else:
                self._drop_from(self._batches.index(batch))

    def _drop_from(self, index: int) -> None:
        for batch in self._batches[index:]:
            batch.is_dropped = True
        del self._batches[index:]
        self._changed.notify_all()
