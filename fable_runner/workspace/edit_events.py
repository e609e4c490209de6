"""What a card changed in the project's own files, and the events that record it."""

from collections.abc import Sequence
from typing import NamedTuple


class Edit(NamedTuple):
    """One stretch of work, as two snapshots."""

    before: str
    after: str | None = None  # None while the card is at work
    paths: Sequence[str] = ()  # the first of the files that differ
    files: int = 0  # how many do
    commit: str | None = None  # the one that was made for it
    is_committed: bool = False  # the branch and the index have it, or it needed no commit


class EditBegan(NamedTuple):
    before: str


class EditEnded(NamedTuple):
    after: str
    paths: Sequence[str]
    files: int


class CommitBegan(NamedTuple):
    """A commit of the edits that have none is about to be put on the branch."""

    commit: str


class CommitDropped(NamedTuple):
    """It never reached the branch."""


class Committed(NamedTuple):
    """Nothing of its edits is left to commit."""


EditEvent = EditBegan | EditEnded | CommitBegan | CommitDropped | Committed


def half_made_commit(edits: Sequence[Edit]) -> str | None:
    return next((edit.commit for edit in edits if not edit.is_committed), None)


def apply_to_edits(edits: Sequence[Edit], event: EditEvent) -> Sequence[Edit]:
    match event:
        case EditBegan(before):
            return (*edits, Edit(before))
        case EditEnded(files=0):
            return edits[:-1]
        case EditEnded(after, paths, files):
            return (*edits[:-1], Edit(edits[-1].before, after, paths, files))
        case CommitBegan(commit):
            return _with_commit(edits, commit)
        case CommitDropped():
            return _with_commit(edits, None)
        case Committed():
            return tuple(edit._replace(is_committed=True) for edit in edits)


def _with_commit(edits: Sequence[Edit], commit: str | None) -> Sequence[Edit]:
    return tuple(edit if edit.is_committed else edit._replace(commit=commit) for edit in edits)
