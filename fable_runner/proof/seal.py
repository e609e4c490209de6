"""Which round each card belongs to: a finished one, or the open one of some branch.

It is under CODEX_HOME, where a model cannot write, and it does not expire.
"""

import os
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from typing import NamedTuple

from fable_runner import places
from fable_runner.errors import FableError
from fable_runner.ledger.cards import as_read_now
from fable_runner.ledger.compare import is_mended_title
from fable_runner.ledger.model import STAMP_END, Card, CardKey, Mark
from fable_runner.system.lock import Lock
from fable_runner.system.memory import Memory, project_name

MOST_ABSENT = 1000  # cards that the ledger does not have now; another branch's ledger may
_NAME = "seal"
_SUITE_ID = "SUITE:"  # earlier releases sealed the suite too
_LOCK_SECONDS = 2


class Sealed(NamedTuple):
    """A card of a finished round."""

    key: CardKey
    command: str | None
    mark: Mark = Mark.DONE
    stamp: str | None = None  # tells it from a later card with the same words; None if an earlier release sealed it
    at: float = 0
    branch: str = ""


class Home(NamedTuple):
    """Where the work of an unfinished card is."""

    branch: str
    since: float
    merged_from: str = ""  # its earlier home, if a merge brought it here
    merged_at: str = ""  # this branch's commit at that time


CardName = tuple[str, str | None]  # a title and a command, since a card may get another number


class Seal(NamedTuple):
    cards: Sequence[Sealed] = ()  # oldest first
    homes: Mapping[CardName, Home] = {}


NO_SEAL = Seal()


def stamp_of(card: Card) -> str:
    """The time in the evidence that we wrote, if it has any."""
    before, found, _ = card.evidence.partition(STAMP_END)
    return before.rpartition(" ")[2] if found else ""


def find_sealed(seal: Seal, cards: Sequence[Card]) -> dict[Card, Sealed]:
    """A card stays sealed through a new number or a mended title."""
    by_name = {(each.key, each.command, each.mark, each.stamp): each for each in seal.cards}
    by_check = defaultdict(list)
    for each in seal.cards:
        by_check[each.command, each.mark, each.stamp].append(each)
    present = {card.key for card in cards}
    found = {}
    for card in cards:
        for stamp in (stamp_of(card), None):
            check = (card.command, card.mark, stamp)
            renamed = (each for each in by_check[check] if each.key not in present and _has_become(each, card))
            if sealed := by_name.get((card.key, *check)) or next(renamed, None):
                found[card] = sealed
                break
    return _with_unlisted(cards, found) | found


def _has_become(sealed: Sealed, card: Card) -> bool:
    """An earlier release split ids and titles otherwise."""
    own_id, title = as_read_now(sealed.key) if sealed.stamp is None else sealed.key
    return title == card.title or (own_id == card.key.own_id and is_mended_title(title, card.title))


def _with_unlisted(cards: Iterable[Card], found: dict[Card, Sealed]) -> dict[Card, Sealed]:
    """Earlier releases listed only those cards of a round that were ticked and had a command."""
    listed = next((each for each in found.values() if each.stamp is None), None)
    if listed is None:
        return {}
    unlisted = [card for card in cards if card.mark is Mark.DEFERRED or (card.mark is Mark.DONE and not card.command)]
    return dict.fromkeys(unlisted, listed)


def seal_of(card: Card, at: float, branch: str) -> Sealed:
    return Sealed(card.key, card.command, card.mark, stamp_of(card), at, branch)


def as_seen(seal: Seal, cards: Sequence[Card], branch: str) -> Seal:
    """Brings the sealed cards up to date with the ledger. One that has another mark there leaves."""
    found = find_sealed(seal, cards)
    present = set(found.values())
    unsealed = {(card.key, card.command): card for card in cards if card not in found}
    absent = [each for each in seal.cards if each not in present and not _was_reopened(each, unsealed, branch)]
    renewed = [seal_of(card, each.at, each.branch) for card, each in found.items()]
    kept = dict.fromkeys([*absent[-MOST_ABSENT:], *renewed])
    return seal._replace(cards=sorted(kept, key=lambda each: (each.at, each.key)))


def _was_reopened(sealed: Sealed, unsealed: dict[tuple[CardKey, str | None], Card], branch: str) -> bool:
    card = unsealed.get((sealed.key, sealed.command))
    if card is None or card.mark is sealed.mark:
        return False
    # A tracked ledger may have the card from before its work, on another branch. That one has no stamp yet.
    return sealed.stamp is None or sealed.branch == branch or bool(stamp_of(card))


def _lasting(root: str) -> Memory:
    memory = Memory(root)
    memory.folder = places.private("seals", project_name(root))
    return memory


def read_seal(root: str) -> Seal:
    stored = _lasting(root).load(_NAME)
    try:
        if not stored:
            return _read_earlier(root)
        cards = [Sealed(CardKey(*key), command, Mark(mark), *rest) for key, command, mark, *rest in stored["cards"]]
        return Seal(cards, {name: Home(*home) for name, home in stored["homes"].items()})
    except (LookupError, TypeError, ValueError, OSError):
        return NO_SEAL


def _read_earlier(root: str) -> Seal:
    memory = Memory(root)
    listed = [(CardKey(own_id, title), command) for own_id, title, command in memory.load(_NAME) if own_id != _SUITE_ID]
    if not listed:
        return NO_SEAL
    at = os.path.getmtime(memory.path(_NAME))
    return Seal([Sealed(key, command, at=at) for key, command in listed])


def change_seal(root: str, change: Callable[[Seal], Seal]) -> None:
    """If it cannot be written, the cards only have to be verified again."""
    memory = _lasting(root)
    with suppress(FableError, OSError):
        os.makedirs(memory.folder, 0o700, exist_ok=True)
        with Lock(memory.path("lock"), _LOCK_SECONDS):
            seal = change(read_seal(root))
            cards = [(tuple(each.key), each.command, each.mark.value, *each[3:]) for each in seal.cards]
            homes = {name: tuple(home) for name, home in seal.homes.items()}
            if memory.save(_NAME, {"cards": cards, "homes": homes}):
                Memory(root).forget(_NAME)
