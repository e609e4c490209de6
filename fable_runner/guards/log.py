"""A session's log: one file of facts under CODEX_HOME. It is a cache, so what cannot be read is dropped."""

import marshal
import os
import time

from fable_runner.guards.event import Event
from fable_runner.guards.facts import Began, Fact, Promised
from fable_runner.guards.turn import Turn
from fable_runner.system.files import read_bytes, write_atomic
from fable_runner.system.lock import Lock
from fable_runner.system.memory import Memory, session_file
lazy from fable_runner.guards.condense import condense

HEADER = b"fable-mode log 1\n"
CONDENSE_EVERY = 64  # facts
LOCK_SECONDS = 5
_LENGTH_BYTES = 4
_KINDS = {kind.__name__: kind for kind in Fact.__subclasses__()}


def encode(facts: list[Fact] | tuple[Fact, ...]) -> bytes:
    records = [marshal.dumps((type(fact).__name__, vars(fact))) for fact in facts]
    return b"".join(len(record).to_bytes(_LENGTH_BYTES) + record for record in records)


def decode(data: bytes) -> tuple[list[Fact], bool]:
    """The facts up to the first damage, such as a write that was cut short, and whether there was none."""
    facts: list[Fact] = []
    if not data.startswith(HEADER):
        return facts, False
    view = memoryview(data)
    end = len(HEADER)
    while end < len(data):
        start = end + _LENGTH_BYTES
        end = start + int.from_bytes(view[end:start])
        try:
            kind, arguments = marshal.loads(view[start:end])
            facts.append(_KINDS[kind](**arguments))
        except ValueError, EOFError, TypeError, KeyError:
            return facts, False
    return facts, True


def _read(path: str) -> bytes:
    try:
        return read_bytes(path)
    except OSError:
        return b""


class Log:
    """Append inside a `with` block, in which the session's other hooks wait."""

    def __init__(self, root: str, session_id: str) -> None:
        self.root = root
        self.session_id = session_id
        self.folder = Memory(root).folder
        self.path = os.path.join(self.folder, session_file(session_id, "log"))
        self.turn = Turn([])
        self.is_kept = True  # until a fact cannot be written
        self._lock: Lock | None = None
        self._size = 0
        self._wants_condensing = False

    def __enter__(self) -> Log:
        self._lock = self._take_lock()
        data = _read(self.path)
        facts, is_whole = decode(data)
        self.turn = Turn(facts)
        self._size = len(data)
        if self._lock and not is_whole:
            self._replace(facts)
        return self

    def __exit__(self, *_error: object) -> None:
        if self._lock is None:
            return
        try:
            if self._wants_condensing:
                self._condense()
        finally:
            self._lock.__exit__()

    def append(self, *facts: Fact) -> None:
        earlier = self.turn.session_facts
        self.turn = Turn([*earlier, *facts])
        is_due = len(earlier) % CONDENSE_EVERY + len(facts) >= CONDENSE_EVERY
        # A new turn, and the parsing of versions, each leave large facts behind that nobody needs.
        if is_due or any(isinstance(fact, Began | Promised) for fact in facts):
            self._wants_condensing = True
        if self.is_kept:
            self._write(encode(facts))

    def follow(self, event: Event) -> None:
        """Begins the event's turn if it is a new one. A subagent works within its parent's."""
        if event.turn_id and event.turn_id != self.turn.began.turn_id and not event.agent_id:
            self.append(Began(event.turn_id, time.time(), prompted=False, transcript=event.get("transcript_path")))

    def others_since(self, moment: float) -> list[Turn]:
        """The latest turns of the project's other sessions."""
        try:
            logs = [entry for entry in os.scandir(self.folder) if entry.name.endswith(".log")]
            recent = [entry.path for entry in logs if entry.stat().st_mtime > moment]
        except OSError:
            return []
        return [Turn(decode(_read(path))[0]) for path in recent if path != self.path]

    def _take_lock(self) -> Lock | None:
        lock = Lock(self.path.removesuffix(".log") + ".lock", LOCK_SECONDS)
        try:
            if not os.path.isdir(self.folder):
                os.makedirs(self.folder, 0o700, exist_ok=True)
            lock.__enter__()
        except TimeoutError:  # we still append, so that no fact is lost behind a slow Stop
            return None
        except OSError:
            self.is_kept = False
            return None
        return lock

    def _write(self, data: bytes) -> None:
        try:
            with open(self.path, "ab") as file:
                file.write(data)
            self._size += len(data)
        except OSError:
            self.is_kept = False

    def _condense(self) -> None:
        facts = condense(self.turn)
        # If it has grown, a hook that gave up waiting has appended facts that we have not read.
        if len(_read(self.path)) == self._size:
            self._replace(facts)

    def _replace(self, facts: list[Fact]) -> None:
        data = HEADER + encode(facts)
        try:
            write_atomic(self.path, data, 0o600, durable=False)
            self._size = len(data)
        except OSError:
            self.is_kept = False
