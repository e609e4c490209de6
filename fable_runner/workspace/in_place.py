"""A card that works in the project itself, so that there is nothing to copy, undo or land."""

from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext

from fable_runner.setback import Setback
from fable_runner.workspace.protocol import Recheck, SetUp
from fable_runner.workspace.repository import Location


class InPlace:
    """`reading` keeps isolated cards from landing while this one is at work."""

    def __init__(self, location: Location, reading: Callable[[], AbstractContextManager[None]] = nullcontext) -> None:
        self.top = location.top
        self.folder = location.folder
        self._location = location
        self._reading = reading

    def in_use(self) -> AbstractContextManager[None]:
        return self._reading()

    def prepare(self, set_up: SetUp | None) -> Setback | None:
        return self._location.if_gone()

    def capture(self) -> Setback | None:
        return None

    def catch_up(self) -> None:
        pass

    def begin_check(self) -> None:
        pass

    def undo_check(self) -> None:
        pass

    def land(self, recheck: Recheck) -> Setback | None:
        return None

    def release(self) -> None:
        pass
