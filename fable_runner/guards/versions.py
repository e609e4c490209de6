"""Parses the versions of the ledger that a turn has logged, and follows its cards through them."""

import marshal
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import cached_property
from typing import NamedTuple

from fable_runner.errors import FableError
from fable_runner.guards.facts import Outline, Promised, SawLedger, Stamp
from fable_runner.guards.log import Log
from fable_runner.guards.turn import Turn
from fable_runner.ledger.compare import Breach, Promise, SuiteBreach, breaches, note, suite_breach, with_new_names
from fable_runner.ledger.model import Card, CardKey, Ledger, Mark
from fable_runner.ledger.parse import parse
lazy from fable_runner.guards.start_keeping import at_twins
lazy from fable_runner.proof.current import HOOK_SECONDS, ProjectFiles, note_cards
lazy from fable_runner.proof.standing import Files, Round, assess
lazy from fable_runner.proof.store import read_proofs


class WatchedSuite(NamedTuple):
    command: str  # as it was first seen
    was_final: bool  # no card was open in the last version that had it


class Watched(NamedTuple):
    promises: Sequence[Promise] = ()
    # The cards of finished rounds in the latest version. They promise nothing unless they are reopened.
    finished: frozenset[tuple[CardKey, str | None]] = frozenset()
    suite: WatchedSuite | None = None


def follow(watched: Watched, cards: Sequence[Card], may_go: Callable[[Promise], bool]) -> Watched:
    """Takes in the next version. `may_go` is asked once about each ticked card that has gone, and its answer stands."""
    promising = _promising(watched, cards)
    promises = note(with_new_names(watched.promises, promising), promising)
    cleared = _ticked_and_gone(promises, promising)
    kept = []
    for promise in promises:
        if promise not in cleared:
            kept.append(promise)
        elif not may_go(promise):
            kept.append(promise._replace(ticked=False))  # its tick was not proved, so it went unfinished
    return watched._replace(promises=kept)


def _promising(watched: Watched, cards: Sequence[Card]) -> list[Card]:
    return [card for card in cards if card.mark is Mark.OPEN or (card.key, card.command) not in watched.finished]


def follow_suite(watched: Watched, ledger: Ledger, passes_now: Callable[[str], bool]) -> Watched:
    """Takes in the version that `follow` has just seen. A SUITE may go once it has passed on a closed round."""
    suite = watched.suite
    is_final = not ledger.open_cards
    if suite and not suite_breach(suite.command, ledger.suite):
        return watched._replace(suite=suite._replace(was_final=is_final))
    if suite and not (suite.was_final and passes_now(suite.command)):
        return watched._replace(suite=suite._replace(was_final=False))
    in_round = [card for card in ledger.cards if not card.mark.is_set_aside]
    is_unfinished = any((card.key, card.command) not in watched.finished for card in in_round)
    return watched._replace(suite=WatchedSuite(ledger.suite, is_final) if ledger.suite and is_unfinished else None)


def _ticked_and_gone(promises: Sequence[Promise], cards: Sequence[Card]) -> set[Promise]:
    """`breaches` knows a deleted card from a renamed one, and asks about just the deleted ones."""
    gone = set()

    def collect(promise: Promise) -> bool:
        if promise.ticked:
            gone.add(promise)
        return True

    keys = {card.key for card in cards}
    if any(promise.ticked and promise.key not in keys for promise in promises):
        breaches(promises, cards, may_go=collect)
    return gone


def broken_promises(turn: Turn, ledger: Ledger) -> list[Breach]:
    """`ledger` has been noted, so the cards that were free to go are no longer among the promises."""
    if turn.version == 1:
        return []
    watched = _unpack(turn.last(Promised))
    return breaches(watched.promises, _promising(watched, ledger.cards), may_go=lambda _promise: False)


def broken_suite(turn: Turn, ledger: Ledger) -> SuiteBreach | None:
    promised = turn.last(Promised)
    if promised is None or promised.suite is None:
        return None
    return suite_breach(WatchedSuite(*promised.suite).command, ledger.suite)


def note_ledger(log: Log, stamp: Stamp, current: Round) -> None:
    """For a hook that has read the round itself, which is then not parsed or fingerprinted twice."""
    seen = log.turn.last(SawLedger)
    if seen is None or seen.text != current.ledger.text:
        log.append(SawLedger(log.turn.version + 1, stamp, current.ledger.text))
    if log.turn.unparsed:
        parse_versions(log, current)


def parse_versions(log: Log, current: Round | None = None) -> None:
    turn = log.turn
    watched = _unpack(turn.last(Promised))
    outlines = []
    for seen in turn.unparsed:
        if seen.text is None:
            outlines.append(Outline(seen.version, readable=False, has_open_card=False, paused=False, routing=""))
            continue
        ledger = current.ledger if current and current.ledger.text == seen.text else parse(seen.text)
        judge = _Judge(log.root, ledger, current.files if current else None)
        # A card that this turn has promised stays so, even if its round has been finished meanwhile.
        promised = {(promise.key, promise.command) for promise in watched.promises}
        watched = watched._replace(finished=judge.finished_cards() - promised)
        watched = follow(watched, ledger.cards, judge.may_go)
        watched = follow_suite(watched, ledger, judge.passes_now)
        outlines.append(Outline(seen.version, True, bool(ledger.open_cards), bool(ledger.paused), ledger.routing))
        judge.note_twins(turn.began.turn_id)
        if seen.version == turn.version:
            judge.note_cards()
    log.append(_pack(watched), *outlines)


class _Judge:
    """Asks the round about one version."""

    def __init__(self, root: str, ledger: Ledger, files: Files | None) -> None:
        self._root = root
        self._ledger = ledger
        self._files = files

    @cached_property
    def _round(self) -> Round:
        return assess(
            self._ledger, read_proofs(self._root), self._files or ProjectFiles(self._root, seconds=HOOK_SECONDS)
        )

    def may_go(self, promise: Promise) -> bool:
        try:
            return self._round.may_go(promise)
        except FableError, OSError:  # what cannot be checked is not proved
            return False

    def passes_now(self, command: str) -> bool:
        try:
            return self._round.passes_now(command)
        except FableError, OSError:
            return False

    def finished_cards(self) -> frozenset[tuple[CardKey, str | None]]:
        if len(self._ledger.open_cards) == len(self._ledger.cards):
            return frozenset()
        try:
            sealed = set(filter(self._round.is_sealed, self._ledger.cards))
        except FableError, OSError:  # the Stop guard reports it
            return frozenset()
        return frozenset((card.key, card.command) for card in sealed)

    def note_twins(self, turn_id: str) -> None:
        """For the open cards that have the title of a finished one."""
        if not self._ledger.open_cards:
            return
        with suppress(FableError, OSError):  # the Stop guard reports it
            finished = {each.key.title for each in self._round.proofs.seal.cards}
            if twins := [card for card in self._ledger.open_cards if card.title in finished]:
                at_twins(self._root, turn_id, twins)

    def note_cards(self) -> None:
        """The turn may be interrupted, and then no Stop sees what it reopened, or on which branch it wrote."""
        with suppress(FableError, OSError):
            note_cards(self._root, self._round)


def _pack(watched: Watched) -> Promised:
    promises = [(*promise.key, *promise[1:]) for promise in watched.promises]
    finished = [(*key, command) for key, command in watched.finished]
    suite = (watched.suite.command, watched.suite.was_final) if watched.suite else None
    return Promised(marshal.dumps((promises, finished)), suite)


def _unpack(fact: Promised | None) -> Watched:
    if fact is None:
        return Watched()
    promises, finished = marshal.loads(fact.packed)
    return Watched(
        [Promise(CardKey(own_id, title), *rest) for own_id, title, *rest in promises],
        frozenset((CardKey(own_id, title), command) for own_id, title, command in finished),
        WatchedSuite(*fact.suite) if fact.suite else None,
    )
