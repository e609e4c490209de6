"""clean: lists finished runs and their kept worktrees, then removes them."""

import sys
from argparse import Namespace
from pathlib import Path

from fable_runner import places
from fable_runner.core.project import require_project
from fable_runner.errors import FableError
from fable_runner.system.files import remove, remove_tree
from fable_runner.text import count
from fable_runner.views.console import say
from fable_runner.workflow import recovery
from fable_runner.workflow.repository import Repository
from fable_runner.workflow.state import FINISHED, INTERRUPTED, Run
from fable_runner.workflow.store import RunFolder, run_ids
from fable_runner.workflow.worktrees import remove_worktrees


def main(args: Namespace) -> int:
    root = require_project()
    doomed: dict[RunFolder, Run | None] = {}
    for folder in (RunFolder(Path(root, places.RUNS, run_id)) for run_id in run_ids(root)):
        try:
            run = folder.view()
        except FableError:
            run = None
        if folder.is_alive():
            say(f"Keeping run {folder.run_id}: it is running.")
        elif run and run.status not in FINISHED and not args.all:
            say(f"Keeping run {folder.run_id}: it can be resumed (--all removes it too).")
        else:
            doomed[folder] = run
            kept = [f"  worktree {path}, with work that has not landed" for path in folder.worktrees.glob("fable-*/")]
            say(f"run {folder.run_id} ({run.status if run else 'unreadable'})", *kept)
    if args.dry_run or not doomed or not (args.yes or _confirmed()):
        say("Nothing was removed.")
        return 0
    for folder, run in doomed.items():
        if run and run.status == INTERRUPTED:
            recovery.end_processes(folder, run)
        with folder.locked():
            if folder.worktrees.is_dir() or (run and any(task.base for task in run.tasks.values())):
                remove_worktrees(Repository(root).top, folder, keep=set())
            remove(str(folder.digest))
        remove_tree(str(folder.path))
    say(f"Removed {count(len(doomed), 'run')}.")
    return 0


def _confirmed() -> bool:
    if not (sys.stdin and sys.stdin.isatty() and sys.stdout.isatty()):
        return True
    say("Remove these? [y/N]")
    return sys.stdin.readline().strip().lower() in ("y", "yes")
