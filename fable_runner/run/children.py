"""Starts one task's processes. Code that a model may just have written gets no more rights than the model had."""

import os
from collections.abc import Callable, Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager, nullcontext
from pathlib import Path
from typing import NamedTuple

from fable_runner.codex import races, sandbox
from fable_runner.codex.client import Codex
from fable_runner.codex.environment import own_variables
from fable_runner.codex.permissions import Network, Rights
from fable_runner.errors import FableError
from fable_runner.ledger.exit_status import Check
from fable_runner.places import CHILD_VARIABLE, find_git_root
from fable_runner.proof.check import Launcher, Outcome, Result, run_check
from fable_runner.proof.company import Company, Member
from fable_runner.proof.obstacles import Site, find_obstacle
from fable_runner.run.events import ProcessStarted
from fable_runner.run.git_trace import traced
from fable_runner.run.recorder import TaskLog, open_for_append
from fable_runner.setback import Setback
from fable_runner.system.process import Exit, Sink, Supervisor, Tail, start_identity
from fable_runner.system.shell import shell_argv
from fable_runner.workspace.copies import Copy
from fable_runner.workspace.repository import Location

MOST_LOG_BYTES = 64 * 2**20
_SANDBOX_HINT = "if the sandbox is the cause, --unsandboxed-acceptance lifts it"
_SETUP_HINT = "it can write only in the worktree and the temp folder, and where your Codex config lets it"
_NEVER_RUN = (Outcome.HIDES_FAILURE, Outcome.WRONG_SHELL)


class ChildSettings(NamedTuple):
    codex: Codex
    supervisor: Supervisor
    timeout: int
    sandbox_checks: bool
    logs: Path | None  # with --keep-logs
    rights: Rights
    company: Company | None = None  # if several cards may be checked at once

    def variables_in(self, copy: Copy | None) -> dict[str, str]:
        """What its commands must get, whatever the person's `shell_environment_policy` lets through."""
        supplied = copy.supplies.variables(own_variables(self.rights.environment_policy)) if copy else {}
        return supplied | self.supervisor.tag_to_pass_on

    def site(self, location: Location, copy: Copy | None = None) -> Site:
        writes_the_project = copy is None or bool(self.rights.writable_in_the_project)
        return Site(
            location.top, location.folder, copy, self.sandbox_checks, self.rights.has_network, writes_the_project
        )


class Children:
    def __init__(self, settings: ChildSettings, log: TaskLog) -> None:
        self.settings = settings
        self._log = log

    def codex(self, args: list[str], folder: str, prompt: str, events: Sink, errors: Sink) -> Exit:
        argv = self.settings.codex.argv(*args)
        data = prompt.encode(errors="replace")
        with (
            self._in_company(Member.MODEL),
            self._logged("codex", events) as events,
            self._copied_to_log("codex-stderr", errors) as errors,
        ):
            return self.settings.supervisor.run(
                argv, folder, self.settings.timeout, events, errors, data, {CHILD_VARIABLE: "1"}, self._started
            )

    def check(self, check: Check, folder: str, variables: Mapping[str, str] = frozendict()) -> Result:
        """`variables` are those of a copy."""
        variables = variables or self.settings.variables_in(None)
        if find_git_root(folder) in self.settings.rights.tops:
            return self._check(check, folder, variables)
        return traced(lambda more: self._check(check, folder, {**variables, **more}), self.settings.rights)

    def _check(self, check: Check, folder: str, variables: Mapping[str, str]) -> Result:
        settings = self.settings

        def launch(argv: list[str], folder: str, output: Sink) -> Exit:
            if not settings.sandbox_checks:
                return self._run("acceptance", argv, folder, output, variables)
            argv = settings.codex.sandboxed(argv, settings.rights.for_sandbox(folder, variables=variables))
            return self._run("acceptance", argv, folder, output)

        launcher = Launcher(launch, settings.timeout, settings.sandbox_checks, variables.get("PATH"))
        with self._in_company(Member.CHECK):
            return run_check(check, folder, launcher)

    def set_up(self, command: str, folder: str, variables: Mapping[str, str]) -> Setback | None:
        rights = self.settings.rights.for_sandbox(folder, Network.OPEN, variables)

        def launch(argv: list[str], output: Sink) -> Exit:
            return self._run("setup", self.settings.codex.sandboxed(argv, rights), folder, output)

        return set_up(command, launch)

    def _run(
        self, kind: str, argv: list[str], folder: str, output: Sink, env: Mapping[str, str] = frozendict()
    ) -> Exit:
        with self._logged(kind, output) as output:
            return self.settings.supervisor.run(
                argv, folder, self.settings.timeout, output, env=dict(env), started=self._started
            )

    def _in_company(self, member: Member) -> AbstractContextManager[None]:
        return self.settings.company.joined(member) if self.settings.company else nullcontext()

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


def setback_of(check: Check, result: Result, site: Site) -> Setback:
    """Why a check did not pass. It is repairable if it merely failed."""
    if obstacle := find_obstacle(check, result, site):
        return Setback(obstacle.cause, result.output, hint=obstacle.advice)
    may_be_the_sandbox = site.sandboxed and result.outcome in (Outcome.SANDBOX_DENIED, Outcome.TIMED_OUT)
    hint = _SANDBOX_HINT if may_be_the_sandbox else ""
    return Setback(result.cause, result.output, repairable=result.outcome not in _NEVER_RUN, hint=hint)


def set_up(command: str, launch: Callable[[list[str], Sink], Exit]) -> Setback | None:
    return races.start_again_if_lost(
        lambda: _set_up_once(command, launch), lambda setback: setback.detail if setback else ""
    )


def _set_up_once(command: str, launch: Callable[[list[str], Sink], Exit]) -> Setback | None:
    tail = Tail()
    code, timed_out = launch(shell_argv(command), tail)
    output = tail.text()
    if timed_out:
        return Setback("--setup timed out", output)
    if code:
        hint = _SETUP_HINT if sandbox.looks_denied(output) else ""
        return Setback(f"--setup failed with exit {code}", output, hint=hint)
    return None
