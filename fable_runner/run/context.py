"""What the parts of a live run share."""

import os
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, Protocol

from fable_runner.codex.client import Codex
from fable_runner.places import CHILD_VARIABLE
from fable_runner.plan.tasks import Plan, Task
from fable_runner.run.state import FAILED
from fable_runner.run.store import Recorder, open_for_append
from fable_runner.system.process import Exit, Sink, Supervisor, start_identity
from fable_runner.text import plain_lines
from fable_runner.workspace.repository import Repository

MOST_LOG_BYTES = 64 * 2**20


class Display(Protocol):
    """Any thread may call these, except `refresh`."""

    def changed(self, task_id: str | None, changes: dict[str, Any]) -> None: ...
    def doing(self, task_id: str, activity: str) -> None: ...
    def tell(self, text: str) -> None: ...
    def refresh(self, final: bool = False) -> None: ...


@dataclass
class Options:
    """These come from the command line every time, never from a file."""

    jobs: int | None = None
    max_tokens: int | None = None
    setup: str | None = None
    unsandboxed_acceptance: bool = False
    keep_logs: bool = False


@dataclass
class Context:
    repository: Repository
    plan: Plan
    options: Options
    codex: Codex
    recorder: Recorder
    supervisor: Supervisor
    display: Display


class Failure(Exception):
    """`cause` is saved. `detail` may hold a model's text or a command's output, so it is only shown."""

    def __init__(self, cause: str, detail: str = "", repairable: bool = False, halts: bool = False) -> None:
        super().__init__(cause)
        self.cause, self.detail, self.repairable, self.halts = cause, detail, repairable, halts

    def quoted(self) -> str:
        return "".join(f"\n    | {line}" for line in plain_lines(self.detail).splitlines())


class Job:
    """One task within a run: its state, its folder and its processes."""

    def __init__(self, context: Context, task: Task) -> None:
        self.context, self.task = context, task
        self.state = context.recorder.run.tasks[task.id]
        self.folder, self.worktree = context.repository.locate(task.workspace)

    def record(self, **changes: Any) -> None:
        self.context.recorder.record(self.task.id, **changes)

    def doing(self, activity: str) -> None:
        self.context.display.doing(self.task.id, activity)

    def note(self, text: str) -> None:
        if text not in self.state.notes:
            self.record(notes=[*self.state.notes, text])

    def fail(self, failure: Failure) -> None:
        self.record(
            status=FAILED, error=failure.cause, not_its_fault=failure.halts, spans=self.closed_spans(), process=None
        )
        if failure.detail:
            self.context.display.tell(failure.quoted()[1:])

    def spans_with(self, **values: Any) -> list[dict[str, Any]]:
        """The spans, with the last one updated."""
        return [*self.state.spans[:-1], *(span | values for span in self.state.spans[-1:])]

    def closed_spans(self) -> list[dict[str, Any]]:
        return self.state.spans_ended(round(time.time(), 3))

    def new_span(self, attempt: int, model: str) -> list[dict[str, Any]]:
        span = {"attempt": attempt, "model": model, "started": round(time.time(), 3), "ended": None, "tokens": 0}
        return [*self.closed_spans(), span | {"codex_exit": None, "acceptance_exit": None}]

    def execute(
        self, kind: str, argv: list[str], output: Sink, errors: Sink | None = None, data: bytes | None = None
    ) -> Exit:
        def started(pid: int) -> None:
            if identity := start_identity(pid):
                self.record(process=(pid, identity))

        env = {CHILD_VARIABLE: "1"} if kind == "codex" else {}
        with self._logged(kind, output) as out, self._logged(f"{kind}-stderr", errors) as err:
            assert out
            return self.context.supervisor.run(
                argv, self.folder, self.context.plan.timeout, out, err, data, env, started
            )

    @contextmanager
    def _logged(self, kind: str, sink: Sink | None) -> Iterator[Sink | None]:
        if not sink or not self.context.options.keep_logs:
            yield sink
            return
        logs = self.context.recorder.folder.path / "logs"
        logs.mkdir(0o700, exist_ok=True)
        with os.fdopen(open_for_append(logs / f"{self.task.id}.{self.state.attempts}.{kind}.log"), "ab") as file:

            def tee(chunk: bytes) -> None:
                if file.tell() < MOST_LOG_BYTES:
                    file.write(chunk)
                sink(chunk)

            yield tee
