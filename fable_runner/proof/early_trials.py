"""Trials that run beside each other, and perhaps beside the card's own check, before their time limit is known."""

import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import partial
from typing import Self

from fable_runner.errors import FableError
from fable_runner.proof.check import Result
from fable_runner.system.process import Stopped

_POLL_SECONDS = 0.05
_MARGIN_SECONDS = 0.5  # two sandboxes do not take equally long to start


class Watch:
    """A trial's clock, which starts once its copy is ready and it is due, and the means to end it."""

    def __init__(self, is_due: Callable[[], bool] = lambda: True) -> None:
        self._is_due = is_due
        self.cut_short = threading.Event()
        self.began: float | None = None
        self._starting = threading.Lock()

    def start(self) -> bool:
        """Waits until it is due. False if it was cut short first."""
        while not self.cut_short.is_set():
            with self._starting:
                if self._is_due() and not self.cut_short.is_set():
                    self.began = time.monotonic()
                    return True
            self.cut_short.wait(_POLL_SECONDS)
        return False

    def call_off(self) -> None:
        """Unless it has started."""
        with self._starting:
            if self.began is None:
                self.cut_short.set()

    def limit_to(self, seconds: float) -> None:
        if self.began is not None and time.monotonic() > self.began + seconds:
            self.cut_short.set()


class _Trial(threading.Thread):
    def __init__(self, tree: str, run: Callable[[Watch], Result], watch: Watch) -> None:
        super().__init__()
        self._run = run
        self.tree = tree
        self.watch = watch
        self.result: Result | None = None

    def run(self) -> None:
        with suppress(Stopped, FableError, OSError):  # it is then run alone, and whoever does that reports the error
            self.result = self._run(self.watch)

    def wait(self, seconds: float) -> None:
        while self.is_alive():
            self.watch.limit_to(seconds)
            self.join(_POLL_SECONDS)


class EarlyTrials:
    """None outlasts the `with` block."""

    def __init__(self) -> None:
        self._trials: list[_Trial] = []
        self._check_began: float | None = None
        self._check_is_running = False
        self.are_airtight = False
        self.were_given_up = False

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_error: object) -> None:
        self.give_up(seconds=0)

    @contextmanager
    def beside_the_check(self) -> Iterator[None]:
        self._check_began = time.monotonic()
        self._check_is_running = True
        try:
            yield
        finally:
            self._check_is_running = False

    @property
    def trees(self) -> list[str]:
        return [trial.tree for trial in self._trials]

    def start(self, tree: str, run: Callable[[Watch], Result]) -> None:
        self._add(_Trial(tree, run, Watch()))

    def start_behind_the_others(self, tree: str, run: Callable[[Watch], Result]) -> None:
        """It keeps further from them than they are apart, so if they did not collide, neither will it."""
        is_due = partial(self._is_far_behind, tuple(self._trials))
        self._add(_Trial(tree, run, Watch(is_due)))

    def _add(self, trial: _Trial) -> None:
        trial.start()
        self._trials.append(trial)

    def _is_far_behind(self, others: Sequence[_Trial]) -> bool:
        if not self._check_is_running and not any(trial.is_alive() for trial in others):
            return True
        starts = [trial.watch.began for trial in others if trial.watch.began is not None]
        if len(starts) < len(others):
            return False
        if self._check_began is not None:
            starts.append(self._check_began)
        spread = max(starts) - min(starts)
        return time.monotonic() > max(starts) + spread + _MARGIN_SECONDS

    def result(self, tree: str, seconds: int) -> Result | None:
        """The worst of that tree's trials, each of which gets that long. None if one could not run."""
        result = None
        for trial in (each for each in self._trials if each.tree == tree):
            trial.wait(seconds)
            result = trial.result
            if not (result and result.passed):
                break
        return result

    def give_up(self, seconds: float) -> bool:
        """Ends and forgets them all. Says whether any may have been in the way of another check.

        Such a trial gets `seconds` to end by itself, since it could leave a lock behind if it were cut short.
        """
        trials, self._trials = self._trials, []
        self.were_given_up = True
        for trial in trials:
            trial.watch.call_off()
        for trial in trials:
            trial.wait(0 if self.are_airtight else seconds)
        return not self.are_airtight and any(trial.watch.began is not None for trial in trials)
