"""A run's folder.

Each change is appended to a journal at once. `run.json` is rewritten only as often as its size allows, which
keeps a long run linear. Reading replays the journal over it.
"""

import hashlib
import json
import os
import re
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from fable_runner import places
from fable_runner.errors import FableError
from fable_runner.plan.tasks import Plan
from fable_runner.run.state import FINISHED, INTERRUPTED, RUNNING, VERSION, Run, TaskState
from fable_runner.system.files import read_bytes, remove, write_atomic
from fable_runner.system.lock import Lock, is_held
from fable_runner.text import plain, some

_SNAPSHOT_SHARE = 1 / 25  # of the run's time
_APPEND = os.O_WRONLY | os.O_CREAT | os.O_APPEND | getattr(os, "O_NOFOLLOW", 0) | getattr(os, "O_BINARY", 0)
Listener = Callable[[str | None, dict[str, Any]], None]


class CannotSave(FableError):
    def __init__(self, path: Path, error: OSError) -> None:
        super().__init__(f"cannot save the run in {path}: {error.strerror}. Fix that, then resume it.", 1)


def run_ids(root: str) -> list[str]:
    """Oldest first."""
    runs = os.path.join(root, places.RUNS)
    names = sorted(os.listdir(runs)) if os.path.isdir(runs) else []
    return [n for n in names if re.fullmatch(r"\w[\w-]*", n) and os.path.isfile(os.path.join(runs, n, "run.json"))]


def open_for_append(path: Path) -> int:
    return os.open(path, _APPEND, 0o600)


class RunFolder:
    def __init__(self, path: Path) -> None:
        self.path, self.run_id = path, path.name
        self.cancel_request = path / "cancel"
        # Workers cannot write these.
        self.digest = Path(places.private("plans", self.run_id))
        self.worktrees = Path(places.private("worktrees", self.run_id))
        self.process_token = hashlib.sha256(os.fsencode(path.resolve())).hexdigest()[:16]

    @classmethod
    def new(cls, root: str) -> "RunFolder":
        return cls(Path(root, places.RUNS, datetime.now(UTC).strftime("%Y%m%d-%H%M%S-%f")))

    @classmethod
    def find(cls, root: str, run_id: str | None) -> "RunFolder":
        known = run_ids(root)
        if not known:
            raise FableError(f"there is no run in {places.RUNS}; start one with the run command")
        if run_id and run_id not in known:
            raise FableError(f"there is no run {plain(run_id)} in {places.RUNS}; it has {some(known[::-1], 120)}")
        return cls(Path(root, places.RUNS, run_id or known[-1]))

    def is_alive(self) -> bool:
        return is_held(str(self.path / "lock"))

    @contextmanager
    def locked(self) -> Iterator[None]:
        with ExitStack() as stack:
            try:
                stack.enter_context(Lock(str(self.path / "lock"), wait=0.5))
            except TimeoutError:
                raise FableError(f"run {self.run_id} is still running; wait for it, or cancel it") from None
            yield

    def save_plan(self, plan: Plan) -> Run:
        data = plan.encode()
        self.digest.parent.mkdir(0o700, parents=True, exist_ok=True)
        write_atomic(str(self.digest), hashlib.sha256(data).hexdigest().encode())
        write_atomic(str(self.path / "plan.json"), data)
        tasks = {
            task.id: TaskState(task.title, task.role, task.depends_on, plan.model_for(task)) for task in plan.tasks
        }
        return Run(self.run_id, tasks, time.time(), time.time())

    def load_plan(self) -> Plan:
        path = self.path / "plan.json"
        if not self.digest.is_file():
            raise FableError(
                f"{path} cannot be checked without {self.digest}; use the same CODEX_HOME, or start a new run"
            )
        data = path.read_bytes() if path.is_file() else b""
        if hashlib.sha256(data).hexdigest().encode() != self.digest.read_bytes():
            raise FableError(f"{path} was changed after the run started (its digest differs); start a new run")
        return Plan.decode(data)

    def load(self) -> Run:
        # The journal first: it is emptied only after the snapshot that includes it.
        journal = b""
        with suppress(FileNotFoundError):
            journal = read_bytes(str(self.path / "journal.jsonl"))
        path = self.path / "run.json"
        try:
            stored = json.loads(read_bytes(str(path)))
            if stored["version"] > VERSION:
                raise FableError(f"{path} was written by a newer fable-mode; update this one")
            run = Run.from_json(stored)
            with suppress(json.JSONDecodeError):  # the last line may have been cut short
                for sequence, *change in map(json.loads, journal.splitlines()):
                    if sequence == run.sequence + 1:
                        run.apply(sequence, *change)
            for task in run.tasks.values():
                task.validate()
        except (ValueError, LookupError, TypeError, AttributeError) as error:
            raise FableError(f"{path} is damaged ({error}); remove it with the clean command") from None
        return run

    def is_finished(self) -> bool:
        """Reads only the start of the file, since there may be hundreds of large runs."""
        with open(self.path / "run.json", "rb") as file:
            status = re.match(rb'{"version": \d+, "status": "(\w+)"', file.read(80))
        if status and not (self.path / "journal.jsonl").exists():
            return status[1].decode() in FINISHED
        return self.load().status in FINISHED

    def view(self) -> Run:
        """The run as others should see it: one whose runner died is interrupted."""
        alive = self.is_alive()
        run = self.load()
        if run.status == RUNNING and not alive and not self.is_alive():
            run.status = INTERRUPTED
        return run


class Recorder:
    """The only writer of a run's state. A change is on disk when `record` returns."""

    def __init__(self, folder: RunFolder, run: Run, listener: Listener | None = None) -> None:
        self.folder, self.run, self.listener = folder, run, listener
        self._lock = threading.Lock()
        self._failure: CannotSave | None = None
        self._saved, self._next_snapshot = -1, 0.0

    def __enter__(self) -> "Recorder":
        self._journal = open_for_append(self.folder.path / "journal.jsonl")
        self.snapshot()
        return self

    def __exit__(self, error: type[BaseException] | None, *_details: object) -> None:
        try:
            if not self._failure:
                self.snapshot()
        finally:
            os.close(self._journal)
        if not self._failure:
            with suppress(PermissionError):  # Windows, while someone reads it
                remove(str(self.folder.path / "journal.jsonl"))

    def record(self, task_id: str | None, **changes: Any) -> None:
        with self._lock, self._saving():
            entry = (self.run.sequence + 1, round(time.time(), 3), task_id, changes)
            line = json.dumps(entry).encode() + b"\n"
            while line:
                line = line[os.write(self._journal, line) :]
            self.run.apply(*entry)
            if self.listener:
                self.listener(task_id, changes)

    def snapshot_if_due(self) -> None:
        if time.monotonic() >= self._next_snapshot:
            self.snapshot()

    def snapshot(self) -> None:
        began = time.monotonic()
        with self._lock, self._saving():
            if self._saved != self.run.sequence:
                stored = dict.fromkeys(("version", "status")) | vars(self.run)  # in the order that `is_finished` reads
                write_atomic(str(self.folder.path / "run.json"), json.dumps(stored, default=vars).encode(), 0o600)
                os.ftruncate(self._journal, 0)
                self._saved = self.run.sequence
        self._next_snapshot = began + (time.monotonic() - began) / _SNAPSHOT_SHARE

    @contextmanager
    def _saving(self) -> Iterator[None]:
        """After one failed write, a later one would land behind half a line."""
        if self._failure:
            raise self._failure
        try:
            yield
        except OSError as error:
            self._failure = CannotSave(self.folder.path, error)
            raise self._failure from None
