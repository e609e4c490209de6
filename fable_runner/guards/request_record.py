"""What is remembered of a session that named the mode. Unarmed hooks load it, so it imports little."""

from fable_runner import places
from fable_runner.system.memory import Memory, safe_name


class Record:
    def __init__(self, session_id: str) -> None:
        self._memory = _Requests()
        self._name = f"session-{safe_name(session_id)}"
        stored = self._memory.load(self._name)
        self.has_rules: bool = stored.get("has_rules", False)  # in its present context
        self.words: str = stored.get("words", "")  # a digest of the text that asked
        self.is_waiting: bool = stored.get("is_waiting", False)  # for a turn that writes a card or changes a file
        self.is_tentative: bool = stored.get("is_tentative", False)  # a question asked, so it lasts one turn
        # The latest turn's start.
        self.turn_id: str = stored.get("turn_id", "")
        self.began_at: float = stored.get("began_at", 0.0)
        self.files: str = stored.get("files", "")  # a fingerprint, if one could be had
        self.cards: list[str] = stored.get("cards", [])

    def save(self) -> None:
        self._memory.save(self._name, {name: value for name, value in vars(self).items() if not name.startswith("_")})


def note_planner(folder: str, plan: str, session_id: str) -> None:
    _Requests().save(_plan_name(folder, plan), {"session": session_id})


def take_planner(folder: str, plan: str) -> Record | None:
    """Of the session that proposed this very plan in this folder."""
    memory = _Requests()
    name = _plan_name(folder, plan)
    stored = memory.load(name)
    memory.forget(name)
    return Record(stored["session"]) if stored else None


def _plan_name(folder: str, plan: str) -> str:
    return f"session-{safe_name(folder + plan.strip())}.plan"


class _Requests(Memory):
    """They belong to no project, since the session may not have one yet."""

    def __init__(self) -> None:
        self.folder = places.requests()
