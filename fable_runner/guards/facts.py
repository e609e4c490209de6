"""Everything that a hook can write in a session's log. A fact is never changed once it is written.

These are plain classes because the hooks that run on every command cannot afford `typing` or `dataclasses`.
"""

Stamp = list[int]
Snapshot = tuple[str, str]  # digests of the ledger and of the files
UNKNOWN_FILES = "unknown"  # in place of a fingerprint that could not be had


class Fact:
    """Stored as its class's name and its arguments, so each argument is kept under its own name."""


class Began(Fact):
    """A turn began. One that no prompt began, such as the turn that armed the project, is known only from here on."""

    def __init__(self, turn_id: str, at: float, prompted: bool, transcript: str = "") -> None:
        self.turn_id = turn_id
        self.at = at
        self.prompted = prompted
        self.transcript = transcript  # where other sessions can see that the turn was interrupted


class Prompted(Fact):
    """The person wrote, at the turn's start or during it."""

    def __init__(self, question: bool) -> None:
        self.question = question


class Modes(Fact):
    def __init__(self, plan: bool, read_only: bool) -> None:
        self.plan = plan
        self.read_only = read_only


class Found(Fact):
    """The round as the prompt found it."""

    def __init__(self, ledger: str, files: str | None, paused: bool, **_of_earlier_releases: object) -> None:
        self.ledger = ledger  # a digest
        self.files = files  # no fingerprint is taken while the round is finished or paused
        self.paused = paused


class FoundClosed(Fact):
    """The ticked and blocked cards as the prompt found them."""

    def __init__(self, packed: bytes) -> None:
        self.packed = packed  # so that other hooks pay nothing for a thousand cards


class Ran(Fact):
    """A shell command ended."""

    def __init__(self, agent: str, failed: bool | None, may_write: bool, times: int = 1, at: float = 0) -> None:
        self.agent = agent  # empty for the lead
        self.failed = failed  # None if Codex recorded no exit code
        self.may_write = may_write
        self.times = times
        self.at = at


class Patched(Fact):
    """A patch was let through."""

    def __init__(self, at: float) -> None:
        self.at = at


class Charged(Fact):
    """A patch's size. It counts against the allowance unless its version of the ledger proves to have an open card."""

    def __init__(self, version: int, files: dict[str, Stamp], lines: int, transcript: Stamp) -> None:
        self.version = version
        self.files = files  # as they were before the patch
        self.lines = lines
        self.transcript = transcript


class Refunded(Fact):
    """The patch that was charged last under this version of the ledger did not apply."""

    def __init__(self, version: int) -> None:
        self.version = version


class Spawned(Fact):
    """A subagent was started with no card open."""


class SawLedger(Fact):
    """A new version of the ledger. It is parsed later, when a decision depends on it."""

    def __init__(self, version: int, stamp: Stamp, text: str | None) -> None:
        self.version = version
        self.stamp = stamp
        self.text = text  # None if it could not be read


class Outline(Fact):
    """What the per-command hooks need of a version, once it has been parsed."""

    def __init__(self, version: int, readable: bool, has_open_card: bool, paused: bool, routing: str) -> None:
        self.version = version
        self.readable = readable
        self.has_open_card = has_open_card
        self.paused = paused
        self.routing = routing

    @property
    def is_gated(self) -> bool:
        """Stop reports an unreadable ledger, so the gate need not."""
        return self.readable and not self.has_open_card and not self.paused


class Promised(Fact):
    """The cards of all versions parsed so far, less those that were proved when they went."""

    def __init__(self, packed: bytes, suite: tuple[str, bool] | None = None) -> None:
        self.packed = packed  # so that other hooks pay nothing for a thousand cards
        self.suite = suite  # the SUITE of an unfinished round, and whether no card was open when last seen


class Held(Fact):
    """Stop held the turn."""

    def __init__(self, snapshot: Snapshot | None, closed: list[str], told: list[str]) -> None:
        self.snapshot = snapshot  # None if the round could not be checked
        self.closed = closed  # the closed cards that no earlier hold saw closed
        self.told = told  # findings that hold only once


class Changed(Fact):
    """Stop found that this session had changed the project."""

    def __init__(self, at: float) -> None:
        self.at = at


class Ended(Fact):
    """Stop let the turn end."""
