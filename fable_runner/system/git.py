"""Runs Git without the project's hooks and without touching its index."""

import os
import re
import subprocess
import sys
from collections.abc import Iterable
from typing import Any

from fable_runner.errors import FableError
from fable_runner.system.shell import find_program

# Set when we are started from a Git hook or alias; they would point every call at that repository.
LOCATION_VARIABLES = ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_COMMON_DIR", "GIT_PREFIX")
_SETTINGS = {
    "core.fsmonitor": "",
    "core.hooksPath": os.devnull,
    "core.longpaths": "true",  # our worktrees lie deep, and Git for Windows stops at 260 characters
    "core.safecrlf": "false",
    "gc.auto": "0",
}


class GitError(FableError):
    pass


def failure(folder: str, exit_code: int, errors: bytes) -> GitError:
    reason = errors.decode(errors="replace").strip()[-400:]
    return GitError(f"git failed in {folder}: {reason or exit_code}", 1)


def clean_environment() -> dict[str, str]:
    return {name: value for name, value in os.environ.items() if name not in LOCATION_VARIABLES}


class Git:
    def __init__(self, folder: str, env: dict[str, str] | None = None, settings: dict[str, str] | None = None) -> None:
        program = find_program("git", outside=folder)
        if not program:
            raise GitError("git is not on PATH; install Git")
        self.program, self.folder = program, folder
        self.env = (env or clean_environment()) | {"GIT_OPTIONAL_LOCKS": "0", "GIT_NO_LAZY_FETCH": "1"}
        self.options: list[str] = []
        for key, value in (_SETTINGS | (settings or {})).items():
            if "=" not in key:
                self.options += ["-c", f"{key}={value}"]
            else:  # `-c` cannot carry such a key
                number = int(self.env.get("GIT_CONFIG_COUNT") or 0)
                self.env |= {f"GIT_CONFIG_KEY_{number}": key, f"GIT_CONFIG_VALUE_{number}": value}
                self.env["GIT_CONFIG_COUNT"] = str(number + 1)

    def start(self, *args: str, index: str | None = None) -> subprocess.Popen[bytes]:
        return self.spawn(
            [self.program, *self.options, *args],
            cwd=self.folder,
            env=self.env | {"GIT_INDEX_FILE": index} if index else self.env,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
        )

    def spawn(self, argv: list[str], **options: Any) -> subprocess.Popen[bytes]:
        return subprocess.Popen(argv, start_new_session=sys.platform != "win32", **options)

    def finish(self, process: subprocess.Popen[bytes], data: bytes = b"", allow: int = 0) -> bytes:
        output, errors = process.communicate(data)
        if process.returncode not in (0, allow):
            raise failure(self.folder, process.returncode, errors)
        return output

    def __call__(self, *args: str, data: bytes = b"", index: str | None = None, allow: int = 0) -> bytes:
        return self.finish(self.start(*args, index=index), data, allow)

    def line(self, *args: str, index: str | None = None, allow: int = 0) -> str:
        return os.fsdecode(self(*args, index=index, allow=allow)).rstrip("\n")

    def head(self) -> str | None:
        """None before the first commit."""
        return self.line("rev-parse", "--quiet", "--verify", "HEAD", allow=1) or None

    def version(self) -> tuple[int, ...]:
        return tuple(int(part) for part in self.line("--version").split()[2].split(".")[:2])


def exact_pattern(path: str) -> str:
    """A line for an ignore file that matches one path from the root."""
    return "/" + re.sub(r"([\\*?\[ ])", r"\\\1", path).replace("\n", "?")


def split(output: bytes) -> list[bytes]:
    """The records that `-z` printed."""
    return output.split(b"\0")[:-1]


def join(records: Iterable[bytes]) -> bytes:
    return b"".join(record + b"\0" for record in records)
