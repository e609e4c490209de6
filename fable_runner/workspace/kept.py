"""Ending an isolated card's work without destroying the only copy of anything. Each function says where it put what."""

import os
from contextlib import suppress
from pathlib import Path

from fable_runner.system.git import Git, GitError
from fable_runner.workspace import ignored
from fable_runner.workspace.by_products import ByProducts
from fable_runner.workspace.checkout import LandingBegan
from fable_runner.workspace.land import add_if_absent, apply
from fable_runner.workspace.worktrees import unlock


def write_landing(project: Git, by_products: ByProducts, landing: LandingBegan, kept: Path) -> list[str]:
    """Raises InTheWay, or returns notes. After a kill, it is simply called again. `kept` is the card's own folder."""
    apply(project, landing.before, landing.after)
    by_products.restore_ignored_work()
    worktree = by_products.top
    left = [path for path in by_products.ignored_work() if not add_if_absent(worktree, Path(project.folder), path)]
    folder = kept / f"unlanded-{landing.after[:8]}"
    ignored.move(left, worktree, folder)
    ignored.move(ignored.all_files(by_products.aside), by_products.aside, folder)
    if paths := ignored.all_files(folder):
        return [f"made {ignored.names(paths)}, which Git ignores, so it could not land; it is kept in {folder}"]
    return []


def save_after_crash(by_products: ByProducts, kept: Path) -> list[str]:
    """Nothing shows whether a check or the person wrote these files, so they are copied before they are undone."""
    unlock(by_products.trees)
    paths = by_products.written_since_snapshot()
    if not paths:
        return []
    folder = kept / f"undone-{os.urandom(4).hex()}"
    ignored.copy(paths, by_products.top, folder)
    return [f"{ignored.names(paths)} changed in its worktree around a crash, and was undone; it is kept in {folder}"]


def undo_interrupted_check(by_products: ByProducts) -> None:
    """For a card that was stopped. From here on, an edit in its worktree may be the person's."""
    with suppress(GitError, OSError):  # one card's worktree must not stop the run
        unlock(by_products.trees)
        by_products.undo_checks()
    by_products.end_checks()
