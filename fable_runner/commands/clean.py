"""clean: lists finished runs and their kept worktrees, then removes them."""

import sys
from argparse import Namespace
from pathlib import Path

from fable_runner import places
from fable_runner.errors import FableError
from fable_runner.project import require_project
from fable_runner.run.store import RunFolder, run_ids
from fable_runner.system.files import remove, remove_tree
from fable_runner.system.process import end_started_by
from fable_runner.text import count
from fable_runner.views.console import say
from fable_runner.workspace.repository import Repository
from fable_runner.workspace.worktrees import remove_worktrees


def main(args: Namespace) -> int:
    root = require_project()
    doomed = []
    for folder in (RunFolder(Path(root, places.RUNS, run_id)) for run_id in run_ids(root)):
        if folder.is_alive():
            say(f"Keeping run {folder.run_id}: it is running.")
        elif not args.all and _can_be_resumed(folder):
            say(f"Keeping run {folder.run_id}: it can be resumed (--all removes it too).")
        else:
            doomed.append(folder)
            kept = [path for path in folder.worktrees.glob("fable-*") if path.is_dir()]
            say(f"run {folder.run_id}", *(f"  worktree {path}, with work that has not landed" for path in kept))
    if args.dry_run or not doomed or not (args.yes or _confirmed()):
        say("Nothing was removed.")
        return 0
    repository = Repository(root)
    removed = 0
    for folder in doomed:
        with folder.locked():
            if args.all and _can_be_resumed(folder):
                end_started_by(folder.process_token)
            if problems := remove_worktrees(repository, folder.worktrees, keep=set()):
                say(*problems)
                continue
            remove(str(folder.digest))
        remove_tree(str(folder.path))
        removed += 1
    say(f"Removed {count(removed, 'run')}.")
    return 0 if removed == len(doomed) else 1


def _can_be_resumed(folder: RunFolder) -> bool:
    try:
        return not folder.is_finished()
    except FableError:  # it is damaged
        return False


def _confirmed() -> bool:
    if not (sys.stdin and sys.stdin.isatty() and sys.stdout.isatty()):
        return True
    say("Remove these? [y/N]")
    return sys.stdin.readline().strip().lower() in ("y", "yes")
