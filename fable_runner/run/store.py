"""A run's folder: finding it, and reading what it holds."""

import hashlib
import json
import os
import re
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from fable_runner import places
from fable_runner.errors import FableError
from fable_runner.plan.tasks import Plan
from fable_runner.run import schema, version_1
from fable_runner.run.origin import is_our_run
from fable_runner.run.state import Run, Status, TaskState
from fable_runner.run.transitions import apply_to_run, apply_to_task
from fable_runner.system.files import read_bytes, write_atomic
from fable_runner.system.lock import Lock, is_held
from fable_runner.text import plain, some
from fable_runner.workspace.folders import kept_folder

_RUN_ID = re.compile(r"\w[\w-]*")
_LEADING_STATUS = re.compile(rb'{"version": \d+, "status": "(%s)"' % "|".join(Status).encode())


def run_ids(root: str) -> list[str]:
    """Oldest first."""
    runs = os.path.join(root, places.RUNS)
    names = sorted(os.listdir(runs)) if os.path.isdir(runs) else []
    return [name for name in names if _RUN_ID.fullmatch(name) and is_our_run(os.path.join(runs, name))]


class RunFolder:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.run_id = path.name
        self.snapshot = path / "run.json"
        self.journal = path / "journal.jsonl"
        self.cancel_request = path / "cancel"
        self.real_path = path.parent.parent.resolve() / path.parent.name / path.name

    # Workers cannot write these three.
    @property
    def owner(self) -> Path:
        return Path(places.private("plans", f"{self.run_id}.owner"))

    @property
    def digest(self) -> Path:
        return Path(places.private("plans", self.run_id))

    @property
    def worktrees(self) -> Path:
        return Path(places.private("worktrees", self.run_id))

    @property
    def process_token(self) -> str:
        return hashlib.sha256(os.fsencode(self.path.resolve())).hexdigest()[:16]

    @classmethod
    def new(cls, root: str) -> RunFolder:
        return cls(Path(root, places.RUNS, datetime.now(UTC).strftime("%Y%m%d-%H%M%S-%f")))

    @classmethod
    def find(cls, root: str, run_id: str | None) -> RunFolder:
        known = run_ids(root)
        if not known:
            raise FableError(f"there is no run in {places.RUNS}; start one with the run command")
        if run_id and run_id not in known:
            raise FableError(f"there is no run {plain(run_id)} in {places.RUNS}; it has {some(known[::-1], 120)}")
        folder = cls(Path(root, places.RUNS, run_id or known[-1]))
        folder.refuse_links()
        return folder

    def is_behind_a_link(self) -> bool:
        """A worker or a cloned repository can put a link in `.fable/`, and we write with the person's rights."""
        return self.path.resolve() != self.real_path

    def refuse_links(self) -> None:
        if self.is_behind_a_link():
            raise FableError(f"{self.path} lies behind a link, which is not followed; remove the link", 1)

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
        data = json.dumps(schema.encode_plan(plan)).encode()
        for private in (self.digest.parent, kept_folder(self.run_id).parent):
            private.mkdir(0o700, parents=True, exist_ok=True)
        write_atomic(str(self.digest), hashlib.sha256(data).hexdigest().encode())
        write_atomic(str(self.path / "plan.json"), data)
        tasks = {
            each.id: TaskState(each.title, each.role, each.depends_on, plan.model_for(each)) for each in plan.tasks
        }
        return Run(self.run_id, tasks, time.time())

    def load_plan(self) -> Plan:
        path = self.path / "plan.json"
        if not self.digest.is_file():
            raise FableError(
                f"{path} cannot be checked without {self.digest}; use the same CODEX_HOME, or start a new run"
            )
        data = path.read_bytes() if path.is_file() else b""
        if hashlib.sha256(data).hexdigest().encode() != self.digest.read_bytes():
            raise FableError(f"{path} was changed after the run started (its digest differs); start a new run")
        stored = _parse(data, path)
        return schema.decode_plan(version_1.migrate_plan(stored) if stored["version"] == 1 else stored)

    def load(self) -> Run:
        try:
            journal = self._read_journal()  # first, because it is emptied only after the snapshot that includes it
            stored = _parse(read_bytes(str(self.snapshot)), self.snapshot)
            if stored["version"] == 1:
                return _with_lost_starts(schema.decode_run(version_1.migrate_run(stored, journal)))
            run = _replay(schema.decode_run(stored), journal)
            return _with_lost_starts(run) if stored["version"] == 2 else run
        except (ValueError, LookupError, TypeError, AttributeError) as error:
            raise FableError(f"{self.snapshot} is damaged ({error}); remove it with the clean command") from None

    def _read_journal(self) -> list[list[Any]]:
        entries = []
        with suppress(FileNotFoundError, json.JSONDecodeError):  # the last line may have been cut short
            for line in read_bytes(str(self.journal)).splitlines():
                entries.append(json.loads(line))
        return entries

    def status(self) -> Status:
        """Reads only the start of the file, since there may be hundreds of large runs."""
        with open(self.snapshot, "rb") as file:
            status = _LEADING_STATUS.match(file.read(80))
        if status and not self.journal.exists():
            return Status(status[1].decode())
        return self.load().status

    def view(self) -> Run:
        """The run as others should see it: one whose runner died is interrupted."""
        was_alive = self.is_alive()
        run = self.load()
        if run.status is Status.RUNNING and not was_alive and not self.is_alive():
            run.status = Status.INTERRUPTED
        return run


def _parse(data: bytes, path: Path) -> dict[str, Any]:
    stored: dict[str, Any] = json.loads(data)
    if stored["version"] > schema.VERSION:
        raise FableError(f"{path} was written by a newer fable-mode; update this one")
    return stored


def _with_lost_starts(run: Run) -> Run:
    """Before version 3, a task with no edits may have made some that were not saved."""
    for name, task in run.tasks.items():
        if task.worked and not (task.checkout or task.edits):
            run.tasks[name] = task._replace(lacks_its_start=True)
    return run


def _replay(run: Run, journal: list[list[Any]]) -> Run:
    for sequence, at, task_id, *entry in journal:
        if sequence != run.sequence + 1:  # the snapshot has it already
            continue
        name, fields = entry
        event = schema.EVENTS[name].decode(fields)
        if task_id is None:
            apply_to_run(run, event, at)
        else:
            apply_to_task(run, task_id, event, at)
    return run
