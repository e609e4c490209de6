"""A session that is near an armed project, and not in it. The person and the model are told so, once."""

lazy from collections.abc import Callable

from fable_runner.guards.event import Event, Reply, tell_model, tell_person, together
from fable_runner.guards.nearby import armed_below, armed_original
from fable_runner.system.memory import Memory, expire, session_file
lazy from fable_runner.system.shell import tool_command
lazy from fable_runner.text import some_names

_EVENTS = {"session_start": "SessionStart", "user_prompt": "UserPromptSubmit", "failure_streak": "PostToolUse"}
_MOST_PATH_BYTES = 300


def warn(guard: str, event: Event, folder: str) -> Reply:
    return _once(guard, event, folder, _warning)


def warn_of_projects_below(event: Event, folder: str) -> Reply:
    """For a session that has a ledger of its own, which hides those below it."""
    return _once("session_start", event, folder, _warning_when_armed)


def _once(guard: str, event: Event, folder: str, compose: Callable[[str], str | None]) -> Reply:
    memory = Memory(folder)
    mark = session_file(event.session_id, "warned")
    if event.agent_id or memory.load(mark):
        return None
    warning = compose(folder)
    if warning is None:
        return None
    expire()
    is_remembered = memory.save(mark, {"warned": True})
    if not is_remembered and event.get("source") != "startup":
        return None
    for_the_model = f"fable-mode: {warning} If you work on that project's cards, tell the person this first."
    return together(tell_person(warning), tell_model(_EVENTS[guard], for_the_model))


def _warning(folder: str) -> str | None:
    original = armed_original(folder)
    below = armed_below(folder)
    if not original and not below:
        return None
    names = _names(below or [original or ""])
    if below:
        return f"this session is not guarded, because it started above {names}. Start Codex there to be guarded."
    return (
        f"this session is not guarded: it is in a Git worktree of {names}, and .fable/ was not copied. "
        f"Start Codex there, or arm this worktree with: {tool_command()} init"
    )


def _warning_when_armed(folder: str) -> str | None:
    below = armed_below(folder)
    if not below:
        return None
    return f"this session has its own ledger, so the cards in {_names(below)} are not guarded. Start Codex there."


def _names(folders: list[str]) -> str:
    return some_names(folders, _MOST_PATH_BYTES)
