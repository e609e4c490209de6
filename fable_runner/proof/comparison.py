"""Whether a check that passed shows a card's work: what is compared, and what can come of it."""

from collections.abc import Mapping, Sequence
from enum import StrEnum
from typing import NamedTuple

from fable_runner.text import some_names

Contents = Mapping[str, str]  # each path's "mode hash", or "" where there is no file; paths are from the Git root


class Work(NamedTuple):
    """What a card changed, as the files were before it did."""

    before: Contents  # only the paths that differ now
    theirs: Mapping[str, str] = {}  # those of them that the person or a pull changed too, as they left them
    at_last_commit: Contents | None = None  # in place of `before`, if the tree was dirty at the start
    saved: Sequence[str] = ()  # folders with the contents that Git does not have, each named by its hash
    began: float = 0
    excused: Sequence[str] = ()  # earlier tests whose change another card answers for, with its waiver


class Finding(StrEnum):
    SHOWN = "shown"
    NOT_COMPARED = "not-compared"
    UNCHANGED = "unchanged"
    PASSES_WITHOUT = "passes-without"
    BREAKS_EARLIER = "breaks-earlier"

    @property
    def is_a_doubt(self) -> bool:
        return self not in (Finding.SHOWN, Finding.NOT_COMPARED)


_SAID = {
    Finding.SHOWN: "compared: its check fails without the work",
    Finding.NOT_COMPARED: "not compared: {why}",
    Finding.UNCHANGED: "nothing has changed since the card began",
    Finding.PASSES_WITHOUT: "its check passes without the work too",
    Finding.BREAKS_EARLIER: "its check fails with the tests as they were: {paths}",
}
_TO_DO = {
    Finding.UNCHANGED: "Do the work, with a test that fails without it",
    Finding.PASSES_WITHOUT: "Add a test that fails without the work",
    Finding.BREAKS_EARLIER: "Put those tests back, and make them pass",
}


class Conclusion(NamedTuple):
    finding: Finding
    why: str = ""  # it was not compared
    paths: Sequence[str] = ()  # the earlier tests that were changed or removed

    def __str__(self) -> str:
        return _SAID[self.finding].format(why=self.why, paths=some_names(list(self.paths), 120))

    @property
    def to_do(self) -> str:
        """For a doubt, unless the card is waived."""
        return _TO_DO[self.finding]


def not_compared(why: str) -> Conclusion:
    return Conclusion(Finding.NOT_COMPARED, why)


NO_SNAPSHOT = not_compared("there is no snapshot of its start")
