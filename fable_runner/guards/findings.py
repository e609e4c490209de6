"""What a turn leaves wrong: the round's own needs, and the promises that the turn broke."""

import zlib
from collections.abc import Sequence, Set
from typing import NamedTuple

from fable_runner.errors import FableError
from fable_runner.guards.facts import UNKNOWN_FILES, Snapshot
from fable_runner.guards.turn import Turn
from fable_runner.ledger.compare import Breach
from fable_runner.ledger.model import Ledger, Mark, Problem
from fable_runner.proof.standing import Action, Need, Round


class Findings(NamedTuple):
    current: Round
    breaches: Sequence[Breach] = ()
    told: Set[str] = frozenset()  # a breach or a misread line holds a turn only once

    @property
    def new_breaches(self) -> list[str]:
        vanished_first = sorted(self.breaches, key=lambda breach: breach.card is not None)
        return [text for text in map(str, vanished_first) if text not in self.told]

    @property
    def new_problems(self) -> list[Problem]:
        return [problem for problem in self.current.hidden if problem.message not in self.told]

    @property
    def to_tell_once(self) -> list[str]:
        return self.new_breaches or [problem.message for problem in self.new_problems]

    @property
    def action(self) -> Action | None:
        """The most pressing of the needs that hold a turn again and again."""
        return next((action for action in self.current.actions if action.need is not Need.MEND_LEDGER), None)

    @property
    def call_for_a_hold(self) -> bool:
        return bool(self.to_tell_once or self.action)


def seal_counts(turn: Turn, ledger: Ledger) -> bool:
    """A turn that opens a card, or finishes one that was set aside, has begun a new round."""
    if turn.saw_open_card:
        return False
    if not turn.began.prompted:
        return True
    found = turn.found
    return found is not None and found.sealed and count_unticked(ledger) >= found.unticked


def count_unticked(ledger: Ledger) -> int:
    return sum(card.mark is not Mark.DONE for card in ledger.cards)


def digest_of(ledger: Ledger) -> str:
    return str(zlib.crc32(ledger.text.encode()))


def snapshot_of(current: Round) -> Snapshot:
    try:
        files = current.files.fingerprint
    except (FableError, OSError):  # open cards can be held without it
        files = UNKNOWN_FILES
    return digest_of(current.ledger), files
