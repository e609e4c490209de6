"""When a task waits for the service, when a run stops, and what goes on afterwards. These functions only decide."""

from fable_runner.codex.exec import Cause
from fable_runner.run.events import Requeued, Retried, RunEnded
from fable_runner.run.state import Doubt, Phase, Question, Run, Status, TaskState

BACK_OFF_SECONDS = (3, 12)
_PASSING = (Cause.RATE_LIMIT, Cause.OVERLOAD, Cause.START_RACE, Cause.TOKEN_RACE)
_HALTING = (Cause.USAGE_LIMIT, Cause.SIGN_IN, Cause.TOKEN_RACE, Cause.FORCED_SANDBOX)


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
    if state.status is Status.BLOCKED and state.question is Question.PRINTED and retry_failed:
        return Requeued()
    return None


def end_of(run: Run, halted: str | None) -> RunEnded:
    """`halted` is what kept the run from its end, if anything did."""
    if halted:
        return RunEnded(Status.STOPPED, "; ".join(filter(None, [halted, run.error])))
    if run.is_all_completed and not run.error:
        return RunEnded(Status.DOUBTED if run.with_doubt(Doubt.STANDS) else Status.COMPLETED, None)
    if run.with_status(Status.BLOCKED):
        return RunEnded(Status.BLOCKED, run.error)
    if run.with_status(Status.CANCELLED):
        return RunEnded(Status.CANCELLED, run.error)
    return RunEnded(Status.FAILED, run.error)
