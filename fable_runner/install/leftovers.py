"""The half-written files that a killed install leaves."""

import re
from pathlib import Path

from fable_runner.system.files import remove

# As `write_atomic` names them, and as Python names bytecode that it is still writing.
_TEMPORARY = re.compile(r"(?P<target>.+)\.[0-9a-f]{8}\.tmp|.+\.pyc\.\d+")


def remove_beside(path: str) -> None:
    target = Path(path)
    for each in target.parent.glob("*.tmp"):
        found = _TEMPORARY.fullmatch(each.name)
        if found and found["target"] == target.name:
            remove(str(each))


def remove_under(folder: Path) -> None:
    for each in list(folder.rglob("*")):
        if _TEMPORARY.fullmatch(each.name):
            remove(str(each))


def are_all_in(folder: Path) -> bool:
    """Whether the folder holds nothing else, apart from empty folders."""
    entries = (each for each in folder.rglob("*") if each.is_symlink() or not each.is_dir())
    return folder.is_dir() and all(_TEMPORARY.fullmatch(each.name) for each in entries)
