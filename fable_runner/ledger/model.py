"""What a ledger promises. These values never change: an edit makes new text, which is parsed again."""

from collections.abc import Mapping
from enum import StrEnum
from typing import NamedTuple

from fable_runner.places import LEDGER
from fable_runner.text import clip, plain

ROLES = ("explorer", "worker", "verifier")
MODEL_CLASSES = ("lead", "fast", "economy")
# The evidence that we write has its time between these.
STAMP_START = " -- evidence: exit 0 at "
STAMP_END = " (fable verify)"


class Mark(StrEnum):
    OPEN = "open"
    DONE = "done"
    DEFERRED = "deferred"
    BLOCKED = "blocked"

    @property
    def is_set_aside(self) -> bool:
        return self in (Mark.DEFERRED, Mark.BLOCKED)


class CardKey(NamedTuple):
    """Names a card by what its writer typed, which stays the same when other cards come and go."""

    own_id: str  # empty if none was typed
    title: str

    @property
    def label(self) -> str:
        name = f"{self.own_id}. {self.title}" if self.own_id else self.title
        return clip(plain(name), 70)


class Columns(NamedTuple):
    """The places in a card's line that a tick rewrites."""

    mark_start: int
    mark_end: int
    text_end: int  # before trailing spaces and comments


class Card(NamedTuple):
    id: str  # its own, or else its list number or position
    key: CardKey
    mark: Mark
    line: int
    columns: Columns
    acceptance: str  # as written
    command: str | None
    evidence: str  # empty unless it says what was seen
    reason: str  # as written
    lacks_reason: bool
    role: str
    after: tuple[str, ...]
    protect: tuple[str, ...]
    details: tuple[str, ...]  # its indented lines
    faults: tuple[str, ...]  # each could make us run less than the writer meant
    waiver: str = ""  # why its check need not show its work

    @property
    def title(self) -> str:
        return self.key.title

    @property
    def must_show_work(self) -> bool:
        """Whether its check is compared with the card's start. Explorers and verifiers change nothing."""
        return bool(self.command) and self.role not in ("explorer", "verifier")

    @property
    def label(self) -> str:
        return f"{self.id}. {clip(plain(self.title), 70)}"


class Problem(NamedTuple):
    line: int
    message: str
    hides_work: bool = False

    def __str__(self) -> str:
        return f"{LEDGER}:{self.line}: {self.message}"


class Ledger(NamedTuple):
    text: str
    cards: tuple[Card, ...]
    problems: tuple[Problem, ...]
    paused: str | None  # the reason
    routing: str
    tier: str
    models: Mapping[str, str]
    suite: str | None = None  # the command that must pass on the final files
    suite_line: int = 0

    @property
    def open_cards(self) -> list[Card]:
        return [card for card in self.cards if card.mark is Mark.OPEN]
