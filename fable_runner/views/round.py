"""The round, as text and as JSON."""

from fable_runner.ledger.model import Card, Mark
from fable_runner.proof.advice import doubt_advice, remedy, suite_remedy
from fable_runner.proof.comparison import Conclusion, Finding, not_compared
from fable_runner.proof.standing import Need, Round, Standing, SuiteState
from fable_runner.system.shell import tool_command
from fable_runner.text import clip, plain

_OLD_RECEIPT = not_compared("an earlier release verified it")
_SUITE_STATES = {
    SuiteState.PASSED: "passed",
    SuiteState.STALE: "passed before the files changed",
    SuiteState.FAILED: "failed",
    SuiteState.NOT_RUN: "not run yet",
}


def round_lines(current: Round) -> list[str]:
    ledger = current.ledger
    lines = [f"Round: {_tally(current)}. ROUTING: {ledger.routing}, TIER: {ledger.tier}"]
    if ledger.paused:
        lines.append(f"PAUSED: {plain(ledger.paused)}")
    for card in ledger.cards:
        note = _note(card, current)
        label = f"{card.label} ({note})" if note else card.label
        lines.append(f"  {current.standing(card):<13}  {label}")
    if state := current.suite_state:
        lines.append(f"SUITE: `{clip(plain(ledger.suite or ''), 120)}` ({_SUITE_STATES[state]})")
    lines += map(str, ledger.problems)
    if advice := _advice(current):
        lines.append(advice)
    return lines


def _tally(current: Round) -> str:
    """Later edits make a finished round's cards stale, which must not hide their doubts."""
    stale = [current.lasting_standing(card) for card in current.stale]
    hidden = [f"{stale.count(each)} {each}" for each in (Standing.WAIVED, Standing.DOUBTED) if each in stale]
    return f"{current.tally()} ({', '.join(hidden)} when it was finished)" if hidden else current.tally()


def _note(card: Card, current: Round) -> str:
    if card.mark.is_set_aside:
        return clip(plain(card.reason), 80) or "no reason"
    if refusal := current.refusal(card):
        return str(refusal)
    if card.mark is Mark.DONE and not card.command:
        return clip(plain(card.evidence), 80) or "no evidence"
    if current.was_ticked_by_hand(card) and current.has_passed(card.command):
        return "its command passed, but not for this card"
    return _comparison_note(card, current)


def _comparison_note(card: Card, current: Round) -> str:
    conclusion = _conclusion(card, current)
    if conclusion is None:
        return ""
    if conclusion.finding is Finding.SHOWN:
        return "compared"
    if not conclusion.finding.is_a_doubt:
        return clip(plain(str(conclusion)), 200)
    if not card.waiver:
        return doubt_advice(card, conclusion)
    when = ", added only after the doubt" if _was_waived_late(card, current) else ""
    return f"{conclusion}; waiver{when}: {clip(plain(card.waiver), 400)}"


def _conclusion(card: Card, current: Round) -> Conclusion | None:
    if not current.was_verified(card):
        return None
    if comparison := current.comparison(card):
        return comparison.conclusion
    return _OLD_RECEIPT if card.must_show_work else None


def _was_waived_late(card: Card, current: Round) -> bool:
    doubt = current.doubt(card)
    return bool(card.waiver and doubt and doubt.was_doubted)


def _advice(current: Round) -> str | None:
    for need, cards in current.actions:
        if need is Need.ANSWER_OBJECTION and (refusal := current.refusal(cards[0])):
            return f"Next: card {cards[0].id} was refused: {refusal}. {remedy(cards[0], refusal)}"
        if need is Need.FINISH_CARD and cards[0].command:
            return f"Next: finish card {cards[0].id}, then {tool_command()} verify {cards[0].id}"
        if need is Need.VERIFY:
            return f"Next: {tool_command()} verify"
        if need is Need.RUN_SUITE:
            return f"Next: SUITE must pass. {suite_remedy(current.suite_state is SuiteState.FAILED)}"
    if current.was_finished and (current.stale or (current.final_suite and current.suite_is_due)):
        return f"The round is finished, and files have changed since. To check it again: {tool_command()} verify"
    return None


def round_json(root: str, current: Round) -> dict[str, object]:
    ledger = current.ledger
    return {
        "root": root,
        "routing": ledger.routing,
        "tier": ledger.tier,
        "paused": ledger.paused is not None,
        "pause_reason": ledger.paused,
        "counts": current.counts(),
        "doubted": [card.id for card in current.doubted],
        "waived": [card.id for card in current.waived],
        "suite": {"command": ledger.suite, "status": current.suite_state} if ledger.suite else None,
        "cards": [_card_json(card, current) for card in ledger.cards],
        "problems": [{"line": problem.line, "message": problem.message} for problem in ledger.problems],
    }


def _card_json(card: Card, current: Round) -> dict[str, object]:
    refusal = current.refusal(card)
    return {
        "id": card.id,
        "line": card.line,
        "title": card.title,
        "status": current.standing(card),
        "acceptance": card.command,
        "evidence": card.evidence or None,
        "reason": card.reason or None,
        "objection": str(refusal) if refusal else None,
        "comparison": _comparison_json(card, current),
        "waiver": card.waiver or None,
        "waiver_after_doubt": _was_waived_late(card, current),
    }


def _comparison_json(card: Card, current: Round) -> dict[str, object] | None:
    conclusion = _conclusion(card, current)
    if conclusion is None:
        return None
    is_unanswered = conclusion.finding.is_a_doubt and not card.waiver
    return {
        "finding": conclusion.finding,
        "message": str(conclusion),
        "paths": list(conclusion.paths),
        "to_do": conclusion.to_do if is_unanswered else None,
    }
