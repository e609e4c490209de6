"""Starts one task's processes. Code that a model may just have written gets no more rights than the model had."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from fable_runner.codex import sandbox
from fable_runner.codex.client import Codex
from fable_runner.codex.permissions import Network, Rights
from fable_runner.errors import FableError
from fable_runner.ledger.exit_status import Check
from fable_runner.places import CHILD_VARIABLE
from fable_runner.proof.check import Launcher, Outcome, Result, run_check
from fable_runner.run.events import ProcessStarted
from fable_runner.run.recorder import TaskLog, open_for_append
from fable_runner.setback import Setback
from fable_runner.system.process import Exit, Sink, Supervisor, Tail, start_identity
from fable_runner.system.shell import shell_argv

MOST_LOG_BYTES = 64 * 2**20
_SANDBOX_HINT = "if the sandbox is the cause, --unsandboxed-acceptance lifts it"
_SETUP_HINT = "it can write only in the worktree and the temp folder, and where your Codex config lets it"
_REPAIRABLE = (Outcome.FAILED, Outcome.SANDBOX_DENIED, Outcome.TIMED_OUT)


class ChildSettings(NamedTuple):
    codex: Codex
    supervisor: Supervisor
    timeout: int
    sandbox_checks: bool
    logs: Path | None  # with --keep-logs
    rights: Rights


class Children:
    def __init__(self, settings: ChildSettings, log: TaskLog) -> None:
        self.settings = settings
        self._log = log

    def codex(self, args: list[str], folder: str, prompt: str, events: Sink, errors: Sink) -> Exit:
        argv = self.settings.codex.argv(*args)
        data = prompt.encode(errors="replace")
        with self._logged("codex", events) as events, self._copied_to_log("codex-stderr", errors) as errors:
            return self.settings.supervisor.run(
                argv, folder, self.settings.timeout, events, errors, data, {CHILD_VARIABLE: "1"}, self._started
            )

    def check(self, check: Check, folder: str) -> Result:
        return run_check(check, folder, Launcher(self._launch, self.settings.timeout, self.settings.sandbox_checks))

    def _launch(self, argv: list[str], folder: str, output: Sink) -> Exit:
        if self.settings.sandbox_checks:
            argv = self.settings.codex.sandboxed(argv, self.settings.rights.for_sandbox(folder))
        return self._run("acceptance", argv, folder, output)

    def set_up(self, command: str, folder: str) -> Setback | None:
        tail = Tail()
        rights = self.settings.rights.for_sandbox(folder, Network.OPEN)
        argv = self.settings.codex.sandboxed(shell_argv(command), rights)
        code, timed_out = self._run("setup", argv, folder, tail)
        output = tail.text()
        if timed_out:
            return Setback("--setup timed out", output)
        if code:
            hint = _SETUP_HINT if sandbox.looks_denied(output) else ""
            return Setback(f"--setup failed with exit {code}", output, hint=hint)
        return None

    def _run(self, kind: str, argv: list[str], folder: str, output: Sink) -> Exit:
        with self._logged(kind, output) as output:
            return self.settings.supervisor.run(argv, folder, self.settings.timeout, output, started=self._started)

    def _started(self, pid: int) -> None:
        if identity := start_identity(pid):
            self._log.emit(ProcessStarted(pid, identity))

    @contextmanager
    def _logged(self, kind: str, sink: Sink) -> Iterator[Sink]:
        """Every child runs inside this."""
        sandboxed = kind != "acceptance" or self.settings.sandbox_checks
        with self._log.upkeep.around_a_child(sandboxed), self._copied_to_log(kind, sink) as copied:
            yield copied

    @contextmanager
    def _copied_to_log(self, kind: str, sink: Sink) -> Iterator[Sink]:
        logs = self.settings.logs
        if logs is None:
            yield sink
            return
        self._log.upkeep.mend()  # another child may have deleted the run's folder
        if logs.resolve() != logs:  # a worker can put a link there
            raise FableError(f"{logs} lies behind a link, which is not followed; remove the link", 1)
        logs.mkdir(0o700, exist_ok=True)
        path = logs / f"{self._log.task_id}.{self._log.state.attempts}.{kind}.log"
        with os.fdopen(open_for_append(path), "ab") as file:

            def tee(chunk: bytes) -> None:
                if file.tell() < MOST_LOG_BYTES:
                    file.write(chunk)
                sink(chunk)

            yield tee


def setback_of(result: Result) -> Setback | None:
    if result.passed:
        return None
    hint = _SANDBOX_HINT if result.outcome is Outcome.SANDBOX_DENIED else ""
    return Setback(result.cause, result.output, repairable=result.outcome in _REPAIRABLE, hint=hint)
