"""What a turn leaves wrong: the round's own needs, and the promises that the turn broke."""

import zlib
from collections.abc import Sequence, Set
from typing import NamedTuple

from fable_runner.errors import FableError
from fable_runner.guards.doubts import name_of
from fable_runner.guards.facts import UNKNOWN_FILES, Snapshot
from fable_runner.ledger.compare import Breach, SuiteBreach
from fable_runner.ledger.model import Card, Ledger, Mark, Problem
from fable_runner.proof.standing import Action, Need, Round
from fable_runner.proof.store import Comparison

_TOLD_ONCE = (Need.MEND_LEDGER, Need.ANSWER_DOUBT)
_BLOCKED = "left blocked"


class Findings(NamedTuple):
    current: Round
    breaches: Sequence[Breach] = ()
    told: Set[str] = frozenset()  # a breach, a misread line or a doubt holds only once
    suite_breach: SuiteBreach | None = None
    # While the round may rest, these are the cards that the turn found closed and left so. Otherwise None.
    at_rest: Set[Card] | None = None
    left_blocked: Sequence[Card] = ()  # although the turn changed files

    @property
    def new_breaches(self) -> list[str]:
        vanished_first = sorted(self.breaches, key=lambda breach: breach.card is not None)
        texts = [str(breach) for breach in (self.suite_breach, *vanished_first) if breach]
        return [text for text in texts if text not in self.told]

    @property
    def new_problems(self) -> list[Problem]:
        return [problem for problem in self.current.hidden if problem.message not in self.told]

    @property
    def new_doubts(self) -> list[tuple[Card, Comparison]]:
        doubts = [(card, self.current.doubt(card)) for card in self.current.doubted]
        return [(card, doubt) for card, doubt in doubts if doubt and name_of(doubt) not in self.told]

    @property
    def to_tell_once(self) -> list[str]:
        problems = [problem.message for problem in self.new_problems]
        doubts = [name_of(doubt) for _, doubt in self.new_doubts]
        return self.new_breaches or problems or doubts or ([_BLOCKED] if self.asks_about_blocked_cards else [])

    @property
    def asks_about_blocked_cards(self) -> bool:
        """It comes last, since the work that is still to do may end in reopening them."""
        return bool(self.left_blocked) and _BLOCKED not in self.told and not self.action

    @property
    def action(self) -> Action | None:
        """The most pressing of the needs that hold a turn again and again."""
        actions = (action for action in self.current.actions if action.need not in _TOLD_ONCE)
        return next(filter(None, map(self._unless_it_may_rest, actions)), None)

    def _unless_it_may_rest(self, action: Action) -> Action | None:
        """Work may wait, and so may checking again what an earlier turn proved. A false tick may not."""
        if self.at_rest is None or action.need is Need.EXPLAIN:
            return action
        ticked = [card for card in action.cards if card.mark is Mark.DONE]
        unproved = [card for card in ticked if not (card in self.at_rest and self.current.was_verified(card))]
        return Action(action.need, unproved) if unproved else None

    @property
    def call_for_a_hold(self) -> bool:
        return bool(self.to_tell_once or self.action)


def digest_of(ledger: Ledger) -> str:
    return str(zlib.crc32(ledger.text.encode()))


def snapshot_of(current: Round) -> Snapshot:
    try:
        files = current.files.fingerprint
    except FableError, OSError:  # open cards can be held without it
        files = UNKNOWN_FILES
    return digest_of(current.ledger), files
