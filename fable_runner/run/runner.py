"""A runner's life: take the locks, recover, schedule, and leave the run in a state that says how it ended."""

import itertools
import os
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from typing import NamedTuple

from fable_runner.codex.permissions import Rights
from fable_runner.errors import FableError
from fable_runner.history import keeping
from fable_runner.plan.access import Access
from fable_runner.plan.equipment import equip
from fable_runner.plan.ready import ReadyQueue
from fable_runner.plan.tasks import Plan
from fable_runner.project import hide_from_git
from fable_runner.proof import objections
from fable_runner.proof.current import current_round, note_cards
from fable_runner.proof.keeper import bring_back_objections
from fable_runner.proof.standing import Round
from fable_runner.proof.store import Ground
from fable_runner.run import doubts, limits, ownership, recovery, sleep
from fable_runner.run.cards import Cards
from fable_runner.run.children import ChildSettings
from fable_runner.run.commits import Commits
from fable_runner.run.display import Display
from fable_runner.run.events import RunEnded, RunResumed
from fable_runner.run.recorder import Recorder
from fable_runner.run.rehearsal import rehearse
from fable_runner.run.scheduler import Scheduler
from fable_runner.run.state import Run, Status
from fable_runner.run.store import RunFolder, run_ids
from fable_runner.run.upkeep import note_ledger_link, refuse_new_ledger_link
from fable_runner.run.wiring import Wiring
from fable_runner.run.workspaces import Workspaces, positions_now, tops_of
from fable_runner.system.files import remove, remove_tree
from fable_runner.system.lock import Lock
from fable_runner.system.process import Supervisor
from fable_runner.workspace import placeholders
from fable_runner.workspace.folders import store_folder
from fable_runner.workspace.repository import Repository, git_folder
from fable_runner.workspace.store import Store


class Options(NamedTuple):
    """These come from the command line every time, never from a file."""

    jobs: int | None
    max_tokens: int | None
    setup: str | None
    unsandboxed_acceptance: bool
    keep_logs: bool
    wait: bool


class Runner:
    def __init__(
        self,
        repository: Repository,
        options: Options,
        access: Access,
        make_display: Callable[[Run], Display],
        warn: Callable[[str], None],
    ) -> None:
        self.repository = repository
        self.options = options
        self.codex = access.codex
        self.rights = access.rights
        self.make_display = make_display
        self.warn = warn

    def start(self, plan: Plan) -> Run:
        root = self.repository.root
        with ThreadPoolExecutor(1) as chores, worktrees_locked(self.repository, plan):
            if run_ids(root):
                self._end_leftovers(RunFolder.find(root, None))
            hide_from_git(root)
            rights = equip(self.codex, self.rights, root, plan)
            rehearse(self.repository, plan, partial(self._settings, plan, rights), self.warn, chores)
            bring_back_objections(root)
            note_ledger_link(root)
            absent = placeholders.absent(self.repository, (task.workspace for task in plan.tasks))
            plan = plan._replace(absent_folders=absent, positions=positions_now(self.repository, plan))
            folder = RunFolder.new(root)
            folder.refuse_links()
            folder.path.mkdir(0o700, parents=True)
            with folder.locked():
                _accept_unprotected(root, plan)
                return self._drive(folder, plan, rights, folder.save_plan(plan), retry_failed=False)

    def resume(self, folder: RunFolder, retry_failed: bool) -> Run:
        ownership.refuse_a_copy(folder, self.repository)
        with folder.locked():
            refuse_new_ledger_link(self.repository.root)
            plan = folder.load_plan()
            run = folder.load()
            if list(run.tasks) != [task.id for task in plan.tasks]:
                raise FableError(f"{folder.snapshot} no longer matches its plan; start a new run")
            if survivors := recovery.end_processes(folder, run):
                raise FableError(f"processes {survivors} of this run would not end; end them, then resume", 1)
            recovery.remove_spare_worktrees(self.repository, folder, plan, run)  # Git trips over a half-made one
            with worktrees_locked(self.repository, plan):
                remove(str(folder.cancel_request))
                plan = plan._replace(jobs=self.options.jobs or plan.jobs, setup=self.options.setup or plan.setup)
                rights = equip(self.codex, self.rights, self.repository.root, plan)
                return self._drive(folder, plan, rights, run, retry_failed)

    def _end_leftovers(self, previous: RunFolder) -> None:
        """A killed runner's workers could still be writing in the worktree that we just locked."""
        try:
            run = previous.view()
        except FableError:  # a damaged run must not block new ones
            return
        if ownership.other_owner(previous, self.repository):
            return
        if run.status is Status.INTERRUPTED:
            recovery.end_processes(previous, run)
            if any(task.is_landing for task in run.tasks.values()):
                raise FableError(f"run {run.run_id} was killed while landing a card; resume or cancel it first")
            with suppress(FableError), previous.locked(), Recorder(previous, previous.load()) as recorder:
                plan = previous.load_plan()
                workspaces = Workspaces.without_a_runner(self.repository, plan, previous)
                recovery.settle(recorder, workspaces, plan, after_a_crash=True)  # before our cards edit the files too
                recovery.tidy(self.repository, previous, plan, recorder.run)
        if run.status in (Status.INTERRUPTED, Status.STOPPED, Status.BLOCKED) and run.with_status(Status.COMPLETED):
            self.warn(
                f"Run {run.run_id} is unfinished ({run.tally()}). This one starts over; resume would continue that."
            )

    def _drive(self, folder: RunFolder, plan: Plan, rights: Rights, run: Run, retry_failed: bool) -> Run:
        for passes in itertools.count():
            supervisor = Supervisor(folder.process_token)
            self._pass(folder, plan, rights, run, retry_failed and not passes, supervisor, passes)
            goes_on = self.options.wait and limits.is_worth_waiting(run, self.options.max_tokens)
            if supervisor.stopping or not goes_on:
                break
        return run

    def _pass(
        self,
        folder: RunFolder,
        plan: Plan,
        rights: Rights,
        run: Run,
        retry_failed: bool,
        supervisor: Supervisor,
        passes: int,
    ) -> None:
        """Works until the run ends or a limit stops it."""
        display = self.make_display(run)
        workspaces = Workspaces(self.repository, plan, folder, self.rights.denies, supervisor.env)
        for top in {self.repository.top, *tops_of(self.repository, plan)}:
            workspaces.anchor(top).raise_if_moved()
        with supervisor.stop_on_signals(), Recorder(folder, run, display.changed, display.tell) as recorder:
            try:
                recovery.settle(recorder, workspaces, plan, after_a_crash=True)
                if self.options.wait and not sleep.until_the_reset(recorder, supervisor, display, passes):
                    return
                recovery.reopen(recorder, retry_failed)
                current = current_round(self.repository.root)
                note_cards(self.repository.root, current)
                keeping.note(self.repository.root, current)
                recovery.follow_ledger(recorder, plan, current, display.tell)
                recorder.emit_for_run(RunResumed())
                settings = self._settings(plan, rights, supervisor, workspaces.store)
                if self.options.keep_logs:
                    settings = settings._replace(logs=folder.real_path / "logs")
                with supervisor:
                    halted = self._schedule(plan, current, workspaces, recorder, settings, display)
                if supervisor.stopping:
                    recorder.emit_for_run(RunEnded(Status.INTERRUPTED, run.error))
                recovery.settle(recorder, workspaces, plan, after_a_crash=False)
                display.tell(*recovery.tidy(self.repository, folder, plan, run))
                _follow_doubts(recorder, self.repository.root, plan)
                keeping.note_project_at(self.repository.root)
                _conclude(recorder, halted)
                if run.status is Status.COMPLETED and not plan.isolate:  # they were saved in case a card failed
                    remove_tree(str(store_folder(run.run_id)))
            finally:
                display.refresh(final=True)

    def _settings(self, plan: Plan, rights: Rights, supervisor: Supervisor, store: Store) -> ChildSettings:
        return ChildSettings(
            codex=self.codex,
            supervisor=supervisor,
            timeout=plan.timeout,
            sandbox_checks=not self.options.unsandboxed_acceptance,
            logs=None,
            rights=rights._replace(git_dir=str(store.git_dir)),
        )

    def _schedule(
        self,
        plan: Plan,
        current: Round,
        workspaces: Workspaces,
        recorder: Recorder,
        settings: ChildSettings,
        display: Display,
    ) -> str | None:
        """Returns the limit that kept cards from starting, if one did."""
        cards = Cards(recorder.upkeep, plan, current)
        wiring = Wiring(workspaces, plan, settings, recorder, cards, display)
        wiring.open()
        completed = set(recorder.run.with_status(Status.COMPLETED))
        pending = set(recorder.run.with_status(Status.PENDING))
        queue = ReadyQueue(plan.tasks, completed, pending, wiring.lane)
        scheduler = Scheduler(
            queue, wiring.steps_for, wiring.slots, self.options.max_tokens, recorder, settings.supervisor, display
        )
        final_check = wiring.final_check()

        def close() -> None:
            final_check()
            if plan.commit:
                _follow_doubts(recorder, self.repository.root, plan)
                commits = Commits(workspaces, plan, recorder, display.tell, settings.supervisor.check)
                commits.make(is_halted=bool(scheduler.halted))

        scheduler.drive(close)
        cards.restore_doubts()
        return scheduler.halted


@contextmanager
def worktrees_locked(repository: Repository, plan: Plan) -> Iterator[None]:
    with ExitStack() as stack:
        for top in tops_of(repository, plan):
            try:
                stack.enter_context(Lock(os.path.join(git_folder(top), "fable-mode-run"), wait=0))
            except TimeoutError:
                raise FableError(f"another run is using the worktree {top}; wait for it, or cancel it") from None
        yield


def _accept_unprotected(root: str, plan: Plan) -> None:
    """Taking `protect` off a card counts only here, since a sandboxed model cannot start a run."""
    unprotected = [task.card for task in plan.tasks if task.card and not task.protect]
    objections.lift(root, Ground.PROTECT, unprotected)


def _follow_doubts(recorder: Recorder, root: str, plan: Plan) -> None:
    for name, event in doubts.changed(root, plan, recorder.run):
        recorder.emit(name, event)


def _conclude(recorder: Recorder, halted: str | None) -> None:
    """Nothing may follow this: `resume` and `cancel` leave a finished run as it is."""
    run = recorder.run
    is_unfinished = run.status is Status.INTERRUPTED or run.with_status(Status.PENDING, Status.BLOCKED)
    if is_unfinished and recorder.folder.cancel_request.exists():
        recovery.cancel_unfinished(recorder)
    elif run.status is not Status.INTERRUPTED:
        recorder.emit_for_run(limits.end_of(run, halted))
