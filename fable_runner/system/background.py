"""Daemon threads that are used again. Starting one for each pipe is a good part of a quick child's cost.

`ThreadPoolExecutor` would not do: it joins its threads at exit, and one may wait on a pipe that a stranger holds.
"""

import threading
from collections.abc import Callable
from queue import SimpleQueue


class Running:
    def __init__(self, work: Callable[[], None]) -> None:
        self.work = work
        self.lock = threading.Lock()  # held until the work has ended
        self.lock.acquire()

    def join(self, seconds: float) -> bool:
        """Says whether it has ended."""
        has_ended = self.lock.acquire(timeout=seconds)
        if has_ended:
            self.lock.release()
        return has_ended


_idle: list[SimpleQueue[Running]] = []


def in_the_background(work: Callable[[], None]) -> Running:
    try:
        inbox = _idle.pop()
    except IndexError:
        inbox = SimpleQueue()
        threading.Thread(target=_serve, args=(inbox,), daemon=True).start()
    running = Running(work)
    inbox.put(running)
    return running


def _serve(inbox: SimpleQueue[Running]) -> None:
    while True:
        running = inbox.get()
        try:
            running.work()
            _idle.append(inbox)
        finally:
            running.lock.release()
