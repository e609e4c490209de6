"""Stop's decision: hold the turn while the round is unproved and the work is moving. It reads and writes nothing."""

from collections.abc import Sequence
from typing import NamedTuple

from fable_runner.guards import messages
from fable_runner.guards.authorship import made_a_change, others_are_working
from fable_runner.guards.facts import UNKNOWN_FILES, Held, Snapshot
from fable_runner.guards.findings import Findings, digest_of, snapshot_of
from fable_runner.guards.turn import Turn
from fable_runner.ledger.model import Mark
from fable_runner.proof.standing import Round
from fable_runner.text import plain

MOST_WITHOUT_CHANGE = 2
MOST_WITHOUT_CLOSE = 5
MOST_IN_A_TURN = 50
_UNREADABLE = "unreadable"


class Surroundings(NamedTuple):
    now: float
    others: Sequence[Turn] = ()  # the latest turns of other recent sessions
    live_run: str | None = None


class Hold(NamedTuple):
    reason: str  # for the model
    fact: Held
    made_a_change: bool = False


class LetGo(NamedTuple):
    notice: str | None = None  # for the person
    made_a_change: bool = False


def judge(turn: Turn, findings: Findings, around: Surroundings) -> Hold | LetGo:
    current = findings.current
    if current.ledger.paused:
        return _when_paused(turn, findings)
    if not findings.call_for_a_hold and _left_a_finished_round_alone(turn, current):
        return LetGo()  # before any fingerprint is taken

    snapshot = snapshot_of(current)
    changed = made_a_change(turn, around.others, snapshot, around.now)
    if not findings.call_for_a_hold:
        if changed or turn.holds:
            return LetGo(messages.summary(findings), changed)
        return LetGo()
    if turn.is_question and not changed:
        return LetGo()

    hold = Held(snapshot, _newly_closed(turn.holds, current), findings.to_tell_once)
    if cause := _excuse(turn, changed, snapshot, around) or _limit(turn.holds, hold):
        return LetGo(f"{messages.summary(findings)}; letting go, because {cause}", changed)
    return Hold(messages.hold_reason(findings), hold, changed)


def judge_unreadable(turn: Turn, cause: str) -> Hold | LetGo:
    may_have_written = turn.patched_at or turn.ran_a_writing_command
    only_looked = (turn.is_question or turn.modes.read_only) and not may_have_written
    if only_looked or _UNREADABLE in turn.told:
        return LetGo(messages.unreadable_notice(cause))
    return Hold(messages.unreadable_reason(cause), Held(None, [], [_UNREADABLE]))


def _when_paused(turn: Turn, findings: Findings) -> LetGo:
    was_paused = turn.found is not None and turn.found.paused
    if was_paused and not findings.current.ledger.open_cards and not findings.breaches and not findings.suite_breach:
        return LetGo()
    return LetGo(messages.paused_notice(findings))


def _left_a_finished_round_alone(turn: Turn, current: Round) -> bool:
    if turn.holds or not current.was_finished:
        return False
    if turn.found is None or not current.ledger.cards:
        return True
    return turn.found.ledger == digest_of(current.ledger)


def _excuse(turn: Turn, changed: bool, snapshot: Snapshot, around: Surroundings) -> str | None:
    """Why this session is not the one to do the work."""
    if around.live_run:
        return f"run {plain(around.live_run)} is working on the cards"
    if changed or turn.session_changed_at:
        return None
    if turn.modes.read_only:
        return "this session is read-only"
    if others_are_working(around.others, snapshot, around.now):
        return "another Codex session is working here"
    return None


def _newly_closed(earlier: Sequence[Held], current: Round) -> list[str]:
    """A card closes twice at most: when it is marked, and when its check first passes."""
    closed = [card for card in current.ledger.cards if card.mark is not Mark.OPEN]
    names = {f"{card.key.own_id or card.title} {current.has_passed(card.command)}" for card in closed}
    return sorted(names.difference(*(hold.closed for hold in earlier)))


def _limit(earlier: Sequence[Held], this: Held) -> str | None:
    holds = [*earlier, this]
    unchanged = [hold for hold in earlier[-MOST_WITHOUT_CHANGE:] if hold.snapshot == this.snapshot]
    is_comparable = UNKNOWN_FILES not in (this.snapshot or ())
    if is_comparable and len(unchanged) == MOST_WITHOUT_CHANGE:
        return f"nothing changed after {MOST_WITHOUT_CHANGE} holds"
    if len(earlier) >= MOST_WITHOUT_CLOSE and not any(hold.closed for hold in holds[-MOST_WITHOUT_CLOSE:]):
        return f"no card closed in {MOST_WITHOUT_CLOSE} holds"
    if len(earlier) >= MOST_IN_A_TURN:
        return f"this turn was held {MOST_IN_A_TURN} times"
    return None
