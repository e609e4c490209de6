"""Who else is at work when a turn would end, and what the person has asked of it."""

import time
from collections.abc import Callable, Sequence
from enum import Enum, auto
from typing import NamedTuple

from fable_runner.codex import activity
from fable_runner.codex.transcript import is_exec_turn
from fable_runner.guards.authorship import RECENT_SECONDS
from fable_runner.guards.event import Event
from fable_runner.guards.log import Log
from fable_runner.guards.turn import Turn
from fable_runner.guards.waiting import Heard, Waiting
from fable_runner.project import live_run
from fable_runner.system.memory import Memory, session_file


class Subagent(Enum):
    """What becomes of one that is at work if its lead's turn ends."""

    GOES_ON = auto()
    IS_STOPPED = auto()


class Surroundings(NamedTuple):
    now: float
    others: Sequence[Turn] = ()  # the latest turns of other recent sessions
    live_run: str | None = None
    live_subagent: Callable[[], Subagent | None] = lambda: None  # asking reads the transcripts of two days
    has_a_message: bool = False  # a goal's turn has none to quote
    waiting: Waiting | None = None


def look_around(event: Event, log: Log) -> Surroundings:
    now = time.time()
    heard = Heard(event)
    return Surroundings(
        now=now,
        others=[turn for turn in log.others_since(now - RECENT_SECONDS) if not _was_cut_short(turn)],
        live_run=live_run(log.root),
        live_subagent=lambda: _live_subagent(event, log.root, now),
        has_a_message=heard.has_a_message,
        waiting=heard.waiting_in(event.get("last_assistant_message")),
    )


def _live_subagent(event: Event, root: str, now: float) -> Subagent | None:
    transcript = event.get("transcript_path")
    opened_at = Memory(root).load(_opening(event)).get("at", now - RECENT_SECONDS)
    if not activity.has_live_subagent(event.session_id, transcript, opened_at):
        return None
    return Subagent.IS_STOPPED if is_exec_turn(transcript) else Subagent.GOES_ON


def note_opening(event: Event, root: str) -> None:
    """Codex has started or resumed the session, so none of its earlier subagents is alive."""
    Memory(root).save(_opening(event), {"at": time.time()})


def _opening(event: Event) -> str:
    return session_file(event.session_id, "opened")


def _was_cut_short(turn: Turn) -> bool:
    """Esc and API errors fire no Stop."""
    return not turn.has_ended and activity.is_over(turn.began.transcript)
