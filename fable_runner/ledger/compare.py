"""What became of the cards that were seen earlier. Stop, `verify` and the runner all follow cards by this rule."""

from bisect import bisect_left
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import NamedTuple

from fable_runner.ledger.exit_status import only_drops_masking
from fable_runner.ledger.model import Card, CardKey, Mark
from fable_runner.text import clip, closest, plain


class Promise(NamedTuple):
    """A card's check as it was first seen, and its tick as it was last seen."""

    key: CardKey
    command: str | None
    acceptance: str = ""  # as written, for a card with no command
    ticked: bool = False
    first_seen: int = 0  # equal for cards that appeared together


class Breach(NamedTuple):
    promise: Promise
    card: Card | None  # what stands in its place, with another check; None if it vanished

    def __str__(self) -> str:
        if self.card is None:
            return f"card {self.promise.key.label} vanished"
        command = self.promise.command
        was = f"`{clip(plain(command), 90)}`" if command else clip(plain(self.promise.acceptance), 90)
        return f"acceptance changed on {self.card.id} (was {was})"


class SuiteBreach(NamedTuple):
    was: str
    now: str | None

    @property
    def what(self) -> str:
        return "SUITE changed" if self.now else "SUITE removed"

    def __str__(self) -> str:
        return f"{self.what} (was `{clip(plain(self.was), 90)}`)"


def suite_breach(promised: str | None, now: str | None) -> SuiteBreach | None:
    """`promised` is the SUITE that an unfinished round was first seen with."""
    if not promised or (now and _is_same_check(promised, now)):
        return None
    return SuiteBreach(promised, now)


def _is_same_check(before: str, after: str) -> bool:
    return after == before or only_drops_masking(before, after)


def is_mended_title(before: str, after: str) -> bool:
    return bool(closest(after, [before], 0.8))


def promise_of(card: Card, first_seen: int = 0) -> Promise:
    return Promise(card.key, card.command, card.acceptance, card.mark is Mark.DONE, first_seen)


def note(promises: Sequence[Promise], cards: Sequence[Card]) -> list[Promise]:
    """The promises, once `cards` have been seen too."""
    moment = max((promise.first_seen for promise in promises), default=-1) + 1
    noted = dict(zip(_told_apart(promise.key for promise in promises), promises, strict=True))
    for name, card in zip(_told_apart(card.key for card in cards), cards, strict=True):
        seen = promise_of(card, moment)
        if earlier := noted.get(name):
            command = earlier.command or seen.command
            acceptance = earlier.acceptance or seen.acceptance
            seen = Promise(card.key, command, acceptance, seen.ticked, earlier.first_seen)
        noted[name] = seen
    return list(noted.values())


def _told_apart(keys: Iterable[CardKey]) -> Iterator[tuple[CardKey, int]]:
    """Cards with no id may share a title, so each is numbered among its namesakes."""
    seen: Counter[CardKey] = Counter()
    for key in keys:
        seen[key] += 1
        yield key, seen[key]


class Successors:
    """Finds the card that a promise has become, though it was renumbered or reworded."""

    def __init__(self, promises: Sequence[Promise], cards: Sequence[Card]) -> None:
        self._first_seen = {promise.key: promise.first_seen for promise in promises}
        self._unchanged = {(card.key, card.command): card for card in cards}
        self._by_key = {card.key: card for card in cards}
        self._by_title = sorted(cards, key=_title)
        self._by_command = {card.command: card for card in cards if card.command and not card.key.own_id}
        ids_by_title = defaultdict(set)
        for promise in promises:
            ids_by_title[promise.key.title].add(promise.key.own_id)
        # A card that moved up into a deleted card's number does not stand in for it.
        self._by_id = {card.key.own_id: card for card in cards if ids_by_title[card.title] <= {card.key.own_id}}

    def find(self, promise: Promise) -> Card | None:
        if card := self._unchanged.get((promise.key, promise.command)) or self._by_key.get(promise.key):
            return card
        for card in self._lookalikes(promise):
            # Two cards that appeared together are different cards, so neither is a rename of the other.
            if self._first_seen.get(card.key) != promise.first_seen:
                return card
        return None

    def find_intact(self, promise: Promise) -> Card | None:
        """The card, if a run of the promised command still speaks for it."""
        card = self.find(promise)
        return card if card and card.command == promise.command else None

    def _lookalikes(self, promise: Promise) -> Iterator[Card]:
        own_id, title = promise.key
        at = bisect_left(self._by_title, title, key=_title)
        for card in self._by_title[at : at + 1]:
            has_grown = not own_id and card.title.startswith(title)
            if card.title == title or has_grown:
                yield card
        renamed = self._by_id.get(own_id) if own_id else self._by_command.get(promise.command or "")
        if renamed:
            yield renamed


def _title(card: Card) -> str:
    return card.title


def with_new_names(promises: Sequence[Promise], cards: Sequence[Card]) -> list[Promise]:
    """A card that was renamed and kept its check takes its promise along, so that proving it settles both names."""
    present = {card.key for card in cards}
    taken = {promise.key for promise in promises}
    if taken <= present or present <= taken:
        return list(promises)
    successors = Successors(promises, cards)
    renamed = []
    for promise in promises:
        card = successors.find(promise)
        if card and card.key not in taken and _keeps(card, promise):
            taken.add(card.key)
            renamed.append(promise._replace(key=card.key))
        else:
            renamed.append(promise)
    return renamed


def breaches(promises: Sequence[Promise], cards: Sequence[Card], may_go: Callable[[Promise], bool]) -> list[Breach]:
    """The cards that vanished or whose check changed. `may_go` says which are proved, and so may be cleared away."""
    successors = Successors(promises, cards)
    found = []
    for promise in promises:
        card = successors.find(promise)
        if card and _keeps(card, promise):
            continue
        was_cleared = card is None or _may_be_new(card, promise)
        if not (was_cleared and may_go(promise)):
            found.append(Breach(promise, card))
    # A card that was renamed before it went has made a promise under each name.
    return list({_subject(breach): breach for breach in found}.values())


def _may_be_new(card: Card, promise: Promise) -> bool:
    """A new round may give a cleared card's id to another card, or its title to an open one."""
    if card.title != promise.key.title:
        return True
    return card.key != promise.key and card.mark is Mark.OPEN


def _keeps(card: Card, promise: Promise) -> bool:
    if promise.command and card.command:
        return _is_same_check(promise.command, card.command)
    if promise.command:
        return False
    return bool(card.command) or promise.acceptance in ("", card.acceptance)


def _subject(breach: Breach) -> int | str:
    if breach.card:
        return breach.card.line
    return breach.promise.key.own_id or breach.promise.key.title
