"""The hooks of a session with no `.fable/`, once a quick look has found that there may be something to say."""

from fable_runner.guards import lost_ledger
from fable_runner.guards.event import Event, Reply, together
from fable_runner.guards.unguarded import warn
from fable_runner.spare import find_lost


def decide(guard: str, event: Event, folder: str) -> Reply:
    lost = find_lost(folder)
    if guard == "stop":
        return lost_ledger.at_stop(event, lost) if lost else None
    if guard != "user_prompt":
        return warn(guard, event, folder)
    notice = lost_ledger.at_prompt(event, lost) if lost else None
    return together(notice, warn(guard, event, folder))
