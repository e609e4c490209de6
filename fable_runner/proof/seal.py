"""Which cards belong to finished rounds. It is under CODEX_HOME, where a model cannot write."""

from collections.abc import Iterable

from fable_runner.ledger.model import Card, CardKey
from fable_runner.system.memory import Memory

Seal = frozenset[tuple[CardKey, str]]  # the key and command of each checked card, when the round was last seen proved
SUITE_KEY = CardKey("SUITE:", "")  # its place in the seal; no card can have this id
NO_SEAL: Seal = frozenset()


def read_seal(root: str) -> Seal:
    sealed = Memory(root).load("seal")
    return frozenset((CardKey(own_id, title), command) for own_id, title, command in sealed)


def write_seal(root: str, cards: Iterable[Card], suite: str | None = None) -> None:
    """With no cards and no suite, the round is unsealed."""
    sealed = dict.fromkeys((card.key.own_id, card.key.title, card.command) for card in cards)
    if suite:
        sealed[SUITE_KEY.own_id, SUITE_KEY.title, suite] = None
    if sealed:
        Memory(root).save("seal", sealed)
    else:
        Memory(root).forget("seal")
