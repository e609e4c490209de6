"""When a task waits for the service, when a run stops, and what goes on afterwards. These functions only decide."""

from fable_runner.codex.failure import Cause
from fable_runner.run.events import Requeued, Retried, RunEnded
from fable_runner.run.state import FINISHED, Doubt, Phase, Question, Run, Status, TaskState

BACK_OFF_SECONDS = (3, 12)
# A service may name a reset that is past or very near, again and again.
_LEAST_SLEEP_SECONDS = (0, 1, 5, 30, 120, 600)
_PASSING = (Cause.RATE_LIMIT, Cause.OVERLOAD, Cause.DISCONNECTED, Cause.START_RACE, Cause.NO_SANDBOX, Cause.TOKEN_RACE)
_HALTING = (Cause.USAGE_LIMIT, Cause.SIGN_IN, Cause.TOKEN_RACE, Cause.FORCED_SANDBOX, Cause.NO_NETWORK)


def back_off_seconds(state: TaskState, cause: Cause) -> int | None:
    """The longest to wait before asking again, or None if waiting would not help."""
    if cause in _PASSING and state.back_offs < len(BACK_OFF_SECONDS):
        return BACK_OFF_SECONDS[state.back_offs]
    return None


def halts_the_run(cause: Cause) -> bool:
    return cause in _HALTING


def reset_time(run: Run) -> float | None:
    """When the usage limit that holds the run ends, if that is known."""
    if run.status in FINISHED:
        return None
    halted = (task for task in run.tasks.values() if task.status is Status.FAILED)
    return max((task.resets_at for task in halted if task.resets_at), default=None)


def is_worth_waiting(run: Run, most_tokens: int | None) -> bool:
    is_over_budget = most_tokens and run.tokens >= most_tokens
    return run.status is Status.STOPPED and reset_time(run) is not None and not is_over_budget


def wake_time(run: Run, passes: int, now: float) -> float | None:
    """None if there is nothing to wait for. `passes` is how often this runner has worked until a limit."""
    resets_at = reset_time(run)
    if resets_at is None:
        return None
    wakes_at = max(resets_at, now + _LEAST_SLEEP_SECONDS[min(passes, len(_LEAST_SLEEP_SECONDS) - 1)])
    return wakes_at if wakes_at > now else None


def is_waiting(run: Run) -> bool:
    """Whether its runner sleeps: it has taken the run up, and has left the halted tasks as they are."""
    was_just_taken_up = run.status is Status.RUNNING and bool(run.history) and run.history[-1].task_id is None
    return was_just_taken_up and reset_time(run) is not None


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
