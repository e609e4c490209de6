"""Who else is at work when a turn would end, and what the person has asked of it."""

import time
from collections.abc import Sequence
from typing import NamedTuple

from fable_runner.codex import activity
from fable_runner.guards.authorship import RECENT_SECONDS
from fable_runner.guards.event import Event
from fable_runner.guards.log import Log
from fable_runner.guards.turn import Turn
from fable_runner.guards.waiting import Heard, Waiting
from fable_runner.project import live_run
from fable_runner.system.memory import Memory, session_file


class Surroundings(NamedTuple):
    now: float
    others: Sequence[Turn] = ()  # the latest turns of other recent sessions
    live_run: str | None = None
    has_live_subagent: bool = False
    has_a_message: bool = False  # a goal's turn has none to quote
    waiting: Waiting | None = None


def look_around(event: Event, log: Log) -> Surroundings:
    now = time.time()
    heard = Heard(event)
    opened_at = Memory(log.root).load(_opening(event)).get("at", now - RECENT_SECONDS)
    return Surroundings(
        now=now,
        others=[turn for turn in log.others_since(now - RECENT_SECONDS) if not _was_cut_short(turn)],
        live_run=live_run(log.root),
        has_live_subagent=activity.has_live_subagent(event.session_id, event.get("transcript_path"), opened_at),
        has_a_message=heard.has_a_message,
        waiting=heard.waiting_in(event.get("last_assistant_message")),
    )


def note_opening(event: Event, root: str) -> None:
    """Codex has started or resumed the session, so none of its earlier subagents is alive."""
    Memory(root).save(_opening(event), {"at": time.time()})


def _opening(event: Event) -> str:
    return session_file(event.session_id, "opened")


def _was_cut_short(turn: Turn) -> bool:
    """Esc and API errors fire no Stop."""
    return not turn.has_ended and activity.is_over(turn.began.transcript)
