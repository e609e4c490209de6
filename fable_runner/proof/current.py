"""Gives the judge a real project: its ledger, its proofs and its files as they are now."""

import os
import time
from functools import cached_property

from fable_runner import places
from fable_runner.ledger.parse import read_ledger
from fable_runner.proof.branches import Branches
from fable_runner.proof.seal import MOST_ABSENT, CardName, Home, Seal, as_seen, change_seal, seal_of
from fable_runner.proof.standing import Round, assess
from fable_runner.proof.store import Objection, read_proofs
from fable_runner.system.deadline import Deadline
lazy from fable_runner.proof.fingerprint import look_at
lazy from fable_runner.proof.look import Look
lazy from fable_runner.proof.objections import differing

HOOK_SECONDS = 10  # for a look; Codex kills a hook after 30


class ProjectFiles:
    """Looks at the files when it is first asked, and keeps the answer. A finished round never asks."""

    def __init__(self, root: str, fingerprint: str | None = None, seconds: float | None = None) -> None:
        """Looking raises FableError once `seconds` have passed since the first question."""
        self.root = root
        self.branches = Branches(root, lambda: self.look)
        self._seconds = seconds
        self._known_fingerprint = fingerprint
        self._differing: dict[int, list[str]] = {}

    @cached_property
    def _deadline(self) -> Deadline:
        complaint = f"listing the project's files took over {self._seconds} s; add large folders to .gitignore"
        return Deadline(self._seconds, complaint)

    @cached_property
    def fingerprint(self) -> str:
        if self._known_fingerprint:
            return self._known_fingerprint
        return self.look.fingerprint

    @cached_property
    def look(self) -> Look:
        return look_at(self.root, self._deadline)

    def differing(self, objection: Objection) -> list[str]:
        if id(objection) not in self._differing:
            top = os.path.realpath(places.find_git_root(self.root) or self.root)
            self._differing[id(objection)] = differing(top, objection, self._deadline)
        return self._differing[id(objection)]


def current_round(root: str) -> Round:
    return assess(read_ledger(root), read_proofs(root), ProjectFiles(root))


def update_seal(root: str, current: Round) -> Round:
    """Finishes the round if its checks are done, and returns it as it stands then."""
    return _update(root, current, time.time() if current.checks_are_done else None)


def note_cards(root: str, current: Round) -> None:
    """Notes which cards were reopened, and which branch the unfinished ones are on. It finishes nothing."""
    _update(root, current, None)


def _update(root: str, current: Round, finished_at: float | None) -> Round:
    branches = current.files.branches
    earlier = current.proofs.seal
    if finished_at is None:
        joining, homes = [], _homes(current, branches)
    else:
        # Rounds are ordered by their times, and the clock may have been put back.
        at = max([finished_at, *(each.at + 0.001 for each in earlier.cards)])
        joining, homes = [seal_of(card, at, branches.current) for card in current.unfinished], {}
    present = {(card.title, card.command) for card in current.ledger.cards}
    waiting = {(card.title, card.command) for card in current.elsewhere}

    def change(seal: Seal) -> Seal:
        # A card that the ledger lacks has been deleted, unless it is in another branch's ledger.
        absent = [name for name, home in seal.homes.items() if name not in present and home.branch != branches.current]
        kept = {name: seal.homes[name] for name in [*absent[-MOST_ABSENT:], *(waiting & seal.homes.keys())]}
        return as_seen(Seal([*seal.cards, *joining], kept | homes), current.ledger.cards, branches.current)

    updated = change(earlier)
    if list(updated.cards) == list(earlier.cards) and updated.homes == earlier.homes:
        return current
    change_seal(root, change)
    return assess(current.ledger, current.proofs._replace(seal=updated), current.files)


def _homes(current: Round, branches: Branches) -> dict[CardName, Home]:
    """Of the round's own cards. A detached HEAD is no home, so there they keep the one that they have."""
    names = [(card.title, card.command) for card in current.unfinished]
    known = {name: current.proofs.seal.homes[name] for name in names if name in current.proofs.seal.homes}
    if not branches.current or not names:
        return known
    # They share one home, so that a round is never split between two branches.
    home = min(known.values(), key=lambda home: home.since, default=Home(branches.current, time.time()))
    return dict.fromkeys(names, home if home.branch == branches.current else branches.moved_here(home))
