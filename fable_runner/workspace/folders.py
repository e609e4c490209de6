"""Where a run keeps copies of the person's files."""

from pathlib import Path

from fable_runner import places


def store_folder(run_id: str) -> Path:
    return Path(places.private("stores", run_id))


def git_dir_of(run_id: str) -> Path:
    return store_folder(run_id) / "git"


def kept_folder(run_id: str) -> Path:
    """For files that could not land, or had to be undone. Workers can read the store, but not this."""
    return Path(places.private("kept", run_id))
