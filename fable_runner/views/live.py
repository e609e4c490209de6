"""A run as it goes: a table on a terminal, and a line for each change in a pipe."""

import os
import shutil
import sys
import time
import unicodedata
from collections import deque

from fable_runner.run import events, limits
from fable_runner.run.display import OFFLINE, Display
from fable_runner.run.state import Run, Status
from fable_runner.text import clip, count, plain, plain_lines, some
from fable_runner.views.console import write
from fable_runner.views.run import cells, duration, headline, table, when

HEARTBEAT_SECONDS = 30
SLEEPING_HEARTBEAT_SECONDS = 1800
FRAME_SECONDS = 0.25
_COLOURS = {
    Status.RUNNING: 36,
    Status.FAILED: 31,
    Status.BLOCKED: 35,
    Status.PENDING: 2,
    Status.SKIPPED: 33,
    Status.CANCELLED: 33,
    Status.COMPLETED: 32,
}  # most pressing first
_NARROW = 72


def make_display(run: Run) -> Display:
    return Table(run) if sys.stdout.isatty() and os.environ.get("TERM") != "dumb" and _enable_escapes() else Log(run)


class Log:
    def __init__(self, run: Run) -> None:
        self.run = run
        self.activities: dict[str, str] = {}
        self.wakes_at = 0.0
        self.lines = deque([f"Run {run.run_id}"])
        self.written_at = time.monotonic()

    def changed(self, task_id: str, event: events.TaskEvent) -> None:
        task = self.run.tasks[task_id]
        continues_an_attempt = isinstance(event, events.Prepared) and task.tries and not task.answered
        if isinstance(event, events.AttemptBegan | events.SentBack | events.Challenged) or continues_an_attempt:
            self.tell(f"{task_id}: running, attempt {task.attempts} on {task.model or 'the default model'}")
        elif isinstance(event, events.Completed):
            self.tell(f"{task_id}: completed in {duration(task.seconds(time.time()))}, {count(task.tokens, 'token')}")
        elif isinstance(event, events.EndEvent):
            self.tell(f"{task_id}: {task.status}: {task.error}" if task.error else f"{task_id}: {task.status}")

    def doing(self, task_id: str, activity: str) -> None:
        self.activities[task_id] = activity

    def sleeping(self, wakes_at: float) -> None:
        self.wakes_at = wakes_at
        self.tell(f"Sleeping until {when(wakes_at)} for the usage limit to reset. Ctrl-C leaves the run stopped.")

    def tell(self, *lines: str) -> None:
        self.lines.extend(lines)

    def take_lines(self) -> str:
        return "".join(plain_lines(self.lines.popleft()) + "\n" for _ in range(len(self.lines)))

    def refresh(self, final: bool = False) -> None:
        most_silence = SLEEPING_HEARTBEAT_SECONDS if limits.is_waiting(self.run) else HEARTBEAT_SECONDS
        if not self.lines and time.monotonic() - self.written_at >= most_silence:
            self.tell(f"{headline(self.run)}; {self._occupation()}")
        if self.lines:
            write(self.take_lines())
            self.written_at = time.monotonic()

    def _occupation(self) -> str:
        if limits.is_waiting(self.run):
            return f"sleeping until {when(self.wakes_at)}"
        running = self.run.with_status(Status.RUNNING)
        if offline := [name for name in running if self.activities.get(name) == OFFLINE]:
            return f"{some(offline, 120)}: {OFFLINE}"
        return f"working on {some(running, 120) or 'the final check'}"


class Table(Log):
    """Failures and warnings scroll by above it."""

    def __init__(self, run: Run) -> None:
        super().__init__(run)
        self.lines.clear()
        self.drawn: list[int] = []  # the width of each line on the screen
        self.written_at = 0.0

    def changed(self, task_id: str, event: events.TaskEvent) -> None:
        if isinstance(event, events.Failed | events.Halted):
            super().changed(task_id, event)

    def refresh(self, final: bool = False) -> None:
        if not final and time.monotonic() - self.written_at < FRAME_SECONDS:
            return
        columns, rows = shutil.get_terminal_size()
        frame = [(_fit(line, columns - 1), colour) for line, colour in self._frame(columns, max(rows - 4, 1), final)]
        height = sum(max(width - 1, 0) // columns + 1 for width in self.drawn)  # a narrowed window rewraps them
        erase = f"\r\x1b[{height}A\x1b[J" if height else ""
        write(erase + self.take_lines() + "".join(_paint(line, colour) + "\n" for line, colour in frame))
        self.drawn, self.written_at = [sum(map(_width, line)) for line, _ in frame], time.monotonic()

    def _frame(self, columns: int, room: int, final: bool) -> list[tuple[str, int]]:
        tasks, now = self.run.tasks, time.time()
        names = list(tasks)
        if len(names) > room:
            pressing = list(_COLOURS)
            names = sorted(names, key=lambda name: pressing.index(tasks[name].status))[:room]
        rows = [["card", "state", "model", "try", "time", "tokens", "now"]]
        for name in names:
            task = tasks[name]
            activity = self.activities.get(name, "") if task.status is Status.RUNNING else task.error or task.title
            rows.append([*cells(clip(name, 20), task, now), plain(activity)])
        if columns < _NARROW:
            rows = [[row[0], row[1], row[4], row[6]] for row in rows]
        frame = list(zip(table(rows), [1, *(_COLOURS[tasks[name].status] for name in names)], strict=True))
        if len(names) < len(tasks):
            frame.append((f"... and {len(tasks) - len(names):,} more", 2))
        if final:
            return frame
        if limits.is_waiting(self.run):
            return [*frame, (self._occupation(), 1)]
        return [*frame, (f"{self.run.tally()}; {self.run.tokens:,} tokens", 1)]


def _paint(line: str, colour: int) -> str:
    return line if os.environ.get("NO_COLOR") else f"\x1b[{colour}m{line}\x1b[0m"


def _width(character: str) -> int:
    return 0 if unicodedata.combining(character) else 2 if unicodedata.east_asian_width(character) in "WF" else 1


def _fit(line: str, columns: int) -> str:
    for index, character in enumerate(line):
        columns -= _width(character)
        if columns < 0:
            return line[:index]
    return line


def _enable_escapes() -> bool:
    """An old Windows console has none, and gets plain lines."""
    if sys.platform != "win32":
        return True
    import ctypes
    import msvcrt

    handle, mode = ctypes.c_void_p(msvcrt.get_osfhandle(sys.stdout.fileno())), ctypes.c_ulong()
    kernel, virtual_terminal = ctypes.WinDLL("kernel32"), 0x4
    return bool(
        kernel.GetConsoleMode(handle, ctypes.byref(mode))
        and kernel.SetConsoleMode(handle, mode.value | virtual_terminal)
    )
