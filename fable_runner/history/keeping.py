"""Keeps the present round's record up to date."""

import os
import time
from collections.abc import Sequence
from contextlib import suppress
from typing import NamedTuple

from fable_runner.errors import FableError
from fable_runner.history import joining
from fable_runner.history.record import Kind, Record, Remark
from fable_runner.history.store import Records
from fable_runner.ledger.compare import Breach, SuiteBreach
from fable_runner.places import LEDGER, find_project
from fable_runner.proof.current import current_round
from fable_runner.proof.standing import Round
from fable_runner.spare import Spare

_MOST_SEARCHED = 20  # so that old rounds cost nothing


class Update(NamedTuple):
    present: Record | None  # of the ledger's round
    left: Record | None  # of this branch's open round, if its cards are gone from the ledger
    changed: list[Record]


def note(root: str, current: Round, breaches: Sequence[Breach] = (), suite_breach: SuiteBreach | None = None) -> None:
    """Never raises. In the sandbox it does nothing, and the next hook catches up."""
    with suppress(FableError, OSError):
        _write(root, current, list(joining.remarks_from(breaches, suite_breach)))


def note_project_at(folder: str) -> None:
    """For a command that may have changed the round where no hook will see it."""
    root = find_project(folder)
    if root and os.access(Spare(root).folder, os.W_OK):  # the sandbox is spared the reading
        with suppress(FableError, OSError):
            _write(root, current_round(root))


def note_and_read(root: str, current: Round) -> Update:
    try:
        return _write(root, current)
    except OSError:  # in the sandbox, the records can only be read
        return update(root, current)


def _write(root: str, current: Round, remarks: Sequence[Remark] = ()) -> Update:
    records = Records(root)
    if not (current.ledger.cards or remarks or records.numbers()):
        return Update(None, None, [])
    with records.locked():
        updated = update(root, current, remarks)
        for record in updated.changed:
            records.write(record)
    return updated


def update(root: str, current: Round, remarks: Sequence[Remark] = ()) -> Update:
    """The records as `note` would leave them. Nothing is written."""
    records = Records(root)
    if not os.path.exists(os.path.join(root, LEDGER)):  # it may yet be brought back
        return Update(None, None, [])
    branch = current.files.branches.current
    stored, stored_left = _find(records, current, branch)
    left = joining.deserted(stored_left, current) if stored_left else None
    present = stored
    if stored is None and (current.cards or (remarks and not left)):
        present = Record(records.next_number(), time.time(), branch)
        if left:
            present, left = _replacing(present, left, current)
    if present and current.cards:
        present = joining.joined(_seen_on(branch, present), current)
    if left and left.is_open:  # the remarks are about the cards that went
        left = joining.with_remarks(left, remarks)
    elif present:
        present = joining.with_remarks(present, remarks)
    changed = [new for old, new in ((stored_left, left), (stored, present)) if new and new != old]
    return Update(present, left if left and left.is_open else None, changed)


def _replacing(new: Record, left: Record, current: Round) -> tuple[Record, Record]:
    """Replacing every card at once hides no more than removing them one by one."""
    if current.finish is None:
        unsettled = {entry.key for entry in left.entries if not entry.is_settled}
        removals = [each for each in left.remarks if each.kind is Kind.REMOVED]
        new = joining.with_remarks(new, (each for each in removals if each.card in unsettled or not left.entries))
    return new, left._replace(is_replaced=True)


def _seen_on(branch: str, record: Record) -> Record:
    return record._replace(branch=branch) if record.is_open and branch else record


def _find(records: Records, current: Round, branch: str) -> tuple[Record | None, Record | None]:
    """The ledger's round, and a later one of this branch that has left the ledger."""
    latest_here = None
    found = None
    for record in records.latest(_MOST_SEARCHED):
        if current.cards and joining.is_record_of(record, current):
            found = record
            break
        if latest_here is None and record.branch == branch:
            latest_here = record
            if not current.cards:
                break
    return found, latest_here if latest_here and joining.is_deserted(latest_here, current) else None
