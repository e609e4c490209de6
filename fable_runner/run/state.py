"""A run's state: metadata only. `transitions.apply` is the only code that changes it."""

from collections import Counter
from collections.abc import Mapping, Sequence
from enum import StrEnum
from typing import NamedTuple

from fable_runner.proof.comparison import Conclusion
from fable_runner.workspace.checkout import Checkout
from fable_runner.workspace.edit_events import Edit


class Status(StrEnum):
    """What users see of a task or a run."""

    COMPLETED = "completed"
    RUNNING = "running"
    FAILED = "failed"
    BLOCKED = "blocked"  # a worker's question awaits its answer
    SKIPPED = "skipped"
    CANCELLED = "cancelled"
    PENDING = "pending"
    INTERRUPTED = "interrupted"  # of a run: by a signal or a crash
    STOPPED = "stopped"  # of a run: by a limit
    DOUBTED = "doubted"  # of a run: every task completed, and a doubt stands


FINISHED = (Status.COMPLETED, Status.DOUBTED, Status.FAILED, Status.CANCELLED)


class Phase(StrEnum):
    """How far a task has come."""

    NEW = "new"
    PREPARING = "preparing"
    ASKING = "asking"
    CHECKING = "checking"
    LANDING = "landing"
    BLOCKED = "blocked"
    DONE = "done"
    FAILED = "failed"  # through its own fault; one that a usage limit stopped keeps its phase


class Trouble(StrEnum):
    REPAIRABLE = "repairable"
    FINAL = "final"


class Doubt(StrEnum):
    """What became of a doubt about a task's card."""

    STANDS = "stands"
    WAIVED = "waived"


class Challenge(StrEnum):
    """The one turn in which a worker may answer a doubt."""

    UNUSED = "unused"
    OPEN = "open"
    USED = "used"


class Question(StrEnum):
    """Where a worker's question was put. Its text is the model's, so the run does not keep it."""

    ON_ITS_CARD = "on-its-card"
    PRINTED = "printed"


class Span(NamedTuple):
    """One stretch of work."""

    attempt: int
    model: str
    started: float
    ended: float | None = None
    tokens: int = 0
    codex_exit: int | None = None
    acceptance_exit: int | None = None


class Thread(NamedTuple):
    """The task's conversation, which Codex keeps."""

    id: str | None = None
    briefed: bool = False  # it has the card's prompt
    tokens: int = 0


class Baseline(NamedTuple):
    """The files that the task must not edit away, as they were before its model began."""

    protected_tree: str | None
    named_files: Mapping[str, str]  # a digest of each file that its acceptance names
    tree_as_left: str | None = None  # the protected files when it last stopped


class Verdicts(NamedTuple):
    """A verifier's `fail` answers. Their findings are the model's text, so the run keeps only where to read them."""

    threads: Sequence[str] = ()  # each ends in one
    objects: bool = False  # it has not passed the work since the last
    rounds: int = 0  # how often it has sent its findings to its workers
    rounds_before_retry: int = 0


class Rework(NamedTuple):
    """What verifiers' rounds mean for a task that they concern."""

    rounds: Mapping[str, int] = {}  # by verifier: the last round that it was recalled for
    verifiers: Sequence[str] = ()  # whose findings a worker is working on
    is_unanswered: bool = False


class TaskState(NamedTuple):
    title: str
    role: str
    depends_on: Sequence[str]
    model: str
    # Where it is.
    status: Status = Status.PENDING
    phase: Phase = Phase.NEW
    trouble: Trouble | None = None  # what the phase has met, if anything
    error: str | None = None
    is_at_work: bool = False  # it is running, and waits neither to land nor for the service or a slot
    # Its attempts.
    attempts: int = 0
    tries: int = 0  # how many of its ladder's models it has begun with; a retry counts afresh
    sent_back: bool = False  # it has had its one repair for landing
    worked: bool = False  # its model has acted at some time
    answered: bool = False  # the present attempt has its final answer
    verdict: str | None = None
    back_offs: int = 0  # in the present attempt
    not_before: float = 0
    resets_at: float | None = None  # when the usage limit that halted it ends
    # What it works with.
    thread: Thread = Thread()
    process: tuple[int, str] | None = None  # the id and the start identity of its latest child
    checkout: Checkout | None = None
    baseline: Baseline | None = None
    check_outputs: Sequence[str] = ()  # new files that its check wrote among protected ones
    edits: Sequence[Edit] = ()  # to the project's own files
    # Whether its check shows its work.
    began: float = 0  # when its files were ready; what is newer may be its work
    lacks_its_start: bool = False  # an earlier release did not save it
    conclusion: Conclusion | None = None
    changed_tests: str = ""  # their digest at that conclusion
    doubt: Doubt | None = None
    challenge: Challenge = Challenge.UNUSED
    question: Question | None = None  # until it has answered again
    # Its part in verifiers' rounds.
    verdicts: Verdicts = Verdicts()
    rework: Rework = Rework()
    # For the reports.
    tokens: int = 0
    spans: Sequence[Span] = ()
    event_types: Mapping[str, int] = {}
    notes: Sequence[str] = ()

    @property
    def is_landing(self) -> bool:
        """Whether some of its files may be in the project and others not."""
        return self.checkout is not None and self.checkout.landing is not None

    @property
    def was_recalled(self) -> bool:
        return bool(self.rework.rounds)

    @property
    def has_edits_to_undo(self) -> bool:
        """Whether it stopped unfinished, having changed the project's files or perhaps having done so."""
        return self.status is not Status.COMPLETED and bool(self.edits)

    def seconds(self, now: float) -> float:
        return float(sum((span.ended or now) - span.started for span in self.spans))


class StatusChange(NamedTuple):
    at: float
    task_id: str | None  # None for the run itself
    before: Status
    after: Status


class Run:
    def __init__(self, run_id: str, tasks: dict[str, TaskState], started: float) -> None:
        self.run_id = run_id
        self.tasks = tasks
        self.started = started
        self.updated = started
        self.sequence = 0  # of the last event that it includes
        self.status = Status.RUNNING
        self.error: str | None = None
        self.tokens = sum(task.tokens for task in tasks.values())
        self.at_work = sum(task.is_at_work for task in tasks.values())
        self.most_at_work = 0
        self.history: list[StatusChange] = []

    def with_status(self, *statuses: Status) -> list[str]:
        return [name for name, task in self.tasks.items() if task.status in statuses]

    def with_doubt(self, doubt: Doubt) -> list[str]:
        """Among the completed tasks."""
        return [name for name, task in self.tasks.items() if task.doubt is doubt and task.status is Status.COMPLETED]

    @property
    def is_all_completed(self) -> bool:
        return all(task.status is Status.COMPLETED for task in self.tasks.values())

    def tally(self, remark_on_completed: str = "") -> str:
        found = Counter(task.status for task in self.tasks.values())
        remarks = {Status.COMPLETED: remark_on_completed}
        return ", ".join(f"{found[status]:,} {status}{remarks.get(status, '')}" for status in Status if found[status])
