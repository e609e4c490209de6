"""Records the project as a turn finds it, so that Stop judges only what the turn did."""

import os

from fable_runner.codex import transcript
from fable_runner.errors import FableError
from fable_runner.guards.activity import digest_of, mark_of
from fable_runner.guards.event import Event
from fable_runner.guards.promises import note_cards
from fable_runner.guards.session import Turn, session_of
from fable_runner.ledger.parse import read_ledger
from fable_runner.places import LEDGER
from fable_runner.proof.standing import Round
from fable_runner.system.files import stamp


def begin(event: Event, root: str, question: bool) -> None:
    with session_of(event, root) as session:
        typed_mid_turn = event.turn_id and event.turn_id == session.turn.id
        turn = session.turn = session.turn if typed_mid_turn else Turn(event.turn_id)
        turn.question = question
        if typed_mid_turn:
            return
        read_modes(event, turn)
        turn.prompted = True
        turn.ledger_stamp = stamp(os.path.join(root, LEDGER))
        try:
            now = Round(root, read_ledger(root))
            turn.first_ledger, turn.first_unticked = digest_of(now.ledger), now.unticked
            turn.was_paused = bool(now.ledger.paused)
            # The person may have mended a title. Sealing again also keeps the seal from expiring.
            now.accept_old_receipts = now.is_sealed(reworded=True)
            turn.was_sealed = (now.accept_old_receipts or not turn.was_paused) and now.update_seal()
        except FableError:  # the Stop guard reports it
            return
        note_cards(root, turn, now.ledger)
        if not turn.was_paused and (not turn.was_sealed or now.unexplained()):
            turn.baseline = mark_of(now)


def read_modes(event: Event, turn: Turn) -> None:
    if not turn.prompted:
        path = event.get("transcript_path")
        turn.plan_mode = transcript.is_plan_mode(path, event.turn_id) or event.get("permission_mode") == "plan"
        turn.read_only = transcript.is_read_only(path)
