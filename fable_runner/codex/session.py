"""The Codex session whose shell started us, if one did. No variable names its `-p` profile: its transcript tells."""

import glob
import json
import os
import re
from datetime import datetime
from typing import NamedTuple

from fable_runner import places
from fable_runner.codex import transcript
from fable_runner.system.peek import peek

THREAD_ID = re.compile(r"\w[\w-]{0,99}", re.ASCII)


class Session(NamedTuple):
    provider: str = ""  # empty if unknown
    denied: tuple[str, ...] = ()  # absolute paths and globs


def current_session() -> Session:
    path = transcript_of(os.environ.get("CODEX_THREAD_ID", ""))
    if not path:
        return Session()
    denied = _denied(transcript.last_turn_context(path)) or ()
    return Session(transcript.provider(path), tuple(filter(os.path.isabs, denied)))


def latest_turn(path: str) -> tuple[str, float]:
    """Its id and when it began. Where the transcript at `path` does not say, they are "" and infinity."""
    turn_context = transcript.last_turn_context(path)
    try:
        began = datetime.fromisoformat(peek(turn_context, b"timestamp")).timestamp()
    except ValueError:
        began = float("inf")
    return peek(turn_context, b"turn_id"), began


def denied_in(path: str, turn_id: str) -> tuple[str, ...] | None:
    """The turn's deny rules, or None unless the transcript at `path` gives them all."""
    turn_context = transcript.last_turn_context(path)
    denied = _denied(turn_context) if peek(turn_context, b"turn_id") == turn_id else None
    return denied if denied is not None and all(map(os.path.isabs, denied)) else None


def transcript_of(thread_id: str) -> str:
    """Empty if it has none."""
    if not THREAD_ID.fullmatch(thread_id):
        return ""
    sessions = glob.escape(os.path.join(places.codex_home(), "sessions"))
    found = glob.glob(os.path.join(sessions, "*", "*", "*", f"rollout-*{thread_id}*.jsonl"))
    return max(found, key=os.path.getmtime, default="")


def _denied(turn_context: bytes) -> tuple[str, ...] | None:
    try:
        profile = json.loads(turn_context)["payload"]["permission_profile"]
        entries = profile.get("file_system", {}).get("entries") or []
    except ValueError, LookupError, TypeError, AttributeError:
        return None
    denied = [entry["path"] for entry in entries if entry["access"] in ("deny", "none")]
    return tuple(each.get("path") or each.get("pattern") or "" for each in denied)
