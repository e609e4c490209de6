"""Trials that run beside each other, and perhaps beside the card's own check, before their time limit is known."""

import threading
import time
from collections.abc import Callable
from contextlib import suppress
from typing import Self

from fable_runner.errors import FableError
from fable_runner.proof.check import Result
from fable_runner.system.process import Stopped

_POLL_SECONDS = 0.05


class Watch:
    """A trial's clock, which starts once its copy is ready, and the means to end it."""

    def __init__(self) -> None:
        self.cut_short = threading.Event()
        self.began: float | None = None

    def start(self) -> None:
        self.began = time.monotonic()

    def limit_to(self, seconds: float) -> None:
        if self.began is not None and time.monotonic() > self.began + seconds:
            self.cut_short.set()


class _Trial(threading.Thread):
    def __init__(self, run: Callable[[Watch], Result]) -> None:
        super().__init__()
        self._run = run
        self.watch = Watch()
        self.result: Result | None = None

    def run(self) -> None:
        with suppress(Stopped, FableError, OSError):  # it is then run alone, and whoever does that reports the error
            self.result = self._run(self.watch)


class EarlyTrials:
    """Each is known by its tree. None outlasts the `with` block."""

    def __init__(self) -> None:
        self._trials: dict[str, _Trial] = {}

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_error: object) -> None:
        self.give_up()

    @property
    def trees(self) -> list[str]:
        return list(self._trials)

    def start(self, tree: str, run: Callable[[Watch], Result]) -> None:
        self._trials[tree] = _Trial(run)
        self._trials[tree].start()

    def result(self, tree: str, seconds: int) -> Result | None:
        """Waits until it has run for that long. None if it could not run."""
        trial = self._trials[tree]
        while trial.is_alive():
            trial.watch.limit_to(seconds)
            trial.join(_POLL_SECONDS)
        return trial.result

    def give_up(self) -> bool:
        """Ends and forgets them all. Says whether any had got as far as its check."""
        trials = self._trials.values()
        self._trials = {}
        for trial in trials:
            trial.watch.cut_short.set()
        for trial in trials:
            trial.join()
        return any(trial.watch.began is not None for trial in trials)
