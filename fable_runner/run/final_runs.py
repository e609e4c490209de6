"""Runs the checks of each sweep of the final check: in the project, or in copies with the project as the control."""

import time
from collections.abc import Callable, Collection, Iterable, Mapping
from concurrent.futures import ThreadPoolExecutor

from fable_runner.proof.check import Result
from fable_runner.proof.fingerprint import changed_paths
from fable_runner.proof.look import Look
from fable_runner.proof.sweep import Trial, trial_of
from fable_runner.run.children import Children, ChildSettings
from fable_runner.run.claims import Name
from fable_runner.run.copy_checks import Job
from fable_runner.run.display import Display
from fable_runner.run.recorder import Recorder, TaskLog
from fable_runner.run.stand_ins import Split, StandIns
from fable_runner.text import count

Trials = dict[Name, Trial]


class FinalRuns:
    """The checks in `failed` run in the project in any case, and so does the `suite`."""

    def __init__(
        self,
        jobs: Mapping[Name, Job],
        suite: str | None,
        failed: Collection[Name],
        look: Callable[[], Look],
        stand_ins: StandIns,
        settings: ChildSettings,
        recorder: Recorder,
        display: Display,
    ) -> None:
        self._jobs = jobs
        self._suite = suite
        self._failed = failed
        self._look = look
        self._stand_ins = stand_ins
        self._settings = settings
        self._recorder = recorder
        self._display = display
        self._is_first_sweep = True  # a later one means that the files are changing
        self._flaky: set[Name] = set()

    def __call__(self, due: list[Name], files: Look) -> Trials:
        trials = self._with_copies(due, files) if self._is_first_sweep else {}
        self._is_first_sweep = False
        trials |= self._in_the_project(name for name in due if name not in trials)
        for name in due:
            # One that mends the files as it fails, like a formatter, would pass now without being flaky.
            if not trials[name].result.passed and self._look().fingerprint == files.fingerprint:
                trials[name] = trial_of(name, self._run)
                if trials[name].result.passed:
                    self._flaky.add(name)
        return {name: trials[name]._replace(is_flaky=name in self._flaky) for name in due}

    def _with_copies(self, due: list[Name], files: Look) -> Trials:
        """The trials that count. Any other check is yet to run in the project."""
        split = self._split(due, files)
        if split is None:
            return {}
        started = time.time()
        with ThreadPoolExecutor(1) as pool:
            in_copies = pool.submit(self._stand_ins.passes, split)
            trials = self._in_the_project(name for name in due if name not in split.jobs)
            passes = in_copies.result()
        if split.runs_checks and self._may_collide:
            trials |= self._again(trials)
        trials |= self._in_the_project(name for name in split.jobs if name not in passes)
        if not all(trial.result.passed for trial in trials.values()):
            self._tell_why_not("a check failed there")
        elif changed_paths(files, self._look())[0]:
            self._tell_why_not("its files changed meanwhile")
        elif passes and (lack := self._stand_ins.lack(split)):
            self._tell_why_not(lack)
        elif passes:
            in_the_project = f"{len(trials):,} in the project"
            self._display.tell(f"{count(len(passes), 'check')} passed in a copy of these files, and {in_the_project}")
            trials |= {name: Trial(result, started, in_a_copy=True) for name, result in passes.items()}
        return trials

    def _split(self, due: list[Name], files: Look) -> Split | None:
        movable = {name: self._jobs[name] for name in due if name != self._suite and name not in self._failed}
        split = self._stand_ins.split(movable, files, needs_a_control=self._suite not in due)
        if isinstance(split, str):
            self._tell_why_not(split)
            return None
        return split

    @property
    def _may_collide(self) -> bool:
        """Whether checks that run side by side can meet at a port or a database."""
        return not self._settings.sandbox_checks or self._settings.rights.has_network

    def _again(self, trials: Trials) -> Trials:
        """A failure beside other checks may be their doing, so it does not count, not even as flaky."""
        return self._in_the_project(name for name, trial in trials.items() if not trial.result.passed)

    def _tell_why_not(self, reason: str) -> None:
        self._display.tell(f"Every check runs in the project: {reason}")

    def _in_the_project(self, names: Iterable[Name]) -> Trials:
        return {name: trial_of(name, self._run) for name in names}

    def _run(self, name: Name) -> Result:
        job = self._jobs[name]
        return Children(self._settings, TaskLog(self._recorder, job.task_id)).check(job.check, job.folder)
