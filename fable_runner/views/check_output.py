"""Shows a check's output: all of it to a person, and only its start and end to a model."""

import codecs
import sys

from fable_runner.system.process import Tail
from fable_runner.text import plain_lines
from fable_runner.views.console import write

HEAD_BYTES, TAIL_BYTES = 2000, 6000


class CheckOutput:
    def __init__(self, quiet: bool = False) -> None:
        """If `quiet`, nothing is shown before `finish`, and then only the end."""
        self.room = sys.maxsize if sys.stdout.isatty() else HEAD_BYTES
        if quiet:
            self.room = 0
        self.held_back = Tail(TAIL_BYTES)
        self.line_is_open = False
        self.decoder = codecs.getincrementaldecoder("utf-8")(errors="replace")

    def __call__(self, chunk: bytes) -> None:
        self.line_is_open = not chunk.endswith(b"\n")
        self.held_back(chunk[self.room :])
        if self.room:
            self._show(chunk[: self.room])
            self.room = max(self.room - len(chunk), 0)

    def finish(self) -> None:
        if skipped := self.held_back.total - len(self.held_back.data):
            write(f"\n[... {skipped:,} bytes left out ...]\n")
        self._show(self.held_back.data)
        if self.line_is_open:
            write("\n")

    def _show(self, data: bytes) -> None:
        write(plain_lines(self.decoder.decode(data)))
