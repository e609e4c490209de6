"""clean: lists finished runs and what they kept, and the private caches, then removes them."""

import sys
from argparse import Namespace
from pathlib import Path

from fable_runner import places
from fable_runner.errors import FableError
from fable_runner.project import require_project
from fable_runner.run.ownership import other_owner
from fable_runner.run.state import FINISHED, Status
from fable_runner.run.store import RunFolder, run_ids
from fable_runner.system.files import remove, remove_tree
from fable_runner.system.process import end_started_by
from fable_runner.text import count
from fable_runner.views.console import say
from fable_runner.workspace import caches, temporary
from fable_runner.workspace.edit_events import half_made_commit
from fable_runner.workspace.folders import git_dir_of, kept_folder, store_folder
from fable_runner.workspace.repository import Repository
from fable_runner.workspace.worktrees import remove_worktrees


def main(args: Namespace) -> int:
    root = require_project()
    if not args.dry_run:
        temporary.sweep_all()  # they hold nobody's work
    folders = _runs(root)
    can_ask = bool(sys.stdin and sys.stdin.isatty() and sys.stdout.isatty())
    doomed = _list_runs(folders, Repository(root), args, can_ask) if folders else []
    doomed_caches = _list_caches(root, folders)
    if args.dry_run or not (doomed or doomed_caches) or (can_ask and not args.yes and not _confirmed()):
        say("Nothing was removed.")
        return 0
    if doomed_caches and not any(folder.is_alive() for folder in _runs(root)):  # one may have started since we asked
        for each in doomed_caches:
            remove_tree(str(each))
        say("Removed the private caches.")
    if not doomed:
        return 0
    repository = Repository(root)
    removed = sum(_remove(folder, repository) for folder in doomed)
    say(f"Removed {count(removed, 'run')}.")
    return 0 if removed == len(doomed) else 1


def _runs(root: str) -> list[RunFolder]:
    return [RunFolder(Path(root, places.RUNS, run_id)) for run_id in run_ids(root)]


def _list_runs(folders: list[RunFolder], repository: Repository, args: Namespace, can_ask: bool) -> list[RunFolder]:
    """Returns those to remove."""
    doomed = []
    for folder in folders:
        if reason := _reason_to_keep(folder, args.all):
            say(f"Keeping run {folder.run_id}: {reason}.")
            continue
        only_copies = [] if other_owner(folder, repository) else _only_copies(folder)
        if only_copies and not (args.yes or can_ask or args.dry_run):
            say(f"Keeping run {folder.run_id}: it has work that is nowhere else (--yes removes it too).", *only_copies)
            continue
        say(f"run {folder.run_id}", *only_copies)
        doomed.append(folder)
    return doomed


def _list_caches(root: str, runs: list[RunFolder]) -> list[Path]:
    """Returns those to remove."""
    sizes = {folder: size for folder in caches.folders_of(root) if (size := caches.size_of(folder))}
    if sizes and any(run.is_alive() for run in runs):
        say("Keeping the private caches: a run is using them.")
        return []
    for folder, size in sizes.items():
        say(f"private caches in {folder} ({size / 2**20:.1f} MiB)")
    return list(sizes)


def _reason_to_keep(folder: RunFolder, even_unfinished: bool) -> str | None:
    if folder.is_behind_a_link():
        return f"it lies outside {places.RUNS}, behind a link"
    if folder.is_alive():
        return "it is running"
    if _is_committing(folder):
        return "a commit was cut short, and resume or cancel must put your index in order"
    if not even_unfinished and _status(folder) not in (*FINISHED, None):
        return "it can be resumed (--all removes it too)"
    return None


def _is_committing(folder: RunFolder) -> bool:
    if _status(folder) in (*FINISHED, None):
        return False
    try:
        return any(half_made_commit(task.edits) for task in folder.load().tasks.values())
    except FableError:
        return False


def _status(folder: RunFolder) -> Status | None:
    """None if the run is damaged."""
    try:
        return folder.status()
    except FableError:
        return None


def _only_copies(folder: RunFolder) -> list[str]:
    worktrees = [path for path in folder.worktrees.glob("fable-????????") if path.is_dir()]
    lines = [f"  worktree {path}, with work that has not landed" for path in worktrees]
    lines += [f"  {path}, with files that were set aside" for path in kept_folder(folder.run_id).glob("*/*")]
    if not git_dir_of(folder.run_id).exists() or _status(folder) is Status.COMPLETED:
        return lines
    try:
        cards = [name for name, task in folder.load().tasks.items() if task.has_edits_to_undo]
    except FableError:
        return [*lines, "  snapshots of your files from before its cards changed them"]
    return lines + [f"  your files from before card {name} changed them, for `undo`" for name in cards]


def _confirmed() -> bool:
    say("Remove these? [y/N]")
    return sys.stdin.readline().strip().lower() in ("y", "yes")


def _remove(folder: RunFolder, repository: Repository) -> bool:
    with folder.locked():
        if not other_owner(folder, repository):
            if _status(folder) not in FINISHED:
                end_started_by(folder.process_token)
            if problems := remove_worktrees(repository, folder.worktrees, keep=set()):
                say(*problems)
                return False
            remove_tree(str(store_folder(folder.run_id)))
            remove_tree(str(kept_folder(folder.run_id)))
            remove(str(folder.digest))
            remove(str(folder.owner))
    remove_tree(str(folder.path))
    return True
