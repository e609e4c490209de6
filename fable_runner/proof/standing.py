"""Where the round stands: the ledger, judged against the receipts and the files."""

import os
from collections import Counter
from functools import cached_property

from fable_runner import places
from fable_runner.ledger.box import BLOCKED, DEFERRED, DONE, OPEN
from fable_runner.ledger.model import Card
from fable_runner.ledger.parse import Ledger
from fable_runner.proof.store import Receipt, read_receipts
from fable_runner.system.memory import Memory
from fable_runner.text import closest

VERIFIED, STALE, SELF_REPORTED = "verified", "stale", "self-reported"
STANDINGS = (VERIFIED, STALE, SELF_REPORTED, OPEN, DEFERRED, BLOCKED)


class Round:
    """Reads receipts and files only when a question needs them."""

    def __init__(self, root: str, ledger: Ledger, known_files: str | None = None) -> None:
        self.root, self.ledger, self.known_files = root, ledger, known_files
        self.checked = [card for card in ledger.cards if card.state == DONE and card.command]
        self.accept_old_receipts = False

    @cached_property
    def receipts(self) -> dict[str, Receipt]:
        return read_receipts(self.root)

    @property
    def files(self) -> str:
        if self.known_files is None:
            from fable_runner.proof.fingerprint import fingerprint

            self.known_files = fingerprint(self.root)
        return self.known_files

    def has_passed(self, card: Card) -> bool:
        return self.receipts.get(card.command or "", {}).get("exit_code") == 0

    def standing(self, card: Card) -> str:
        if card.state != DONE:
            return card.state
        if not card.command:
            return SELF_REPORTED
        if not self.has_passed(card):
            return STALE
        fresh = self.accept_old_receipts or self.receipts[card.command].get("fingerprint") == self.files
        return VERIFIED if fresh else STALE

    @property
    def unticked(self) -> int:
        return sum(card.state != DONE for card in self.ledger.cards)

    def stale(self) -> list[Card]:
        return [card for card in self.checked if self.standing(card) == STALE]

    def unexplained(self) -> list[Card]:
        """Cards closed on the writer's word alone, where the word is missing."""
        cards = self.ledger.cards
        return [c for c in cards if c.lacks_reason or (c.state == DONE and not c.command and not c.has_evidence)]

    def counts(self) -> dict[str, int]:
        found = Counter(map(self.standing, self.ledger.cards))
        return {standing: found[standing] for standing in STANDINGS}

    def tally(self) -> str:
        return ", ".join(f"{number} {name}" for name, number in self.counts().items() if number) or "no cards"

    def is_sealed(self, reworded: bool = False) -> bool:
        """Whether the round ended verified, with no card opened or ticked since. Later edits are not its work."""
        if self.ledger.open_cards:
            return False
        sealed = Memory(self.root).load("seal") if self.checked else {}
        titles = {(own_id, command): [title] for own_id, title, command in sealed} if reworded else {}
        return all(map(self.has_passed, self.checked)) and all(
            (c.own_id, c.title, c.command) in sealed or closest(c.title, titles.get((c.own_id, c.command), []), 0.8)
            for c in self.checked
        )

    def update_seal(self) -> bool:
        """Seals the round if it is verified as it stands, and otherwise unseals it."""
        verified = not self.ledger.open_cards and not self.stale()
        if verified and self.checked:
            Memory(self.root).save("seal", dict.fromkeys((c.own_id, c.title, c.command) for c in self.checked))
        else:
            Memory(self.root).forget("seal")
        return verified


def live_run(root: str) -> str | None:
    """The id of a run whose runner is alive."""
    from fable_runner.system.lock import is_held

    runs = os.path.join(root, places.RUNS)
    names = sorted(os.listdir(runs), reverse=True) if os.path.isdir(runs) else []
    return next((name for name in names if is_held(os.path.join(runs, name, "lock"))), None)
