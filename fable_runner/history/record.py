"""What is kept of a round. It holds no prompt, no output of a check and no file's content."""

from collections.abc import Collection
from enum import StrEnum
from typing import NamedTuple

from fable_runner.ledger.model import CardKey
from fable_runner.proof.comparison import Conclusion
from fable_runner.proof.standing import Standing

PROVED = (Standing.VERIFIED, Standing.WAIVED, Standing.SELF_REPORTED)
FLAKY = "failed, and then passed on the same files"


class Pass(NamedTuple):
    time: str  # as in a receipt
    tests: int | None
    in_a_copy: bool = False
    is_flaky: bool = False


class FileList(NamedTuple):
    names: tuple[str, ...]  # the first of them
    total: int


class Entry(NamedTuple):
    """One card. Later edits to the files take nothing from its standing."""

    id: str
    key: CardKey
    standing: Standing
    command: str | None
    acceptance: str = ""  # as written, for a card with no command
    evidence: str = ""  # the same
    passed: Pass | None = None
    conclusion: Conclusion | None = None
    files: FileList | None = None  # None if they are not known
    is_cleared: bool = False  # it was proved, and its line was then deleted

    @property
    def check(self) -> str:
        return self.command or self.acceptance

    @property
    def is_settled(self) -> bool:
        return self.standing in (*PROVED, Standing.DEFERRED)


class Kind(StrEnum):
    WAIVED = "waived"
    DOUBTED = "doubted"
    FLAKY = "flaky"
    DEFERRED = "deferred"
    BLOCKED = "blocked"
    PAUSED = "paused"
    REMOVED = "removed"
    CHANGED = "acceptance changed"


class Remark(NamedTuple):
    """Something that a reviewer should know, even once it is over."""

    kind: Kind
    card: CardKey | None  # None for the round as a whole, or its SUITE
    why: str = ""
    old: str = ""  # the check that was removed or changed
    new: str = ""


class Record(NamedTuple):
    number: int
    began: float  # when it was first seen
    branch: str = ""  # where it was last seen unfinished
    finished: float | None = None
    is_replaced: bool = False  # other cards took its place before it was seen finished
    entries: tuple[Entry, ...] = ()
    suite: str | None = None
    suite_passed: Pass | None = None
    remarks: tuple[Remark, ...] = ()

    @property
    def is_open(self) -> bool:
        return self.finished is None and not self.is_replaced

    @property
    def is_settled(self) -> bool:
        return all(entry.is_settled for entry in self.entries)

    def has_any(self, titles: Collection[str]) -> bool:
        return any(entry.key.title in titles for entry in self.entries)
