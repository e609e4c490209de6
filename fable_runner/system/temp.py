"""Our folder under the temp folder, which a command in Codex's sandbox can write too."""

import os
import stat
import sys
import tempfile
from contextlib import suppress
from pathlib import Path

from fable_runner.errors import FableError


def temp_path(name: str) -> Path:
    """Where `private_temp` puts it. Nothing is made or checked."""
    if sys.platform == "win32":
        user = "user"  # each has a temp folder of their own
    else:
        user = str(os.geteuid())
    return Path(os.path.realpath(tempfile.gettempdir()), f"fable-mode-{user}", name)


def private_temp(name: str) -> Path:
    """Makes the folder if it is missing. Its name is easy to guess, so somebody else may have made it first."""
    folder = temp_path(name)
    for each in (folder.parent, folder):
        with suppress(FileExistsError):
            each.mkdir(0o700)
        if not _is_private(each):
            raise FableError(f"{each} is not a folder that only you can use; remove it, or set TMPDIR to another", 1)
    return folder


def _is_private(folder: Path) -> bool:
    found = folder.lstat()
    if sys.platform == "win32":
        return stat.S_ISDIR(found.st_mode) and not found.st_reparse_tag
    return stat.S_ISDIR(found.st_mode) and found.st_uid == os.geteuid() and not found.st_mode & 0o077
