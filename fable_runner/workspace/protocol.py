"""Where a card works: in the project itself, or in a worktree of its own."""

from collections.abc import Callable
from contextlib import AbstractContextManager
from typing import NamedTuple, Protocol

from fable_runner.setback import Setback
from fable_runner.workspace.copies import Copy
from fable_runner.workspace.repository import Location

SetUp = Callable[[], Setback | None]


class Stretch(NamedTuple):
    """The files before and after a card worked on them, in the run's store."""

    before: str
    after: str


class Workspace(Protocol):
    """A card's steps call these in the order in which they stand here, and repeat the middle for each attempt."""

    @property
    def location(self) -> Location:
        """The card's folder in the project."""

    @property
    def top(self) -> str:
        """The root of its Git worktree, once it is prepared."""

    @property
    def folder(self) -> str:
        """Where the model and the check start, once it is prepared."""

    @property
    def copy(self) -> Copy | None:
        """The copy that it is, once it is prepared. None for the project itself."""

    def in_use(self) -> AbstractContextManager[None]:
        """Whatever it holds that others wait on is given back at the end of this block."""

    def raise_if_moved(self) -> None:
        """For a card that cannot go on while the project is on another branch."""

    def prepare(self, set_up: SetUp | None) -> Setback | None: ...

    def capture(self) -> Setback | None:
        """Notes the card's work before a check runs, so that what the check writes does not land."""

    @property
    def captured(self) -> Stretch | None:
        """What it has done since it was prepared, or since its worktree was. None for a reader."""

    @property
    def is_like_a_new_copy(self) -> bool:
        """Whether a check here sees only what was captured, and the project's supplies."""

    def catch_up(self, set_up: SetUp | None) -> Setback | None:
        """Brings in what has changed in the project since the card began."""

    def begin_check(self) -> None: ...

    def undo_check(self) -> None:
        """Returns to the work as it was captured."""

    def explain(self, setback: Setback) -> Setback:
        """Adds to a failed check whatever about the workspace may have caused it."""

    def end_work(self) -> None:
        """Its work is in the project, where the merge queue has put it if it is a copy."""

    def release(self) -> None:
        """For a card that is recorded as completed."""

    def put_down(self) -> None:
        """For a card that stops unfinished, at any point."""
