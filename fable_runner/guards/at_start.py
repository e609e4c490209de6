"""Tells the ticks and the questions that a turn found from those that it wrote."""

import zlib
from array import array

from fable_runner.guards.facts import FoundClosed
from fable_runner.guards.turn import Turn
from fable_runner.ledger.model import Card, Ledger, Mark


def closed_cards(ledger: Ledger) -> FoundClosed:
    closed = [card for card in ledger.cards if card.mark in (Mark.DONE, Mark.BLOCKED)]
    return FoundClosed(array("I", map(_digest, closed)).tobytes())


def as_found(turn: Turn, ledger: Ledger) -> set[Card]:
    """The cards that are ticked or blocked just as they were when the turn began."""
    found = turn.last(FoundClosed)
    digests = set(array("I", found.packed if found else b""))
    return {card for card in ledger.cards if _digest(card) in digests}


def _digest(card: Card) -> int:
    return zlib.crc32(repr((card.mark, card.key, card.command, card.evidence, card.reason)).encode())
