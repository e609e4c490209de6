"""What happens to a task next. These functions decide; `steps` does."""

from collections.abc import Mapping, Sequence
from enum import Enum, auto

from fable_runner.ledger.model import Card
from fable_runner.proof.comparison import Conclusion, Finding, not_compared
from fable_runner.proof.store import Basis, Comparison
from fable_runner.run.events import Recalled
from fable_runner.run.state import Challenge, Doubt, Phase, Status, TaskState, Trouble

MOST_ROUNDS = 2


class Step(Enum):
    PREPARE = auto()
    BEGIN_ATTEMPT = auto()
    SEND_BACK = auto()
    CHALLENGE = auto()
    ASK = auto()
    BLOCK = auto()
    OBJECT = auto()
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
        case Phase.ASKING if state.tries == 0 and not (state.sent_back or state.challenge is Challenge.OPEN):
            return Step.BEGIN_ATTEMPT
        case Phase.ASKING:
            return Step.ASK
        case Phase.CHECKING if state.verdict == "fail":
            return Step.OBJECT
        case Phase.CHECKING:
            return Step.CHECK
        case Phase.BLOCKED:
            return Step.BLOCK
        case Phase.LANDING if state.doubt is Doubt.STANDS and state.challenge is Challenge.UNUSED:
            return Step.CHALLENGE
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


def begins_a_round(verifier: TaskState, workers: Sequence[str]) -> bool:
    """Whether its `fail` goes to its workers. If not, its card fails."""
    return bool(workers) and verifier.verdicts.rounds - verifier.verdicts.rounds_before_retry < MOST_ROUNDS


def recall_due(state: TaskState, verifier: str, tasks: Mapping[str, TaskState]) -> Recalled | None:
    """For a task that the verifier's rounds concern. It rests on the state alone, so a kill loses no recall."""
    latest = tasks[verifier].verdicts.rounds
    return Recalled(verifier, latest) if state.rework.rounds.get(verifier, 0) < latest else None


def findings_due(state: TaskState) -> Sequence[str]:
    """The verifiers whose findings go into a worker's next prompt."""
    return state.rework.verifiers if state.rework.is_unanswered or not state.thread.briefed else ()


def may_read_answer(reader: TaskState, author: TaskState) -> bool:
    """A worker's answer to findings may repeat them or argue, and a verifier must judge the files alone."""
    return not (reader.role == "verifier" and author.role == "worker" and author.was_recalled)


def present_model(state: TaskState, ladder: Sequence[str]) -> str:
    """From the plan's ladder, since workers can write the saved state."""
    if state.tries == 0 and state.model in ladder:  # an extra attempt in a retry
        return state.model
    tries = min(max(state.tries, 1), len(ladder))
    return ladder[tries - 1]


def conclusion_that_holds(state: TaskState, changed_tests: str) -> Conclusion | None:
    """The last one, if it spares the task a new trial. A task's command never changes."""
    if state.conclusion is None or state.conclusion.finding.is_a_doubt:
        return None
    return state.conclusion if state.changed_tests == changed_tests else None


def in_light_of(before: Comparison | None, conclusion: Conclusion, basis: Basis) -> Conclusion:
    """`before` is the card's comparison from before this run. What it did then is a part of its start now."""
    if before is None:
        return conclusion
    match before.conclusion.finding, conclusion.finding:
        case Finding.SHOWN, Finding.UNCHANGED | Finding.PASSES_WITHOUT if before.basis.tests == basis.tests:
            return before.conclusion
        case Finding.BREAKS_EARLIER, Finding.BREAKS_EARLIER if set(conclusion.paths) <= set(before.conclusion.paths):
            return not_compared("the tests at its start were the ones that it had been doubted for")
    return conclusion


def doubt_of(conclusion: Conclusion, card: Card | None) -> Doubt | None:
    """A card that is gone or set aside claims nothing."""
    if card is None or card.mark.is_set_aside or not conclusion.finding.is_a_doubt:
        return None
    return Doubt.WAIVED if card.waiver else Doubt.STANDS
