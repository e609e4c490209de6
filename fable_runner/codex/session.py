"""The Codex session whose shell started us, if one did. No variable names its `-p` profile: its transcript tells."""

import glob
import json
import os
from typing import NamedTuple

from fable_runner import places
from fable_runner.codex import transcript
from fable_runner.codex.exec import THREAD_ID
from fable_runner.system.peek import peek
from fable_runner.system.toml import lookup


class Session(NamedTuple):
    provider: str = ""  # empty if unknown
    denied: tuple[str, ...] = ()  # absolute paths and globs


def current_session() -> Session:
    path = _transcript_of(os.environ.get("CODEX_THREAD_ID", ""))
    if not path:
        return Session()
    denied = _denied(transcript.last_turn_context(path)) or ()
    return Session(transcript.provider(path), tuple(filter(os.path.isabs, denied)))


def current_turn(session_id: str) -> str:
    """The id of the session's latest turn, or "" if it has no transcript."""
    path = _transcript_of(session_id)
    return peek(transcript.last_turn_context(path), b"turn_id") if path else ""


def denied_in(path: str, turn_id: str) -> tuple[str, ...] | None:
    """The turn's deny rules, or None unless the transcript at `path` gives them all."""
    turn_context = transcript.last_turn_context(path)
    denied = _denied(turn_context) if peek(turn_context, b"turn_id") == turn_id else None
    return denied if denied is not None and all(map(os.path.isabs, denied)) else None


def _transcript_of(thread_id: str) -> str | None:
    if not THREAD_ID.fullmatch(thread_id):
        return None
    sessions = glob.escape(os.path.join(places.codex_home(), "sessions"))
    found = glob.glob(os.path.join(sessions, "*", "*", "*", f"rollout-*{thread_id}*.jsonl"))
    return max(found, key=os.path.getmtime, default=None)


def _denied(turn_context: bytes) -> tuple[str, ...] | None:
    try:
        record = json.loads(turn_context)
    except ValueError:
        return None
    entries = lookup(record, ("payload", "permission_profile", "file_system", "entries")) or []
    denied = [entry["path"] for entry in entries if entry["access"] in ("deny", "none")]
    return tuple(each.get("path") or each.get("pattern") or "" for each in denied)
