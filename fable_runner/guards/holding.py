"""Stop's decision: hold the turn while the round is unproved and the work is moving. It reads and writes nothing."""

from collections.abc import Sequence
from typing import NamedTuple

from fable_runner.guards import messages
from fable_runner.guards.at_start import as_found
from fable_runner.guards.authorship import changed_files, made_a_change, others_are_working
from fable_runner.guards.facts import UNKNOWN_FILES, Held, Snapshot
from fable_runner.guards.findings import Findings, digest_of, snapshot_of
from fable_runner.guards.surroundings import Subagent, Surroundings
from fable_runner.guards.turn import Turn
from fable_runner.ledger.model import Mark
from fable_runner.proof.standing import Round, SuiteState
from fable_runner.text import plain

MOST_WITHOUT_CHANGE = 2
MOST_WITHOUT_CLOSE = 5
MOST_IN_A_TURN = 50
_UNREADABLE = "unreadable"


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
    words = around.waiting.words if around.waiting and around.waiting.are_theirs else None
    wrote = changed and changed_files(turn, snapshot)
    findings = _for_this_turn(findings, turn, is_asked_to_wait=bool(words), wrote=wrote)
    if not findings.call_for_a_hold:
        if words and current.open_cards:
            return LetGo(messages.waiting_notice(findings, words), changed)
        if (changed or turn.holds) and not _has_left_its_round_behind(findings):
            return LetGo(messages.summary(findings), changed)
        return LetGo()
    if turn.is_question and not changed:
        return LetGo()

    hold = Held(snapshot, _newly_closed(turn.holds, current), findings.to_tell_once)
    subagent = around.live_subagent()
    if cause := _excuse(turn, changed, snapshot, around, subagent) or _limit(turn.holds, hold, changed):
        return LetGo(f"{messages.summary(findings)}; letting go, because {cause}", changed)
    if subagent is Subagent.IS_STOPPED:  # the findings are not told, so they keep their one hold
        return Hold(messages.wait_for_subagent(findings), Held(snapshot, hold.closed, []), changed)
    return Hold(messages.hold_reason(findings, around), hold, changed)


def _for_this_turn(findings: Findings, turn: Turn, is_asked_to_wait: bool, wrote: bool) -> Findings:
    """A round rests if the person has asked for that, or if it was already waiting for their answers."""
    current = findings.current
    if not (is_asked_to_wait or current.blocked):
        return findings
    found = as_found(turn, current.ledger)
    still_blocked = [card for card in current.blocked if card in found]
    if current.open_cards:
        may_rest = is_asked_to_wait
    else:
        was_waiting = bool(still_blocked) and not turn.saw_open_card
        may_rest = was_waiting and not (wrote and current.suite_state is SuiteState.FAILED)
    return findings._replace(at_rest=found if may_rest else None, left_blocked=still_blocked if wrote else ())


def judge_unreadable(turn: Turn, cause: str) -> Hold | LetGo:
    may_have_written = turn.patched_at or turn.ran_a_writing_command
    only_looked = (turn.is_question or turn.modes.read_only) and not may_have_written
    if only_looked or _UNREADABLE in turn.told:
        return LetGo(messages.unreadable_notice(cause))
    return Hold(messages.unreadable_reason(cause), Held(None, [], [_UNREADABLE]))


def _when_paused(turn: Turn, findings: Findings) -> LetGo:
    was_paused = turn.found is not None and turn.found.paused
    if was_paused and not findings.current.open_cards and not findings.breaches and not findings.suite_breach:
        return LetGo()
    return LetGo(messages.paused_notice(findings))


def _left_a_finished_round_alone(turn: Turn, current: Round) -> bool:
    if turn.holds or not current.was_finished:
        return False
    if turn.found is None or not current.ledger.cards:
        return True
    return turn.found.ledger == digest_of(current.ledger)


def _has_left_its_round_behind(findings: Findings) -> bool:
    """After a switch of branch, a summary would be of no cards, or of an earlier round's."""
    current = findings.current
    return bool(current.elsewhere) and current.was_finished and not (findings.breaches or findings.suite_breach)


def _excuse(
    turn: Turn, changed: bool, snapshot: Snapshot, around: Surroundings, subagent: Subagent | None
) -> str | None:
    """Why this session is not the one to do the work."""
    if around.live_run:
        return f"run {plain(around.live_run)} has the cards"
    if subagent is Subagent.GOES_ON:
        return "a subagent is still at work"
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


def _limit(earlier: Sequence[Held], this: Held, changed: bool) -> str | None:
    if not changed and {hold.snapshot for hold in earlier} == {this.snapshot}:
        return "this turn changed nothing"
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
