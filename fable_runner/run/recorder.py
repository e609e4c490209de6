"""The only writer of a run's state.

Each event is appended to a journal at once. `run.json` is rewritten only as often as its size allows, which keeps a
long run linear. Reading replays the journal over it.
"""

import json
import os
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from fable_runner.errors import FableError
from fable_runner.run import schema
from fable_runner.run.events import Noted, RunEvent, TaskEvent
from fable_runner.run.state import Run, TaskState
from fable_runner.run.store import RunFolder
from fable_runner.run.transitions import apply_to_run, apply_to_task
from fable_runner.run.upkeep import Upkeep
from fable_runner.system.files import remove, write_atomic

_SNAPSHOT_SHARE = 1 / 50  # of the run's time
_APPEND = os.O_WRONLY | os.O_CREAT | os.O_APPEND | getattr(os, "O_NOFOLLOW", 0) | getattr(os, "O_BINARY", 0)
Listener = Callable[[str, TaskEvent], None]


class CannotSave(FableError):
    def __init__(self, path: Path, error: OSError) -> None:
        super().__init__(f"cannot save the run in {path}: {error.strerror}. Fix that, then resume it.", 1)


def open_for_append(path: Path) -> int:
    return os.open(path, _APPEND, 0o600)


class Recorder:
    """An event is on disk before the state shows it."""

    def __init__(
        self, folder: RunFolder, run: Run, listener: Listener | None = None, tell: Callable[[str], None] | None = None
    ) -> None:
        self.folder = folder
        self.run = run
        self.upkeep = Upkeep(folder, self._save_again, self._has_its_journal, tell)
        self._listener = listener
        self._lock = threading.Lock()
        self._failure: CannotSave | None = None
        self._saved_sequence = -1
        self._next_snapshot = 0.0

    def __enter__(self) -> Recorder:
        self._journal = open_for_append(self.folder.journal)
        self.snapshot()
        self.upkeep.begin()
        return self

    def __exit__(self, *_error: object) -> None:
        try:
            if not self._failure:
                self.upkeep.mend()
                self.snapshot()
        finally:
            os.close(self._journal)
            self.upkeep.close()
        if not self._failure and not self.folder.is_behind_a_link():
            with suppress(PermissionError):  # Windows, while someone reads it
                remove(str(self.folder.journal))

    def emit(self, task_id: str, event: TaskEvent) -> None:
        with self._lock:
            apply_to_task(self.run, task_id, event, self._append(task_id, event))
            if self._listener:
                self._listener(task_id, event)

    def emit_for_run(self, event: RunEvent) -> None:
        with self._lock:
            apply_to_run(self.run, event, self._append(None, event))

    def _append(self, task_id: str | None, event: TaskEvent | RunEvent) -> float:
        """Returns the event's time."""
        at = round(time.time(), 3)
        line = json.dumps([self.run.sequence + 1, at, task_id, *schema.encode_event(event)]).encode() + b"\n"
        with self._saving():
            while line:
                line = line[os.write(self._journal, line) :]
        return at

    def snapshot_if_due(self) -> None:
        with suppress(FileNotFoundError):  # its folder is being deleted, and a later tick puts it back
            if self.upkeep.look() and time.monotonic() >= self._next_snapshot:
                self.snapshot()

    def _has_its_journal(self) -> bool:
        try:
            return os.path.samestat(os.fstat(self._journal), os.lstat(self.folder.journal))
        except FileNotFoundError, NotADirectoryError:
            return False

    def _save_again(self) -> None:
        with self._lock:
            if not self._has_its_journal():
                remove(str(self.folder.journal))
                deleted, self._journal = self._journal, open_for_append(self.folder.journal)
                os.close(deleted)
            self._saved_sequence = -1
        self.snapshot()

    def snapshot(self) -> None:
        began = time.monotonic()
        with self._lock, self._saving():
            if self._saved_sequence != self.run.sequence:
                self.folder.refuse_links()
                write_atomic(str(self.folder.snapshot), json.dumps(schema.encode_run(self.run)).encode(), 0o600)
                os.ftruncate(self._journal, 0)
                self._saved_sequence = self.run.sequence
        self._next_snapshot = began + (time.monotonic() - began) / _SNAPSHOT_SHARE

    @contextmanager
    def _saving(self) -> Iterator[None]:
        """After one failed write, a later one would land behind half a line."""
        if self._failure:
            raise self._failure
        try:
            yield
        except FileNotFoundError:  # nothing was written, and the folder can be put back
            raise
        except OSError as error:
            self._failure = CannotSave(self.folder.path, error)
            raise self._failure from None


class TaskLog:
    """One task's share of a recorder."""

    def __init__(self, recorder: Recorder, task_id: str) -> None:
        self._recorder = recorder
        self.task_id = task_id
        self.upkeep = recorder.upkeep

    @property
    def state(self) -> TaskState:
        return self._recorder.run.tasks[self.task_id]

    def emit(self, event: TaskEvent) -> None:
        self._recorder.emit(self.task_id, event)

    def note(self, text: str) -> None:
        if text not in self.state.notes:
            self.emit(Noted(text))
