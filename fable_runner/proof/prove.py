"""Runs cards' acceptance commands and records what happened, for `verify` and for the runner."""

import os
import re
import time
from collections.abc import Callable

from fable_runner.errors import FableError
from fable_runner.ledger.box import DONE
from fable_runner.ledger.markdown import split_lines
from fable_runner.ledger.model import STAMP_END, STAMP_START, Card
from fable_runner.ledger.parse import MOST_BYTES, Ledger, read_ledger
from fable_runner.places import LEDGER
from fable_runner.project import hide_from_git
from fable_runner.proof.fingerprint import fingerprint
from fable_runner.proof.standing import Round
from fable_runner.proof.store import Receipt, read_receipts, write_receipts
from fable_runner.system.files import write_atomic
from fable_runner.system.lock import Lock

_OUR_EVIDENCE = re.compile(rf"{STAMP_START}[\dT:Z-]+{re.escape(STAMP_END)}")
Identity = tuple[str, str | None]


def identity(card: Card) -> Identity:
    return card.key, card.command


def ledger_lock(root: str) -> Lock:
    return Lock(os.path.join(root, ".fable", "ledger.lock"), wait=60)


class Verification:
    """`check` runs the command that the given cards share, and returns its exit code."""

    def __init__(self, root: str, check: Callable[[list[Card]], int]) -> None:
        self.root, self.check = root, check
        self.receipts: dict[str, Receipt] = {}
        self._sharing: dict[str, list[Card]] = {}
        self._tracked_after_first = ""
        self.files: str | None = None  # the fingerprint, if one was taken since the last check
        with ledger_lock(root):  # fails before any check has run if nothing could be recorded
            hide_from_git(root)

    def run(self, cards: list[Card]) -> None:
        for card in cards:
            self._sharing.setdefault(card.command or "", []).append(card)
        for command in self._sharing:
            if command not in self.receipts:
                if len(self.receipts) == 1:
                    self._tracked_after_first = fingerprint(self.root, tracked_only=True)
                self._run(command)

    def _run(self, command: str) -> None:
        self.files = None
        self.receipts[command] = {"command": command, "exit_code": self.check(self._sharing[command]), "time": _now()}

    @property
    def exit_codes(self) -> dict[Identity, int]:
        return {
            identity(c): int(r["exit_code"]) for command, r in self.receipts.items() for c in self._sharing[command]
        }

    def recheck(self) -> None:
        """A check that rewrote tracked files, such as a formatter, may have broken those that ran before it."""
        if len(self.receipts) > 1 and self._tracked_after_first != fingerprint(self.root, tracked_only=True):
            for command in list(self.receipts)[:-1]:
                if self.receipts[command]["exit_code"] == 0:
                    self._run(command)

    def run_stale(self, ledger: Ledger, allowed: Callable[[Card], bool] = lambda card: True) -> None:
        """A check that writes files makes other receipts stale, so this goes on until none is left."""
        while True:
            now, taken = Round(self.root, ledger), self.exit_codes
            stale = [card for card in now.stale() if identity(card) not in taken and not card.faults and allowed(card)]
            self.files = now.known_files
            if not stale:
                return
            self.run(stale)

    def record(self) -> list[Identity]:
        """Stamps every receipt with the files as the last check left them. Returns cards that are no longer there."""
        if not self.receipts:
            return []
        self.files = files = self.files or fingerprint(self.root)
        exit_codes = self.exit_codes
        with ledger_lock(self.root):
            ledger = read_ledger(self.root)
            fresh = {command: receipt | {"fingerprint": files} for command, receipt in self.receipts.items()}
            write_receipts(self.root, read_receipts(self.root) | fresh)
            cards = [card for card in ledger.cards if identity(card) in exit_codes]
            _mark(self.root, ledger, {card: exit_codes[identity(card)] == 0 for card in cards})
        present = set(map(identity, cards))
        return [each for each in exit_codes if each not in present]


def mark_cards(root: str, chosen: Callable[[Card], bool], passed: bool) -> None:
    """Ticks or reopens cards on the runner's word, with no receipt."""
    with ledger_lock(root):
        ledger = read_ledger(root)
        _mark(root, ledger, dict.fromkeys(filter(chosen, ledger.cards), passed))


def _mark(root: str, ledger: Ledger, passed: dict[Card, bool]) -> None:
    lines = split_lines(ledger.text)
    for card, success in passed.items():
        if not success and card.state != DONE:
            continue
        line = lines[card.line - 1]
        fields = _OUR_EVIDENCE.sub("", line[card.box.end : card.end])
        evidence = STAMP_START + _now() + STAMP_END if success else ""
        lines[card.line - 1] = line[: card.box.start] + ("x" if success else " ") + fields + evidence + line[card.end :]
    data = "".join(lines).encode()
    if len(data) > MOST_BYTES:
        raise FableError(f"{LEDGER}: the evidence would take it past 1 MiB; move finished rounds to another file")
    if data != ledger.text.encode():
        write_atomic(os.path.realpath(os.path.join(root, LEDGER)), data)


def _now() -> str:
    return time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime())
