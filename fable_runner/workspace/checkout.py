"""What is known of an isolated card's worktree, and the events that change it.

An event that begins something is saved before any file is written, so that a kill can be repaired.
"""

import re
from collections.abc import Mapping, Sequence
from typing import NamedTuple

WORKTREE_NAME = re.compile(r"fable-[0-9a-f]{8}")


class LandingBegan(NamedTuple):
    """The project's files are being changed from one tree to the other."""

    before: str
    after: str


class Checkout(NamedTuple):
    name: str
    base: str  # the commit that the worktree's changes are relative to
    submodules: Mapping[str, int]  # each one's digest when it was copied
    merging: str | None = None  # a merged tree, while it is being written to the worktree
    conflicts: Mapping[str, Sequence[int]] = {}  # each file's stamp, as the merge left it
    landing: LandingBegan | None = None


class WorktreeOpened(NamedTuple):
    name: str
    base: str
    submodules: Mapping[str, int]


class Rebased(NamedTuple):
    """The project had nothing new to bring in."""

    base: str


class MergeBegan(NamedTuple):
    base: str
    tree: str
    conflicts: Sequence[str]


class MergeEnded(NamedTuple):
    conflicts: Mapping[str, Sequence[int]]


class LandingStopped(NamedTuple):
    """Something was in the way."""


CheckoutEvent = WorktreeOpened | Rebased | MergeBegan | MergeEnded | LandingBegan | LandingStopped


def apply_to_checkout(checkout: Checkout | None, event: CheckoutEvent) -> Checkout:
    if isinstance(event, WorktreeOpened):
        return Checkout(event.name, event.base, event.submodules)
    if checkout is None:
        raise ValueError("no worktree is open")
    match event:
        case Rebased(base):
            return checkout._replace(base=base, conflicts={})
        case MergeBegan(base, tree, conflicts):
            return checkout._replace(base=base, merging=tree, conflicts=dict.fromkeys(conflicts, ()))
        case MergeEnded(conflicts):
            return checkout._replace(merging=None, conflicts=conflicts)
        case LandingBegan():
            return checkout._replace(landing=event)
        case LandingStopped():
            return checkout._replace(landing=None)
