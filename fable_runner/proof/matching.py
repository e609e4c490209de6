"""Which card a stored comparison belongs to."""

from collections import defaultdict
from collections.abc import Iterable, Sequence

from fable_runner.ledger.compare import Promise, is_mended_title
from fable_runner.ledger.model import CardKey
from fable_runner.proof.store import Comparison

Owned = dict[tuple[CardKey, str | None], Comparison]  # by the card's key and command as they are now


def match(comparisons: Sequence[Comparison], cards: Iterable[Promise]) -> Owned:
    """A comparison follows its card through a new number or a mended title, and never speaks for two cards."""
    if not comparisons:
        return {}
    named = {(card.key, card.command): card for card in cards}
    owned: Owned = {}
    ownerless: dict[str | None, list[Comparison]] = defaultdict(list)
    for comparison in reversed(comparisons):
        if (comparison.card, comparison.command) in named:
            owned[comparison.card, comparison.command] = comparison
        else:
            ownerless[comparison.command].append(comparison)
    for name, card in named.items():
        candidates = [] if name in owned else ownerless[card.command]
        if found := next((each for each in candidates if _has_become(each.card, card)), None):
            owned[name] = found
            candidates.remove(found)
    return owned


def _has_become(earlier: CardKey, card: Promise) -> bool:
    if earlier.title == card.key.title:
        return True
    # A new round may reuse an id and a command, and its cards start open.
    return card.ticked and earlier.own_id == card.key.own_id and is_mended_title(earlier.title, card.key.title)
