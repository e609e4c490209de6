"""The round, as text and as JSON."""

from fable_runner.ledger.box import DONE, OPEN
from fable_runner.ledger.model import Card
from fable_runner.proof.standing import STALE, Round
from fable_runner.system.shell import tool_command
from fable_runner.text import clip, plain


def round_lines(now: Round) -> list[str]:
    ledger = now.ledger
    lines = [f"Round: {now.tally()}. ROUTING: {ledger.routing}, TIER: {ledger.tier}"]
    if ledger.paused:
        lines.append(f"PAUSED: {plain(ledger.paused)}")
    lines += [f"  {now.standing(card):<13}  {card.label}{_note(card)}" for card in ledger.cards]
    lines += map(str, ledger.problems)
    if ledger.open_cards and ledger.open_cards[0].command:
        lines.append(
            f"Next: finish card {ledger.open_cards[0].id}, then {tool_command()} verify {ledger.open_cards[0].id}"
        )
    elif now.counts()[STALE]:
        lines.append(f"Next: {tool_command()} verify")
    return lines


def _note(card: Card) -> str:
    if card.state == OPEN or (card.state == DONE and card.command):
        return ""
    if card.state == DONE:
        return f" ({clip(plain(card.fields.get('evidence')), 80) if card.has_evidence else 'no evidence'})"
    return f" ({clip(plain(card.fields.get('reason')), 80) or 'no reason'})"


def round_json(now: Round) -> dict[str, object]:
    ledger = now.ledger
    return {
        "root": now.root,
        "routing": ledger.routing,
        "tier": ledger.tier,
        "paused": ledger.paused is not None,
        "pause_reason": ledger.paused,
        "counts": now.counts(),
        "cards": [
            {
                "id": card.id,
                "line": card.line,
                "title": card.title,
                "status": now.standing(card),
                "acceptance": card.command,
                "evidence": card.fields.get("evidence") if card.has_evidence else None,
                "reason": card.fields.get("reason") or None,
            }
            for card in ledger.cards
        ],
        "problems": [{"line": problem.line, "message": problem.message} for problem in ledger.problems],
    }
