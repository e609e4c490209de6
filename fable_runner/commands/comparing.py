"""The part of `verify` that asks whether the checks which passed show their cards' work."""

import os
from collections.abc import Mapping
from contextlib import ExitStack
from functools import cache

from fable_runner.ledger.model import Card, Mark
from fable_runner.project import live_run
from fable_runner.proof import own_files
from fable_runner.proof.check import Result
from fable_runner.proof.comparison import NO_SNAPSHOT, Conclusion, Work, not_compared
from fable_runner.proof.comparisons import Concluded
from fable_runner.proof.listing import content_of, path_of
from fable_runner.proof.look import Look
from fable_runner.proof.standing import Round
from fable_runner.proof.starts import Starts
from fable_runner.proof.store import Basis, Comparison
lazy from fable_runner.commands.benches import open_bench
lazy from fable_runner.proof.bench import Bench
lazy from fable_runner.proof.trial import basis_of, compare, narrowed, tests_of


def compare_cards(root: str, current: Round, passes: Mapping[Card, Result], files: Look) -> dict[Card, Concluded]:
    """What is new about each card: its conclusion, the files that it changed, or both."""
    starts = Starts(root, files)
    works = {card: starts.work_of(card) for card in passes}
    found = _conclude(root, current, passes, files, works)
    concluded: dict[Card, Concluded] = dict(found)
    answered = [card for card in found if current.doubt(card) and not found[card][0].finding.is_a_doubt]
    for card, changed in own_files.in_a_session(current, works, answered, starts).items():
        if card in found:
            concluded[card] = (*found[card], changed)
        elif earlier := current.comparison(card):
            concluded[card] = (earlier.conclusion, earlier.basis, changed)
    return concluded


def _conclude(
    root: str, current: Round, passes: Mapping[Card, Result], files: Look, works: Mapping[Card, Work | None]
) -> dict[Card, tuple[Conclusion, Basis]]:
    """The new conclusion for each card whose earlier one does not hold any more."""
    # A card with a waiver goes first, since it may answer for tests that the others' checks run too.
    due = sorted((card for card in passes if works[card] or current.doubt(card)), key=lambda card: not card.waiver)
    if due and live_run(root):  # or a worker could clear the run's doubt, having no start to compare with
        due = [card for card in due if works[card]]
    if not due:
        return {}
    contents = cache(lambda: {os.fsdecode(path_of(entry)): content_of(entry).decode() for entry in files.listing})
    basis_for = cache(lambda command, protect: basis_of(tests_of(command, root, protect), contents()))
    found: dict[Card, tuple[Conclusion, Basis]] = {}
    tried: dict[str, Conclusion] = {}  # cards that share a check and a start share their trials
    for_want_of_a_bench: list[Conclusion] = []  # such a conclusion rests on nothing, so the next call tries again
    with ExitStack() as stack:

        @cache
        def bench() -> Bench | str:
            opened = open_bench(root, [card.command or "" for card in passes], stack)
            if isinstance(opened, str):
                for_want_of_a_bench.append(not_compared(opened))
            return opened

        for card in due:
            assert card.command, "only a command can pass"
            work = works[card]
            earlier = _earlier(card, work, current)
            basis = basis_for(card.command, card.protect)
            if earlier and _still_holds(earlier, narrowed(basis, earlier.conclusion, contents()), can_try=bool(work)):
                continue
            if work and not card.waiver and not current.doubt(card):
                work = work._replace(excused=_waived_tests(current, found) + _planned_tests(root, current, work))
            question = repr((card.command, card.protect, work))
            if question not in tried:
                tried[question] = (
                    compare(card.command, passes[card], root, work, card.protect, bench) if work else NO_SNAPSHOT
                )
            conclusion = tried[question]
            basis = Basis() if conclusion in for_want_of_a_bench else narrowed(basis, conclusion, contents())
            found[card] = conclusion, basis
    return found


def _earlier(card: Card, work: Work | None, current: Round) -> Comparison | None:
    """A proof from before an open card's start is of an earlier round's work. A doubt stands until it is answered."""
    earlier = current.comparison(card)
    if not (earlier and earlier.changed and work) or card.mark is Mark.DONE or current.doubt(card):
        return earlier
    return earlier if earlier.changed.at >= work.began else None


def _still_holds(earlier: Comparison, basis: Basis, can_try: bool) -> bool:
    """A doubt can also be answered in the code, so any change reopens it."""
    if can_try and earlier.conclusion.finding.is_a_doubt:
        return earlier.basis == basis
    return earlier.basis.tests == basis.tests


def _planned_tests(root: str, current: Round, work: Work) -> list[str]:
    """The changed tests that an open card with a waiver names, since it has yet to answer for them."""
    planned = [tests_of(card.command, root, ()) for card in current.open_cards if card.waiver and card.command]
    return [path for path in work.before if any(tests.names(path) for tests in planned)]


def _waived_tests(current: Round, found: Mapping[Card, tuple[Conclusion, Basis]]) -> list[str]:
    """The earlier tests that cards with a waiver have changed."""
    paths: set[str] = set()
    for card in (card for card in current.cards if card.waiver):
        if card in found:
            paths.update(found[card][0].paths)
        elif doubt := current.doubt(card):
            paths.update(doubt.conclusion.paths)
    return sorted(paths)
