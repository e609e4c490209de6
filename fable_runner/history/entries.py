"""What the ledger and the receipts say of each card. It never asks for the files' fingerprint, which takes time."""

import re
from collections.abc import Iterator

from fable_runner.history.record import FLAKY, PROVED, Entry, FileList, Kind, Pass, Remark
from fable_runner.ledger.model import Card, CardKey, Mark
from fable_runner.proof.comparison import Conclusion
from fable_runner.proof.standing import Round, Standing
from fable_runner.proof.store import Comparison

_MOST_PATHS = 20
_FULL_PATH = r"""(?<![^\s'"(=])(/|[A-Za-z]:[\\/]|\\\\).*"""  # to the end, since a path may have spaces


def pass_of(command: str | None, current: Round) -> Pass | None:
    if not (command and current.has_passed(command)):
        return None
    receipt = current.proofs.receipts[command]
    return Pass(receipt.time, receipt.tests, receipt.in_a_copy, receipt.is_flaky)


def remarks_on_pass(key: CardKey | None, passed: Pass | None) -> Iterator[Remark]:
    if passed and passed.is_flaky:
        yield Remark(Kind.FLAKY, key, FLAKY)


def entry_of(card: Card, current: Round) -> Entry:
    entry = Entry(card.id, card.key, Standing.STALE, card.command, "" if card.command else card.acceptance)
    if card.mark is not Mark.DONE:
        return entry._replace(standing=Standing(card.mark))
    if not card.command and not current.refusal(card):
        return entry._replace(standing=Standing.SELF_REPORTED, evidence=card.evidence)
    if not (current.was_verified(card) or current.is_sealed(card)):
        return entry
    return _passed(entry, current.comparison(card), bool(card.waiver), current)


def as_it_went(entry: Entry, current: Round) -> Entry:
    """For a card whose line is gone. It may have passed since it was last seen."""
    if entry.passed or not current.has_passed(entry.command):
        return entry
    comparison = _comparison_of_gone(entry, current)
    return _passed(entry, comparison, not comparison.was_doubted, current) if comparison else entry


def _comparison_of_gone(entry: Entry, current: Round) -> Comparison | None:
    own = (each for each in current.proofs.comparisons if each.card == entry.key and each.command == entry.command)
    return next(own, None)


def remarks_on_gone(entry: Entry, current: Round) -> Iterator[Remark]:
    yield from _doubts(entry.key, _comparison_of_gone(entry, current))
    why = "after it had passed" if entry.standing in PROVED else f"while it was {entry.standing}"
    yield Remark(Kind.REMOVED, entry.key, why, old=entry.check)


def _doubts(key: CardKey, comparison: Comparison | None) -> list[Remark]:
    return [Remark(Kind.DOUBTED, key, str(doubt)) for doubt in comparison.doubts] if comparison else []


def _passed(entry: Entry, comparison: Comparison | None, has_waiver: bool, current: Round) -> Entry:
    entry = entry._replace(standing=Standing.VERIFIED, passed=pass_of(entry.command, current))
    if comparison is None:
        return entry
    if comparison.conclusion.finding.is_a_doubt:
        entry = entry._replace(standing=Standing.WAIVED if has_waiver else Standing.DOUBTED)
    changed = comparison.changed
    files = FileList(tuple(changed.files), changed.total) if changed else None
    return entry._replace(conclusion=_fit_to_publish(comparison.conclusion), files=files)


def _fit_to_publish(conclusion: Conclusion) -> Conclusion:
    """An error from the system may name folders of the person's machine."""
    why = re.sub(_FULL_PATH, "...", conclusion.why) if conclusion.why else ""
    return Conclusion(conclusion.finding, why, tuple(conclusion.paths[:_MOST_PATHS]))


def remarks_on(card: Card, current: Round) -> Iterator[Remark]:
    yield from _doubts(card.key, current.comparison(card))
    if card.waiver and current.doubt(card):
        yield Remark(Kind.WAIVED, card.key, card.waiver)
    if card.mark.is_set_aside:
        yield Remark(Kind(card.mark), card.key, card.reason)
