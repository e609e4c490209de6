"""A run, as text and as JSON."""

import time
from typing import Any

from fable_runner import places
from fable_runner.run.state import CANCELLED, COMPLETED, FAILED, RUNNING, Run, TaskState
from fable_runner.system.shell import tool_command
from fable_runner.text import clip, plain

_PUBLIC = (
    "title",
    "role",
    "depends_on",
    "status",
    "model",
    "attempts",
    "thread_id",
    "error",
    "tokens",
    "spans",
    "notes",
)


def clock(run: Run) -> float:
    """The moment up to which open spans count."""
    return time.time() if run.status == RUNNING else run.updated


def duration(seconds: float) -> str:
    if seconds < 60:
        return f"{seconds:.1f}s"
    minutes, rest = divmod(int(seconds), 60)
    return f"{minutes}m{rest:02}s" if minutes < 60 else f"{minutes // 60}h{minutes % 60:02}m"


def headline(run: Run) -> str:
    return f"Run {run.run_id} {run.status}: {run.tally()}; {run.tokens:,} tokens, {duration(clock(run) - run.started)}"


def cells(name: str, task: TaskState, now: float) -> list[str]:
    """Card, state, model, attempt, time and tokens."""
    spent = [str(task.attempts), duration(task.seconds(now)), f"{task.tokens:,}"] if task.spans else ["-"] * 3
    return [plain(name), task.status, plain(task.model) or "default", *spent]


def table(rows: list[list[str]]) -> list[str]:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)][:-1]
    return ["  ".join([*map(str.ljust, row, widths), row[-1]]).rstrip() for row in rows]


def run_lines(run: Run) -> list[str]:
    now = clock(run)
    rows = [[*cells(name, task, now), clip(plain(task.title), 60)] for name, task in run.tasks.items()]
    header = ["card", "state", "model", "try", "time", "tokens", ""]
    return [headline(run), *(f"  {line}" for line in table([header, *rows])), *_advice(run, unsandboxed=False)]


def closing_lines(run: Run, unsandboxed: bool) -> list[str]:
    return ["", headline(run), *_advice(run, unsandboxed)]


def worktree_path(run: Run, task: TaskState) -> str | None:
    return places.private("worktrees", run.run_id, task.worktree) if task.worktree else None


def _advice(run: Run, unsandboxed: bool) -> list[str]:
    lines = [f"  {plain(run.error)}"] if run.error else []
    for name, task in run.tasks.items():
        if task.error and task.status in (FAILED, CANCELLED):
            lines.append(f"  {name} {task.status}: {plain(task.error)}")
        if task.worktree and task.status in (FAILED, CANCELLED):
            lines.append(f"  {name} did not land; its worktree is kept: {worktree_path(run, task)}")
        lines += [f"  {name} flagged: {plain(note)}" for note in task.notes]
    tool = tool_command()
    if run.status == COMPLETED:
        return [*lines, f"Timeline: {tool} report"]
    if run.status == RUNNING:
        return [*lines, f"To stop it: {tool} cancel --run-id {run.run_id}"]
    if len(run.with_status(COMPLETED)) == len(run.tasks) and run.error:
        lines.append(f"To have what was reopened worked on: {tool} run")
    needs_retry = run.status == CANCELLED or bool(run.with_status(FAILED, CANCELLED))
    flags = " --retry-failed" * needs_retry + " --unsandboxed-acceptance" * unsandboxed
    return [*lines, f"Next: {tool} resume --run-id {run.run_id}{flags}"]


def run_json(run: Run) -> dict[str, Any]:
    tasks = {
        name: {key: getattr(task, key) for key in _PUBLIC} | {"worktree": worktree_path(run, task)}
        for name, task in run.tasks.items()
    }
    return {key: getattr(run, key) for key in ("run_id", "status", "error", "started", "updated", "tokens")} | {
        "tasks": tasks
    }
