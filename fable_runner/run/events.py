"""Everything that can happen to a task or a run. `transitions` says what each event does to the state."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from fable_runner.proof.comparison import Conclusion
from fable_runner.run.state import Doubt, Question, Status, Trouble
from fable_runner.workspace.checkout import CheckoutEvent
from fable_runner.workspace.edit_events import EditEvent


class Started(NamedTuple):
    """The scheduler gave it a slot, for the first time or after a stop."""


class Prepared(NamedTuple):
    """Its workspace is ready."""


class AttemptBegan(NamedTuple):
    model: str


class SentBack(NamedTuple):
    """An extra attempt began, on the same model, because its work could not land."""


class Overtaken(NamedTuple):
    """Other cards have landed since it was sent back, so new trouble in landing is not its fault."""


class Challenged(NamedTuple):
    """An extra attempt began, on the same model, because its card is doubted."""


class Questioned(NamedTuple):
    """Its answer ended in a question for the person."""


class Compared(NamedTuple):
    conclusion: Conclusion
    changed_tests: str


class Judged(NamedTuple):
    """Its conclusion was set against its card, which may have a waiver."""

    doubt: Doubt | None


class Answered(NamedTuple):
    verdict: str | None


class CheckPassed(NamedTuple):
    """Its files, its verdict and its acceptance were all in order."""


class MetTrouble(NamedTuple):
    trouble: Trouble


class Completed(NamedTuple):
    """Its work is in the project."""


class Failed(NamedTuple):
    cause: str


class Halted(NamedTuple):
    """It failed for a cause that would stop any card, such as a usage limit."""

    cause: str
    resets_at: float | None = None  # when the limit ends, if that is known


class Blocked(NamedTuple):
    question: Question


class Paused(NamedTuple):
    """The runner was stopped, or died."""

    at: float


class Skipped(NamedTuple):
    reason: str


class Cancelled(NamedTuple):
    reason: str | None


class Requeued(NamedTuple):
    """It goes on from where it was."""


class Retried(NamedTuple):
    """It gets its attempts anew."""


class SentFindings(NamedTuple):
    """A verifier's `fail` began a round. A fresh verifier looks once its workers are done."""


class Recalled(NamedTuple):
    """For a verifier's round: a worker gets the findings, and another verifier of that worker looks again."""

    verifier: str
    round: int


class ThreadStarted(NamedTuple):
    thread_id: str


class ModelActed(NamedTuple):
    """The thread showed its first item."""


class TurnEnded(NamedTuple):
    exit_code: int
    thread_tokens: int  # over the whole thread
    event_types: Mapping[str, int]
    prompt_arrived: bool


class ThreadLost(NamedTuple):
    """Codex no longer has it."""


class Postponed(NamedTuple):
    until: float


class ProcessStarted(NamedTuple):
    pid: int
    identity: str


class AcceptanceRan(NamedTuple):
    exit_code: int


class Noted(NamedTuple):
    text: str


class BaselineTaken(NamedTuple):
    protected_tree: str | None
    named_files: Mapping[str, str]


class ProtectedLeft(NamedTuple):
    tree: str


class CheckWrote(NamedTuple):
    paths: Sequence[str]


class RunResumed(NamedTuple):
    """A runner took it up, for the first time or again."""


class RoundBroken(NamedTuple):
    """The final check found a fault that belongs to no task."""

    cause: str


class RunEnded(NamedTuple):
    status: Status
    error: str | None


ProgressEvent = (
    Started
    | Prepared
    | AttemptBegan
    | SentBack
    | Overtaken
    | Challenged
    | Questioned
    | Answered
    | CheckPassed
    | MetTrouble
)
EndEvent = Completed | Failed | Halted | Blocked | Paused | Skipped | Cancelled | Requeued | Retried
ThreadEvent = ThreadStarted | ModelActed | TurnEnded | ThreadLost | Postponed
FactEvent = ProcessStarted | AcceptanceRan | Noted | BaselineTaken | ProtectedLeft | CheckWrote | Compared | Judged
RoundEvent = SentFindings | Recalled
TaskEvent = ProgressEvent | EndEvent | RoundEvent | ThreadEvent | FactEvent | CheckoutEvent | EditEvent
RunEvent = RunResumed | RoundBroken | RunEnded
