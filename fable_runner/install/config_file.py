"""A config file on disk: backed up once, replaced atomically, and put back if a later step fails."""

import os
import stat
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from fable_runner import places
from fable_runner.codex.config import config_values, read_config
from fable_runner.errors import FableError
from fable_runner.install import leftovers
from fable_runner.system.files import read_bytes, remove, write_atomic


class ConfigFile:
    def __init__(self, name: str = "config.toml") -> None:
        self.path = os.path.join(places.codex_home(), name)
        self.backup = self.path + ".fable-mode.bak"
        self.text = self.original = self._read()
        self._written: list[str | None] = []
        self._earlier_backup: bytes | None = None

    def _read(self) -> str | None:
        return read_config(self.path)

    def values(self) -> dict[str, Any]:
        return config_values(self.text or "", self.path)

    def is_named_by(self, path: str) -> bool:
        return os.path.normcase(os.path.realpath(path.removeprefix("\\\\?\\"))) == os.path.normcase(
            os.path.realpath(self.path)
        )

    def write(self, text: str | None, back_up: bool = True) -> None:
        """None removes the file."""
        if text == self.text:
            return
        if self._read() != self.text:
            raise FableError(f"{self.path} changed while it was being edited; run this again", 1)
        target = os.path.realpath(self.path)
        if self.text is not None and not os.access(target, os.W_OK):
            raise FableError(f"{self.path} is read-only; make it writable and run this again")
        os.makedirs(os.path.dirname(self.path), exist_ok=True)
        if self.text is not None and back_up and not self._written:
            self._back_up(self.text)
        self._written.append(text)
        self._replace(text)

    def _back_up(self, text: str) -> None:
        if os.path.isfile(self.backup):
            self._earlier_backup = read_bytes(self.backup)
        write_atomic(self.backup, text.encode(), stat.S_IMODE(os.stat(self.path).st_mode) | stat.S_IWUSR)

    def _replace(self, text: str | None) -> None:
        target = os.path.realpath(self.path)
        if text is None:
            remove(target)
        else:
            write_atomic(target, text.encode())
        self.text = text

    def put_back(self) -> None:
        if not self._written:
            return
        on_disk = self._read()
        if on_disk in self._written:
            self._replace(self.original)
        elif on_disk != self.original:
            raise FableError("another program has changed it since")
        if self._earlier_backup is not None:
            write_atomic(self.backup, self._earlier_backup)


@contextmanager
def all_or_nothing(*files: ConfigFile) -> Iterator[None]:
    for file in files:
        leftovers.remove_beside(os.path.realpath(file.path))
        leftovers.remove_beside(file.backup)
    try:
        yield
    except BaseException as error:
        stuck = []
        for file in files:
            try:
                file.put_back()
            except (FableError, OSError) as cause:
                stuck.append(f"{file.path} could not be put back ({cause}); any earlier text is in {file.backup}")
        if stuck:
            raise FableError("\n".join([str(error) or "interrupted", *stuck]), 1) from None
        raise
