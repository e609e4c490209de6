"""A ledger that is gone. The person may have meant that, so a hook names the way back and never takes it."""

import os

from fable_runner.guards.event import Event, Reply, block, tell_person
from fable_runner.places import LEDGER
from fable_runner.spare import Spare
from fable_runner.system.memory import Memory, session_file
lazy from fable_runner.guards.modes import read_modes
lazy from fable_runner.project import restore_command


class _Sighting:
    """The last turn in which a session saw the ledger, and whether that turn was held for its loss."""

    def __init__(self, root: str, session_id: str) -> None:
        self._memory = Memory(root)
        self._name = session_file(session_id, "saw")
        stored = self._memory.load(self._name)
        self.turn_id: str | None = stored.get("turn")
        self.was_held = bool(stored.get("held"))

    def save(self, turn_id: str, held: bool) -> bool:
        return self._memory.save(self._name, {"turn": turn_id, "held": held})

    def forget(self) -> None:
        self._memory.forget(self._name)


def keep_ledger(root: str, session_id: str, turn_id: str) -> None:
    """Brings the spare copy up to date, and notes that this turn had a ledger."""
    if not os.path.exists(os.path.join(root, LEDGER)):
        return
    Spare(root).keep()
    note_sighting(root, session_id, turn_id)


def note_sighting(root: str, session_id: str, turn_id: str) -> None:
    sighting = _Sighting(root, session_id)
    if sighting.turn_id != turn_id:
        sighting.save(turn_id, held=False)


def at_prompt(event: Event, spare: Spare) -> Reply:
    """It went between turns, or in one that was interrupted. No turn answers for that, and the person is told once."""
    sighting = _Sighting(spare.root, event.session_id)
    is_mid_turn = bool(event.agent_id) or (bool(event.turn_id) and event.turn_id == sighting.turn_id)
    if is_mid_turn:
        return None
    sighting.forget()
    return _notice() if _mark_as_told(spare) else None


def at_stop(event: Event, spare: Spare) -> Reply:
    """None if it did not go during this turn. A sighting from an earlier turn counts, since a goal's may begin late."""
    sighting = _Sighting(spare.root, event.session_id)
    if sighting.turn_id is None or (sighting.was_held and sighting.turn_id != event.turn_id):
        return None
    _mark_as_told(spare)
    if sighting.was_held:
        return _notice()
    is_counted = sighting.save(event.turn_id, held=True)
    is_a_first_stop = event.get("stop_hook_active") == "false"  # the goal gate's event does not say
    if read_modes(event).plan or not (is_counted or is_a_first_stop):
        return _notice()
    return block(
        f"fable-mode: {LEDGER} was deleted in this turn, as by `git clean -x` or `git stash -a`, so the guards are off."
        f"\nUnless the person asked for that, pop the stash or run: {restore_command()}"
        "\nOtherwise tell them that it is gone."
    )


def _notice() -> Reply:
    return tell_person(f"{LEDGER} is gone, so its cards are not guarded. To bring it back: {restore_command()}")


def _mark_as_told(spare: Spare) -> bool:
    """False if it was told before, or if that cannot be remembered."""
    try:
        open(spare.loss_was_told, "xb").close()
    except OSError:
        return False
    return True
