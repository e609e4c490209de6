"""What happens to a task next. These functions decide; `steps` does."""

from collections.abc import Sequence
from enum import Enum, auto

from fable_runner.codex.exec import Cause
from fable_runner.run.events import Requeued, Retried, RunEnded
from fable_runner.run.state import Phase, Run, Status, TaskState, Trouble

BACK_OFF_SECONDS = (3, 12)
_PASSING = (Cause.RATE_LIMIT, Cause.OVERLOAD, Cause.START_RACE, Cause.TOKEN_RACE)
_HALTING = (Cause.USAGE_LIMIT, Cause.SIGN_IN, Cause.TOKEN_RACE, Cause.FORCED_SANDBOX)


class Step(Enum):
    PREPARE = auto()
    BEGIN_ATTEMPT = auto()
    SEND_BACK = auto()
    ASK = auto()
    CHECK = auto()
    LAND = auto()
    FAIL = auto()


def next_step(state: TaskState, ladder: Sequence[str], now: float) -> Step | None:
    """None if the task has ended, was paused, or must wait until `state.not_before`."""
    if state.status is not Status.RUNNING:
        return None
    if state.trouble:
        return _after_trouble(state, ladder)
    match state.phase:
        case Phase.PREPARING:
            return Step.PREPARE
        case Phase.ASKING if now < state.not_before:
            return None
        case Phase.ASKING if state.tries == 0 and not state.sent_back:
            return Step.BEGIN_ATTEMPT
        case Phase.ASKING:
            return Step.ASK
        case Phase.CHECKING:
            return Step.CHECK
        case Phase.LANDING:
            return Step.LAND
        case Phase.NEW | Phase.DONE | Phase.FAILED:
            raise ValueError(f"a running task cannot be {state.phase}")


def _after_trouble(state: TaskState, ladder: Sequence[str]) -> Step:
    if state.trouble is Trouble.FINAL or state.sent_back:
        return Step.FAIL
    if state.phase is Phase.LANDING:
        return Step.SEND_BACK
    if state.tries < len(ladder):
        return Step.BEGIN_ATTEMPT
    return Step.FAIL


def present_model(state: TaskState, ladder: Sequence[str]) -> str:
    """From the plan's ladder, since workers can write the saved state."""
    tries = min(max(state.tries, 1), len(ladder))
    return ladder[tries - 1]


def back_off_seconds(state: TaskState, cause: Cause) -> int | None:
    """The longest to wait before asking again, or None if waiting would not help."""
    if cause in _PASSING and state.back_offs < len(BACK_OFF_SECONDS):
        return BACK_OFF_SECONDS[state.back_offs]
    return None


def halts_the_run(cause: Cause) -> bool:
    return cause in _HALTING


def on_resume(state: TaskState, retry_failed: bool) -> Requeued | Retried | None:
    if state.status is Status.FAILED and state.phase is not Phase.FAILED:
        return Requeued()
    if state.status is Status.FAILED and retry_failed:
        return Retried()
    if state.status in (Status.SKIPPED, Status.CANCELLED) and retry_failed:
        return Requeued()
    return None


def end_of(run: Run, halted: str | None) -> RunEnded:
    """`halted` is what kept the run from its end, if anything did."""
    if halted:
        return RunEnded(Status.STOPPED, "; ".join(filter(None, [halted, run.error])))
    if run.is_all_completed and not run.error:
        return RunEnded(Status.COMPLETED, None)
    if run.with_status(Status.CANCELLED):
        return RunEnded(Status.CANCELLED, run.error)
    return RunEnded(Status.FAILED, run.error)
