"""Whether a turn is in plan mode or a read-only sandbox, which only the transcript says."""

from fable_runner.codex import transcript
from fable_runner.guards.event import Event
from fable_runner.guards.facts import Modes
from fable_runner.guards.log import Log


def read_modes(event: Event) -> Modes:
    path = event.get("transcript_path")
    plan = transcript.is_plan_mode(path, event.turn_id) or event.get("permission_mode") == "plan"
    return Modes(plan, transcript.is_read_only(path))


def note_modes(log: Log, event: Event) -> None:
    """For a turn whose prompt the log did not see."""
    if not log.turn.began.prompted:
        log.append(read_modes(event))
