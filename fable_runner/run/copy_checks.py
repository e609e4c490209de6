"""Runs checks side by side, each in a copy of its own. A check that has passed on a set of files is not run again."""

import os
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

from fable_runner.errors import FableError
from fable_runner.ledger.exit_status import Check
from fable_runner.proof.check import Result
from fable_runner.run.children import Children, ChildSettings
from fable_runner.run.extras import extras
from fable_runner.run.recorder import Recorder, TaskLog
from fable_runner.workspace.copies import Copies, Copy

_SLOW_SECONDS = 1  # a check that takes longer is worth a new copy


class Job(NamedTuple):
    check: Check
    folder: str  # where it starts, in the person's worktree
    task_id: str  # whose logs get its output

    @property
    def name(self) -> tuple[Check, str]:
        return self.check, self.folder


class CopyChecks:
    """For one of the person's worktrees. Any thread may call it."""

    def __init__(
        self, copies: Copies, settings: ChildSettings, recorder: Recorder, setup: str | None, jobs: int
    ) -> None:
        self._copies = copies
        self._settings = settings
        self._recorder = recorder
        self._setup = setup
        self._jobs = jobs
        self._passes: dict[tuple[str, Check, str], Result] = {}
        self._seconds: dict[tuple[Check, str], float] = {}
        self._tied: set[tuple[Check, str]] = set()

    def note_length(self, job: Job, result: Result) -> None:
        self._seconds[job.name] = result.seconds

    def note(self, tree: str, job: Job, result: Result, copy: Copy) -> None:
        """Call it straight after a check in a copy which was given these files and the project's supplies."""
        if result.passed:
            self._passes[tree, *job.name] = result
        # What lies there may also be an earlier check's, such as a build cache.
        if result.may_have_run_git or any(copy.trees.unsaved()) or extras(copy.trees, copy.supplies.paths):
            self._tied.add(job.name)

    def is_tied_to_its_place(self, job: Job) -> bool:
        """Whether it may rest on more than the files, or writes what could break another check."""
        return job.name in self._tied

    def passed(self, tree: str, job: Job) -> Result | None:
        return self._passes.get((tree, *job.name))

    def seconds(self, job: Job) -> float:
        """Of its latest run. One that has not run counts as slow."""
        return self._seconds.get(job.name, _SLOW_SECONDS)

    def is_slow(self, job: Job) -> bool:
        return self.seconds(job) >= _SLOW_SECONDS

    def run(self, wanted: Sequence[tuple[str, Job]]) -> list[Result]:
        """Each job on its tree. Raises FableError or OSError if a copy cannot be prepared."""
        distinct = {(tree, job.name): (tree, job) for tree, job in wanted}
        is_slow = any(self.is_slow(job) for _, job in wanted)
        at_once = self._jobs if is_slow else min(self._jobs, os.process_cpu_count() or 1)
        with ThreadPoolExecutor(at_once) as pool:
            results = dict(zip(distinct, pool.map(lambda each: self._run(*each), distinct.values()), strict=True))
        return [results[tree, job.name] for tree, job in wanted]

    def _run(self, tree: str, job: Job) -> Result:
        if known := self.passed(tree, job):
            return known
        self._settings.supervisor.check()
        children = Children(self._settings, TaskLog(self._recorder, job.task_id))
        with self._copies.borrowed(tree, job.folder) as copy:
            folder, variables = copy.place_of(job.folder), self._settings.variables_in(copy)
            if self._setup and (setback := children.set_up(self._setup, folder, variables)):
                raise FableError(setback.summary, 1)
            result = children.check(job.check, folder, variables)
            self.note(tree, job, result, copy)
        self.note_length(job, result)
        return result
