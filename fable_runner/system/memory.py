"""What we remember about a project under CODEX_HOME. All of it can be lost without harm, and it expires."""

import marshal
import os
import time
lazy from typing import Any

from fable_runner import places
from fable_runner.system.files import remove, write_atomic

SESSION_DAYS = 7
PROJECT_DAYS = 90


def safe_name(text: str) -> str:
    """A short file name for any text. A remainder stands in for hashlib, which takes 2 ms to import."""
    return f"{int.from_bytes(text.encode(errors='replace') + b'.') % (10**24 + 7):x}"


def session_file(session_id: str, kind: str) -> str:
    """Its name makes it expire with the session."""
    return f"session-{safe_name(session_id)}.{kind}"


def project_name(root: str) -> str:
    return safe_name(os.path.normcase(os.path.realpath(root)))


class Memory:
    def __init__(self, root: str) -> None:
        self.folder = places.private("projects", project_name(root))

    def path(self, name: str) -> str:
        return os.path.join(self.folder, name)

    def load(self, name: str) -> dict[Any, Any]:
        try:
            with open(self.path(name), "rb") as file:
                value = marshal.loads(file.read())
        except OSError, ValueError, EOFError, TypeError:
            return {}
        return value if isinstance(value, dict) else {}

    def save(self, name: str, value: dict[Any, Any]) -> bool:
        """Says whether it could."""
        try:
            os.makedirs(self.folder, 0o700, exist_ok=True)
            write_atomic(self.path(name), marshal.dumps(value), 0o600, durable=False)
        except OSError:
            return False
        return True

    def forget(self, name: str) -> None:
        try:
            os.unlink(self.path(name))
        except OSError:
            pass


def expire() -> None:
    now = time.time()
    for folder, _, names in os.walk(places.private("projects"), topdown=False):
        try:
            for name in names:
                days = SESSION_DAYS if name.startswith("session-") else PROJECT_DAYS
                if now - os.stat(path := os.path.join(folder, name)).st_mtime > days * 86400:
                    remove(path)
            if not names:
                os.rmdir(folder)
        except OSError:  # in use, or not ours to remove
            pass
