"""Why a check that passed for its card fails on the project's final files."""

import os
import posixpath
import shlex
from pathlib import Path

from fable_runner.plan.tasks import Plan, Task
from fable_runner.proof.missing import package_line
from fable_runner.proof.trial import changes_between
from fable_runner.run.state import Run
from fable_runner.run.workspaces import Workspaces
from fable_runner.supplies import dependencies
from fable_runner.supplies import python_environments as python
from fable_runner.system.shell import in_folder, is_inside
from fable_runner.system.trees import differences
from fable_runner.text import some_names
from fable_runner.toolchains import MANIFESTS, Toolchain, used_in

_LATER_CHANGE = "broken by a later change"


class Suspects:
    def __init__(self, workspaces: Workspaces, plan: Plan, run: Run) -> None:
        self._workspaces = workspaces
        self._plan = plan
        self._run = run

    def of(self, task: Task, output: str) -> str:
        top = self._workspaces.top(task)
        if task.card and top != self._workspaces.repository.top:
            return "its work is in another worktree, not in the ledger's"
        if not (self._plan.isolate and task.writes):
            return _LATER_CHANGE
        has_same_files = self._has_same_files(task, top)
        if (has_same_files or package_line(output)) and (install := self._install_for_new_dependencies(top)):
            return install
        if self._plan.setup and (has_same_files or package_line(output)):
            return "the project lacks what --setup gave its copy; run that there too"
        if has_same_files:
            return "it passed on the same files in its copy, so the cause is in ignored files, or it is flaky"
        if self._plan.setup:
            return f"{_LATER_CHANGE}, or the project lacks what --setup provides"
        return _LATER_CHANGE

    def _has_same_files(self, task: Task, top: str) -> bool:
        """Whether the project is as the task left it."""
        edits = self._run.tasks[task.id].edits
        if not edits:  # it changed nothing that Git sees, so only others can have
            return not any(state.edits for state in self._run.tasks.values())
        now = self._workspaces.snapshots(top).take()
        return not changes_between(self._workspaces.store.git(), edits[-1].after or now, now)

    def _install_for_new_dependencies(self, top: str) -> str | None:
        git = self._workspaces.store.git()
        edits = [edit for state in self._run.tasks.values() for edit in state.edits]
        paths = {change.path for edit in edits if edit.after for change in differences(git, edit.before, edit.after)}
        for path in sorted(paths):
            folder, name = posixpath.split(path)
            for toolchain in used_in(os.path.join(top, folder), top) if name in MANIFESTS else ():
                if name in toolchain.manifests:
                    return (
                        f"the run changed {some_names([path])}, and the project lacks the new dependencies; "
                        f"install them with `{self._install_command(toolchain, Path(top, folder), top)}`"
                    )
        return None

    def _install_command(self, toolchain: Toolchain, changed_in: Path, top: str) -> str:
        """As the person must type it here. A bare `python` would install into whichever one is on their PATH."""
        upwards = (changed_in, *changed_in.parents)
        folder = next(each for each in upwards if any((each / sign).is_file() for sign in toolchain.signs))
        program, _, arguments = toolchain.install.partition(" ")
        if program == "python" and (environment := self._environment_for(str(folder), top)):
            program = shlex.quote(Path(os.path.relpath(environment, folder), python.SCRIPTS, "python").as_posix())
        return in_folder(f"{program} {arguments}", os.path.relpath(folder))

    def _environment_for(self, folder: str, top: str) -> str | None:
        """The project's virtual environment in that folder, or the nearest above it."""
        found = dependencies.find(top, self._workspaces.snapshots(top).trees.ignored())
        prefixes = filter(python.is_virtual, (os.path.normpath(os.path.join(top, path)) for path in found))
        serving = [prefix for prefix in prefixes if is_inside(folder, os.path.dirname(prefix))]
        return max(serving, key=lambda prefix: len(os.path.dirname(prefix)), default=None)
