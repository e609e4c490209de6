"""All output goes through here, so no text can carry control codes or crash on a code page."""

import io
import json
import os
import sys
from typing import Any, TextIO

from fable_runner.text import plain_lines


def prepare() -> None:
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            # Codex reads a pipe as UTF-8, even if the person has set Python to another encoding.
            wants_utf8 = "CODEX_THREAD_ID" in os.environ and not stream.isatty()
            stream.reconfigure(errors="replace", encoding="utf-8" if wants_utf8 else None)


def write(text: str, stream: TextIO | None = None) -> None:
    """For text that is already safe. A closed terminal or pipe must not stop the work."""
    stream = stream or sys.stdout
    try:
        stream.write(text)
        stream.flush()
    except OSError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())


def say(*lines: str) -> None:
    write("".join(plain_lines(line) + "\n" for line in lines))


def complain(message: str) -> None:
    write(f"fable-mode: {plain_lines(message)}\n", sys.stderr)


def say_json(value: Any) -> None:
    write(json.dumps(value, indent=2 if sys.stdout.isatty() else None) + "\n")
