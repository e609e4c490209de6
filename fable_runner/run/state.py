"""A run's state: metadata only, changed through `apply` alone so that a journal can replay it."""

import re
from collections import Counter
from dataclasses import dataclass, field
from typing import Any

from fable_runner.codex.exec import THREAD_ID

VERSION = 1
PENDING, RUNNING, COMPLETED, FAILED = "pending", "running", "completed", "failed"
SKIPPED, CANCELLED = "skipped", "cancelled"
INTERRUPTED, STOPPED = "interrupted", "stopped"  # of a run: by a signal or a crash; by a limit
FINISHED = (COMPLETED, FAILED, CANCELLED)
WORKING, CHECKING = "working", "checking"
WORKTREE_NAME = re.compile(r"fable-[0-9a-f]{8}")
_OBJECT_ID = re.compile(r"[0-9a-f]{40,64}")


@dataclass
class TaskState:
    title: str
    role: str
    depends_on: list[str]
    model: str
    status: str = PENDING
    attempts: int = 0
    thread_id: str | None = None
    error: str | None = None
    tokens: int = 0
    # One for each stretch of work: attempt, model, started, ended, tokens, codex_exit, acceptance_exit.
    spans: list[dict[str, Any]] = field(default_factory=list)
    event_types: dict[str, int] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    verdict: str | None = None
    # Where to pick it up.
    phase: str | None = None
    rung: int = 0  # how many of its ladder's attempts it has begun
    briefed: bool = False  # the thread has the card's prompt
    worked: bool = False  # the model has answered
    not_its_fault: bool = False
    thread_tokens: int = 0
    process: tuple[int, str] | None = None  # id and start identity
    protected_tree: str | None = None
    protected_as_left: str | None = None
    check_outputs: list[str] = field(default_factory=list)
    named_files: dict[str, str] | None = None
    # With --isolate.
    worktree: str | None = None
    base: str | None = None  # the commit that the worktree's changes are relative to
    submodules: dict[str, int] = field(default_factory=dict)
    checking_out: str | None = None
    conflicts: dict[str, list[int]] = field(default_factory=dict)
    sent_back: bool = False
    landing: list[str] = field(default_factory=list)  # the trees before and after, while files are being written

    def seconds(self, now: float) -> float:
        return float(sum((span["ended"] or now) - span["started"] for span in self.spans))

    def spans_ended(self, at: float) -> list[dict[str, Any]]:
        return [span | {"ended": span["ended"] or at} for span in self.spans]

    def validate(self) -> None:
        """Workers can write the saved state, and these values reach a command line or a path."""
        checks = [(THREAD_ID, self.thread_id), (WORKTREE_NAME, self.worktree)]
        objects = (self.protected_tree, self.protected_as_left, self.base, self.checking_out, *self.landing)
        checks += [(_OBJECT_ID, each) for each in objects]
        if not all(value is None or pattern.fullmatch(value) for pattern, value in checks):
            raise ValueError("an id is malformed")


@dataclass
class Run:
    run_id: str
    tasks: dict[str, TaskState]
    started: float
    updated: float
    version: int = VERSION
    sequence: int = 0
    status: str = RUNNING
    error: str | None = None
    tokens: int = 0
    history: list[dict[str, Any]] = field(default_factory=list)

    @classmethod
    def from_json(cls, stored: dict[str, Any]) -> "Run":
        tasks = {name: TaskState(**task) for name, task in stored.pop("tasks").items()}
        return cls(tasks=tasks, **stored)

    def apply(self, sequence: int, at: float, task_id: str | None, changes: dict[str, Any]) -> None:
        target = self if task_id is None else self.tasks[task_id]
        if changes.get("status", target.status) != target.status:
            self.history.append({"at": at, "task": task_id, "from": target.status, "to": changes["status"]})
        if "tokens" in changes:
            self.tokens += changes["tokens"] - target.tokens
        vars(target).update(changes)
        self.sequence, self.updated = sequence, at

    def with_status(self, *statuses: str) -> list[str]:
        return [name for name, task in self.tasks.items() if task.status in statuses]

    def tally(self) -> str:
        found = Counter(task.status for task in self.tasks.values())
        return ", ".join(
            f"{found[s]:,} {s}" for s in (COMPLETED, RUNNING, FAILED, SKIPPED, CANCELLED, PENDING) if found[s]
        )

    def peak_concurrency(self) -> int:
        running: set[str] = set()
        peak = 0
        for change in self.history:
            if change["task"]:
                (running.add if change["to"] == RUNNING else running.discard)(change["task"])
                peak = max(peak, len(running))
        return peak
