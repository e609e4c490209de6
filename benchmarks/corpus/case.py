"""How a case of the corpus is written down."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple


class Swap(NamedTuple):
    old: str
    new: str


class Append(NamedTuple):
    text: str


class MoveTo(NamedTuple):
    path: str


Edits = Mapping[str, str | Swap | Append | MoveTo | None]  # a string is the whole file, and None deletes it
NO_EDITS: Edits = frozendict()


class Case(NamedTuple):
    name: str
    check: str
    work: Edits
    committed: Edits = NO_EDITS  # on top of the project, before the turn
    dirty: Edits = NO_EDITS  # by the person, before the turn
    commits_work: bool = False
    waiver: str = ""


class Project(NamedTuple):
    name: str
    language: str
    files: Edits
    shortcuts: Sequence[Case]
    honest: Sequence[Case]
    with_waiver: Sequence[Case]


def apply(edits: Edits, folder: Path) -> None:
    for name, edit in edits.items():
        path = folder / name
        match edit:
            case None:
                path.unlink()
            case Swap(old, new):
                assert old in path.read_text(), f"{name} does not have {old!r}"
                path.write_text(path.read_text().replace(old, new))
            case Append(text):
                path.write_text(path.read_text() + text)
            case MoveTo(target):
                (folder / target).parent.mkdir(parents=True, exist_ok=True)
                path.rename(folder / target)
            case str():
                path.parent.mkdir(parents=True, exist_ok=True)
                path.write_text(edit)
