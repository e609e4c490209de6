"""Whether a turn changed the project, and whether the change was this session's."""

import time
import zlib

from fable_runner.errors import FableError
from fable_runner.guards.session import Mark, Session
from fable_runner.ledger.parse import Ledger
from fable_runner.proof.standing import Round

RECENT_SECONDS = 600


def digest_of(ledger: Ledger) -> str:
    return str(zlib.crc32(ledger.text.encode()))


def mark_of(now: Round) -> Mark:
    try:
        files = now.files
    except (FableError, OSError):  # open cards can be held without it
        files = ""
    return digest_of(now.ledger), files


class Activity:
    def __init__(self, session: Session, mark: Mark) -> None:
        turn, recently = session.turn, time.time() - RECENT_SECONDS
        others = session.others_since(recently)
        last_change = max((max(o.changed_at, 0 if o.turn.ended else o.turn.patched_at) for o in others), default=0.0)
        # A session in mid-turn has not yet been credited with what its commands changed.
        busy = any(not o.turn.ended and o.turn.ran_command and o.turn.baseline not in (None, mark) for o in others)
        self.other_session_works = busy or last_change > recently
        if turn.patched_at:
            someone_else = False
        elif turn.ran_command:
            someone_else = last_change > turn.started
        else:
            someone_else = self.other_session_works or turn.read_only
        # Files are not fingerprinted while a round is finished or paused.
        unmeasured = turn.prompted and turn.baseline is None
        differs = mark[0] != turn.first_ledger or bool(turn.patched_at) if unmeasured else mark != turn.baseline
        self.turn_changed = differs and not someone_else
