"""Keeping each card's latest comparison."""

from collections.abc import Iterable, Mapping

from fable_runner.ledger.compare import promise_of
from fable_runner.ledger.model import Card, Ledger
from fable_runner.ledger.parse import read_ledger
from fable_runner.proof.comparison import NO_SNAPSHOT, Conclusion, not_compared
from fable_runner.proof.matching import match
from fable_runner.proof.store import Basis, Changed, Comparison, Proofs, locked, read_proofs, write_proofs

# Without a `Changed`, the card keeps the list of files that it has.
Concluded = tuple[Conclusion, Basis] | tuple[Conclusion, Basis, Changed]


def keep(root: str, conclusions: Mapping[Card, Concluded]) -> None:
    if not conclusions:
        return
    with locked(root):
        write_proofs(root, with_conclusions(read_proofs(root), read_ledger(root), conclusions))


def with_conclusions(proofs: Proofs, ledger: Ledger, conclusions: Mapping[Card, Concluded]) -> Proofs:
    owned = match(proofs.comparisons, map(promise_of, [*conclusions, *ledger.cards]))
    kept = {(each.card, each.command): each for each in proofs.comparisons}
    # A card that was rewritten after its doubt owns that comparison no more, but has the same files.
    ownerless = [each for each in proofs.comparisons if each.was_doubted and each not in owned.values()]
    doubted_files = {each.basis.work for each in ownerless if each.basis.work}
    by_key = {each.card: each for each in proofs.comparisons}
    for card, concluded in conclusions.items():
        conclusion, basis = concluded[:2]
        assert card.command, "only a command can be compared"
        earlier = owned.get((card.key, card.command))
        if earlier:
            kept.pop((earlier.card, earlier.command), None)
        had_a_doubt = earlier.was_doubted if earlier else basis.work in doubted_files
        lacked_a_waiver = not card.waiver or had_a_doubt
        was_doubted = conclusion.finding.is_a_doubt and lacked_a_waiver
        comparison = Comparison(card.key, card.command, conclusion, basis, was_doubted)
        # A new command does not wipe out the card's past.
        comparison = _with_its_past(comparison, earlier or by_key.get(card.key))
        if len(concluded) == 3:
            comparison = comparison._replace(changed=concluded[2])
        kept[card.key, card.command] = comparison
    return proofs._replace(comparisons=tuple(kept.values()))


def _with_its_past(comparison: Comparison, earlier: Comparison | None) -> Comparison:
    doubts = earlier.doubts if earlier else ()
    if comparison.was_doubted and all(doubt.finding is not comparison.conclusion.finding for doubt in doubts):
        doubts += (comparison.conclusion,)
    return comparison._replace(doubts=doubts, changed=earlier.changed if earlier else None)


def with_ticks(proofs: Proofs, ledger: Ledger, ticked: Iterable[Card]) -> Proofs:
    """Every card that we tick has an entry, which tells it from one that was ticked by hand."""
    owned = match(proofs.comparisons, map(promise_of, ledger.cards))
    missing = [card for card in ticked if card.command and (card.key, card.command) not in owned]
    return with_conclusions(proofs, ledger, {card: (_why_not_compared(card), Basis()) for card in missing})


def _why_not_compared(card: Card) -> Conclusion:
    return NO_SNAPSHOT if card.must_show_work else not_compared(f"its role was {card.role}")


def without_the_gone(proofs: Proofs, ledger: Ledger, fingerprint: str) -> Proofs:
    """While the receipt of a deleted card is fresh, its comparison still says whether it was free to go."""
    if not ledger.cards or any(problem.hides_work for problem in ledger.problems):
        return proofs  # the cards may only be out of sight
    owned = match(proofs.comparisons, map(promise_of, ledger.cards))
    present = {(each.card, each.command) for each in owned.values()}
    fresh = {command for command, receipt in proofs.receipts.items() if receipt.fingerprint == fingerprint}
    kept = [each for each in proofs.comparisons if (each.card, each.command) in present or each.command in fresh]
    return proofs._replace(comparisons=tuple(kept))
