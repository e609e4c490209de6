"""How a run is stored. The names here are the format: renaming a field in the code changes nothing on disk."""

import re
from collections.abc import Callable
from typing import Any

from fable_runner.codex.session import THREAD_ID
from fable_runner.ledger.compare import Promise
from fable_runner.ledger.model import CardKey
from fable_runner.plan.tasks import Plan, Task
from fable_runner.proof.comparison import Conclusion, Finding
from fable_runner.run import events as e
from fable_runner.run.codec import Record, by_name, converted, many, optional
from fable_runner.run.state import (
    Baseline,
    Challenge,
    Doubt,
    Phase,
    Question,
    Rework,
    Run,
    Span,
    Status,
    StatusChange,
    TaskState,
    Thread,
    Trouble,
    Verdicts,
)
from fable_runner.system.object_id import object_id
from fable_runner.workspace import checkout as c
from fable_runner.workspace.anchor import Position
from fable_runner.workspace.edit_events import CommitBegan, CommitDropped, Committed, Edit, EditBegan, EditEnded

VERSION = 4


def _matching(pattern: re.Pattern[str]) -> Callable[[str], str]:
    def check(stored: str) -> str:
        if not pattern.fullmatch(stored):
            raise ValueError("an id is malformed")
        return stored

    return check


# Workers can write the saved state, and these values reach a command line or a path.
_OBJECT = converted(object_id)
_THREAD_ID = converted(_matching(THREAD_ID))
_WORKTREE = converted(_matching(c.WORKTREE_NAME))
_STATUS = converted(Status)
_TROUBLE = converted(Trouble)
_DOUBT = optional(converted(Doubt))
_QUESTION = converted(Question)
_CONCLUSION = Record(Conclusion, "finding why paths", finding=converted(Finding), paths=converted(tuple))

_PROMISE = Record(Promise, "key command acceptance ticked first_seen", key=Record(CardKey, "id title"))
_TASK = Record(Task, "id title role prompt workspace depends_on argv command protect card", card=optional(_PROMISE))
_PLAN = Record(
    Plan,
    "tasks prompts models routing jobs timeout isolate setup ticked absent_folders positions profile suite commit",
    tasks=many(_TASK),
    ticked=many(_PROMISE),
    positions=by_name(Record(Position, "head operation")),
)

_LANDING = Record(c.LandingBegan, "before after", before=_OBJECT, after=_OBJECT)
_CHECKOUT = Record(
    c.Checkout,
    "name base submodules merging conflicts landing",
    name=_WORKTREE,
    base=_OBJECT,
    merging=_OBJECT,
    landing=optional(_LANDING),
)
_BASELINE = Record(Baseline, "protected named_files as_left", protected=_OBJECT, as_left=_OBJECT)
SPAN = Record(Span, "attempt model started ended tokens codex_exit acceptance_exit")
_TASK_STATE = Record(
    TaskState,
    """title role depends_on model
    status phase trouble error is_at_work
    attempts tries sent_back worked answered verdict back_offs not_before resets_at
    thread process checkout baseline check_outputs edits
    began lacks_its_start conclusion changed_tests doubt challenge question
    verdicts rework
    tokens spans event_types notes""",
    status=_STATUS,
    phase=converted(Phase),
    trouble=optional(_TROUBLE),
    thread=Record(Thread, "id briefed tokens", id=optional(_THREAD_ID)),
    process=optional(converted(tuple)),
    checkout=optional(_CHECKOUT),
    baseline=optional(_BASELINE),
    edits=many(
        Record(Edit, "before after paths files commit is_committed", before=_OBJECT, after=_OBJECT, commit=_OBJECT)
    ),
    conclusion=optional(_CONCLUSION),
    doubt=_DOUBT,
    challenge=converted(Challenge),
    question=optional(_QUESTION),
    verdicts=Record(Verdicts, "threads objects rounds rounds_before_retry", threads=many(_THREAD_ID)),
    rework=Record(Rework, "rounds verifiers is_unanswered", verifiers=converted(tuple)),
    spans=many(SPAN),
)
_HISTORY = many(Record(StatusChange, "at task from to", **{"from": _STATUS, "to": _STATUS}))

EVENTS = {
    "started": Record(e.Started),
    "prepared": Record(e.Prepared),
    "attempt-began": Record(e.AttemptBegan, "model"),
    "sent-back": Record(e.SentBack),
    "overtaken": Record(e.Overtaken),
    "challenged": Record(e.Challenged),
    "questioned": Record(e.Questioned),
    "compared": Record(e.Compared, "conclusion changed_tests", conclusion=_CONCLUSION),
    "judged": Record(e.Judged, "doubt", doubt=_DOUBT),
    "answered": Record(e.Answered, "verdict"),
    "check-passed": Record(e.CheckPassed),
    "met-trouble": Record(e.MetTrouble, "trouble", trouble=_TROUBLE),
    "completed": Record(e.Completed),
    "failed": Record(e.Failed, "cause"),
    "halted": Record(e.Halted, "cause resets_at"),
    "blocked": Record(e.Blocked, "question", question=_QUESTION),
    "paused": Record(e.Paused, "at"),
    "skipped": Record(e.Skipped, "reason"),
    "cancelled": Record(e.Cancelled, "reason"),
    "requeued": Record(e.Requeued),
    "retried": Record(e.Retried),
    "sent-findings": Record(e.SentFindings),
    "recalled": Record(e.Recalled, "verifier round"),
    "thread-started": Record(e.ThreadStarted, "id", id=_THREAD_ID),
    "model-acted": Record(e.ModelActed),
    "turn-ended": Record(e.TurnEnded, "exit_code thread_tokens event_types prompt_arrived"),
    "thread-lost": Record(e.ThreadLost),
    "postponed": Record(e.Postponed, "until"),
    "process-started": Record(e.ProcessStarted, "pid identity"),
    "acceptance-ran": Record(e.AcceptanceRan, "exit_code"),
    "noted": Record(e.Noted, "text"),
    "baseline-taken": Record(e.BaselineTaken, "protected named_files", protected=_OBJECT),
    "protected-left": Record(e.ProtectedLeft, "tree", tree=_OBJECT),
    "check-wrote": Record(e.CheckWrote, "paths"),
    "worktree-opened": Record(c.WorktreeOpened, "name base submodules", name=_WORKTREE, base=_OBJECT),
    "rebased": Record(c.Rebased, "base", base=_OBJECT),
    "merge-began": Record(c.MergeBegan, "base tree conflicts", base=_OBJECT, tree=_OBJECT),
    "merge-ended": Record(c.MergeEnded, "conflicts"),
    "landing-began": _LANDING,
    "landing-stopped": Record(c.LandingStopped),
    "edit-began": Record(EditBegan, "before", before=_OBJECT),
    "edit-ended": Record(EditEnded, "after paths files", after=_OBJECT),
    "commit-began": Record(CommitBegan, "commit", commit=_OBJECT),
    "commit-dropped": Record(CommitDropped),
    "committed": Record(Committed),
    "run-resumed": Record(e.RunResumed),
    "round-broken": Record(e.RoundBroken, "cause"),
    "run-ended": Record(e.RunEnded, "status error", status=_STATUS),
}
_EVENT_NAMES = {record.kind: name for name, record in EVENTS.items()}


def encode_event(event: e.TaskEvent | e.RunEvent) -> tuple[str, Any]:
    name = _EVENT_NAMES[type(event)]
    return name, EVENTS[name].encode(event)


def encode_plan(plan: Plan) -> dict[str, Any]:
    return {"version": VERSION, **_PLAN.encode(plan)}


def decode_plan(stored: dict[str, Any]) -> Plan:
    plan: Plan = _PLAN.decode(stored)
    return plan


def encode_run(run: Run) -> dict[str, Any]:
    return {
        # These two come first, so that a reader who wants only the status can stop there.
        "version": VERSION,
        "status": run.status,
        "run_id": run.run_id,
        "started": run.started,
        "updated": run.updated,
        "sequence": run.sequence,
        "error": run.error,
        "tasks": {name: _TASK_STATE.encode(task) for name, task in run.tasks.items()},
        "history": _HISTORY.encode(run.history),
        "most_at_work": run.most_at_work,
    }


def decode_run(stored: dict[str, Any]) -> Run:
    tasks = {name: _TASK_STATE.decode(task) for name, task in stored["tasks"].items()}
    run = Run(stored["run_id"], tasks, stored["started"])
    run.status = Status(stored["status"])
    run.updated = stored["updated"]
    run.sequence = stored["sequence"]
    run.error = stored["error"]
    run.history = list(_HISTORY.decode(stored["history"]))
    run.most_at_work = int(stored["most_at_work"]) if "most_at_work" in stored else _most_running(run.history)
    return run


def _most_running(history: list[StatusChange]) -> int:
    """In earlier releases, every running task was at work."""
    running: set[str] = set()
    most = 0
    for change in history:
        if change.task_id is None:
            continue
        if change.after is Status.RUNNING:
            running.add(change.task_id)
        else:
            running.discard(change.task_id)
        most = max(most, len(running))
    return most
