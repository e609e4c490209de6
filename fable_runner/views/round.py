"""The round, as text and as JSON."""

from fable_runner.ledger.model import Card, Mark
from fable_runner.proof.advice import remedy
from fable_runner.proof.standing import Need, Round
from fable_runner.system.shell import tool_command
from fable_runner.text import clip, plain


def round_lines(current: Round) -> list[str]:
    ledger = current.ledger
    lines = [f"Round: {current.tally()}. ROUTING: {ledger.routing}, TIER: {ledger.tier}"]
    if ledger.paused:
        lines.append(f"PAUSED: {plain(ledger.paused)}")
    for card in ledger.cards:
        note = _note(card, current)
        label = f"{card.label} ({note})" if note else card.label
        lines.append(f"  {current.standing(card):<13}  {label}")
    lines += map(str, ledger.problems)
    if advice := _advice(current):
        lines.append(advice)
    return lines


def _note(card: Card, current: Round) -> str:
    if card.mark.is_set_aside:
        return clip(plain(card.reason), 80) or "no reason"
    if refusal := current.refusal(card):
        return str(refusal)
    if card.mark is Mark.DONE and not card.command:
        return clip(plain(card.evidence), 80) or "no evidence"
    return ""


def _advice(current: Round) -> str | None:
    for need, cards in current.actions:
        if need is Need.ANSWER_OBJECTION and (refusal := current.refusal(cards[0])):
            return f"Next: card {cards[0].id} was refused: {refusal}. {remedy(cards[0], refusal)}"
        if need is Need.FINISH_CARD and cards[0].command:
            return f"Next: finish card {cards[0].id}, then {tool_command()} verify {cards[0].id}"
        if need is Need.VERIFY:
            return f"Next: {tool_command()} verify"
    if current.was_finished and current.stale:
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
    }
