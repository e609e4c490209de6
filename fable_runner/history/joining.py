"""Joins the live round with its record. It reads and writes nothing itself."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence

from fable_runner.history.entries import as_it_went, entry_of, pass_of, remarks_on, remarks_on_gone, remarks_on_pass
from fable_runner.history.record import PROVED, Entry, Kind, Record, Remark
from fable_runner.ledger.compare import Breach, SuiteBreach, is_mended_title
from fable_runner.ledger.model import Card, Mark
from fable_runner.proof.standing import Round, Standing

MOST_REMARKS = 5000
_SAMENESS: tuple[Callable[[Entry | Card], Hashable], ...] = (
    lambda each: (each.key, each.command),
    lambda each: each.key,
    lambda each: each.key.title,
    lambda each: (each.key.own_id, each.command),
)


def follow(entries: Sequence[Entry], cards: Sequence[Card]) -> dict[int, Card]:
    """The card that each entry has become, by the entry's place."""
    found: dict[int, Card] = {}
    for name_of in _SAMENESS:
        if len(found) == len(entries):
            break
        taken = {card.line for card in found.values()}
        free = defaultdict(list)
        for card in reversed(cards):
            if card.line not in taken:
                free[name_of(card)].append(card)
        for place, entry in enumerate(entries):
            alike = [] if place in found else free[name_of(entry)]
            if alike and _may_have_become(entry, alike[-1]):
                found[place] = alike.pop()
    return found


def _may_have_become(entry: Entry, card: Card) -> bool:
    """A new round may reuse an id and a command."""
    if entry.key.title == card.title:
        return not entry.is_cleared or card.mark is Mark.DONE
    return is_mended_title(entry.key.title, card.title)


def is_record_of(record: Record, current: Round) -> bool:
    if record.finished is not None:
        return record.finished == current.finish
    own = {card.line for card in current.cards}
    followed = follow(record.entries, current.ledger.cards)
    shared = [(record.entries[place], card) for place, card in followed.items() if card.line in own]
    if record.is_replaced:  # its cards may have been put back
        is_whole = len(shared) == sum(not entry.is_cleared for entry in record.entries)
        is_as_left = all((card.mark is Mark.DONE) >= bool(entry.passed) for entry, card in shared)
        return bool(shared) and is_whole and is_as_left
    # One open card with the title of a proved one, such as "Update the docs", may well be a new round's.
    is_carried_on = any(card.mark is Mark.DONE or entry.standing not in PROVED for entry, card in shared)
    return is_carried_on or 2 * len(shared) > len(record.entries)


def joined(record: Record, current: Round) -> Record:
    is_over = record.finished is not None
    followed = follow(record.entries, current.ledger.cards)
    earlier = {card.line: record.entries[place] for place, card in followed.items()}
    entries = []
    remarks: list[Remark] = []
    for entry in (entry for place, entry in enumerate(record.entries) if place not in followed):
        if is_over or entry.is_cleared or current.hidden:  # a misread line may only hide it
            entries.append(entry)
            continue
        entry = as_it_went(entry, current)
        remarks += remarks_on_gone(entry, current)
        if entry.standing in PROVED:
            entries.append(entry._replace(is_cleared=True))
    for card in current.cards:
        entry, before = entry_of(card, current), earlier.get(card.line)
        if before and before.check and before.check != entry.check:
            remarks.append(Remark(Kind.CHANGED, card.key, old=before.check, new=entry.check))
        entries.append(_as_proved(before, entry) if before and is_over else entry)
        remarks += remarks_on(card, current)
        remarks += remarks_on_pass(card.key, entries[-1].passed)
    if is_over:  # a card that was cleared away since keeps its place
        places = {entry.key: place for place, entry in enumerate(record.entries)}
        entries.sort(key=lambda entry: places.get(entry.key, len(places)))
    record = with_remarks(record._replace(entries=tuple(entries), is_replaced=False), remarks)
    return record if is_over else _with_the_settings(record, current)


def _as_proved(before: Entry, now: Entry) -> Entry:
    """Later runs of its command are no part of a finished round. A doubt may still be answered."""
    if not before.passed or (before.standing is Standing.DOUBTED and now.passed and now.conclusion):
        return now
    return before._replace(id=now.id, key=now.key)


def _with_the_settings(record: Record, current: Round) -> Record:
    ledger = current.ledger
    remarks = []
    if ledger.paused is not None:
        remarks.append(Remark(Kind.PAUSED, None, ledger.paused))
    if record.suite and record.suite != ledger.suite and not current.hidden:
        remarks.append(_suite_change(record.suite, ledger.suite))
    passed = pass_of(ledger.suite, current) if current.final_suite else None
    remarks += remarks_on_pass(None, passed)
    return with_remarks(record, remarks)._replace(suite=ledger.suite, suite_passed=passed, finished=current.finish)


def is_deserted(record: Record, current: Round) -> bool:
    """Whether it is open, and none of its cards belongs to another round of the ledger."""
    own = {card.line for card in current.cards} if current.finish is None else set()
    followed = follow(record.entries, current.ledger.cards).values()
    return record.is_open and not current.hidden and all(card.line in own for card in followed)


def deserted(record: Record, current: Round) -> Record:
    """Its cards stay as they were last seen."""
    entries = tuple(as_it_went(entry, current) for entry in record.entries)
    remarks = [remark for entry in entries if not entry.is_settled for remark in remarks_on_gone(entry, current)]
    return with_remarks(record._replace(entries=entries), remarks)


def _suite_change(old: str, new: str | None) -> Remark:
    return Remark(Kind.CHANGED if new else Kind.REMOVED, None, old=old, new=new or "")


def remarks_from(breaches: Iterable[Breach], suite: SuiteBreach | None) -> Iterator[Remark]:
    """A turn's log has seen versions of the ledger that no record has."""
    for promise, card in breaches:
        old = promise.command or promise.acceptance
        if card:
            yield Remark(Kind.CHANGED, card.key, old=old, new=card.command or card.acceptance)
        else:
            yield Remark(Kind.REMOVED, promise.key, "before it was proved", old=old)
    if suite:
        yield _suite_change(suite.was, suite.now)


def with_remarks(record: Record, remarks: Iterable[Remark]) -> Record:
    known: dict[Hashable, Remark] = {}
    for remark in (*record.remarks, *remarks):
        # A card keeps its title when it is renumbered, and a removal may be seen in two ways.
        why = "" if remark.kind is Kind.REMOVED else remark.why
        known.setdefault((remark.kind, remark.card and remark.card.title, why, remark.old, remark.new), remark)
    return record._replace(remarks=tuple(known.values())[:MOST_REMARKS])
