"""The Codex session whose shell started us, if one did. No variable names its `-p` profile: its transcript tells."""

import glob
import json
import os
from typing import NamedTuple

from fable_runner import places
from fable_runner.codex import transcript
from fable_runner.codex.exec import THREAD_ID
from fable_runner.system.toml import lookup


class Session(NamedTuple):
    provider: str = ""  # empty if unknown
    denied: tuple[str, ...] = ()  # absolute paths and globs


def current_session() -> Session:
    thread_id = os.environ.get("CODEX_THREAD_ID", "")
    if not THREAD_ID.fullmatch(thread_id):
        return Session()
    sessions = glob.escape(os.path.join(places.codex_home(), "sessions"))
    found = glob.glob(os.path.join(sessions, "*", "*", "*", f"rollout-*{thread_id}*.jsonl"))
    if not found:
        return Session()
    path = max(found, key=os.path.getmtime)
    return Session(transcript.provider(path), _denied(transcript.last_turn_context(path)))


def _denied(turn_context: bytes) -> tuple[str, ...]:
    try:
        record = json.loads(turn_context)
    except ValueError:
        return ()
    entries = lookup(record, ("payload", "permission_profile", "file_system", "entries")) or []
    denied = [entry["path"] for entry in entries if entry["access"] in ("deny", "none")]
    paths = [each.get("path") or each.get("pattern") or "" for each in denied]
    return tuple(filter(os.path.isabs, paths))
