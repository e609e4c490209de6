"""A runner's life: take the locks, recover, schedule, and leave the run in a state that says how it ended."""

import os
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress

from fable_runner.codex import sandbox
from fable_runner.codex.client import Codex
from fable_runner.errors import FableError
from fable_runner.ledger.parse import read_ledger
from fable_runner.plan.tasks import Plan
from fable_runner.project import hide_from_git
from fable_runner.proof.standing import Round
from fable_runner.run import recovery
from fable_runner.run.context import Context, Display, Options
from fable_runner.run.scheduler import Scheduler
from fable_runner.run.state import CANCELLED, COMPLETED, FAILED, INTERRUPTED, PENDING, RUNNING, STOPPED, Run
from fable_runner.run.store import Recorder, RunFolder, run_ids
from fable_runner.system.files import remove
from fable_runner.system.lock import Lock
from fable_runner.system.process import Supervisor
from fable_runner.workspace import placeholders
from fable_runner.workspace.repository import Repository, git_folder


def refuse_inside_sandbox() -> None:
    if sandbox.is_inside():
        raise FableError(
            f"the runner cannot work inside Codex's sandbox, where `codex exec` cannot start. {sandbox.ESCALATE}"
        )


class Runner:
    def __init__(
        self,
        repository: Repository,
        options: Options,
        make_display: Callable[[Run], Display],
        warn: Callable[[str], None],
    ) -> None:
        self.repository, self.options, self.make_display, self.warn = repository, options, make_display, warn
        self.codex = Codex.find()

    def start(self, plan: Plan) -> Run:
        root = self.repository.root
        with self._worktrees_locked(plan):
            if run_ids(root):
                self._end_leftovers(RunFolder.find(root, None))
            hide_from_git(root)
            plan.absent_folders = placeholders.absent(self.repository, plan)
            folder = RunFolder.new(root)
            folder.path.mkdir(0o700, parents=True)
            with folder.locked():
                return self._drive(folder, plan, folder.save_plan(plan), retry_failed=False)

    def resume(self, folder: RunFolder, retry_failed: bool) -> Run:
        with folder.locked():
            plan, run = folder.load_plan(), folder.load()
            if list(run.tasks) != [task.id for task in plan.tasks]:
                raise FableError(f"{folder.path / 'run.json'} no longer matches its plan; start a new run")
            if survivors := recovery.end_processes(folder, run):
                raise FableError(f"processes {survivors} of this run would not end; end them, then resume", 1)
            recovery.remove_spare_worktrees(self.repository, folder, plan, run)  # Git trips over a half-made one
            with self._worktrees_locked(plan):
                remove(str(folder.cancel_request))
                return self._drive(folder, plan, run, retry_failed)

    def _end_leftovers(self, previous: RunFolder) -> None:
        """A killed runner's workers could still be writing in the worktree that we just locked."""
        try:
            run = previous.view()
        except FableError:  # a damaged run must not block new ones
            return
        if run.status == INTERRUPTED:
            recovery.end_processes(previous, run)
            if any(task.landing for task in run.tasks.values()):
                raise FableError(f"run {run.run_id} was killed while landing a card; resume or cancel it first")
            with suppress(FableError), previous.locked():
                recovery.tidy(self.repository, previous, previous.load_plan(), previous.load())
        if run.status in (INTERRUPTED, STOPPED) and run.with_status(COMPLETED):
            self.warn(
                f"Run {run.run_id} is unfinished ({run.tally()}). This one starts over; resume would continue that."
            )

    @contextmanager
    def _worktrees_locked(self, plan: Plan) -> Iterator[None]:
        with ExitStack() as stack:
            for top in sorted({self.repository.locate(task.workspace)[1] for task in plan.tasks}):
                try:
                    stack.enter_context(Lock(os.path.join(git_folder(top), "fable-mode-run"), wait=0))
                except TimeoutError:
                    raise FableError(f"another run is using the worktree {top}; wait for it, or cancel it") from None
            yield

    def _drive(self, folder: RunFolder, plan: Plan, run: Run, retry_failed: bool) -> Run:
        display, supervisor = self.make_display(run), Supervisor(folder.process_token)
        with supervisor.stop_on_signals(), Recorder(folder, run, display.changed) as recorder:
            try:
                recovery.settle(recorder, self.repository, plan)
                recovery.reopen(recorder, retry_failed)
                recovery.follow_ledger(recorder, plan, Round(self.repository.root, read_ledger(self.repository.root)))
                recorder.record(None, status=RUNNING, error=None)
                with supervisor:
                    scheduler = Scheduler(
                        Context(self.repository, plan, self.options, self.codex, recorder, supervisor, display)
                    )
                    scheduler.drive()
                if supervisor.stopping:
                    recorder.record(None, status=INTERRUPTED)
                recovery.settle(recorder, self.repository, plan)
                for problem in recovery.tidy(self.repository, folder, plan, run):
                    display.tell(problem)
                _conclude(recorder, scheduler.halted)
            finally:
                display.refresh(final=True)
        return run


def _conclude(recorder: Recorder, halted: str | None) -> None:
    """Nothing may follow this: `resume` and `cancel` leave a finished run as it is."""
    run = recorder.run
    if (run.status == INTERRUPTED or run.with_status(PENDING)) and recorder.folder.cancel_request.exists():
        recovery.cancel_unfinished(recorder)
    elif run.status == INTERRUPTED:
        return
    elif halted and run.with_status(PENDING):
        recorder.record(None, status=STOPPED, error=halted)
    elif len(run.with_status(COMPLETED)) == len(run.tasks) and not run.error:
        recorder.record(None, status=COMPLETED)
    else:
        recorder.record(None, status=CANCELLED if run.with_status(CANCELLED) else FAILED)
