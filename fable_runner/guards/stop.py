"""Stop: holds the turn while the round is unproved and the work is moving."""

import time

from fable_runner.errors import FableError
from fable_runner.guards import promises
from fable_runner.guards.activity import Activity, digest_of, mark_of
from fable_runner.guards.event import Event, Reply, block, tell_person
from fable_runner.guards.session import Mark, Session, Turn, session_of
from fable_runner.guards.stop_reason import Findings
from fable_runner.guards.turn_start import read_modes
from fable_runner.ledger.box import OPEN
from fable_runner.ledger.parse import read_ledger
from fable_runner.proof.standing import Round, live_run
from fable_runner.text import clip, count, plain

MOST_WITHOUT_CHANGE, MOST_WITHOUT_CLOSE, MOST_IN_A_TURN = 2, 5, 50


def decide(event: Event, root: str) -> Reply:
    held_before = event.get("stop_hook_active") == "true"
    with session_of(event, root) as session:
        remembered = session.turn.id == event.turn_id and (session.turn.prompted or session.turn.blocks > 0)
        if not event.turn_id and not held_before and session.turn.blocks:
            session.turn = Turn()
        turn = session.follow(event)
        read_modes(event, turn)
        reply = None if turn.plan_mode else _judge(session)
        holding = reply is not None and "decision" in reply
        turn.ended = not holding
    if holding and held_before and not (remembered and session.kept):
        return tell_person("letting go with work open, because its count cannot be kept under CODEX_HOME")
    return reply


def _judge(session: Session) -> Reply:
    turn = session.turn
    try:
        now = Round(session.root, read_ledger(session.root))
        if now.ledger.paused:
            return _say_paused(now, turn)
        findings, finished_earlier = _inspect(now, turn)
    except FableError as error:
        return _hold_once(turn, str(error))
    if finished_earlier and not findings:
        return None
    mark = mark_of(now)
    activity = Activity(session, mark)
    if activity.turn_changed:
        session.changed_at = time.time()
    if not findings:
        return tell_person(findings.summary()) if activity.turn_changed or turn.blocks else None
    if turn.question and not activity.turn_changed:
        return None
    if excuse := _excuse(session, activity) or _limit(turn, now, mark):
        return tell_person(f"{findings.summary()}; letting go, because {excuse}")
    turn.told += findings.once
    turn.blocks += 1
    turn.blocks_since_change += 1
    turn.blocks_since_close += 1
    return block(findings.reason())


def _inspect(now: Round, turn: Turn) -> tuple[Findings, bool]:
    """What is wrong, and whether the round had ended verified and this turn left it alone."""
    left_alone = not turn.prompted or (turn.was_sealed and now.unticked >= turn.first_unticked)
    sealed = left_alone and not turn.saw_open_card and now.is_sealed()
    vanished, changed = promises.broken(now, turn)
    promises.note_cards(now.root, turn, now.ledger)
    now.accept_old_receipts = sealed
    if not sealed:
        now.update_seal()
    findings = Findings(now, vanished, changed, turn.told)
    turn.stale_receipts |= {
        c.command: now.receipts[c.command].get("fingerprint") for c in findings.stale if c.command in now.receipts
    }
    worked_on_it = turn.blocks or (now.ledger.cards and turn.prompted and turn.first_ledger != digest_of(now.ledger))
    return findings, sealed and not worked_on_it


def _say_paused(now: Round, turn: Turn) -> Reply:
    ledger = now.ledger
    dropped = sum(map(len, promises.broken(now, turn)))
    if turn.was_paused and not ledger.open_cards and not dropped:
        return None
    also = f" and {dropped} removed or changed" if dropped else ""
    reason = clip(plain(ledger.paused or ""), 120)
    return tell_person(f"paused with {count(len(ledger.open_cards), 'open card')}{also}: {reason}")


def _hold_once(turn: Turn, cause: str) -> Reply:
    cause = clip(plain(cause), 400)
    only_looked = (turn.question or turn.read_only) and not (turn.patched_at or turn.ran_command)
    if "unreadable" in turn.told or only_looked:
        return tell_person(f"letting go, but the round cannot be checked: {cause}")
    turn.told.append("unreadable")
    turn.blocks += 1
    return block(f"fable-mode cannot check the round: {cause}. Fix that, or tell the person.")


def _excuse(session: Session, activity: Activity) -> str | None:
    """Why this session is not the one to do the work."""
    if run_id := live_run(session.root):
        return f"run {plain(run_id)} is working on the cards"
    if not session.changed_at and session.turn.read_only:
        return "this session is read-only"
    if not session.changed_at and activity.other_session_works:
        return "another Codex session is working here"
    return None


def _limit(turn: Turn, now: Round, mark: Mark) -> str | None:
    closed = {f"{card.key} {now.has_passed(card)}" for card in now.ledger.cards if card.state != OPEN}
    if not closed.issubset(turn.closed):
        turn.closed, turn.blocks_since_close = sorted(closed.union(turn.closed)), 0
    if mark != turn.last_mark:
        turn.last_mark, turn.blocks_since_change = mark, 0
    if turn.blocks_since_change >= MOST_WITHOUT_CHANGE:
        return f"nothing changed after {MOST_WITHOUT_CHANGE} holds"
    if turn.blocks_since_close >= MOST_WITHOUT_CLOSE:
        return f"no card closed in {MOST_WITHOUT_CLOSE} holds"
    if turn.blocks >= MOST_IN_A_TURN:
        return f"this turn was held {MOST_IN_A_TURN} times"
    return None
