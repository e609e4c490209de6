"""The one judge of "done": the ledger, set against the proofs and the files. It reads and writes nothing itself."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from enum import Enum, StrEnum, auto
from fnmatch import fnmatchcase
from functools import cached_property
from typing import NamedTuple, Protocol

from fable_runner.ledger.cards import as_read_now
from fable_runner.ledger.compare import Promise
from fable_runner.ledger.model import Card, CardKey, Ledger, Mark, Problem
from fable_runner.proof.store import Ground, Objection, Proofs, Seal
from fable_runner.text import closest, some_names

FAILED_VERDICT = "the verifier's verdict is fail"


class Standing(StrEnum):
    VERIFIED = "verified"
    STALE = "stale"
    SELF_REPORTED = "self-reported"
    OPEN = "open"
    DEFERRED = "deferred"
    BLOCKED = "blocked"


class Files(Protocol):
    """The project's files at one moment. Looking costs time, so they are asked only where the answer depends on it."""

    @property
    def fingerprint(self) -> str: ...

    def differing(self, objection: Objection) -> list[str]:
        """The protected files that are not as the objection expects."""


class Refusal(NamedTuple):
    """An objection that stands."""

    objection: Objection
    paths: Sequence[str] = ()

    def __str__(self) -> str:
        if self.objection.ground is Ground.VERDICT:
            return FAILED_VERDICT
        return protected_files_changed(self.paths)


def protected_files_changed(paths: Sequence[str]) -> str:
    return f"protected files changed: {some_names(list(paths))}"


class Need(Enum):
    """What an unproved round needs, most pressing first."""

    MEND_LEDGER = auto()
    ANSWER_OBJECTION = auto()
    FINISH_CARD = auto()
    VERIFY = auto()
    EXPLAIN = auto()


class Action(NamedTuple):
    need: Need
    cards: Sequence[Card] = ()  # for MEND_LEDGER, see `Round.hidden`


def assess(ledger: Ledger, proofs: Proofs, files: Files) -> "Round":
    return Round(ledger, proofs, files)


class Round:
    def __init__(self, ledger: Ledger, proofs: Proofs, files: Files) -> None:
        self.ledger = ledger
        self.proofs = proofs
        self.files = files

    def standing(self, card: Card) -> Standing:
        if card.mark is not Mark.DONE:
            return Standing(card.mark)
        if self.refusal(card):
            return Standing.STALE
        if not card.command:
            return Standing.SELF_REPORTED
        if self.passes_now(card.command):
            return Standing.VERIFIED
        return Standing.STALE

    def has_passed(self, command: str | None) -> bool:
        """Whether its latest run passed, on whatever files."""
        receipt = self.proofs.receipts.get(command or "")
        return receipt is not None and receipt.exit_code == 0

    def was_verified(self, card: Card) -> bool:
        """Whether it is verified, or was until files changed."""
        return card.mark is Mark.DONE and self.has_passed(card.command) and not self.refusal(card)

    def passes_now(self, command: str) -> bool:
        return self.has_passed(command) and self.proofs.receipts[command].fingerprint == self.files.fingerprint

    def refusal(self, card: Card) -> Refusal | None:
        return self._refusals.get(card.line)

    @cached_property
    def _refusals(self) -> dict[int, Refusal]:
        """By the card's line."""
        if not self.proofs.objections:
            return {}
        own = dict(self._own_refusals())
        shared: dict[int, Refusal] = {}
        for owner in self.ledger.cards:
            refusal = own.get(owner.line)
            if refusal and refusal.paths and not owner.mark.is_set_aside:
                shared |= {card.line: refusal for card in self.ledger.cards if _relies_on(card, refusal)}
        return shared | own

    def _own_refusals(self) -> Iterator[tuple[int, Refusal]]:
        by_name = defaultdict(list)
        for objection in self.proofs.objections:
            for name in objection.card:
                by_name[name].append(objection)
        for card in self.ledger.cards:
            for objection in (*by_name[card.key.own_id], *by_name[card.title]):
                if is_about(objection, card) and (refusal := self._if_standing(objection)):
                    yield card.line, refusal

    def _if_standing(self, objection: Objection) -> Refusal | None:
        if objection.ground is Ground.VERDICT:
            return Refusal(objection)
        paths = self.files.differing(objection)
        return Refusal(objection, paths) if paths else None

    def may_go(self, promise: Promise) -> bool:
        """Whether a card that was seen earlier is proved, so that deleting its line hides nothing."""
        if not promise.ticked:
            return False
        if any(each.card == promise.key and self._if_standing(each) for each in self.proofs.objections):
            return False
        return not promise.command or self.passes_now(promise.command)

    @cached_property
    def checked(self) -> list[Card]:
        """The ticked cards that have a command."""
        return [card for card in self.ledger.cards if card.mark is Mark.DONE and card.command]

    @cached_property
    def stale(self) -> list[Card]:
        return [card for card in self.ledger.cards if self.standing(card) is Standing.STALE]

    @cached_property
    def refused(self) -> list[Card]:
        """The cards that an objection stands against. Setting one aside is an honest way out."""
        return [card for card in self.ledger.cards if not card.mark.is_set_aside and self.refusal(card)]

    @cached_property
    def unexplained(self) -> list[Card]:
        """The cards that were closed on the writer's word alone, where the word is missing."""
        return [card for card in self.ledger.cards if card.lacks_reason or _lacks_evidence(card)]

    @cached_property
    def hidden(self) -> list[Problem]:
        return [problem for problem in self.ledger.problems if problem.hides_work]

    @cached_property
    def was_finished(self) -> bool:
        """Whether the round was seen proved, with no card opened or ticked since. Later edits are not its work."""
        if self.ledger.open_cards or self.refused:
            return False
        seal = _seal_for(self.checked, self.proofs.seal)
        return all((card.key, card.command) in seal and self.has_passed(card.command) for card in self.checked)

    @cached_property
    def actions(self) -> list[Action]:
        """All that stands between the round and its end, most pressing first."""
        cards_by_need = {
            Need.ANSWER_OBJECTION: self.refused,
            Need.FINISH_CARD: self.ledger.open_cards,
            Need.VERIFY: [] if self.was_finished else self.stale,
            Need.EXPLAIN: self.unexplained,
        }
        actions = [Action(Need.MEND_LEDGER)] if self.hidden else []
        return actions + [Action(need, cards) for need, cards in cards_by_need.items() if cards]

    @property
    def next_action(self) -> Action | None:
        return self.actions[0] if self.actions else None

    @property
    def is_proved(self) -> bool:
        return not self.ledger.open_cards and not self.actions

    @property
    def checks_are_done(self) -> bool:
        """Whether the round may be sealed: all that it can still lack is words in the ledger."""
        if self.ledger.open_cards:
            return False
        return all(action.need in (Need.MEND_LEDGER, Need.EXPLAIN) for action in self.actions)

    def counts(self) -> dict[Standing, int]:
        found = Counter(map(self.standing, self.ledger.cards))
        return {standing: found[standing] for standing in Standing}

    def tally(self) -> str:
        return ", ".join(f"{number} {name}" for name, number in self.counts().items() if number) or "no cards"


def _seal_for(cards: Sequence[Card], seal: Seal) -> Seal:
    """A key that names no card may be from an earlier release, which split ids and titles otherwise."""
    keys = {card.key for card in cards}
    return seal | {(as_read_now(key), command) for key, command in seal if key not in keys}


def _lacks_evidence(card: Card) -> bool:
    return card.mark is Mark.DONE and not card.command and not card.evidence


def may_be_about(objection: Objection, key: CardKey, command: str | None) -> bool:
    """An objection follows its card through a new number or a new title."""
    if key == objection.card:
        return True
    is_renumbered = key.title == objection.card.title
    is_reworded = key.own_id == objection.card.own_id
    return command == objection.command and (is_renumbered or is_reworded)


def is_about(objection: Objection, card: Card) -> bool:
    if not may_be_about(objection, card.key, card.command):
        return False
    # A later round may reuse both the id and the command, so the card must be alike in its kind or its title too.
    is_same_kind = card.role == "verifier" if objection.ground is Ground.VERDICT else bool(card.protect)
    return is_same_kind or card.title == objection.card.title or bool(closest(card.title, [objection.card.title]))


def _relies_on(card: Card, refusal: Refusal) -> bool:
    """A test that one card's worker weakened proves nothing for another card either."""
    if card.command and card.command == refusal.objection.command:
        return True
    # Paths start at the Git root, and patterns at the project's. A pattern may name a folder.
    patterns = [pattern.removeprefix("./").replace("**/", "*").rstrip("/") for pattern in card.protect]
    return any(fnmatchcase(f"/{path}/", f"*/{pattern}/*") for pattern in patterns for path in refusal.paths)


def with_mended_titles(proofs: Proofs, ledger: Ledger) -> Proofs:
    """The person may correct the title of a finished card between turns, and it stays finished."""
    sealed_titles = {(key.own_id, command): key.title for key, command in _seal_for(ledger.cards, proofs.seal)}
    mended = set()
    for card in ledger.cards:
        if not card.command or (card.key, card.command) in proofs.seal:
            continue
        title = sealed_titles.get((card.key.own_id, card.command))
        if title and closest(card.title, [title], 0.8):
            mended.add((card.key, card.command))
    return proofs._replace(seal=proofs.seal | mended)
