"""Which project a run belongs to. A copy of the project has its folder too, but not its worktrees or its processes."""

import os
from contextlib import suppress
from pathlib import Path

from fable_runner.errors import FableError
from fable_runner.run.store import RunFolder
from fable_runner.system.files import write_atomic
from fable_runner.workspace.repository import Repository
from fable_runner.workspace.store import record_of


def claim(folder: RunFolder) -> None:
    """A project that was moved takes its runs along."""
    folder.owner.parent.mkdir(0o700, parents=True, exist_ok=True)
    write_atomic(str(folder.owner), os.fsencode(folder.path.resolve()), durable=False)


def other_owner(folder: RunFolder, repository: Repository) -> Path | None:
    """The original, if this is a copy and the original is still there."""
    with suppress(FileNotFoundError):
        owner = Path(os.fsdecode(folder.owner.read_bytes()))
        return owner.parents[2] if _is_another(owner, folder.path) else None
    # Version 1 noted no owner, but its worktrees name their repository.
    for pointer in folder.worktrees.glob("fable-*/.git"):
        git_dir = record_of(pointer.parent).parent.parent
        if _is_another(git_dir, repository.common_dir):
            return git_dir.parent
    return None


def _is_another(theirs: Path, ours: Path) -> bool:
    """One that cannot be looked at raises. `exists` would call it gone, and its work would be ours to delete."""
    try:
        return not theirs.samefile(ours)
    except FileNotFoundError, NotADirectoryError:
        return False


def refuse_a_copy(folder: RunFolder, repository: Repository) -> None:
    if owner := other_owner(folder, repository):
        raise FableError(f"run {folder.run_id} was copied from {owner}; use it there, or start a new run here")
