"""Picks the round to report."""

from collections.abc import Collection
from typing import NamedTuple

from fable_runner.errors import FableError
from fable_runner.history.keeping import update
from fable_runner.history.record import Record
from fable_runner.history.store import Records
from fable_runner.proof.standing import Round, Standing, SuiteState


class Shown(NamedTuple):
    record: Record
    files_changed: bool = False  # since its checks passed; known only while the round is in the ledger


def present_round(root: str, current: Round) -> Shown | None:
    """The ledger's round, or else the latest one that was recorded."""
    present, left, _ = update(root, current)
    if left or not present:
        waiting = set(current.elsewhere.values())  # such a round is no part of this branch's pull request
        earlier = (each for each in Records(root).latest() if not (each.is_open and each.branch in waiting))
        record = left or next(earlier, None)
        return Shown(record) if record else None
    return _with_the_files(present, current)


def numbered_round(root: str, current: Round, number: int) -> Shown:
    rounds = all_rounds(root, current)
    if number not in rounds:
        if number in Records(root).numbers():
            Records(root).read(number)  # it says what is wrong
        raise FableError(f"there is no round {number}; `report --list` gives those that there are")
    present = present_round(root, current)
    return present if present and present.record.number == number else Shown(rounds[number])


def round_with(root: str, current: Round, titles: Collection[str]) -> Shown | None:
    """The latest round that has any of these cards."""
    for record in all_rounds(root, current).values():
        if record.has_any(titles):
            return numbered_round(root, current, record.number)
    return None


def all_rounds(root: str, current: Round) -> dict[int, Record]:
    """By number, the latest first."""
    records = {record.number: record for record in (*Records(root).latest(), *update(root, current).changed)}
    return dict(sorted(records.items(), reverse=True))


def _with_the_files(record: Record, current: Round) -> Shown:
    commands = [entry.command for entry in record.entries if entry.command and entry.passed and not entry.is_cleared]
    has_changed = not all(map(current.passes_now, commands))
    if record.finished is not None:
        return Shown(record, has_changed)
    stale = {card.key for card in current.cards if current.standing(card) is Standing.STALE}
    entries = (each._replace(standing=Standing.STALE) if each.key in stale else each for each in record.entries)
    suite_is_stale = bool(record.suite_passed) and current.suite_state is SuiteState.STALE
    return Shown(record._replace(entries=tuple(entries)), has_changed or suite_is_stale)
