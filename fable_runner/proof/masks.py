"""The paths that Codex's sandbox keeps from us, because the permission profile denies them."""

import os
import re
import stat
import sys
from contextlib import suppress

from fable_runner.codex import sandbox
from fable_runner.proof.hashing import UNREADABLE
from fable_runner.proof.listing import Masks, content_at
from fable_runner.proof.look import Look


def masks_in(top: str, look: Look) -> Masks:
    """`top` is where the look's paths start."""
    if not sandbox.is_inside():
        return {}
    base = os.fsencode(os.path.join(os.path.realpath(top), ""))
    unreadable = (path for path in look.versions if content_at(look.listing, path).endswith(UNREADABLE))
    masks = {path: True for path in unreadable if not _is_closed_by_its_mode(base + path)}
    mounted = {path.removeprefix(base): _is_a_mask(path) for path in _mount_points() if path.startswith(base)}
    masks |= {path: True for path, is_a_mask in mounted.items() if is_a_mask}
    folders = tuple(path + b"/" for path in masks)
    return {path: False for path in mounted if path.startswith(folders)} | masks


def _is_closed_by_its_mode(path: bytes) -> bool:
    """That is none of the sandbox's doing, and after a `chmod` a check would read the file."""
    if sys.platform == "win32":
        return False
    try:
        found = os.lstat(path)
    except OSError:
        return False
    if found.st_uid == os.geteuid():
        return not found.st_mode & stat.S_IRUSR
    return not found.st_mode & stat.S_IROTH


def _mount_points() -> list[bytes]:
    """On Linux, a denied folder is covered by an empty one, and a denied path that is missing by an empty file."""
    with suppress(OSError), open("/proc/self/mountinfo", "rb") as file:
        return [re.sub(rb"\\([0-7]{3})", lambda code: bytes([int(code[1], 8)]), line.split(b" ")[4]) for line in file]
    return []


def _is_a_mask(path: bytes) -> bool:
    try:
        found = os.lstat(path)
    except OSError:
        return True
    is_a_stand_in = stat.S_ISCHR(found.st_mode) or (stat.S_ISREG(found.st_mode) and found.st_nlink == 0)
    return is_a_stand_in or not os.access(path, os.R_OK)
