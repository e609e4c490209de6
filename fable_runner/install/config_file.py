"""A config file on disk: backed up once, then replaced atomically."""

import os
import stat
from typing import Any

from fable_runner import places
from fable_runner.codex.config import config_values, read_config
from fable_runner.errors import FableError
from fable_runner.system.files import remove, write_atomic


class ConfigFile:
    def __init__(self, name: str = "config.toml") -> None:
        self.path = os.path.join(places.codex_home(), name)
        self.backup = self.path + ".fable-mode.bak"
        self.text = self._read()
        self._backed_up = False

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
        if self.text is not None and back_up and not self._backed_up:
            write_atomic(self.backup, self.text.encode(), stat.S_IMODE(os.stat(target).st_mode) | stat.S_IWUSR)
        self._backed_up = True
        if text is None:
            remove(target)
        else:
            write_atomic(target, text.encode())
        self.text = text
