"""How far a fingerprint reaches: how much of the repository, which links, and whose notes it leaves out."""

import os
from collections.abc import Iterable

from fable_runner import places
from fable_runner.system.walk import CACHES, SKIPPED

NOTES = (places.SPEC.encode(), places.PROGRESS.encode())
# These differ from one process to the next, and between a hook and Codex's sandbox.
_KERNEL_FOLDERS = ("/proc", "/sys", "/dev")
# A link to one of these is not a link to sources, though a link to a folder inside may be.
_SYSTEM_FOLDERS = ("/etc", "/run", "/tmp", "/usr", "/var/log", "/var/tmp")


def is_within(path: str, folder: str) -> bool:
    return os.path.join(path, "").startswith(os.path.join(folder, ""))


def holds_home(folder: str) -> bool:
    """A repository there keeps someone's settings, and the folders in it have nothing to do with each other."""
    return is_within(os.path.realpath(os.path.expanduser("~")), os.path.realpath(folder))


def notes_among(root: str, paths: Iterable[bytes]) -> list[bytes]:
    """The notes of each project in the folder."""
    return [path for path in paths if path.endswith(NOTES) and _is_a_note(os.path.join(root, os.fsdecode(path)))]


def is_left_out(top: str, path: str) -> bool:
    """Whether no look lists this path from the Git root."""
    name = os.fsencode(path)
    is_a_note = name in NOTES or bool(notes_among(top, [name]))
    return is_a_note or not {*CACHES, ".fable"}.isdisjoint(path.split("/"))


def _is_a_note(file: str) -> bool:
    owner = os.path.dirname(os.path.dirname(file))
    is_named_so = os.fsencode(os.path.relpath(file, owner).replace(os.sep, "/")) in NOTES
    return is_named_so and os.path.isdir(os.path.join(owner, ".fable"))


class LinkRules:
    """Which links of the project at `root` may lead to its sources."""

    def __init__(self, root: str) -> None:
        self._root = os.path.realpath(root)
        self._ledger = os.path.realpath(os.path.join(root, places.LEDGER))
        self._state = os.path.realpath(places.private())
        shared = (*_SYSTEM_FOLDERS, os.path.expanduser("~"), places.codex_home())
        self._shared_folders = [os.path.realpath(folder) for folder in shared]

    def target_of(self, link: str) -> str | None:
        """Where the link ends, or None if it is not to be followed."""
        if os.path.basename(link) in SKIPPED:
            return None
        try:
            first_step = os.path.normpath(os.path.join(os.path.dirname(link), os.readlink(link)))
            target = os.path.realpath(link, strict=True)
        except OSError:  # it leads nowhere, or round in a circle
            return None
        if self._is_the_kernels(first_step) or self._is_the_kernels(target):
            return None
        if any(is_within(folder, target) for folder in self._shared_folders):
            return None
        return None if self._is_bookkeeping(target) else target

    def _is_the_kernels(self, path: str) -> bool:
        return any(is_within(path, folder) for folder in _KERNEL_FOLDERS) and not is_within(path, "/dev/shm")

    def _is_bookkeeping(self, target: str) -> bool:
        if target == self._ledger or is_within(target, self._state):
            return True
        names = set(target.split(os.sep)).difference(self._root.split(os.sep))
        return bool(names & SKIPPED) or bool(notes_among("", [os.fsencode(target.replace(os.sep, "/"))]))
