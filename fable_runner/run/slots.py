"""How many cards may work at once. One that only waits to land gives its slot to the next."""

import threading
from collections.abc import Callable

_POLL_SECONDS = 0.1


class Slots:
    def __init__(self, jobs: int, raise_if_stopped: Callable[[], None]) -> None:
        # The limit keeps worktrees from piling up. Someone who asks for one card at a time gets just that.
        self.most_cards = 1 if jobs == 1 else 2 * jobs
        self.jobs = jobs
        self._raise_if_stopped = raise_if_stopped
        self._holders: set[str] = set()
        self._returning: set[str] = set()
        self._changed = threading.Condition()

    def offer(self, start_one: Callable[[], str | None]) -> bool:
        """Gives a free slot to the card that `start_one` names, if any. A card that was sent back goes first."""
        with self._changed:  # throughout, or one that is sent back meanwhile could take the same slot
            is_free = len(self._holders) + len(self._returning) < self.jobs
            task_id = start_one() if is_free else None
            if task_id is not None:
                self._holders.add(task_id)
            return task_id is not None

    def take(self, task_id: str) -> None:
        """Waits for a slot, unless the card has one."""
        with self._changed:
            self._returning.add(task_id)
            try:
                while task_id not in self._holders and len(self._holders) >= self.jobs:
                    self._raise_if_stopped()
                    self._changed.wait(_POLL_SECONDS)
                self._holders.add(task_id)
            finally:
                self._returning.remove(task_id)

    def give_up(self, task_id: str) -> None:
        with self._changed:
            self._holders.discard(task_id)
            self._changed.notify_all()
