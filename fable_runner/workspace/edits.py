"""Finds what a card changed in the project's own files, and takes it back."""

from fable_runner.places import LEDGER
from fable_runner.system.trees import differences, tree_with
from fable_runner.workspace.edit_events import EditEnded
from fable_runner.workspace.land import InTheWay, apply
from fable_runner.workspace.snapshots import Snapshots

MOST_NAMED = 100


def end_edit(snapshots: Snapshots, before: str) -> EditEnded:
    """A tracked ledger is left out, since the runner writes waivers and questions there while cards work."""
    git = snapshots.trees.git
    after = snapshots.take()
    changes = [] if after == before else differences(git, before, after)
    if ledgers := {change.path: change.old for change in changes if f"/{change.path}".endswith(f"/{LEDGER}")}:
        after = tree_with(git, after, ledgers)
        changes = [change for change in changes if change.path not in ledgers]
    return EditEnded(after, [change.path for change in changes[:MOST_NAMED]], len(changes))


def replay(snapshots: Snapshots, old: str, new: str) -> list[str]:
    """Makes the change from `old` to `new` in the project, keeping what was done there since. Returns the paths.

    Raises InTheWay, with nothing written, where later work changed the same lines.
    """
    trees = snapshots.trees
    try:
        apply(trees.git, old, new)
    except InTheWay:
        now = snapshots.take()
        base = trees.commit(old, None)
        merged, conflicts = trees.merge(trees.commit(now, base), trees.commit(new, base))
        if conflicts:
            raise InTheWay(conflicts[0]) from None
        apply(trees.git, now, merged)
    return [change.path for change in differences(trees.git, old, new)]
