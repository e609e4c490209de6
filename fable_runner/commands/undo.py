"""undo: takes back what one card changed in the project's files."""

from argparse import Namespace

from fable_runner.errors import FableError
from fable_runner.project import require_project
from fable_runner.run import recovery
from fable_runner.run.ownership import refuse_a_copy
from fable_runner.run.recorder import Recorder
from fable_runner.run.runner import worktrees_locked
from fable_runner.run.store import RunFolder
from fable_runner.run.workspaces import Workspaces
from fable_runner.system.shell import tool_command, word
from fable_runner.text import plain, some, some_names
from fable_runner.views.console import say
from fable_runner.workspace.edits import replay
from fable_runner.workspace.land import InTheWay
from fable_runner.workspace.repository import Repository


def main(args: Namespace) -> int:
    repository = Repository(require_project())
    folder = RunFolder.find(repository.root, args.run_id)
    refuse_a_copy(folder, repository)
    plan = folder.load_plan()
    task = next((task for task in plan.tasks if task.id == args.card), None)
    if task is None:
        ids = some([task.id for task in plan.tasks], 200)
        raise FableError(f"run {folder.run_id} has no card {plain(args.card)}; its cards are: {ids}")
    workspaces = Workspaces.without_a_runner(repository, plan, folder)
    if not workspaces.store.git_dir.exists():
        raise FableError(f"run {folder.run_id} has no snapshots; they are dropped once every card has completed")
    top = workspaces.top(task)
    paths: dict[str, None] = {}
    with folder.locked(), worktrees_locked(repository, plan), Recorder(folder, folder.load()) as recorder:
        workspaces.anchor(top).raise_if_moved()
        recovery.end_processes(folder, recorder.run)
        recovery.settle(recorder, workspaces, plan, after_a_crash=True)
        steps = [(edit.before, edit.after) for edit in recorder.run.tasks[task.id].edits if edit.after]
        if not args.redo:
            steps = [(after, before) for before, after in reversed(steps)]
        for old, new in steps:
            try:
                paths |= dict.fromkeys(replay(workspaces.snapshots(top), old, new))
            except InTheWay as error:
                show = f"git --git-dir {word(str(workspaces.store.git_dir))} diff {old} {new}"
                raise FableError(f"{error} has later edits in the same place. Merge this by hand: {show}", 1) from None
    if not paths:
        say(f"Card {task.id} changed no file.")
        return 0
    again = f"{tool_command()} undo {word(task.id)} --run-id {folder.run_id}"
    names = some_names(list(paths), 400)
    if args.redo:
        say(f"Made card {task.id}'s edits again in {names}.")
    else:
        say(f"Took back card {task.id}'s edits in {names}.", f"To make them again: {again} --redo")
        if commits := dict.fromkeys(edit.commit[:12] for edit in recorder.run.tasks[task.id].edits if edit.commit):
            say(f"The branch keeps its commit, {', '.join(commits)}, so this shows as an uncommitted change.")
    return 0
