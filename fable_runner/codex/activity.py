"""Whether Codex's threads are still at work. No hook says that a turn was interrupted: only its transcript does."""

import os
from datetime import date, timedelta

from fable_runner import places
from fable_runner.codex import transcript
from fable_runner.system.peek import peek


def is_over(path: str) -> bool:
    """Whether the latest turn has completed, failed or been interrupted. False if there is no transcript."""
    return transcript.last_turn_event(path) in ("task_complete", "turn_aborted")


def has_live_subagent(session_id: str, path: str, since: float) -> bool:
    """`since` is when Codex last opened the session. A subagent that has not written since then was killed."""
    if not (session_id and path):
        return False
    for folder in _folders_near(path):
        for entry in _written_since(folder, since):
            if entry != path and _is_spawned_in(session_id, entry) and not is_over(entry):
                return True
    return False


def _folders_near(path: str) -> set[str]:
    """Transcripts are filed by the day on which they began."""
    days = (date.today() - timedelta(ago) for ago in (0, 1))
    recent = {os.path.join(places.codex_home(), "sessions", f"{day:%Y}", f"{day:%m}", f"{day:%d}") for day in days}
    return recent | {os.path.dirname(path)}


def _written_since(folder: str, since: float) -> list[str]:
    try:
        with os.scandir(folder) as entries:
            return [each.path for each in entries if each.name.endswith(".jsonl") and each.stat().st_mtime >= since]
    except OSError:
        return []


def _is_spawned_in(session_id: str, path: str) -> bool:
    spawn = transcript.first_record(path).partition(b'"thread_spawn"')[2]
    return peek(spawn, b"parent_thread_id") == session_id
