"""Logs the project as a turn finds it, so that Stop judges only what the turn did."""

import time

from fable_runner.errors import FableError
from fable_runner.guards import start_keeping
from fable_runner.guards.at_start import closed_cards
from fable_runner.guards.event import Event
from fable_runner.guards.facts import Began, Found, Prompted
from fable_runner.guards.files import GuardedFiles
from fable_runner.guards.findings import digest_of, snapshot_of
from fable_runner.guards.log import Log
from fable_runner.guards.modes import read_modes
from fable_runner.guards.versions import note_ledger
from fable_runner.guards.watch import ledger_stamp, watch_ledger
from fable_runner.history import keeping
from fable_runner.ledger.parse import read_ledger
from fable_runner.proof.current import HOOK_SECONDS, ProjectFiles, update_seal
from fable_runner.proof.standing import Round, assess
from fable_runner.proof.store import read_proofs


def begin(event: Event, root: str, question: bool) -> Round | None:
    """Gives the round, unless it cannot be read."""
    with Log(root, event.session_id) as log:
        if event.turn_id and event.turn_id == log.turn.began.turn_id:  # typed while the model works
            log.append(Prompted(question))
            return round_if_readable(root)
        previous = log.turn
        files = ProjectFiles(root, seconds=HOOK_SECONDS)
        began = Began(event.turn_id, time.time(), prompted=True, transcript=event.get("transcript_path"))
        log.append(began, Prompted(question), read_modes(event))
        stamp = ledger_stamp(root)
        try:
            current = round_between_turns(root, files)
            if not current.ledger.paused:
                current = update_seal(root, current)
            keeping.note(root, current)
            found = _found(current)
        except FableError, OSError:  # the Stop guard reports it
            watch_ledger(log)
            start_keeping.at_prompt(event, log, previous, files, None)
            return None
        log.append(found, closed_cards(current.ledger))
        note_ledger(log, stamp, current)
        start_keeping.at_prompt(event, log, previous, files, current)
        return current


def round_if_readable(root: str, files: ProjectFiles | None = None) -> Round | None:
    try:
        return round_between_turns(root, files)
    except FableError, OSError:
        return None


def round_between_turns(root: str, files: ProjectFiles | None = None) -> Round:
    ledger = read_ledger(root)
    return assess(ledger, read_proofs(root), GuardedFiles(files or ProjectFiles(root, seconds=HOOK_SECONDS), ledger))


def _found(current: Round) -> Found:
    ledger = current.ledger
    is_at_rest = ledger.paused or (current.was_finished and not current.unexplained)
    return Found(
        ledger=digest_of(ledger),
        files=None if is_at_rest else snapshot_of(current)[1],
        paused=bool(ledger.paused),
    )
