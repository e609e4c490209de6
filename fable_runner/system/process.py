"""Runs other people's commands so that none can hang us, flood us or outlive us."""

import os
import signal
import subprocess
import sys
import threading
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from typing import IO, Any, NamedTuple, Self

from fable_runner.system.awake import TICK_SECONDS, AwakeClock
from fable_runner.system.background import in_the_background
from fable_runner.system.git import clean_environment

if sys.platform == "win32":
    from fable_runner.system.tree_windows import Tree, end_leftovers, start_identity
else:
    from fable_runner.system.tree_posix import Tree, end_leftovers, start_identity

__all__ = ["Exit", "Sink", "Stopped", "Supervisor", "Tail", "end_started_by", "start_identity"]

Sink = Callable[[bytes], object]
GRACE_SECONDS = 0.7
# Our own Git commands save each card's work after a stop. The sweep takes them in the end, since a filter can hang.
OWN_GRACE_SECONDS = 4
_SUPERVISED = "child-"  # begins the mark of whatever `run` starts
PIPE_BYTES = 4096  # the smallest pipe on any system; a write this short cannot block


class Stopped(Exception):
    """The supervisor was told to stop, so the command did not run to its end."""


class Exit(NamedTuple):
    code: int
    timed_out: bool


class Tail:
    """A sink that keeps the last bytes it was given."""

    def __init__(self, most_bytes: int = 4000) -> None:
        self.most_bytes, self.data, self.total = most_bytes, b"", 0

    def __call__(self, chunk: bytes) -> None:
        self.total += len(chunk)
        self.data = (self.data + chunk[-self.most_bytes :])[-self.most_bytes :]

    def text(self) -> str:
        return self.data.decode(errors="replace").strip()


def _tag_variable(token: str) -> str:
    """Every descendant inherits this variable, which finds it even after it has left its process group."""
    return f"FABLE_STARTED_BY_{token}"


def end_started_by(token: str, recorded: Iterable[tuple[int, str]] = ()) -> list[int]:
    """Ends what a Supervisor with this token started, even one that has died. Returns the ids that survived."""
    return end_leftovers(f"{_tag_variable(token)}=", list(recorded))


class _Limit:
    def __init__(self, deadline: float, cut_short: threading.Event | None) -> None:
        self.deadline = deadline
        self.cut_short = cut_short


class Supervisor:
    """Owns a set of child processes. On exit, none of them or their descendants is left."""

    def __init__(self, token: str | None = None) -> None:
        self.token = token or os.urandom(8).hex()
        self.tag = _tag_variable(self.token)
        self._own_mark = f"mark-of-{self.token}"
        # For a child that filters its children's environment. In its arguments, `run` fills in the child's own mark.
        self.tag_to_pass_on = {self.tag: self._own_mark}
        self.env = clean_environment() | {self.tag: "0"}
        if sys.platform == "win32":  # or a check that passes in a console dies in our pipe, of printing a tick mark
            self.env.setdefault("PYTHONIOENCODING", ":backslashreplace")
        self._inherited = _native(self.env)
        self.stopping = False  # a plain flag, because a signal handler must not take a lock
        self._limits: dict[Tree, _Limit] = {}
        self._clock = AwakeClock()
        self._closed = threading.Event()
        self._watcher = threading.Thread(target=self._watch, daemon=True)

    def __enter__(self) -> Self:
        self._watcher.start()
        return self

    def __exit__(self, *_error: object) -> None:
        self._closed.set()
        self._watcher.join()  # or its last sweep could end a command that we start afterwards
        end_started_by(self.token)

    @contextmanager
    def stop_on_signals(self) -> Iterator[None]:
        def stop(number: int, _frame: object) -> None:
            if self.stopping and not self._watcher.is_alive():  # nothing else would end a command that hangs now
                self._die_of(number)
            self.stopping = True

        numbers = [each for each in signal.Signals if each.name in ("SIGINT", "SIGTERM", "SIGHUP", "SIGBREAK")]
        # `nohup` ignores SIGHUP on purpose.
        wanted = [n for n in numbers if n.name != "SIGHUP" or signal.getsignal(n) != signal.SIG_IGN]
        previous = {number: signal.signal(number, stop) for number in wanted}
        try:
            yield
        finally:
            for number, handler in previous.items():
                signal.signal(number, handler)

    def _die_of(self, number: int) -> None:
        """With no unwinding, so that what is left is what a crash would leave."""
        end_started_by(self.token)
        signal.signal(number, signal.SIG_DFL)
        signal.raise_signal(number)

    def check(self) -> None:
        if self.stopping:
            raise Stopped

    def run(
        self,
        argv: list[str],
        cwd: str,
        timeout: float,
        output: Sink,
        errors: Sink | None = None,
        data: bytes | None = None,
        env: dict[str, str] | None = None,
        started: Callable[[int], object] | None = None,
        cut_short: threading.Event | None = None,
    ) -> Exit:
        """With no `errors`, stderr goes to `output` too. An error that a sink raises is raised here.

        Setting `cut_short` makes it time out at once. Time spent suspended does not count.
        """
        self.check()
        mark = _SUPERVISED + os.urandom(6).hex()
        process = subprocess.Popen(
            [each.replace(self._own_mark, mark) for each in argv],
            cwd=cwd,
            env=self._inherited | _native({**(env or {}), self.tag: mark}),
            stdin=subprocess.DEVNULL if data is None else subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE if errors else subprocess.STDOUT,
            bufsize=0,
            start_new_session=sys.platform != "win32",
            creationflags=Tree.CREATION_FLAGS,
        )
        tree = Tree(process.pid)
        limit = self._limits[tree] = _Limit(self._clock.now() + timeout, cut_short)
        pipes = ((process.stdout, output), (process.stderr, errors))
        readers = [_Reader(pipe, sink, tree) for pipe, sink in pipes if pipe and sink]
        try:
            if started:
                started(process.pid)
            if process.stdin and data is not None:
                _feed(process.stdin, data)
            _wait(process)
        finally:
            del self._limits[tree]
            tree.close()
            process.wait()
        timed_out = self._clock.now() > limit.deadline
        if timed_out or not all(reader.finished(0.1) for reader in readers):
            end_leftovers(f"{self.tag}={mark}", [])
        for reader in readers:
            reader.close()
        self.check()
        return Exit(process.returncode, timed_out)

    def _watch(self) -> None:
        stopped_at = float("inf")
        while not self._closed.wait(TICK_SECONDS):
            now = self._clock.now()
            if self.stopping:
                stopped_at = min(stopped_at, now)
            for tree, limit in self._limits.copy().items():
                if limit.cut_short and limit.cut_short.is_set():
                    limit.deadline = min(limit.deadline, now)
                late = now - min(limit.deadline, stopped_at)
                if late >= 0:
                    tree.end(gently=late < GRACE_SECONDS)
            if now - stopped_at > OWN_GRACE_SECONDS:
                end_started_by(self.token)
            elif now - stopped_at > GRACE_SECONDS:
                end_leftovers(f"{self.tag}={_SUPERVISED}", [])


def _native(variables: dict[str, str]) -> dict[Any, Any]:
    """On POSIX, `Popen` would otherwise encode the whole environment again for each child."""
    if sys.platform == "win32":
        return variables
    return {os.fsencode(name): os.fsencode(value) for name, value in variables.items()}


def _wait(process: subprocess.Popen[bytes]) -> None:
    while process.returncode is None:
        with suppress(subprocess.TimeoutExpired):
            process.wait(0.05 if sys.platform == "win32" else None)  # Windows handles Ctrl-C only between waits


def _feed(pipe: IO[bytes], data: bytes) -> None:
    def write() -> None:
        with suppress(OSError), pipe:  # the child may exit without reading
            rest = memoryview(data)
            while rest:
                rest = rest[pipe.write(rest) :]

    if len(data) <= PIPE_BYTES:
        write()
    else:
        in_the_background(write)


class _Reader:
    def __init__(self, pipe: IO[bytes], sink: Sink, tree: Tree) -> None:
        self.pipe, self.tree = pipe, tree
        self.sink: Sink | None = sink
        self.error: Exception | None = None
        self.delivering = threading.Lock()
        self._running = in_the_background(self._read)

    def _read(self) -> None:
        with self.pipe:
            while chunk := self.pipe.read(65536):
                with self.delivering:
                    if self.sink is None:
                        return
                    try:
                        self.sink(chunk)
                    except Exception as error:  # noqa: BLE001  (close() raises it on the caller's thread)
                        self.error = error
                        self.tree.end(gently=False)
                        return

    def finished(self, seconds: float) -> bool:
        return self._running.join(seconds)

    def close(self) -> None:
        """Gives up on a pipe that a process we cannot find still holds."""
        if not self.finished(0.5):
            with self.delivering:  # a slow sink is not a held pipe: let it catch up first
                pass
            self._running.join(0.5)
        with self.delivering:
            self.sink = None
        if self.error:
            raise self.error
