"""Puts `.fable/` back when a check or a worker deletes it, or swaps the ledger for a link.

It works from memory, because `verify` inside the sandbox cannot write the spare copy.
"""

import json
import os
from collections.abc import Iterator
from contextlib import suppress

from fable_runner.places import LEDGER, RECEIPTS, RUNS
from fable_runner.project import create
from fable_runner.spare import Spare, read_file
from fable_runner.system.files import remove, stamp

PUT_BACK = "Files in .fable/ were deleted or swapped for links, and have been put back."
_WATCHED = (LEDGER, RECEIPTS, ".fable/.gitignore")
_MOST_OTHER_BYTES = 2**25
_BYTES_PER_FILE = 2**13  # so that very many small files are bounded too
_RUN_FILES = ("plan.json", "run.json", "journal.jsonl")
_MOST_RUNS = 20


def bring_back_objections(root: str) -> bool:
    """Otherwise a refused card would pass once its ledger had been deleted and written anew."""
    path = os.path.join(root, RECEIPTS)
    if os.path.lexists(path):
        return False
    try:
        kept = read_file(Spare(root).receipts) or b""
        has_objections = bool(json.loads(kept)["objections"])
    except OSError, ValueError, LookupError, TypeError:
        return False
    return has_objections and create(path, kept)


class Keeper:
    """Call `begin` before anything runs that could do harm. The links that are there by then are the person's."""

    def __init__(self, root: str) -> None:
        self.root = root
        self._base = os.path.join(root, "")
        self._links: dict[str, str] = {}
        self._files: dict[str, bytes] = {}
        self._stamps: dict[str, list[int]] = {}
        self._linked_ledger = ""
        self._real_folder = ""

    def begin(self) -> None:
        names = (".fable", *_WATCHED)
        self._links = {name: os.readlink(self._path(name)) for name in names if os.path.islink(self._path(name))}
        self._linked_ledger = os.path.realpath(self._path(LEDGER))
        self._real_folder = os.path.realpath(self._path(".fable"))
        self._remember_others()
        self.remember()

    @property
    def ledger_path(self) -> str:
        """Where the ledger may be written, whatever it has been swapped for since `begin`."""
        if os.path.islink(self._path(LEDGER)):
            return self._linked_ledger
        return os.path.join(self._real_folder, os.path.basename(LEDGER))

    def is_intact(self) -> bool:
        if self._swapped():
            return False
        return all(os.path.exists(self._path(name)) for name in _WATCHED if name in self._files)

    def remember(self) -> None:
        """Takes in the edits that were made since it last looked."""
        if not self._swapped():
            self._take_in_edits()

    def _take_in_edits(self) -> None:
        stamps = {name: stamp(self._target(name)) for name in _WATCHED}
        if stamps == self._stamps:
            return
        self._stamps = stamps
        for name in _WATCHED:
            self._read(name)
        Spare(self.root).keep()

    def mend(self) -> bool:
        """Says whether anything had to be put back."""
        if self.is_intact():
            self._take_in_edits()
            return False
        self._put_back()
        self.remember()
        return True

    def _put_back(self) -> None:
        for name in self._swapped():
            if os.path.islink(self._path(name)):  # it may have gone with the one before
                remove(self._path(name))
        for name, target in self._links.items():
            path = self._path(name)
            if not os.path.lexists(path):
                os.makedirs(os.path.dirname(path), exist_ok=True)
                os.symlink(target, path)
            if name == ".fable":
                os.makedirs(self._real_folder, exist_ok=True)
        for name, data in self._files.items():
            path = self._target(name)
            if name == LEDGER or not self._leads_through_a_link(name):
                is_private = name.startswith(RUNS)
                os.makedirs(os.path.dirname(path), 0o700 if is_private else 0o777, exist_ok=True)
                create(path, data)

    def _swapped(self) -> list[str]:
        swapped = []
        for name in (".fable", *_WATCHED):
            with suppress(OSError):  # it is no link
                if os.readlink(self._path(name)) != self._links.get(name):
                    swapped.append(name)
        return swapped

    def _leads_through_a_link(self, name: str) -> bool:
        folder = os.path.dirname(name)
        expected = os.path.normpath(self._real_folder + folder.removeprefix(".fable"))
        return os.path.realpath(self._path(folder)) != expected

    def _remember_others(self) -> None:
        """Manifests, their prompts and the latest runs. They come back as they are now."""
        room = _MOST_OTHER_BYTES
        for name in self._other_names():
            with suppress(OSError):
                cost = os.lstat(self._path(name)).st_size + _BYTES_PER_FILE
                if cost <= room and not os.path.islink(self._path(name)):
                    self._read(name)
                    room -= cost

    def _other_names(self) -> Iterator[str]:
        runs: list[str] = []
        for folder, folders, names in os.walk(self._path(".fable")):
            within = os.path.relpath(folder, self.root).replace(os.sep, "/")
            if within == RUNS:
                runs = sorted(folders, reverse=True)[:_MOST_RUNS]
                folders.clear()
            yield from (f"{within}/{name}" for name in names if not name.endswith((".lock", ".tmp")))
        yield from (f"{RUNS}/{run}/{name}" for run in runs for name in _RUN_FILES)

    def _read(self, name: str) -> None:
        with suppress(OSError):  # whoever needs the file reports it
            data = read_file(self._target(name))
            if data is not None:
                self._files[name] = data

    def _target(self, name: str) -> str:
        return self.ledger_path if name == LEDGER else self._path(name)

    def _path(self, name: str) -> str:
        return self._base + name
