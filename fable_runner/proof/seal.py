"""Which round each card belongs to: a finished one, or the open one of some branch.

It is under CODEX_HOME, where a model cannot write, and it does not expire.
"""

import json
import os
import zlib
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from itertools import chain
from typing import Any, NamedTuple

from fable_runner import places
from fable_runner.errors import FableError
from fable_runner.ledger.cards import as_read_now
from fable_runner.ledger.compare import is_mended_title
from fable_runner.ledger.model import STAMP_END, Card, CardKey, Mark
from fable_runner.system.files import read_bytes, write_atomic
from fable_runner.system.lock import Lock
from fable_runner.system.memory import Memory, project_name

VERSION = 1
MOST_ABSENT = 1000  # cards that the ledger does not have now; another branch's ledger may
_EARLIER_NAME = "seal"  # in the memory that expires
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
    words: str = ""  # a digest of its reason or evidence, if it has no stamp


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
    present = {card.key for card in cards}
    by_title, by_id = defaultdict(list), defaultdict(list)
    for each in (each for each in seal.cards if each.key not in present):
        own_id, title = _key_today(each)
        by_title[title, each.command, each.mark, each.stamp].append(each)
        by_id[own_id, each.command, each.mark, each.stamp].append(each)
    found = {}
    for card in cards:
        for stamp in (stamp_of(card), None):
            check = (card.command, card.mark, stamp)
            renumbered = by_title[card.title, *check]
            same_id = by_id[card.key.own_id, *check]
            mended = (each for each in same_id if is_mended_title(_key_today(each).title, card.title))
            if sealed := by_name.get((card.key, *check)) or next(chain(renumbered, mended), None):
                found[card] = sealed
                break
    # With no stamp, a card is known by its words, or else by the rest of its round. A later round may reuse a title.
    rounds = {each.at for card, each in found.items() if each.stamp != "" or each.words == _words_of(card)}
    found = {card: each for card, each in found.items() if each.at in rounds}
    return _with_unlisted(cards, found) | found


def _words_of(card: Card) -> str:
    words = card.reason if card.mark.is_set_aside else card.evidence
    return f"{zlib.crc32(words.encode()):08x}" if words and not stamp_of(card) else ""


def _key_today(sealed: Sealed) -> CardKey:
    """An earlier release split ids and titles otherwise."""
    return as_read_now(sealed.key) if sealed.stamp is None else sealed.key


def _with_unlisted(cards: Iterable[Card], found: dict[Card, Sealed]) -> dict[Card, Sealed]:
    """Earlier releases listed only those cards of a round that were ticked and had a command."""
    listed = next((each for each in found.values() if each.stamp is None), None)
    if listed is None:
        return {}
    unlisted = [card for card in cards if card.mark is Mark.DEFERRED or (card.mark is Mark.DONE and not card.command)]
    return dict.fromkeys(unlisted, listed)


def seal_of(card: Card, at: float, branch: str) -> Sealed:
    return Sealed(card.key, card.command, card.mark, stamp_of(card), at, branch, _words_of(card))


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


def seal_path(root: str) -> str:
    return os.path.join(places.private("seals", project_name(root)), "seal.json")


def read_seal(root: str) -> Seal:
    """A damaged one seals nothing, so its cards only have to be verified again."""
    path = seal_path(root)
    try:
        if not os.path.exists(path):
            return _read_earlier(root)
        stored = json.loads(read_bytes(path))
        if stored["version"] > VERSION:
            raise FableError(f"{path} was written by a newer fable-mode; update this one")
        return Seal(list(map(_decode_card, stored["cards"])), dict(map(_decode_home, stored["homes"])))
    except LookupError, TypeError, ValueError, OSError:
        return NO_SEAL


def _read_earlier(root: str) -> Seal:
    memory = Memory(root)
    stored = memory.load(_EARLIER_NAME)
    listed = [(CardKey(own_id, title), command) for own_id, title, command in stored if own_id != _SUITE_ID]
    if not listed:
        return NO_SEAL
    at = os.path.getmtime(memory.path(_EARLIER_NAME))
    return Seal([Sealed(key, command, at=at) for key, command in listed])


def change_seal(root: str, change: Callable[[Seal], Seal]) -> None:
    """If it cannot be written, the cards only have to be verified again."""
    path = seal_path(root)
    folder = os.path.dirname(path)
    with suppress(FableError, OSError):
        os.makedirs(folder, 0o700, exist_ok=True)
        with Lock(os.path.join(folder, "lock"), _LOCK_SECONDS):
            seal = change(read_seal(root))
            stored = {
                "version": VERSION,
                "cards": list(map(_encode_card, seal.cards)),
                "homes": [_encode_home(name, home) for name, home in seal.homes.items()],
            }
            write_atomic(path, json.dumps(stored).encode() + b"\n", 0o600)
            Memory(root).forget(_EARLIER_NAME)


def _encode_card(sealed: Sealed) -> dict[str, Any]:
    return {
        "id": sealed.key.own_id,
        "title": sealed.key.title,
        "command": sealed.command,
        "mark": sealed.mark.value,
        "stamp": sealed.stamp,
        "at": sealed.at,
        "branch": sealed.branch,
        "words": sealed.words,
    }


def _decode_card(stored: dict[str, Any]) -> Sealed:
    return Sealed(
        key=CardKey(str(stored["id"]), str(stored["title"])),
        command=stored["command"],
        mark=Mark(stored["mark"]),
        stamp=stored["stamp"],
        at=float(stored["at"]),
        branch=str(stored["branch"]),
        words=str(stored["words"]),
    )


def _encode_home(name: CardName, home: Home) -> dict[str, Any]:
    title, command = name
    return {
        "title": title,
        "command": command,
        "branch": home.branch,
        "since": home.since,
        "merged_from": home.merged_from,
        "merged_at": home.merged_at,
    }


def _decode_home(stored: dict[str, Any]) -> tuple[CardName, Home]:
    home = Home(str(stored["branch"]), float(stored["since"]), str(stored["merged_from"]), str(stored["merged_at"]))
    return (stored["title"], stored["command"]), home
