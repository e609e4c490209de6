"""A hook process: read the event, ask one guard, print its reply, and never fail closed."""

import os
import sys

from fable_runner import places

MODE_WORDS = (b"fable", b"rigorous", "严谨模式".encode(), b"\\u4e25")


def serve(guard: str) -> None:
    try:
        reply = _decide(guard, sys.stdin.buffer.read())
    except Exception as error:  # noqa: BLE001  (a bug of ours must never block Codex)
        from fable_runner.text import clip, plain

        reply = {"systemMessage": f"fable: the {guard} hook failed and was skipped: {clip(plain(repr(error)), 200)}"}
    if reply:
        import json

        sys.stdout.write(json.dumps(reply))  # ASCII, so the locale does not matter
        sys.stdout.flush()
    os._exit(0)  # tearing the interpreter down would add a tenth to the hook's time


def _decide(guard: str, payload: bytes) -> dict[str, object] | None:
    if os.environ.get(places.CHILD_VARIABLE) == "1" and guard != "failure_streak":
        return None
    # Not the payload's cwd, which is the command's folder on tool events.
    root = places.find_project(os.getcwd())
    if root is None and not (guard == "user_prompt" and _may_name_the_mode(payload)):
        return None
    from fable_runner.guards.event import Event

    module = __import__(f"fable_runner.guards.{guard}", fromlist=["decide"])
    reply: dict[str, object] | None = module.decide(Event(payload), root)
    return reply


def _may_name_the_mode(payload: bytes) -> bool:
    """A quick look, which spares most prompts the cost of parsing."""
    prompt = payload.partition(b'"prompt"')[2].lower()
    return any(word in prompt for word in MODE_WORDS)
