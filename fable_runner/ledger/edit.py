"""Our edits to a ledger: text in, text out. Every byte outside a card's mark and our own evidence stays."""

import re
from collections.abc import Iterable

from fable_runner.errors import FableError
from fable_runner.ledger.markdown import split_lines
from fable_runner.ledger.model import STAMP_END, STAMP_START, Card, Ledger, Mark
from fable_runner.places import LEDGER, MOST_LEDGER_BYTES

_OUR_EVIDENCE = re.compile(rf"{STAMP_START}[\dT:Z-]+{re.escape(STAMP_END)}")


def with_marks(ledger: Ledger, tick: Iterable[Card], reopen: Iterable[Card], time: str) -> str:
    """Only a ticked card is reopened: a deferred or blocked one keeps its mark."""
    lines = split_lines(ledger.text)
    for card in tick:
        lines[card.line - 1] = _rewrite(lines[card.line - 1], card, "x", STAMP_START + time + STAMP_END)
    for card in reopen:
        if card.mark is Mark.DONE:
            lines[card.line - 1] = _rewrite(lines[card.line - 1], card, " ", "")
    text = "".join(lines)
    if len(text.encode()) > MOST_LEDGER_BYTES:
        raise FableError(f"{LEDGER}: the evidence would take it past 1 MiB; move finished rounds to another file")
    return text


def _rewrite(line: str, card: Card, mark: str, evidence: str) -> str:
    mark_start, mark_end, text_end = card.columns
    text = _OUR_EVIDENCE.sub("", line[mark_end:text_end])
    return line[:mark_start] + mark + text + evidence + line[text_end:]
