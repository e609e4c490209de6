"""Which final checks a pass in a copy may stand for, and those passes. What is in doubt is left to the project."""

import os
from collections.abc import Callable, Collection, Iterator, Mapping
from pathlib import Path
from typing import NamedTuple

from fable_runner import places
from fable_runner.errors import FableError
from fable_runner.ledger.command_roles import program_name
from fable_runner.ledger.nested import all_words
from fable_runner.plan.tasks import Plan
from fable_runner.proof import leaks
from fable_runner.proof.check import Result
from fable_runner.proof.listing import SYMLINK, content_of, path_of
from fable_runner.proof.look import Look
from fable_runner.run.claims import Name
from fable_runner.run.copy_checks import CopyChecks, Job
from fable_runner.run.extras import extras
from fable_runner.run.state import Run
from fable_runner.run.workspaces import Workspaces
from fable_runner.system.trees import contents_of
from fable_runner.text import some_names
from fable_runner.workspace import ignored
from fable_runner.workspace.folders import kept_folder
from fable_runner.workspace.isolated import ONLY_IN_ITS_COPY

# The last three keep our variables from what they run, so no trace would show Git there.
_MAY_ASK_GIT = ("git", "tox", "nox", "pre-commit")


class Split(NamedTuple):
    """The checks that are left to copies."""

    jobs: Mapping[Name, Job]
    tree: str
    runs_checks: bool  # or else each has passed already
    checks: CopyChecks
    supplied: Collection[str]  # the ignored paths that each copy is given


class StandIns:
    def __init__(self, workspaces: Workspaces, plan: Plan, run: Run, copy_checks: Callable[[str], CopyChecks]) -> None:
        self._workspaces = workspaces
        self._top = workspaces.repository.top
        self._plan = plan
        self._run = run
        self._copy_checks = copy_checks

    def split(self, due: Mapping[Name, Job], files: Look, needs_a_control: bool) -> Split | str | None:
        """A string says why no copy would be faithful. None means that copies would save nothing.

        The snapshot is of `files` only if the project is still like that afterwards, which the caller must see to.
        """
        # A worker in the project may leave its work in any ignored file, and nothing notes that.
        jobs = {name: job for name, job in due.items() if self._can_move(job)} if self._plan.isolate else {}
        if len(jobs) <= needs_a_control:
            return None
        try:
            split = self._split(jobs, needs_a_control)
            return split and (next(self._differences(split.tree, files), None) or self.lack(split) or split)
        except FableError, OSError:  # the project can still run them all
            return None

    def _can_move(self, job: Job) -> bool:
        """In a copy all the work is committed, so `git diff --check` would pass whatever the files hold."""
        asks_git = any(program_name(word) in _MAY_ASK_GIT for word in all_words(job.check))
        is_tied = asks_git or self._copy_checks(self._top).is_tied_to_its_place(job)
        return not is_tied and places.find_git_root(job.folder) == self._top

    def _split(self, jobs: Mapping[Name, Job], needs_a_control: bool) -> Split | None:
        tree = self._workspaces.snapshots(self._top).take()
        checks = self._copy_checks(self._top)
        passed = {name for name, job in jobs.items() if checks.passed(tree, job)}
        slow = {name for name, job in jobs.items() if checks.is_slow(job)}
        moved = passed | slow if self._plan.jobs > 1 else set(passed)
        if needs_a_control:
            moved.discard(min(jobs, key=lambda name: (name in passed, name not in slow)))
        if not moved:
            return None
        self._workspaces.store.copy_refs()
        copies = self._workspaces.trial_copies(self._top)
        with copies.borrowed(tree, self._top) as copy:
            in_order = {name: job for name, job in jobs.items() if name in moved}
            safe = {name: job for name, job in in_order.items() if not leaks.way_back(job.check, copy)}
            return Split(safe, tree, bool(safe.keys() - passed), checks, copy.supplies.paths)

    def lack(self, split: Split) -> str | None:
        """Ask again once the project has run its checks, since they may leave a build that breaks another."""
        snapshots = self._workspaces.snapshots(self._top)
        lacking = [path for path in extras(snapshots.trees, split.supplied) if not snapshots.is_denied(path)]
        return f"a copy would lack {some_names(lacking)}" if lacking else None

    def _differences(self, tree: str, files: Look) -> Iterator[str]:
        """Whatever could make a check end otherwise in a copy than in the project."""
        snapshots = self._workspaces.snapshots(self._top)
        if self._plan.setup:
            yield "it may lack what --setup gives a copy"
        for name, state in self._run.tasks.items():
            # Both signs outlast the runner that saw the work.
            if any(note.endswith(ONLY_IN_ITS_COPY) for note in state.notes):
                yield f"card {name} changed dependencies"
            if (kept_folder(self._run.run_id) / name).exists():
                yield f"some of card {name}'s work did not land"
        if snapshots.inner_repositories:
            yield f"{some_names(snapshots.inner_repositories)} is a repository of its own"
        if lacking := _not_in(contents_of(self._workspaces.store.git(), tree), files):
            yield f"a copy would lack {some_names(lacking)}"
        for path in ignored.files_of(Path(self._top), snapshots.trees.ignored()):
            found = os.lstat(os.path.join(self._top, path))
            if max(found.st_mtime, found.st_ctime) >= self._run.started:
                yield f"{some_names([path])}, which Git ignores, was written during the run"

    def passes(self, split: Split) -> dict[Name, Result]:
        """Any thread may call it. A failure in a copy is never believed, so it is left out."""
        jobs = split.jobs
        try:
            results = split.checks.run([(split.tree, job) for job in jobs.values()])
        except FableError, OSError:
            return {}
        passed = {name: result for name, result in zip(jobs, results, strict=True) if result.passed}
        return {name: result for name, result in passed.items() if not split.checks.is_tied_to_its_place(jobs[name])}


def _not_in(snapshot: Mapping[str, str], files: Look) -> list[str]:
    """What the fingerprint speaks of and the snapshot does not, such as a denied file or the target of a link."""
    lacking = []
    for entry in files.listing:
        path = os.fsdecode(path_of(entry))
        content = content_of(entry)
        leads_outside = content.startswith(SYMLINK) and content.count(b" ") > 1  # its target's hash follows its own
        if leads_outside or path not in snapshot:
            lacking.append(path)
    return lacking
