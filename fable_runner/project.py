"""The project that a command works on."""

import os

from fable_runner import places
from fable_runner.errors import FableError
from fable_runner.system.lock import is_held
from fable_runner.system.shell import tool_command


def require_project() -> str:
    root = places.find_project(os.getcwd())
    if root is None:
        raise FableError(f"no .fable/ folder in {os.getcwd()} or above it; arm the project with: {tool_command()} init")
    return root


def live_run(root: str) -> str | None:
    """The id of a run whose runner is alive."""
    runs = os.path.join(root, places.RUNS)
    names = sorted(os.listdir(runs), reverse=True) if os.path.isdir(runs) else []
    return next((name for name in names if is_held(os.path.join(runs, name, "lock"))), None)


def create(path: str, data: bytes) -> bool:
    """Writes a file unless something of that name exists."""
    try:
        with open(path, "xb") as file:
            file.write(data)
    except FileExistsError:
        return False
    return True


def hide_from_git(root: str) -> None:
    create(os.path.join(root, ".fable", ".gitignore"), b"*\n")
