"""SessionStart: gives a new or compacted context the round back."""

import os

from fable_runner.errors import FableError
from fable_runner.guards.event import Event, Reply, tell_model, together
from fable_runner.guards.findings import Findings
from fable_runner.guards.log import Log
from fable_runner.guards.lost_ledger import keep_ledger
from fable_runner.guards.messages import MOST_BRIEFING_BYTES, briefing
from fable_runner.guards.surroundings import note_opening
from fable_runner.guards.turn_start import round_between_turns
from fable_runner.places import LEDGER
from fable_runner.system.memory import expire
from fable_runner.text import clip
lazy from fable_runner.guards.review import review
lazy from fable_runner.guards.unguarded import warn_of_projects_below

_BETWEEN_TURNS = ("startup", "resume", "clear")


def decide(event: Event, root: str) -> Reply:
    expire()
    if event.get("source") in _BETWEEN_TURNS:  # a goal's first turn has no prompt
        keep_ledger(root, event.session_id, event.turn_id)
        note_opening(event, root)
    where = os.path.relpath(os.path.join(root, LEDGER)).replace(os.sep, "/")
    warning = None
    try:
        findings = _in_mid_turn(event, root) or Findings(round_between_turns(root))
        text = briefing(findings, where, is_compacted=event.get("source") == "compact")
        if not findings.current.ledger.cards:  # then the work is likely to be that of a project below
            warning = warn_of_projects_below(event, os.getcwd())
    except (FableError, OSError) as error:
        text = f"fable-mode: {error}"
    return together(tell_model("SessionStart", clip(text, MOST_BRIEFING_BYTES)), warning)


def _in_mid_turn(event: Event, root: str) -> Findings | None:
    """After a compaction the turn goes on, and its Stop will judge by its log."""
    log = Log(root, event.session_id)
    if event.get("source") in _BETWEEN_TURNS or not os.path.exists(log.path):
        return None
    with log:
        if log.turn.has_ended:
            return None
        return review(log)
