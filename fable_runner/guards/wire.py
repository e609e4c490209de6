"""A hook process: read the event, see whether it concerns us, print the reply, and never fail closed."""

import os
import sys
lazy import gc
lazy import json

from fable_runner import places
lazy from fable_runner.codex.transcript import goal_turn_id
lazy from fable_runner.guards import routing
lazy from fable_runner.guards.event import Event
lazy from fable_runner.guards.request_record import Record
lazy from fable_runner.system.peek import peek
lazy from fable_runner.text import clip, plain

MODE_WORDS = (b"fable", b"rigorous", "严谨模式".encode(), b"\\u4e25")
PLAN_WORDS = (b"read the approved plan", b"a previous agent produced")  # it may have been made in fable mode
ARMING_WORDS = (b" init", b" verify", b"LEDGER.md")


def serve(guard: str) -> None:
    try:
        reply = _decide(guard, sys.stdin.buffer.read())
    except Exception as error:  # noqa: BLE001  (a bug of ours must never block Codex)
        reply = {"systemMessage": f"fable: the {guard} hook failed and was skipped: {clip(plain(repr(error)), 200)}"}
    if reply:
        sys.stdout.write(to_json(reply))
        sys.stdout.flush()
    os._exit(0)  # tearing the interpreter down would add a tenth to the hook's time


def to_json(value: object) -> str:
    """In ASCII, so the locale does not matter. Importing `json` would double a hook's time, so plain text avoids it."""
    if isinstance(value, dict):
        return "{" + ", ".join(f"{to_json(key)}: {to_json(each)}" for key, each in value.items()) + "}"
    if isinstance(value, str) and value.isascii() and value.isprintable() and not set(value) & {'"', "\\"}:
        return f'"{value}"'
    return json.dumps(value)


def _decide(guard: str, payload: bytes) -> dict[str, object] | None:
    if os.environ.get(places.CHILD_VARIABLE) == "1" and guard != "failure_streak":
        return None
    # Not the payload's cwd, which is the command's folder on tool events.
    folder = os.getcwd()
    root = places.find_project(folder)
    needs_a_reason = not root or (guard == "goal_gate" and places.is_hidden_from_git(root))
    if needs_a_reason and not _may_concern_us(guard, payload, folder):
        return None
    sys.set_lazy_imports("all")  # a hook uses a part of what its modules name, and importing is most of its time
    gc.disable()  # the process is about to end, and collecting slows the parsing of a long ledger
    return routing.decide(guard, Event(payload), root)


def _may_concern_us(guard: str, payload: bytes, folder: str) -> bool:
    """Quick looks, so that a project that is not armed, or a turn that is no goal's, pays little."""
    match guard:
        case "user_prompt":
            return _may_name_the_mode(payload) or places.is_near_a_known_project(folder) or _may_have_asked(payload)
        case "stop":
            return places.is_near_a_known_project(folder) or _may_have_asked(payload)
        case "plan_gate":
            return b"LEDGER.md" in payload or _is_a_goals(payload)
        case "goal_gate":
            return b"update_goal" in payload or may_stage_the_ledger(payload) or _is_a_goals(payload)
        case "failure_streak":
            return b"fable" in payload and any(map(payload.count, ARMING_WORDS))
    return guard == "session_start"


def may_stage_the_ledger(payload: bytes) -> bool:
    return b" add" in payload.partition(b"LEDGER.md")[2]


def _is_a_goals(payload: bytes) -> bool:
    return bool(goal_turn_id(peek(payload, b"transcript_path")))


def _may_have_asked(payload: bytes) -> bool:
    """For someone who has not named the mode lately, this costs one system call."""
    if not os.path.isdir(places.requests()):
        return False
    return bool(Record(peek(payload, b"session_id")).words)


def _may_name_the_mode(payload: bytes) -> bool:
    """A quick look, which spares most prompts the cost of parsing."""
    prompt = payload.partition(b'"prompt"')[2].lower()
    return any(word in prompt for word in MODE_WORDS + PLAN_WORDS)
