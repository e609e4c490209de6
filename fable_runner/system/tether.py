"""Git commands that end at a deadline, and that end with us even if we are killed."""

import subprocess
import sys
import threading
from collections.abc import Callable
from contextlib import ExitStack, suppress
from typing import Any, Self

from fable_runner.system.deadline import Deadline
from fable_runner.system.git import Git, failure

# Its input ends when we close it or die. It then kills its own process group, which our commands have joined.
_WATCHER = ("/bin/sh", "-c", "read line; kill -s KILL 0")
_POLL_SECONDS = 0.2
_DYING_SECONDS = 1


class Tether:
    """Whatever was started in a `with` block ends with that block. It can be used for one block after another."""

    def __init__(self, deadline: Deadline) -> None:
        self.deadline = deadline
        self._endings = ExitStack()
        self._group: int | None = None
        self._killers: dict[int, Callable[[], None]] = {}

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_error: object) -> None:
        self._group = None
        self._endings.close()
        self._killers.clear()

    def spawn(self, argv: list[str], **options: Any) -> subprocess.Popen[bytes]:
        self.deadline.check()
        if sys.platform == "win32":
            from fable_runner.system.tree_windows import Tree

            process = subprocess.Popen(argv, creationflags=Tree.CREATION_FLAGS, **options)
            tree = Tree(process.pid)
            self._endings.callback(tree.close)
            self._killers[process.pid] = lambda: tree.end(gently=False)  # git.exe only starts the real Git
        else:
            process = subprocess.Popen(argv, process_group=self._watched_group(), **options)
            self._killers[process.pid] = process.kill
        self._endings.callback(_end, process)
        return process

    def kill(self, process: subprocess.Popen[bytes]) -> None:
        self._killers[process.pid]()

    def _watched_group(self) -> int:
        if self._group is None:
            nowhere = subprocess.DEVNULL
            watcher = subprocess.Popen(
                _WATCHER, stdin=subprocess.PIPE, stdout=nowhere, stderr=nowhere, env={}, process_group=0
            )
            self._endings.callback(watcher.communicate)  # `enter_context` would import `inspect`
            self._group = watcher.pid
        return self._group


def _end(process: subprocess.Popen[bytes]) -> None:
    process.kill()
    with suppress(subprocess.TimeoutExpired):  # it may be stuck on a dead network drive
        process.wait(_DYING_SECONDS)


class TetheredGit(Git):
    def __init__(self, folder: str, settings: dict[str, str], tether: Tether) -> None:
        super().__init__(folder, settings=settings)
        self.tether = tether

    def spawn(self, argv: list[str], **options: Any) -> subprocess.Popen[bytes]:
        return self.tether.spawn(argv, **options)

    def finish(self, process: subprocess.Popen[bytes], data: bytes = b"", allow: int = 0) -> bytes:
        return Command(self, process, data).output(allow)

    def begin(self, *args: str, data: bytes = b"") -> Command:
        return Command(self, self.start(*args), data)


class Command:
    """A Git command at work. A thread collects what it prints, so that it never waits for us."""

    def __init__(self, git: TetheredGit, process: subprocess.Popen[bytes], data: bytes) -> None:
        self._git = git
        self._process = process
        self._printed = b""
        self._errors = b""
        self._collector = threading.Thread(target=self._collect, args=(data,), daemon=True)
        self._collector.start()

    def _collect(self, data: bytes) -> None:
        self._printed, self._errors = self._process.communicate(data)

    def ends_within(self, seconds: float) -> bool:
        self._collector.join(seconds)
        self._git.tether.deadline.check()
        return not self._collector.is_alive()

    def kill(self) -> None:
        self._git.tether.kill(self._process)

    def output(self, allow: int = 0) -> bytes:
        printed = self.partial_output(give_up=lambda: False)
        if self._process.returncode not in (0, allow):
            raise failure(self._git.folder, self._process.returncode, self._errors)
        return printed

    def partial_output(self, give_up: Callable[[], bool]) -> bytes:
        """What it printed before it ended, failed, or was given up."""
        while not self.ends_within(_POLL_SECONDS):
            if give_up():
                self.kill()
        return self._printed
