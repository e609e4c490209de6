"""Remembers the doubts that Stop has held for, so that neither a later turn nor another session is held again."""

from collections.abc import Set

from fable_runner.proof.store import Comparison, Proofs
from fable_runner.system.memory import Memory

_NAME = "doubts"


def name_of(doubt: Comparison) -> str:
    return "\n".join((doubt.conclusion.finding, *doubt.card, doubt.command))


def remember_told(root: str, proofs: Proofs, told_in_this_turn: Set[str]) -> set[str]:
    """Gives the doubts that were told in any turn. One that has been answered is forgotten."""
    memory = Memory(root)
    remembered = set(memory.load(_NAME))
    standing = {name_of(each) for each in proofs.comparisons if each.conclusion.finding.is_a_doubt}
    told = standing & (remembered | told_in_this_turn)
    if told != remembered:
        memory.save(_NAME, dict.fromkeys(told))
    return told
