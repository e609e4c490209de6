"""Asks whether a worker's check shows its work, and gives the answer to the run and to its card."""

import shlex
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cached_property, partial
from threading import Event, Thread, Timer
from typing import NamedTuple

from fable_runner.errors import FableError
from fable_runner.plan.tasks import Plan, Task
from fable_runner.proof import comparisons, leaks, own_files, trial
from fable_runner.proof.bench import Bench
from fable_runner.proof.check import Result
from fable_runner.proof.comparison import NO_SNAPSHOT, Conclusion, Contents, Work, not_compared
from fable_runner.proof.early_trials import EarlyTrials
from fable_runner.proof.file_kinds import TestFiles
from fable_runner.proof.pulls import without_pulls
from fable_runner.proof.store import Basis, Changed
from fable_runner.run import policy
from fable_runner.run.cards import Cards
from fable_runner.run.children import ChildSettings
from fable_runner.run.earlier_runs import EarlierRuns, with_their_tests
from fable_runner.run.events import Compared, Judged
from fable_runner.run.offline import apart, is_confined_like_a_trial, set_up_copy, trial_launcher, why_unsafe
from fable_runner.run.own_work import own_work
from fable_runner.run.recorder import TaskLog
from fable_runner.supplies.supplies import MOST_BYTES
from fable_runner.system.git import GitError
from fable_runner.system.trees import contents_of
from fable_runner.workspace.copies import Copies, Copy
from fable_runner.workspace.protocol import Stretch, Workspace
from fable_runner.workspace.repository import Location

_ANOTHER_CHECK = not_compared("its task's check is not the card's command")


class _Question(NamedTuple):
    tree: str
    files: Contents
    work: Work | None
    changed_tests: str = ""
    answer: Conclusion | None = None  # if it takes no trial


class Comparing:
    """`copies` are for trials alone. `ledger_folder` is where a card's own command starts."""

    def __init__(
        self,
        task: Task,
        location: Location,
        ledger_folder: str,
        plan: Plan,
        log: TaskLog,
        settings: ChildSettings,
        copies: Copies,
        cards: Cards,
        earlier_runs: EarlierRuns,
    ) -> None:
        self._task = task
        self._location = location
        self._ledger_folder = ledger_folder
        self._plan = plan
        self._log = log
        self._settings = settings
        self._copies = copies
        self._cards = cards
        self._earlier_runs = earlier_runs
        # Once the task has a conclusion, what the receipts hold is this run's own, and no news about its start.
        self._before_the_run = None if log.state.conclusion else cards.comparison_at_start(task)

    @contextmanager
    def while_the_model_works(self) -> Iterator[None]:
        """Makes the run's first copy for trials, since we would only be waiting."""
        if not self._copies.claim_the_first():
            yield
            return
        making = Thread(target=self._make_a_spare_copy)
        making.start()
        try:
            yield
        finally:
            making.join()

    def _make_a_spare_copy(self) -> None:
        tree = self._copies.snapshots.latest
        if not tree or self._why_no_trials():
            return
        with suppress(FableError, OSError):  # a trial will meet it again
            self._copies.store.copy_refs()
            with self._copies.borrowed(tree, self._location.folder) as copy:
                leaks.way_back(self._task.check, copy)  # so that a trial's search reads only what has changed

    @contextmanager
    def beside_the_check(self, workspace: Workspace, early: EarlyTrials) -> Iterator[None]:
        """Starts the trials once the check in this block has shown that it is not a quick one."""
        timer = Timer(self._copies.seconds_for_another, self._begin, (workspace, early))
        with early.beside_the_check():
            timer.start()
            try:
                yield
            finally:
                timer.cancel()
                timer.join()

    def _begin(self, workspace: Workspace, early: EarlyTrials) -> None:
        with suppress(FableError, OSError):  # once the check has passed, it is met again
            question = self._question(workspace)
            if question.answer or not (question.work and question.work.before):
                return
            bench = self._open_bench(question.tree, question.files, workspace)
            if isinstance(bench, Bench):
                trial.begin(self._task.check, workspace.folder, question.work, self._task.protect, bench, early)

    def _question(self, workspace: Workspace) -> _Question:
        assert workspace.captured, "only a worker is compared"
        earlier_stretches = (Stretch(edit.before, edit.after) for edit in self._log.state.edits if edit.after)
        tree = workspace.captured.after
        files = contents_of(self._copies.store.git(), tree)
        work = self._work([*earlier_stretches, workspace.captured], files)
        if self._task.card_command and not self._runs_its_cards_command():
            return _Question(tree, files, work, answer=_ANOTHER_CHECK)
        if work is None:
            return _Question(tree, files, work, answer=NO_SNAPSHOT)
        changed_tests = trial.basis_of(self._tests, {path: files.get(path, "") for path in work.before}).tests
        earlier = policy.conclusion_that_holds(self._log.state, changed_tests) if work.before else None
        return _Question(tree, files, work, changed_tests, earlier)

    @cached_property
    def _tests(self) -> TestFiles:
        return trial.tests_of(self._task.check, self._location.folder, self._task.protect)

    @cached_property
    def _in_earlier_runs(self) -> list[Stretch]:
        return self._earlier_runs.stretches_of(self._task)

    def __call__(self, passed: Result, workspace: Workspace, early: EarlyTrials) -> None:
        tree, files, work, changed_tests, conclusion = self._question(workspace)
        if conclusion is None:
            assert work, "a task with no start has its answer"
            task = self._task
            open_bench = partial(self._open_bench, tree, files, workspace)
            conclusion = trial.compare(task.check, passed, workspace.folder, work, task.protect, open_bench, early)
        self._settings.supervisor.check()  # our own signal may be why it was not compared
        basis = trial.basis_of(self._tests, files)
        conclusion = policy.in_light_of(self._before_the_run, conclusion, basis)
        self._log.emit(Compared(conclusion, changed_tests))
        changed = own_files.in_a_run(work, files) if work else None
        self._hand_on(conclusion, trial.narrowed(basis, conclusion, files), changed)

    def _work(self, stretches: list[Stretch], files: Contents) -> Work | None:
        state = self._log.state
        if state.lacks_its_start:
            return None
        try:
            git = self._copies.store.git()
            work = own_work(git, stretches, files, state.began)
            work = with_their_tests(work, files, self._in_earlier_runs, self._tests.may_matter, git, self._location.top)
        except GitError:  # the run's store was deleted while it lay still
            return None
        if self._plan.isolate or not work.before:  # nobody pulls in a worktree of ours
            return work
        return without_pulls(self._location.top, work, lambda path: files.get(path, ""))

    def _runs_its_cards_command(self) -> bool:
        if self._location.folder != self._ledger_folder:
            return False
        command = self._task.card_command or ""
        with suppress(ValueError):  # an open quote
            return self._task.check in (command, tuple(shlex.split(command)))
        return self._task.check == command

    def _hand_on(self, conclusion: Conclusion, basis: Basis, changed: Changed | None) -> None:
        if not self._task.card_command:
            if conclusion.finding.is_a_doubt:
                self._log.note(str(conclusion))
            return
        card = self._cards.keep_comparison(self._task, conclusion, basis)
        if card and changed:
            with suppress(FableError, OSError):  # the final check reports a ledger that cannot be read
                comparisons.keep(self._cards.root, {card: (conclusion, basis, changed)})
        doubt = policy.doubt_of(conclusion, card)
        if doubt is not self._log.state.doubt:
            self._log.emit(Judged(doubt))

    def _why_no_trials(self) -> str | None:
        if self._copies.snapshots.size > MOST_BYTES:
            return "the project is too large to be copied"
        return why_unsafe(self._settings.rights)

    def _open_bench(self, tree: str, files: Contents, workspace: Workspace) -> Bench | str:
        if reason := self._why_no_trials():
            return reason
        self._copies.store.copy_refs()
        return Bench(
            copies=self._copies,
            tree=tree,
            files=files,
            folder=self._location.folder,
            launcher=partial(trial_launcher, self._settings),
            set_up=self._set_up,
            own_copy=self._own_copy(workspace),
            apart=apart(self._settings),
            company=self._settings.company,
        )

    def _own_copy(self, workspace: Workspace) -> Copy | None:
        """The worker's worktree, if a pass there can stand for the control."""
        return workspace.copy if is_confined_like_a_trial(self._settings) and workspace.is_like_a_new_copy else None

    def _set_up(self, copy: Copy, cut_short: Event) -> bool:
        setup = self._plan.setup
        return not (setup and set_up_copy(self._settings, setup, copy, self._location.folder, cut_short))
