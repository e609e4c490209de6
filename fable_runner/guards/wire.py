"""A hook process: read the event, ask one guard, print its reply, and never fail closed."""

import os
import sys

from fable_runner import places

MODE_WORDS = (b"fable", b"rigorous", "严谨模式".encode(), b"\\u4e25")
PLAN_WORDS = (b"read the approved plan", b"a previous agent produced")  # it may have been made in fable mode
ARMING_WORDS = (b" init", b" verify", b"LEDGER.md")


def serve(guard: str) -> None:
    try:
        reply = _decide(guard, sys.stdin.buffer.read())
    except Exception as error:  # noqa: BLE001  (a bug of ours must never block Codex)
        from fable_runner.text import clip, plain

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
    import json

    return json.dumps(value)


def _decide(guard: str, payload: bytes) -> dict[str, object] | None:
    if os.environ.get(places.CHILD_VARIABLE) == "1" and guard != "failure_streak":
        return None
    # Not the payload's cwd, which is the command's folder on tool events.
    folder = os.getcwd()
    root = places.find_project(folder)
    begun = None if guard in ("user_prompt", "subagent_start") else _begin_a_goals_turn(payload, root)
    reply = _answer(guard, payload, root, folder)
    if not begun:
        return reply
    from fable_runner.guards.event import together

    return together(begun, reply)


def _begin_a_goals_turn(payload: bytes, root: str | None) -> dict[str, object] | None:
    from fable_runner.codex.transcript import goal_turn_id
    from fable_runner.system.peek import peek

    turn_id = goal_turn_id(peek(payload, b"transcript_path"))
    if not turn_id:
        return None
    from fable_runner.guards.event import Event
    from fable_runner.guards.goal_turn import begin_once

    return begin_once(Event(payload), root, turn_id)


def _answer(guard: str, payload: bytes, root: str | None, folder: str) -> dict[str, object] | None:
    if guard == "goal_gate":  # with no project too, since the turn may have deleted it
        return _ask(guard, payload, root) if b"update_goal" in payload else None
    reply = _ask(guard, payload, root) if root else _ask_unarmed(guard, payload, folder)
    if guard == "stop" and root:
        from fable_runner.guards import arming
        from fable_runner.guards.event import Event

        arming.at_stop(root, Event(payload).session_id)
    is_held = reply is not None and "decision" in reply
    if guard in ("stop", "session_start") and not is_held and _may_have_asked(payload):
        return _with_the_request(reply, guard, payload, root)
    return reply


def _ask_unarmed(guard: str, payload: bytes, folder: str) -> dict[str, object] | None:
    if guard == "plan_gate" and b"LEDGER.md" in payload:
        from fable_runner.guards.event import Event
        from fable_runner.guards.plan_gate import before_arming

        return before_arming(Event(payload), folder)
    reply = None
    if guard == "user_prompt" and (_may_name_the_mode(payload) or _may_have_asked(payload)):
        reply = _ask(guard, payload, None)
    if not _may_be_near_a_project(guard, payload, folder):
        return reply
    from fable_runner.guards import unarmed
    from fable_runner.guards.event import Event, together

    return together(unarmed.decide(guard, Event(payload), folder), reply)


def _ask(guard: str, payload: bytes, root: str | None) -> dict[str, object] | None:
    import gc

    from fable_runner.guards.event import Event

    gc.disable()  # the process is about to end, and collecting slows the parsing of a long ledger
    event = Event(payload)
    if event.is_an_aside:  # it is never held, and is no session at work
        return None
    module = __import__(f"fable_runner.guards.{guard}", fromlist=["decide"])
    reply: dict[str, object] | None = module.decide(event, root)
    return reply


def _with_the_request(
    reply: dict[str, object] | None, guard: str, payload: bytes, root: str | None
) -> dict[str, object] | None:
    from fable_runner.guards import request
    from fable_runner.guards.event import Event, together

    event = Event(payload)
    if guard == "stop" and not event.is_an_aside:
        return together(reply, request.at_stop(event, root))
    if event.get("source") == "compact":
        return together(reply, request.after_compaction(event, root))
    return reply


def _may_have_asked(payload: bytes) -> bool:
    """For someone who has not named the mode lately, this costs one system call."""
    if not os.path.isdir(places.requests()):
        return False
    from fable_runner.guards.request_record import Record
    from fable_runner.system.peek import peek

    return bool(Record(peek(payload, b"session_id")).words)


def _may_be_near_a_project(guard: str, payload: bytes, folder: str) -> bool:
    """A quick look for a ledger that is gone, or one that does not apply here."""
    if guard in ("user_prompt", "stop"):
        return places.is_near_a_known_project(folder)
    may_have_armed_one = guard == "failure_streak" and b"fable" in payload and any(map(payload.count, ARMING_WORDS))
    if guard != "session_start" and not may_have_armed_one:
        return False
    if os.environ.get(places.CHILD_VARIABLE) == "1":
        return False
    from fable_runner.guards.nearby import armed_below, armed_original

    return bool(armed_below(folder) or armed_original(folder))


def _may_name_the_mode(payload: bytes) -> bool:
    """A quick look, which spares most prompts the cost of parsing."""
    prompt = payload.partition(b'"prompt"')[2].lower()
    return any(word in prompt for word in MODE_WORDS + PLAN_WORDS)
