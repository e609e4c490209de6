"""Codex's Linux sandbox makes empty folders to mount over, and leaves them in the workspace if it is killed."""

import os
from collections.abc import Iterable, Mapping
from contextlib import suppress

from fable_runner.codex.races import PLACEHOLDER_FOLDERS
from fable_runner.errors import FableError
from fable_runner.workspace.repository import Repository


def absent(repository: Repository, workspaces: Iterable[str]) -> dict[str, list[str]]:
    """For the project and each workspace, the names that nothing has yet."""
    found = {}
    for workspace in {repository.within, *workspaces}:
        folder = repository.locate(workspace).folder
        found[workspace] = [name for name in PLACEHOLDER_FOLDERS if not os.path.lexists(os.path.join(folder, name))]
    return found


def remove(repository: Repository, absent_at_start: Mapping[str, list[str]]) -> None:
    """Only those that are empty."""
    for workspace, names in absent_at_start.items():
        for name in names:
            with suppress(OSError, FableError):
                os.rmdir(os.path.join(repository.locate(workspace).folder, name))
