"""What the guards remember of a session and its current turn."""

import marshal
import os
import time

from fable_runner.guards.event import Event
from fable_runner.places import LEDGER
from fable_runner.system.files import stamp
from fable_runner.system.lock import Lock
from fable_runner.system.memory import Memory, safe_name

Mark = tuple[str, str]  # digests of the ledger and of the files


class Turn:
    def __init__(self, turn_id: str = "") -> None:
        self.id = turn_id
        self.started = time.time()
        # How it began. A turn in which the project was armed has no known beginning.
        self.prompted = False
        self.question = False
        self.plan_mode = False
        self.read_only = False
        self.was_paused = False
        self.was_sealed = False
        self.first_ledger = ""
        self.first_unticked = 0
        self.baseline: Mark | None = None
        # What it did.
        self.patched_at = 0.0
        self.ran_command = False
        self.ledger_stamp: list[int] = []
        self.saw_open_card = False
        # By id and title: the command, the acceptance as written, whether it is ticked, and when it was first seen.
        self.promises: dict[tuple[str, str], tuple[str, str, bool, int]] = {}
        # The plan gate's allowance: each patch's files with their stamps, its lines, and the transcript's stamp.
        self.patches: list[tuple[dict[str, list[int]], int, list[int]]] = []
        self.spawns = 0
        # The Stop guard's counts.
        self.blocks = 0
        self.blocks_since_change = 0
        self.blocks_since_close = 0
        self.last_mark: Mark | None = None
        self.closed: list[str] = []
        self.told: list[str] = []
        self.stale_receipts: dict[str, object] = {}  # by command, the fingerprint that no longer matched
        self.ended = False


class Session:
    """Use it in a `with` block, which locks and saves it. Afterwards, `kept` says whether that worked."""

    def __init__(self, root: str, name: str) -> None:
        self.root, self.name, self.memory = root, name, Memory(root)
        self.kept = True
        self._lock: Lock | None = None

    def load(self) -> "Session":
        self._stored = self.memory.load(self.name)
        stored = marshal.loads(marshal.dumps(self._stored))
        self.changed_at: float = stored.get("changed_at", 0.0)
        self.streaks: dict[str, int] = stored.get("streaks", {})
        self.turn = Turn()
        vars(self.turn).update(stored.get("turn", {}))
        return self

    def __enter__(self) -> "Session":
        try:
            os.makedirs(self.memory.folder, 0o700, exist_ok=True)
            lock = Lock(self.memory.path(self.name + ".lock"), wait=5)
            lock.__enter__()
            self._lock = lock
        except OSError:
            self.kept = False
        return self.load()

    def __exit__(self, *_error: object) -> None:
        now = {"changed_at": self.changed_at, "streaks": self.streaks, "turn": vars(self.turn)}
        self.kept = self.kept and (now == self._stored or self.memory.save(self.name, now))
        if self._lock:
            self._lock.__exit__()

    def follow(self, event: Event) -> Turn:
        """The turn that the event belongs to. A subagent works within its parent's."""
        if event.turn_id and event.turn_id != self.turn.id and not event.agent_id:
            self.turn = Turn(event.turn_id)
        return self.turn

    def watch_ledger(self) -> None:
        """Notes the cards after each edit, so that one written and dropped within a turn is missed too."""
        current = stamp(os.path.join(self.root, LEDGER))
        if current != self.turn.ledger_stamp:
            from fable_runner.guards.promises import note_cards

            self.turn.ledger_stamp = current
            note_cards(self.root, self.turn)

    def others_since(self, moment: float) -> list["Session"]:
        try:
            entries = [e for e in os.scandir(self.memory.folder) if e.name.startswith("session-") and "." not in e.name]
            return [Session(self.root, e.name).load() for e in entries if e.name != self.name and _after(e, moment)]
        except OSError:
            return []


def _after(entry: "os.DirEntry[str]", moment: float) -> bool:
    return entry.stat().st_mtime > moment


def session_of(event: Event, root: str) -> Session:
    return Session(root, "session-" + safe_name(event.session_id))
