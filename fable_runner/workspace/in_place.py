"""A card that works in the project itself, so that there is nothing to copy or land."""

from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path

from fable_runner.setback import Setback
from fable_runner.text import some_names
from fable_runner.workspace.anchor import Anchor
from fable_runner.workspace.edit_events import EditBegan, EditEvent
from fable_runner.workspace.edits import end_edit
from fable_runner.workspace.inner_repositories import InnerWork
from fable_runner.workspace.protocol import SetUp, Stretch
from fable_runner.workspace.repository import Location
from fable_runner.workspace.snapshots import Snapshots

MOST_SAVED_BYTES = 256 * 2**20


class InPlace:
    """For a reader. `reading` keeps isolated cards from landing while it is at work."""

    copy = None
    is_like_a_new_copy = False
    captured: Stretch | None = None

    def __init__(
        self, location: Location, anchor: Anchor, reading: Callable[[], AbstractContextManager[None]] = nullcontext
    ) -> None:
        self.top = location.top
        self.folder = location.folder
        self.location = location
        self._anchor = anchor
        self._reading = reading

    def in_use(self) -> AbstractContextManager[None]:
        return self._reading()

    def raise_if_moved(self) -> None:
        self._anchor.raise_if_moved()

    def prepare(self, set_up: SetUp | None) -> Setback | None:
        return self.location.if_gone()

    def capture(self) -> Setback | None:
        return None

    def catch_up(self, set_up: SetUp | None) -> Setback | None:
        return None

    def begin_check(self) -> None:
        pass

    def undo_check(self) -> None:
        pass

    def explain(self, setback: Setback) -> Setback:
        return setback

    def end_work(self) -> None:
        pass

    def release(self) -> None:
        pass

    def put_down(self) -> None:
        pass


class WrittenInPlace(InPlace):
    """For a worker. It writes over uncommitted work, so the project is saved first."""

    def __init__(
        self,
        location: Location,
        anchor: Anchor,
        snapshots: Snapshots,
        kept: Path,
        emit: Callable[[EditEvent], None],
        note: Callable[[str], None],
    ) -> None:
        super().__init__(location, anchor)
        self._snapshots = snapshots
        self._inner_work = InnerWork(snapshots, kept, MOST_SAVED_BYTES)
        self._emit = emit
        self._note = note
        self._before: str | None = None
        self._unsaved: dict[str, list[int]] = {}

    def prepare(self, set_up: SetUp | None) -> Setback | None:
        if setback := super().prepare(set_up):
            return setback
        self._before = self._snapshots.take_before_a_worker()
        self._unsaved = self._snapshots.stamps_of_unsaved()
        self._inner_work.save()
        self._emit(EditBegan(self._before))
        return None

    def capture(self) -> Setback | None:
        assert self._before, "it is not prepared"
        self.captured = Stretch(self._before, self._snapshots.take())
        return None

    def end_work(self) -> None:
        self._end_edit()  # the final check may yet fail it
        self._inner_work.discard()

    def put_down(self) -> None:
        if self._before is not None:
            self._end_edit()
            for note in self._inner_work.notes():
                self._note(note)

    def _end_edit(self) -> None:
        if self._before is None:
            return
        self._emit(end_edit(self._snapshots, self._before))
        self._before = None
        now = self._snapshots.stamps_of_unsaved()
        if lost := [path for path, then in self._unsaved.items() if now[path] != then]:
            self._note(f"changed {some_names(lost)}, which was too large to be saved first")
