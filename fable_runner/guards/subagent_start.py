"""SubagentStart: work that has no card belongs with the lead."""

from fable_runner.errors import FableError
from fable_runner.guards.event import Event, Reply, tell_model
from fable_runner.ledger.parse import read_ledger

HAND_BACK = (
    "fable-mode: the ledger has no open card. Reading, reviewing and small fixes are fine; "
    "hand substantial work back to the lead, to be planned as a card."
)


def decide(event: Event, root: str) -> Reply:
    try:
        ledger = read_ledger(root)
    except FableError:  # the Stop guard reports it
        return None
    return None if ledger.open_cards or ledger.paused else tell_model("SubagentStart", HAND_BACK)
