"""What a card changed in the project's own files, and the events that record it."""

from collections.abc import Sequence
from typing import NamedTuple


class Edit(NamedTuple):
    """One stretch of work, as two snapshots."""

    before: str
    after: str | None = None  # None while the card is at work
    paths: Sequence[str] = ()  # the first of the files that differ
    files: int = 0  # how many do


class EditBegan(NamedTuple):
    before: str


class EditEnded(NamedTuple):
    after: str
    paths: Sequence[str]
    files: int


EditEvent = EditBegan | EditEnded


def apply_to_edits(edits: Sequence[Edit], event: EditEvent) -> Sequence[Edit]:
    match event:
        case EditBegan(before):
            return (*edits, Edit(before))
        case EditEnded(files=0):
            return edits[:-1]
        case EditEnded(after, paths, files):
            return (*edits[:-1], Edit(edits[-1].before, after, paths, files))
