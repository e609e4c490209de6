"""Whether a turn changed the project, and whether the change was this session's."""

from collections.abc import Sequence

from fable_runner.guards.facts import UNKNOWN_FILES, Snapshot
from fable_runner.guards.turn import Turn

RECENT_SECONDS = 600


def others_are_working(others: Sequence[Turn], snapshot: Snapshot, now: float) -> bool:
    if _last_change(others) > now - RECENT_SECONDS:
        return True
    # A session in mid-turn has not yet been credited with what its commands changed.
    running = [other for other in others if not other.has_ended and other.ran_a_writing_command]
    return any(other.baseline not in (None, snapshot) for other in running)


def made_a_change(turn: Turn, others: Sequence[Turn], snapshot: Snapshot, now: float) -> bool:
    if not _project_differs(turn, snapshot):
        return False
    if turn.patched_at:
        return True
    if turn.ran_a_writing_command:
        return _last_change(others) <= turn.began.at
    return not turn.modes.read_only and not others_are_working(others, snapshot, now)


def changed_files(turn: Turn, snapshot: Snapshot) -> bool:
    """For a turn that made a change: whether that went beyond the ledger."""
    then = turn.found.files if turn.found else None
    return then != snapshot[1] or then == UNKNOWN_FILES


def _project_differs(turn: Turn, snapshot: Snapshot) -> bool:
    found = turn.found
    if found is None:
        return True
    if found.files is None:
        return found.ledger != snapshot[0] or bool(turn.patched_at)
    if UNKNOWN_FILES in (found.files, snapshot[1]):
        return found.ledger != snapshot[0] or bool(turn.patched_at) or turn.ran_a_writing_command
    return turn.baseline != snapshot


def _last_change(others: Sequence[Turn]) -> float:
    credited = [other.session_changed_at for other in others]
    under_way = [other.patched_at for other in others if not other.has_ended]
    return max(credited + under_way, default=0.0)
