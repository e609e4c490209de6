"""Which snapshot each card of a session starts from. Hooks write this, and `verify` reads it."""

import json
import os
import time
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from fable_runner import places
from fable_runner.ledger.compare import Promise, Successors
from fable_runner.ledger.model import Card, CardKey, Mark
from fable_runner.proof.listing import Listing
from fable_runner.proof.snapshots import Snapshot, changes, written_at
from fable_runner.spare import read_file
from fable_runner.system.memory import Memory
from fable_runner.text import closest

_MEMORY = "starts"
_MOST_RUNS = 20
_ALIKE = 0.8


class Edit(NamedTuple):
    """A file as the person left it between two turns."""

    content: str
    seen_at: float


class Binding(NamedTuple):
    # The card as it was last seen.
    key: CardKey
    command: str | None
    ticked: bool
    evidence: str
    written_protect: tuple[str, ...]
    # What stays with it.
    start: Snapshot | None = None
    protect: tuple[str, ...] = ()  # every pattern that it has had, unless the person took it off
    edits: Mapping[str, Edit] = {}
    adopted: Mapping[
        str, str
    ] = {}  # in place of the start's contents: the person's, where the card had changed nothing
    is_finished: bool = False  # its round is over
    is_away: bool = False  # a hook last saw the files of a branch that lacks its work

    def seen_as(self, card: Card) -> Binding:
        protect = tuple(dict.fromkeys([*self.protect, *card.protect]))
        return Binding(*_sight(card), self.start, protect, self.edits, self.adopted, self.is_finished, self.is_away)


class OpenTurn(NamedTuple):
    turn_id: str
    start: Snapshot


class Bindings(NamedTuple):
    cards: Sequence[Binding] = ()
    turns: Mapping[str, OpenTurn] = {}  # by session
    latest: Snapshot | None = None  # the files as a hook last saw them
    noted_at: float = 0


def bind(card: Card, start: Snapshot | None) -> Binding:
    if start and card.mark is Mark.DONE and card.title in start.done:
        start = None
    return Binding(*_sight(card), start, card.protect)


def edits_before(moment: float, top: str, seen: Listing, now: Listing) -> dict[str, Edit]:
    """For a turn that no prompt began, so that only the files' times show what the person had changed."""
    changed = changes(seen, now)
    earlier = [path for path in changed if written_at(os.path.join(top, path)) < moment]
    return {path: Edit(changed[path][1], min(moment, time.time())) for path in earlier}


def _sight(card: Card) -> tuple[CardKey, str | None, bool, str, tuple[str, ...]]:
    return card.key, card.command, card.mark is Mark.DONE, card.evidence, card.protect


def follow(bindings: Sequence[Binding], cards: Sequence[Card]) -> dict[Card, Binding]:
    """The binding of each card that has one, though it was renumbered or reworded, or got another command."""
    names = {(card.key, card.command) for card in cards}
    # Another branch's card may have the same id.
    bindings = [binding for binding in bindings if not binding.is_away or (binding.key, binding.command) in names]
    promises = [Promise(binding.key, binding.command) for binding in bindings]
    successors = Successors(promises, cards)
    by_key = {binding.key: binding for binding in bindings}
    found = {card: by_key[card.key] for card in cards if card.key in by_key}
    present = {card.key for card in cards}
    gone: dict[str | None, Binding] = {}
    for promise, binding in zip(promises, bindings, strict=True):
        if binding.key in present:
            continue
        if card := successors.find(promise):
            found.setdefault(card, binding)
        if binding.command and not binding.ticked:
            gone.setdefault(binding.command, binding)
    # An open card that was split, or given both a new number and a new title, may have had work done on it.
    found = {card: gone[card.command] for card in cards if card.command in gone} | found
    return {card: binding for card, binding in found.items() if _is_the_same_card(binding, card)}


def _is_the_same_card(binding: Binding, card: Card) -> bool:
    """A new round may give a ticked card's id and command to another card."""
    if not binding.ticked:
        return True
    is_ticked = card.mark is Mark.DONE
    if is_ticked and (card.key == binding.key or card.evidence == binding.evidence):
        return True
    return not binding.is_finished and bool(closest(card.title, [binding.key.title], _ALIKE))


class RunPlans:
    """A run's work on a card is no part of any turn, and may lie before the card's snapshot."""

    def __init__(self, root: str) -> None:
        runs = os.path.join(root, places.RUNS)
        names = sorted(os.listdir(runs))[-_MOST_RUNS:] if os.path.isdir(runs) else []
        folders = [os.path.join(runs, name) for name in names]
        self._plans = [read_file(os.path.join(each, "plan.json")) or b"" for each in folders if os.path.isdir(each)]

    def mention(self, key: CardKey) -> bool:
        """It goes by the title alone, which a plan of any version has. A mistake only costs a comparison."""
        return any(json.dumps(key.title).encode() in plan for plan in self._plans)


def read_bindings(root: str) -> Bindings:
    stored = Memory(root).load(_MEMORY)
    try:
        snapshots = [Snapshot(*each) for each in stored["snapshots"]]
        by_time: dict[float | None, Snapshot] = {snapshot.at: snapshot for snapshot in snapshots}
        return Bindings(
            cards=[_decode(each, by_time) for each in stored["cards"]],
            turns={session: OpenTurn(turn_id, by_time[at]) for session, (turn_id, at) in stored["turns"].items()},
            latest=by_time.get(stored["latest"]),
            noted_at=stored["noted_at"],
        )
    except LookupError, TypeError, ValueError:
        return Bindings()


def write_bindings(root: str, bindings: Bindings) -> None:
    stored = {
        "snapshots": list(map(tuple, snapshots_in(bindings))),
        "cards": list(map(_encode, bindings.cards)),
        "turns": {session: (turn.turn_id, turn.start.at) for session, turn in bindings.turns.items()},
        "latest": bindings.latest and bindings.latest.at,
        "noted_at": bindings.noted_at,
    }
    if not Memory(root).save(_MEMORY, stored):
        forget_bindings(root)


def forget_bindings(root: str) -> None:
    Memory(root).forget(_MEMORY)


def snapshots_in(bindings: Bindings) -> list[Snapshot]:
    starts = [each.start for each in bindings.cards] + [turn.start for turn in bindings.turns.values()]
    return list({snapshot.at: snapshot for snapshot in [*starts, bindings.latest] if snapshot}.values())


def _encode(binding: Binding) -> dict[str, Any]:
    return binding._asdict() | {
        "key": tuple(binding.key),
        "start": binding.start and binding.start.at,
        "edits": {path: tuple(edit) for path, edit in binding.edits.items()},
    }


def _decode(stored: dict[str, Any], snapshots: Mapping[float | None, Snapshot]) -> Binding:
    return Binding(**stored)._replace(
        key=CardKey(*stored["key"]),
        start=snapshots.get(stored["start"]),
        edits={path: Edit(*edit) for path, edit in stored["edits"].items()},
    )
