"""Runs a check in a copy of the project, on whichever files a trial needs."""

from collections.abc import Callable
from threading import Event
from typing import NamedTuple

from fable_runner.proof.check import Launcher
from fable_runner.proof.company import Company
from fable_runner.proof.comparison import Contents
from fable_runner.workspace.copies import Copies, Copy

MakeLauncher = Callable[[Copy, int, Event], Launcher]  # takes a time limit; its checks must have no outside network


class Apart(NamedTuple):
    """Gives a trial a temp folder of its own, and keeps it from the shared ones."""

    launcher: MakeLauncher
    is_airtight: bool  # it then shares nothing at which it could meet another check


class Bench(NamedTuple):
    copies: Copies
    tree: str  # the files on which the check passed, in the store of `copies`
    files: Contents  # of that tree
    folder: str  # where the check starts, in the person's worktree
    # These two end early once the event is set.
    launcher: MakeLauncher
    set_up: Callable[[Copy, Event], bool] = lambda copy, cut_short: True  # says whether it succeeded
    own_copy: Copy | None = None  # where the check itself runs, if that is as faithful and as confined as a trial's
    apart: Apart | None = None
    company: Company | None = None  # other cards' checks and models

    @property
    def is_airtight(self) -> bool:
        return self.apart is not None and self.apart.is_airtight
