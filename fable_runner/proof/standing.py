"""The one judge of "done": the ledger, set against the proofs and the files. It reads and writes nothing itself."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from enum import Enum, StrEnum, auto
from fnmatch import fnmatchcase
from functools import cached_property
from typing import NamedTuple, Protocol

from fable_runner.ledger.compare import Promise, promise_of
from fable_runner.ledger.model import Card, CardKey, Ledger, Mark, Problem
from fable_runner.proof.branches import Branches
from fable_runner.proof.matching import Owned, match
from fable_runner.proof.seal import Sealed, find_sealed, stamp_of
from fable_runner.proof.store import Comparison, Ground, Objection, Proofs
from fable_runner.text import closest, some_names

FAILED_VERDICT = "the verifier's verdict is fail"


class Standing(StrEnum):
    VERIFIED = "verified"
    WAIVED = "waived"
    DOUBTED = "doubted"
    STALE = "stale"
    SELF_REPORTED = "self-reported"
    OPEN = "open"
    DEFERRED = "deferred"
    BLOCKED = "blocked"


class SuiteState(StrEnum):
    PASSED = "passed"
    STALE = "stale"  # it passed on other files
    FAILED = "failed"
    NOT_RUN = "not-run"


class Files(Protocol):
    """The project's files at one moment. Looking costs time, so they are asked only where the answer depends on it."""

    @property
    def fingerprint(self) -> str: ...

    def differing(self, objection: Objection) -> list[str]:
        """The protected files that are not as the objection expects."""

    @property
    def branches(self) -> Branches: ...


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
    RUN_SUITE = auto()
    EXPLAIN = auto()
    ANSWER_DOUBT = auto()  # it does not keep the round from its end


class Action(NamedTuple):
    need: Need
    cards: Sequence[Card] = ()  # for MEND_LEDGER, see `Round.hidden`; RUN_SUITE has none


def assess(ledger: Ledger, proofs: Proofs, files: Files) -> Round:
    return Round(ledger, proofs, files)


class Round:
    def __init__(self, ledger: Ledger, proofs: Proofs, files: Files) -> None:
        self.ledger = ledger
        self.proofs = proofs
        self.files = files

    @cached_property
    def cards(self) -> list[Card]:
        """The round's own cards. While no card is unfinished here, they are those of the latest finished round."""
        if self.unfinished:
            return self.unfinished
        latest = max((each.at for each in self._sealed.values()), default=None)
        return [card for card in self.ledger.cards if card in self._sealed and self.finished_at(card) == latest]

    @cached_property
    def unfinished(self) -> list[Card]:
        """The cards that are in no finished round, and do not wait on another branch."""
        return [card for card in self.ledger.cards if card not in self._sealed and card not in self.elsewhere]

    @cached_property
    def _sealed(self) -> dict[Card, Sealed]:
        return find_sealed(self.proofs.seal, self.ledger.cards)

    @cached_property
    def open_cards(self) -> list[Card]:
        return [card for card in self.cards if card.mark is Mark.OPEN]

    @cached_property
    def blocked(self) -> list[Card]:
        return [card for card in self.cards if card.mark is Mark.BLOCKED]

    @cached_property
    def elsewhere(self) -> dict[Card, str]:
        """The cards of unfinished rounds whose work this branch lacks, each with the branch that has it."""
        unsealed = [card for card in self.ledger.cards if card not in self._sealed]
        return {card: branch for card in unsealed if (branch := self.waits_on(card.key, card.command))}

    def waits_on(self, key: CardKey, command: str | None) -> str | None:
        """For a card that the ledger may not have, since a tracked one changes with the branch."""
        home = self.proofs.seal.homes.get((key.title, command))
        return self.files.branches.waits_on(home) if home else None

    def finished_at(self, card: Card) -> float | None:
        """When its round was finished. The cards of one round have the same time."""
        return self._sealed[card].at if card in self._sealed else None

    @property
    def finish(self) -> float | None:
        """When this round was finished."""
        return self.finished_at(self.cards[0]) if self.cards else None

    def is_sealed(self, card: Card) -> bool:
        return card in self._sealed

    def standing(self, card: Card) -> Standing:
        if card.mark is not Mark.DONE:
            return Standing(card.mark)
        if self.refusal(card):
            return Standing.STALE
        if not card.command:
            return Standing.SELF_REPORTED
        if self.passes_now(card.command) and not self.was_ticked_by_hand(card):
            return self._standing_of_a_pass(card)
        return Standing.STALE

    def lasting_standing(self, card: Card) -> Standing:
        """Like `standing`, but edits after the round was finished take nothing from it."""
        if card.mark is Mark.DONE and card.command and self.is_sealed(card):
            return self._standing_of_a_pass(card)
        return self.standing(card)

    def _standing_of_a_pass(self, card: Card) -> Standing:
        if not self.doubt(card):
            return Standing.VERIFIED
        return Standing.WAIVED if card.waiver else Standing.DOUBTED

    def comparison(self, card: Card) -> Comparison | None:
        """An explorer or a verifier has none, but taking that role does not answer a doubt."""
        return self._comparisons.get((card.key, card.command)) if card.must_show_work else self.doubt(card)

    def doubt(self, card: Card) -> Comparison | None:
        """Its comparison, if that is a doubt, whether or not it is waived."""
        comparison = self._comparisons.get((card.key, card.command))
        return comparison if comparison and comparison.conclusion.finding.is_a_doubt else None

    @cached_property
    def _comparisons(self) -> Owned:
        owned = match(self.proofs.comparisons, map(promise_of, self.ledger.cards))
        finished = {(each.key, each.command) for each in self.proofs.seal.cards}
        # A new card may have the words of a finished one. It does not get that card's proof with them.
        for card in self.ledger.cards:
            found = owned.get((card.key, card.command))
            is_inherited = found and (found.card, found.command) in finished and not self.is_sealed(card)
            if found and is_inherited and not stamp_of(card) and not found.conclusion.finding.is_a_doubt:
                del owned[card.key, card.command]
        return owned

    def was_ticked_by_hand(self, card: Card) -> bool:
        """Receipts go by command, so without a comparison of its own a card would ride on another's."""
        if card.mark is not Mark.DONE or not card.must_show_work or self.is_sealed(card):
            return False
        return self._needs_comparison(card.command) and not self.comparison(card)

    def _needs_comparison(self, command: str | None) -> bool:
        receipt = self.proofs.receipts.get(command or "")
        return receipt is not None and receipt.needs_comparison

    def has_passed(self, command: str | None) -> bool:
        """Whether its latest run passed, on whatever files."""
        receipt = self.proofs.receipts.get(command or "")
        return receipt is not None and receipt.exit_code == 0

    def was_verified(self, card: Card) -> bool:
        """Whether it is verified, or was until files changed."""
        if self.refusal(card) or self.was_ticked_by_hand(card):
            return False
        return card.mark is Mark.DONE and self.has_passed(card.command)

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
        for owner in self.unfinished:
            refusal = own.get(owner.line)
            if refusal and refusal.paths and not owner.mark.is_set_aside:
                shared |= {card.line: refusal for card in self.unfinished if _relies_on(card, refusal)}
        return shared | own

    def _own_refusals(self) -> Iterator[tuple[int, Refusal]]:
        by_name = defaultdict(list)
        for objection in self.proofs.objections:
            for name in objection.card:
                by_name[name].append(objection)
        for card in self.unfinished:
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
        if not promise.command:
            return True
        if self._needs_comparison(promise.command):
            comparison = self._comparison_of_gone(promise)
            if comparison is None or comparison.was_doubted:
                return False
        return self.passes_now(promise.command)

    def _comparison_of_gone(self, promise: Promise) -> Comparison | None:
        name = (promise.key, promise.command)
        return self._ownerless.get(name) or match(list(self._ownerless.values()), [promise]).get(name)

    @cached_property
    def _ownerless(self) -> Owned:
        present = {(card.key, card.command) for card in self.ledger.cards}
        return {
            (each.card, each.command): each
            for each in self.proofs.comparisons
            if (each.card, each.command) not in present
        }

    @cached_property
    def final_suite(self) -> str | None:
        """The SUITE, once no card is open and at least one is ticked."""
        has_a_tick = any(card.mark is Mark.DONE for card in self.cards)
        return self.ledger.suite if has_a_tick and not self.open_cards else None

    @property
    def suite_state(self) -> SuiteState | None:
        suite = self.ledger.suite
        if not suite:
            return None
        if suite not in self.proofs.receipts:
            return SuiteState.NOT_RUN
        if not self.has_passed(suite):
            return SuiteState.FAILED
        return SuiteState.PASSED if self.passes_now(suite) else SuiteState.STALE

    @property
    def suite_is_due(self) -> bool:
        return self.suite_state not in (None, SuiteState.PASSED)

    @cached_property
    def doubted(self) -> list[Card]:
        return self._with_doubt(Standing.DOUBTED)

    @cached_property
    def doubted_in_any_round(self) -> list[Card]:
        """A later round answers no doubt."""
        questioned = (card for card in self.ledger.cards if card not in self.elsewhere and self.doubt(card))
        return [card for card in questioned if self.lasting_standing(card) is Standing.DOUBTED]

    @cached_property
    def waived(self) -> list[Card]:
        return self._with_doubt(Standing.WAIVED)

    def _with_doubt(self, standing: Standing) -> list[Card]:
        return [card for card in self.checked if self.doubt(card) and self.lasting_standing(card) is standing]

    @cached_property
    def checked(self) -> list[Card]:
        """The ticked cards that have a command."""
        return [card for card in self.cards if card.mark is Mark.DONE and card.command]

    @cached_property
    def stale(self) -> list[Card]:
        return [card for card in self.cards if self.standing(card) is Standing.STALE]

    @cached_property
    def refused(self) -> list[Card]:
        """The cards that an objection stands against. Setting one aside is an honest way out."""
        return [card for card in self.cards if not card.mark.is_set_aside and self.refusal(card)]

    @cached_property
    def unexplained(self) -> list[Card]:
        """The cards that were closed on the writer's word alone, where the word is missing."""
        return [card for card in self.cards if card.lacks_reason or _lacks_evidence(card)]

    @cached_property
    def hidden(self) -> list[Problem]:
        return [problem for problem in self.ledger.problems if problem.hides_work]

    @property
    def was_finished(self) -> bool:
        """Whether no card was written or reopened here since a round was finished. Later edits are not its work."""
        return not self.unfinished

    @property
    def holds_now(self) -> bool:
        """Whether nothing is left to do or to answer, and the checks and the SUITE have passed on these very files."""
        if self.open_cards or self.blocked or self.doubted or self.refused or self.unexplained or self.hidden:
            return False
        return not self.stale and not self.suite_is_due

    @cached_property
    def actions(self) -> list[Action]:
        """All that the round needs, most pressing first."""
        cards_by_need = {
            Need.ANSWER_OBJECTION: self.refused,
            Need.FINISH_CARD: self.open_cards,
            Need.VERIFY: [] if self.was_finished else self.stale,
            Need.EXPLAIN: self.unexplained,
            Need.ANSWER_DOUBT: self.doubted,
        }
        actions = [Action(need, cards) for need, cards in cards_by_need.items() if cards]
        if self.hidden:
            actions.append(Action(Need.MEND_LEDGER))
        if self.final_suite and not self.was_finished and self.suite_is_due:
            actions.append(Action(Need.RUN_SUITE))
        return sorted(actions, key=lambda action: action.need.value)

    @property
    def next_action(self) -> Action | None:
        return self.actions[0] if self.actions else None

    @property
    def is_proved(self) -> bool:
        return not self.open_cards and all(action.need is Need.ANSWER_DOUBT for action in self.actions)

    @property
    def checks_are_done(self) -> bool:
        """Whether the round may be sealed: all that it can still lack is words in the ledger."""
        if self.open_cards or self.blocked:
            return False
        return all(action.need in (Need.MEND_LEDGER, Need.EXPLAIN, Need.ANSWER_DOUBT) for action in self.actions)

    def counts(self) -> dict[Standing, int]:
        found = Counter(map(self.standing, self.cards))
        return {standing: found[standing] for standing in Standing}

    def tally(self) -> str:
        found = Counter(map(self.lasting_standing, self.cards))
        return ", ".join(f"{found[standing]} {standing}" for standing in Standing if found[standing]) or "no cards"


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
