"""A run, as text and as JSON."""

import time
from typing import Any

from fable_runner import places
from fable_runner.run import limits
from fable_runner.run.schema import SPAN
from fable_runner.run.state import Doubt, Phase, Question, Run, Status, TaskState
from fable_runner.system.shell import tool_command, word
from fable_runner.text import clip, plain, some, some_names

_DOUBT_WORDS = {Doubt.STANDS: "doubted", Doubt.WAIVED: "waived"}
_WHERE_TO_ANSWER = "answer on that line, or indented below it"


def clock(run: Run) -> float:
    """The moment up to which open spans count."""
    return time.time() if run.status is Status.RUNNING else run.updated


def duration(seconds: float) -> str:
    if seconds < 60:
        return f"{seconds:.1f}s"
    minutes, rest = divmod(int(seconds), 60)
    return f"{minutes}m{rest:02}s" if minutes < 60 else f"{minutes // 60}h{minutes % 60:02}m"


def headline(run: Run) -> str:
    cost = f"{run.tokens:,} tokens, {duration(clock(run) - run.started)}"
    status = "waiting" if limits.is_waiting(run) else run.status
    return f"Run {run.run_id} {status}: {tally(run)}; {cost}"


def when(moment: float) -> str:
    """Local time, and how far ahead that is."""
    try:
        local = time.strftime("%Y-%m-%d %H:%M:%S", time.localtime(moment))
    except OverflowError, OSError, ValueError:  # workers can write the saved state
        return "an unknown time"
    ahead = moment - time.time()
    return f"{local} (in {duration(ahead)})" if ahead > 0 else local


def reset_note(run: Run) -> str | None:
    resets_at = limits.reset_time(run)
    if resets_at is None:
        return None
    if limits.is_waiting(run):
        return f"It goes on by itself once the usage limit resets, at {when(resets_at)}"
    if resets_at <= time.time():
        return f"The usage limit reset at {when(resets_at)}"
    return f"The usage limit resets at {when(resets_at)}; resume --wait sleeps until then"


def tally(run: Run) -> str:
    """Doubted and waived cards are among the completed."""
    counts = {word: len(run.with_doubt(doubt)) for doubt, word in _DOUBT_WORDS.items()}
    doubts = ", ".join(f"{number:,} {word}" for word, number in counts.items() if number)
    return run.tally(remark_on_completed=f" ({doubts})" if doubts else "")


def doubt_note(task: TaskState) -> str | None:
    if task.status is Status.COMPLETED and task.doubt:
        return f"{_DOUBT_WORDS[task.doubt]}: {plain(str(task.conclusion))}"
    return None


def cells(name: str, task: TaskState, now: float) -> list[str]:
    """Card, state, model, attempt, time and tokens."""
    spent = [str(task.attempts), duration(task.seconds(now)), f"{task.tokens:,}"] if task.spans else ["-"] * 3
    return [plain(name), task.status, plain(task.model) or "default", *spent]


def table(rows: list[list[str]]) -> list[str]:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)][:-1]
    return ["  ".join([*map(str.ljust, row[:-1], widths, strict=True), row[-1]]).rstrip() for row in rows]


def run_lines(run: Run) -> list[str]:
    now = clock(run)
    rows = [[*cells(name, task, now), clip(plain(task.title), 60)] for name, task in run.tasks.items()]
    header = ["card", "state", "model", "try", "time", "tokens", ""]
    return [headline(run), *(f"  {line}" for line in table([header, *rows])), *_advice(run, unsandboxed=False)]


def closing_lines(run: Run, unsandboxed: bool) -> list[str]:
    return ["", headline(run), *_advice(run, unsandboxed)]


def worktree_path(run: Run, task: TaskState) -> str | None:
    return places.private("worktrees", run.run_id, task.checkout.name) if task.checkout else None


def _advice(run: Run, unsandboxed: bool) -> list[str]:
    lines = [f"  {plain(run.error)}"] if run.error else []
    for name, task in run.tasks.items():
        if task.status is Status.BLOCKED and task.question is Question.ON_ITS_CARD:
            lines.append(f"  {name} blocked: its question is on its card in {places.LEDGER}; {_WHERE_TO_ANSWER}")
        if task.status is Status.COMPLETED and task.doubt is Doubt.STANDS and task.conclusion:
            to_do = f'{task.conclusion.to_do}, or add "-- waiver: why" to its card'
            lines.append(f"  {name} {doubt_note(task)}. {to_do}")
        if task.error and task.status in (Status.FAILED, Status.CANCELLED):
            lines.append(f"  {name} {task.status}: {plain(task.error)}")
        if task.checkout and task.status in (Status.FAILED, Status.BLOCKED, Status.CANCELLED):
            lines.append(f"  {name} did not land; its worktree is kept: {worktree_path(run, task)}")
        if task.has_edits_to_undo and run.status is not Status.RUNNING:
            lines += _edit_lines(run, name, task)
        lines += [f"  {name} flagged: {plain(note)}" for note in task.notes]
    if note := reset_note(run):
        lines.append(note)
    tool = tool_command()
    if run.status is Status.COMPLETED:
        return [*lines, f"Timeline: {tool} report"]
    if run.status is Status.DOUBTED:
        return [*lines, f"Next: answer each doubt, then {tool} verify"]
    if run.status is Status.RUNNING:
        return [*lines, f"To stop it: {tool} cancel --run-id {run.run_id}"]
    if run.is_all_completed and run.error:
        lines.append(f"Mend that first. To have open cards worked on: {tool} run")
    has_failed = any(task.phase is Phase.FAILED for task in run.tasks.values())
    was_cancelled = run.status is Status.CANCELLED or bool(run.with_status(Status.CANCELLED))
    questions = {name: run.tasks[name].question for name in run.with_status(Status.BLOCKED)}
    needs_retry = has_failed or was_cancelled or Question.PRINTED in questions.values()
    on_cards = [name for name, question in questions.items() if question is Question.ON_ITS_CARD]
    first = f"answer on card {some_names(on_cards)}, reopen it with [ ], then " if on_cards else ""
    flags = " --retry-failed" * needs_retry + " --unsandboxed-acceptance" * unsandboxed
    return [*lines, f"Next: {first}{tool} resume --run-id {run.run_id}{flags}"]


def _edit_lines(run: Run, name: str, task: TaskState) -> list[str]:
    paths = list(dict.fromkeys(plain(path) for edit in task.edits for path in edit.paths))
    unnamed = sum(edit.files - len(edit.paths) for edit in task.edits)
    files = some(paths, 2000) or "your files"
    if unnamed:
        files += f" and {unnamed:,} more"
    undo = f"{tool_command()} undo {word(name)} --run-id {run.run_id}"
    return [f"  {name} changed {files}", f"  To put them back: {undo}"]


def run_json(run: Run) -> dict[str, Any]:
    return {
        "run_id": run.run_id,
        "status": run.status,
        "error": run.error,
        "resets_at": limits.reset_time(run),
        "waiting": limits.is_waiting(run),
        "started": run.started,
        "updated": run.updated,
        "tokens": run.tokens,
        "tasks": {name: _task_json(run, task) for name, task in run.tasks.items()},
    }


def _task_json(run: Run, task: TaskState) -> dict[str, Any]:
    return {
        "title": task.title,
        "role": task.role,
        "depends_on": task.depends_on,
        "status": task.status,
        "model": task.model,
        "attempts": task.attempts,
        "thread_id": task.thread.id,
        "error": task.error,
        "tokens": task.tokens,
        "spans": list(map(SPAN.encode, task.spans)),
        "notes": task.notes,
        "comparison": str(task.conclusion) if task.conclusion else None,
        "doubt": _DOUBT_WORDS[task.doubt] if task.doubt else None,
        "worktree": worktree_path(run, task),
    }
