"""The project that a command works on."""

import os
import sys

from fable_runner import places
from fable_runner.errors import FableError
from fable_runner.spare import Spare, find_lost
from fable_runner.system.lock import is_held
from fable_runner.system.shell import tool_command
from fable_runner.text import plain_lines


def require_project(needs_ledger: bool = False) -> str:
    """It also brings the spare copy of the ledger up to date. Manifests and stored runs do without a ledger."""
    root = places.find_project(os.getcwd())
    if loss := describe_loss(os.getcwd()):
        if needs_ledger or root is None:
            raise FableError(loss)
        print(f"fable-mode: {plain_lines(loss)}", file=sys.stderr)
    if root is None:
        start = f"write the cards in {places.LEDGER}, or get a template with: {tool_command()} init"
        raise FableError(f"no .fable/ folder in {os.getcwd()} or above it; {start}")
    Spare(root).keep()
    return root


def describe_loss(folder: str) -> str | None:
    """None unless the folder's ledger is gone, and no project above has taken its place."""
    lost = find_lost(folder)
    if lost is None or places.find_project(folder) not in (None, lost.root):
        return None
    ledger = os.path.join(lost.root, places.LEDGER)
    return f"{ledger} is gone, and a copy was kept; start afresh with init, or bring it back with: {restore_command()}"


def restore_command() -> str:
    return f"{tool_command()} init --restore"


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
