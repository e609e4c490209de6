"""The project that a command works on."""

import os

from fable_runner import places
from fable_runner.errors import FableError
from fable_runner.system.shell import tool_command


def require_project() -> str:
    root = places.find_project(os.getcwd())
    if root is None:
        raise FableError(f"no .fable/ folder in {os.getcwd()} or above it; arm the project with: {tool_command()} init")
    return root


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
