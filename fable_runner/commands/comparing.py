"""The part of `verify` that asks whether the checks which passed show their cards' work."""

import os
from collections.abc import Mapping
from contextlib import ExitStack
from functools import cache

from fable_runner.ledger.model import Card
from fable_runner.proof.bench import Bench
from fable_runner.proof.check import Result
from fable_runner.proof.comparison import NO_SNAPSHOT, Conclusion, Finding
from fable_runner.proof.listing import content_of, path_of
from fable_runner.proof.look import Look
from fable_runner.proof.standing import Round
from fable_runner.proof.starts import Starts
from fable_runner.proof.store import Basis, Comparison
from fable_runner.proof.trial import basis_of, compare, tests_of


def compare_cards(
    root: str, current: Round, passes: Mapping[Card, Result], files: Look
) -> dict[Card, tuple[Conclusion, Basis]]:
    """The new conclusion for each card whose earlier one does not hold any more."""
    starts = Starts(root, files)
    contents = cache(lambda: {os.fsdecode(path_of(entry)): content_of(entry).decode() for entry in files.listing})
    basis_for = cache(lambda command, protect: basis_of(tests_of(command, root, protect), contents()))
    found: dict[Card, tuple[Conclusion, Basis]] = {}
    tried: dict[str, Conclusion] = {}  # cards that share a check and a start share their trials
    with ExitStack() as stack:

        @cache
        def bench() -> Bench | str:
            from fable_runner.commands.benches import open_bench  # most calls need no trial

            return open_bench(root, [card.command or "" for card in passes], stack)

        for card, result in passes.items():
            work = starts.work_of(card)
            earlier = current.comparison(card)
            if not card.command or (work is None and not (earlier and earlier.conclusion.finding.is_a_doubt)):
                continue
            basis = basis_for(card.command, card.protect)
            if earlier and _still_holds(earlier, basis, can_try=work is not None):
                continue
            question = repr((card.command, card.protect, work))
            if question not in tried:
                tried[question] = (
                    compare(card.command, result, root, work, card.protect, bench) if work else NO_SNAPSHOT
                )
            found[card] = tried[question], basis
    return {card: (_unless_waived_elsewhere(card, found, current), basis) for card, (_, basis) in found.items()}


def _still_holds(earlier: Comparison, basis: Basis, can_try: bool) -> bool:
    """A doubt can also be answered in the code, so any change reopens it."""
    if can_try and earlier.conclusion.finding.is_a_doubt:
        return earlier.basis == basis
    return earlier.basis.tests == basis.tests


def _unless_waived_elsewhere(card: Card, found: Mapping[Card, tuple[Conclusion, Basis]], current: Round) -> Conclusion:
    """A card that was proved is not doubted for tests that a later card changed, with a waiver."""
    conclusion, _ = found[card]
    earlier = current.comparison(card)
    if conclusion.finding is not Finding.BREAKS_EARLIER or not earlier or earlier.conclusion.finding.is_a_doubt:
        return conclusion
    waived: set[str] = set()
    for other in current.ledger.cards:
        if other.waiver and other is not card:
            kept = current.comparison(other)
            waived.update(found[other][0].paths if other in found else kept.conclusion.paths if kept else ())
    return earlier.conclusion if waived.issuperset(conclusion.paths) else conclusion
