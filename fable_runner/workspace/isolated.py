"""An isolated card's worktree, and how its work gets from there into the project."""

import os
import re
from collections.abc import Callable
from pathlib import Path

from fable_runner.proof.check import run_setup
from fable_runner.run.context import Failure, Job
from fable_runner.system.files import stamp
from fable_runner.system.trees import differences
from fable_runner.text import plain, some
from fable_runner.workspace import ignored, protect, submodules
from fable_runner.workspace.by_products import ByProducts
from fable_runner.workspace.land import InTheWay, apply
from fable_runner.workspace.worktrees import Project, unlock

_MARKER = re.compile(rb"^(<{7}|>{7}) [0-9a-f]{40}", re.MULTILINE)
_TRIES = 3
_HOW_TO_RESOLVE = (
    "Other work landed meanwhile, and has been merged into your files. Resolve each conflict so that both changes "
    "survive: between the markers, yours comes first. Where a file has no markers (it is binary, or one side deleted "
    "it), `git show HEAD:path` gives the project's version; write the right content, delete the file, or touch it to "
    "keep it as it is."
)


class Isolated:
    """Moves the job into a worktree: the one that it had before, if that is still there."""

    def __init__(self, job: Job, project: Project) -> None:
        self.job, self.project = job, project
        self.work = ""
        self.ignored_work: set[str] = set()
        state = job.state
        within = os.path.relpath(job.folder, job.worktree)
        fresh = not (state.worktree and (project.home / state.worktree / ".git").exists())
        job.doing("preparing its worktree")
        self.name, base = project.open_worktree() if fresh else (state.worktree or "", state.base)
        self.trees = project.trees_of(self.name)
        self.by_products = ByProducts(self.trees, fresh)
        job.worktree, job.folder = self.trees.folder, os.path.normpath(os.path.join(self.trees.folder, within))
        os.makedirs(job.folder, exist_ok=True)
        if not fresh:
            unlock(self.trees)
            if state.checking_out:
                self._check_out()
            return
        copied = submodules.copy(project.trees.folder, self.trees)
        if setup := job.context.options.setup or job.context.plan.setup:
            run_setup(job, setup)
            self.by_products.note_setup()
        if state.worktree:  # it was deleted with the card's work in it
            job.record(phase=None, rung=0, sent_back=False, briefed=False)
        digests = {path: submodules.digest(self.trees, path) for path in copied}
        job.record(
            worktree=self.name, base=base, submodules=digests, checking_out=None, conflicts={}, **protect.baseline(job)
        )

    def capture(self) -> Failure | None:
        """Notes the card's work before its acceptance runs, so that what a check writes does not land."""
        not_its_work = self.by_products.paths()
        self.work = self.trees.snapshot(not_its_work)
        self.ignored_work = set(self.trees.ignored()) - not_its_work
        if any(path.endswith("/") for path in self.ignored_work):
            changes = differences(self.trees.git, self.job.state.base or self.work, self.work)
            deleted = [Path(self.project.trees.folder, each.path) for each in changes if not each.new]
            self.ignored_work = ignored.with_moved_files(Path(self.trees.folder), self.ignored_work, deleted)
        edited = [
            path for path, then in self.job.state.submodules.items() if submodules.digest(self.trees, path) != then
        ]
        if stranded := self.trees.nested_repositories + edited:
            detail = "Work in a submodule cannot land. For a repository that you made, remove its .git."
            return Failure(f"work in another repository: {some(stranded, 200)}", detail, repairable=True)
        unresolved = [path for path, then in self.job.state.conflicts.items() if self._is_unresolved(path, then)]
        return _conflict(unresolved) if unresolved else None

    def _is_unresolved(self, path: str, then: list[int]) -> bool:
        full = os.path.join(self.trees.folder, path)
        if then and stamp(full) == then:
            return True
        if not os.path.isfile(full):
            return False
        with open(full, "rb") as file:
            return any(_MARKER.match(line) for line in file)

    def merge_project(self) -> tuple[str, bool]:
        """Brings the project's changes into the worktree. Returns the project's tree, and whether there were any."""
        job, trees = self.job, self.trees
        theirs = self.project.snapshot()
        new_base = trees.commit(theirs, job.state.base)
        merged, conflicts = trees.merge(trees.commit(self.work, job.state.base), new_base)
        if merged == self.work and not conflicts:
            job.record(base=new_base, conflicts={})
            return theirs, False
        job.record(base=new_base, checking_out=merged, conflicts={path: [] for path in conflicts})
        self._check_out()
        return theirs, True

    def land(self, check: Callable[[], Failure | None]) -> Failure | None:
        """Call it with the project's landing lock held."""
        job, project = self.job, self.project
        for _ in range(_TRIES):
            job.context.supervisor.check()
            job.doing("landing")
            theirs, brought_in = self.merge_project()
            if job.state.conflicts:
                return _conflict(list(job.state.conflicts))
            if brought_in and (failure := check()):
                cause = f"after the merge with what landed meanwhile, {failure.cause}"
                return Failure(cause, failure.detail, failure.repairable)
            try:
                with project.writing():
                    job.context.supervisor.check()
                    job.record(landing=[theirs, self.work])
                    apply(project.trees.git, theirs, self.work)
                    for note in ignored.land(Path(self.trees.folder), Path(project.trees.folder), self.ignored_work):
                        job.note(note)
                return None
            except InTheWay as error:
                job.record(landing=[])
                obstacle = plain(str(error))
        return Failure(f"cannot land: {obstacle} keeps changing, or has content that Git does not see")

    def _check_out(self) -> None:
        job, state = self.job, self.job.state
        assert state.checking_out and state.base
        self.work = state.checking_out
        self.trees.check_out(self.work, state.base)
        stamps = {path: stamp(os.path.join(self.trees.folder, path)) for path in state.conflicts}
        # What others landed in protected files is not this card's doing.
        job.record(checking_out=None, conflicts=stamps, **protect.baseline(job))


def _conflict(paths: list[str]) -> Failure:
    names = [plain(path) for path in paths]
    return Failure(
        f"merge conflict in {some(names, 200)}", f"{some(names, 3000, chr(10))}\n\n{_HOW_TO_RESOLVE}", repairable=True
    )
