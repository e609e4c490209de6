"""Our edits to a ledger: text in, text out. Every byte that an edit is not about stays."""

import re
from collections.abc import Iterable
from functools import reduce

from fable_runner.errors import FableError
from fable_runner.ledger.annotate import with_field, without_reason
from fable_runner.ledger.markdown import split_lines
from fable_runner.ledger.model import STAMP_END, STAMP_START, Card, Ledger, Mark
from fable_runner.ledger.parse import parse
from fable_runner.ledger.wording import is_a_reason, says_something
from fable_runner.places import LEDGER, MOST_LEDGER_BYTES

_OUR_EVIDENCE = re.compile(rf"{STAMP_START}[\dT:Z-]+{re.escape(STAMP_END)}")
_NO_QUESTION = "the worker stopped, and did not say what it needs"


def with_marks(ledger: Ledger, tick: Iterable[Card], reopen: Iterable[Card], time: str) -> str:
    """Only a ticked card is reopened: a deferred or blocked one keeps its mark."""
    lines = split_lines(ledger.text)
    once_set_aside = []
    for card in tick:
        lines[card.line - 1] = _rewrite(lines[card.line - 1], card, "x", STAMP_START + time + STAMP_END)
        if card.reason:
            once_set_aside.append(ledger.cards.index(card))
    for card in reopen:
        if card.mark is Mark.DONE:
            lines[card.line - 1] = _rewrite(lines[card.line - 1], card, " ", "")
    return _within_limit(_without_reasons("".join(lines), once_set_aside), "evidence")


def _without_reasons(text: str, indexes: list[int]) -> str:
    """A ticked card is neither blocked nor deferred, so its line must not say that it is."""
    if not indexes:
        return text
    return reduce(without_reason, indexes, parse(text)).text


def with_waiver(ledger: Ledger, card: Card, why: str) -> str:
    """A waiver that the card has already stays, and one that says nothing is not written."""
    if card.waiver or not is_a_reason(why):
        return ledger.text
    text = with_field(ledger, ledger.cards.index(card), "waiver", why, lambda written: written.waiver)
    return _within_limit(text, "waiver")


def with_question(ledger: Ledger, card: Card, question: str) -> str:
    """Marks the card as blocked, with this question in place of an earlier one."""
    index = ledger.cards.index(card)
    lines = split_lines(ledger.text)
    lines[card.line - 1] = _rewrite(lines[card.line - 1], card, "?", "")
    blocked = without_reason(parse("".join(lines)), index)
    words = question if says_something(question) else _NO_QUESTION
    return _within_limit(with_field(blocked, index, "blocked", words, lambda written: written.reason), "question")


def _within_limit(text: str, added: str) -> str:
    if len(text.encode()) > MOST_LEDGER_BYTES:
        raise FableError(f"{LEDGER}: the {added} would take it past 1 MiB; move finished rounds to another file")
    return text


def _rewrite(line: str, card: Card, mark: str, evidence: str) -> str:
    mark_start, mark_end, text_end = card.columns
    text = _OUR_EVIDENCE.sub("", line[mark_end:text_end])
    return line[:mark_start] + mark + text + evidence + line[text_end:]
