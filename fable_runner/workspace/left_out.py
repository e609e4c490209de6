"""The files that a run does not save. One that was left out once stays out.

Otherwise a card that rewrites `.gitignore` would seem to have made `.env`, and `undo` would delete it.
"""

import json
from collections.abc import Iterable
from pathlib import Path

from fable_runner.system.files import write_atomic


class LeftOut:
    """It is kept in a file, for whoever takes the next snapshot after a kill. A folder's path ends in a slash."""

    def __init__(self, file: Path) -> None:
        self._file = file
        self._paths: set[str] = set(json.loads(file.read_bytes())) if file.exists() else set()

    def add(self, paths: Iterable[str]) -> None:
        if new := set(paths) - self._paths:
            self._paths |= new
            write_atomic(str(self._file), json.dumps(sorted(self._paths)).encode(), durable=False)

    def __contains__(self, path: str) -> bool:
        while self._paths and path:
            if path in self._paths:
                return True
            path = path[: path.rfind("/", 0, -1) + 1]
        return False
