"""The person's worktrees that a run works on: where each is anchored, and how it is saved."""

import os
from collections.abc import Callable, Mapping
from functools import cache

from fable_runner.plan.access import read_rights_of_a_run
from fable_runner.plan.tasks import Plan, Task
from fable_runner.run.recorder import TaskLog
from fable_runner.run.store import RunFolder
from fable_runner.system.git import clean_environment
from fable_runner.workspace.anchor import Anchor, Position
from fable_runner.workspace.copies import Copies
from fable_runner.workspace.folders import git_dir_of, kept_folder
from fable_runner.workspace.in_place import MOST_SAVED_BYTES, InPlace, WrittenInPlace
from fable_runner.workspace.isolated import Isolated
from fable_runner.workspace.protocol import Workspace
from fable_runner.workspace.repository import Repository
from fable_runner.workspace.snapshots import IsDenied, Snapshots
from fable_runner.workspace.store import Store
from fable_runner.workspace.worktrees import Project

Denies = Callable[[str], IsDenied]  # takes the root of a worktree


def tops_of(repository: Repository, plan: Plan) -> list[str]:
    return sorted({repository.locate(task.workspace).top for task in plan.tasks})


def positions_now(repository: Repository, plan: Plan) -> Mapping[str, Position]:
    """By each worktree's path from the project's."""
    tops = {repository.top, *tops_of(repository, plan)}
    return {os.path.relpath(top, repository.top): Anchor(top).position for top in tops}


class Workspaces:
    """Only the scheduler's thread may call it. It does nothing until it is asked."""

    def __init__(
        self, repository: Repository, plan: Plan, folder: RunFolder, denies: Denies, env: dict[str, str]
    ) -> None:
        self.repository = repository
        self.store = Store(git_dir_of(folder.run_id), repository, env, folder.run_id)
        self.denies = cache(denies)
        self._plan = plan
        self._home = folder.worktrees
        self._anchors: dict[str, Anchor] = {}
        self._snapshots: dict[str, Snapshots] = {}
        self._projects: dict[str, Project] = {}
        self._trial_copies: dict[str, Copies] = {}

    @classmethod
    def without_a_runner(cls, repository: Repository, plan: Plan, folder: RunFolder) -> Workspaces:
        """Codex is asked what is denied only if a snapshot is needed."""

        def denies(top: str) -> IsDenied:
            return read_rights_of_a_run(repository, plan.tasks, plan.profile).denies(top)

        return cls(repository, plan, folder, denies, clean_environment())

    def top(self, task: Task) -> str:
        return self.repository.locate(task.workspace).top

    def anchor(self, top: str) -> Anchor:
        if top not in self._anchors:
            self._anchors[top] = Anchor(top, self._plan.positions.get(os.path.relpath(top, self.repository.top)))
        return self._anchors[top]

    def snapshots(self, top: str) -> Snapshots:
        if top not in self._snapshots:
            # A worktree needs every file. In place, a snapshot is only a precaution.
            most_bytes = None if self._plan.isolate else MOST_SAVED_BYTES
            self._snapshots[top] = Snapshots(top, self.store, self.denies(top), most_bytes)
        return self._snapshots[top]

    def project(self, top: str) -> Project:
        self.store.copy_refs()
        if top not in self._projects:
            self._projects[top] = Project(Copies(self.snapshots(top), self.store, self._home), self.anchor(top))
        return self._projects[top]

    def trial_copies(self, top: str) -> Copies:
        """They lie apart from the workers' worktrees, since they hold nobody's work."""
        if top not in self._trial_copies:
            self._trial_copies[top] = Copies(self.snapshots(top), self.store, self._home / "trials")
        return self._trial_copies[top]

    def for_task(self, task: Task, log: TaskLog, raise_if_stopped: Callable[[], None]) -> Workspace:
        location = self.repository.locate(task.workspace)
        anchor = self.anchor(location.top)
        kept = kept_folder(self.store.run_id) / task.id
        if self._plan.isolate and task.writes:
            project = self.project(location.top)
            return Isolated(project, location, log.state.checkout, kept, log.emit, log.note, raise_if_stopped)
        if self._plan.isolate:
            return InPlace(location, anchor, self.project(location.top).reading)
        if task.writes:
            return WrittenInPlace(location, anchor, self.snapshots(location.top), kept, log.emit, log.note)
        return InPlace(location, anchor)
