"""Runs checks until each pass speaks for the files that are there at the end.

A sweep runs each check once. If files changed meanwhile, the checks that passed are swept again. What changes in
both sweeps is the checks' own output. Anything else is an edit that they may not have seen.
"""

import posixpath
import re
import time
from collections.abc import Callable, Hashable, Iterable, Mapping
from typing import NamedTuple

from fable_runner.proof.check import Result
from fable_runner.proof.fingerprint import changed_paths
from fable_runner.proof.look import Look

MOST_SWEEPS = 3


class Trial(NamedTuple):
    result: Result
    started: float
    in_a_copy: bool = False  # of the same files
    is_flaky: bool = False  # it has failed, and then passed on the same files


class Swept[Name: Hashable](NamedTuple):
    trials: Mapping[Name, Trial]  # each check's latest
    files: Look  # at the end
    unseen: list[str]  # edits during the last sweep; if there are any, no pass counts

    @property
    def fingerprint(self) -> str:
        return self.files.fingerprint


class _Changes(NamedTuple):
    paths: set[str]
    added: set[str]


def sweep[Name: Hashable](
    checks: Iterable[Name],
    run: Callable[[Name], Result],
    look: Callable[[], Look],
    before: Look,
    if_files_change: Iterable[Name] = (),
    announce: Callable[[list[str]], None] = lambda paths: None,
) -> Swept[Name]:
    """`before` is the files as they are now. The checks in `if_files_change` have passed on those already."""

    def one_by_one(due: list[Name], files: Look) -> dict[Name, Trial]:
        return {name: trial_of(name, run) for name in due}

    return sweep_together(checks, one_by_one, look, before, if_files_change, announce)


def trial_of[Name: Hashable](name: Name, run: Callable[[Name], Result]) -> Trial:
    started = time.time()
    return Trial(run(name), started)


def sweep_together[Name: Hashable](
    checks: Iterable[Name],
    run_all: Callable[[list[Name], Look], Mapping[Name, Trial]],
    look: Callable[[], Look],
    before: Look,
    if_files_change: Iterable[Name] = (),
    announce: Callable[[list[str]], None] = lambda paths: None,
) -> Swept[Name]:
    """Like `sweep`, but `run_all` is given a whole sweep's checks, and the files at its start."""
    trials: dict[Name, Trial] = {}
    due = list(dict.fromkeys(checks))
    wanted = list(dict.fromkeys([*due, *if_files_change]))
    history: list[_Changes] = []
    while True:
        trials.update(run_all(due, before))
        after = look() if due else before
        history.append(_Changes(*changed_paths(before, after)))
        unseen = _not_their_output(history)
        due = [name for name in wanted if name not in trials or trials[name].result.passed]
        if not unseen or not due:
            return Swept(trials, after, [])
        if len(history) == MOST_SWEEPS:
            return Swept(trials, after, unseen)
        announce(unseen)
        before = after


def _not_their_output(history: list[_Changes]) -> list[str]:
    last = history[-1]
    unseen = set(last.paths)
    if len(history) > 1:
        unseen -= history[-2].paths
    if len(history) == MOST_SWEEPS:
        # A check may give its log a new name each time, which shows as a new file in one place in every sweep.
        places = set.intersection(*({_place(path) for path in changes.added} for changes in history))
        unseen -= {path for path in last.added if _place(path) in places}
    return sorted(unseen)


def _place(path: str) -> str:
    """The file's folder, where a name with a digit in it may be a time or a serial number."""
    parts = posixpath.dirname(path).split("/")
    return "/".join("*" if re.search(r"\d", part) else part for part in parts)
