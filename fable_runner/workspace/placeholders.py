"""Codex's Linux sandbox makes empty folders to mount over, and leaves them in the workspace if it is killed."""

import os
from contextlib import suppress

from fable_runner.errors import FableError
from fable_runner.plan.tasks import Plan
from fable_runner.workspace.repository import Repository

_NAMES = (".git", ".codex", ".agents", ".aws")


def absent(repository: Repository, plan: Plan) -> dict[str, list[str]]:
    workspaces = {repository.within, *(task.workspace for task in plan.tasks)}
    folders = {workspace: repository.locate(workspace)[0] for workspace in workspaces}
    return {name: [n for n in _NAMES if not os.path.lexists(os.path.join(path, n))] for name, path in folders.items()}


def remove(repository: Repository, plan: Plan) -> None:
    """Only those that are empty, and that were not there when the run started."""
    for workspace, names in plan.absent_folders.items():
        for name in names:
            with suppress(OSError, FableError):
                os.rmdir(os.path.join(repository.locate(workspace)[0], name))
