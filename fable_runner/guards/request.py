"""A request for the mode: it brings the rules, and waits for the first turn that writes a card or changes a file."""

import os
import time

from fable_runner import places
from fable_runner.codex.approved_plan import approved_plan
from fable_runner.codex.transcript import last_plan
from fable_runner.errors import FableError
from fable_runner.guards import naming
from fable_runner.guards.event import Event, Reply, tell_model, tell_person
from fable_runner.guards.request_record import Record, note_planner, take_planner
from fable_runner.system.memory import expire, safe_name
lazy from fable_runner.guards.log import Log
lazy from fable_runner.guards.modes import read_modes
lazy from fable_runner.guards.nearby import armed_below
lazy from fable_runner.guards.rules import rules
lazy from fable_runner.guards.start_keeping import at_unarmed_prompt
lazy from fable_runner.ledger.model import Mark
lazy from fable_runner.ledger.parse import read_ledger
lazy from fable_runner.proof.current import HOOK_SECONDS, ProjectFiles
lazy from fable_runner.proof.scope import holds_home


def at_turn_start(event: Event, root: str | None, text: str, event_name: str) -> Reply:
    """`text` is a prompt or a goal's objective, and `event_name` is the hook event that will carry the reply."""
    if event.agent_id:
        return None
    record = Record(event.session_id)
    is_prompt = event_name == "UserPromptSubmit"
    is_asked = _takes_over_a_plan(text) or naming.asks(text)
    if not is_asked and not record.is_waiting:
        return None
    if naming.refuses(text):
        _settle(record)
        return None

    is_the_same_goal = not is_prompt and record.words == safe_name(text)
    if is_asked and not is_the_same_goal:
        expire()
        record.words = safe_name(text)
        record.is_tentative = naming.is_question(text) and (record.is_tentative or not record.is_waiting)
        record.is_waiting = True
    if not root:
        at_unarmed_prompt(event, os.getcwd())
    if record.is_waiting:
        _note_start(record, event, root)
    if is_prompt and naming.injects_the_skill(text):
        record.has_rules = True
    reply = _give_rules(record, root, event_name)
    record.save()
    return reply


def after_compaction(event: Event, root: str | None) -> Reply:
    """Once there are cards, the briefing takes the place of the rules."""
    record = Record(event.session_id)
    if event.agent_id or not record.has_rules:
        return None
    record.has_rules = False
    is_needed = record.is_waiting and not _has_a_card(record, event, root)
    reply = _give_rules(record, root, "SessionStart") if is_needed else None
    record.save()
    return reply


def at_stop(event: Event, root: str | None) -> Reply:
    """For a Stop that lets go. It never holds."""
    record = Record(event.session_id)
    if not record.is_waiting:
        return None
    if read_modes(event).plan:
        if plan := last_plan(event.get("transcript_path")):
            note_planner(os.getcwd(), plan, event.session_id)
        return None
    if _has_a_card(record, event, root):
        _settle(record)
        return None
    if record.files and _fingerprint() not in ("", record.files):
        _settle(record)
        return tell_person("no cards were written")
    if record.is_tentative:
        _settle(record)
    return None


def _takes_over_a_plan(prompt: str) -> bool:
    """Whether it implements, in a new session, a plan that was asked for in fable mode."""
    plan = approved_plan(prompt)
    planner = take_planner(os.getcwd(), plan) if plan else None
    if planner is None or not planner.is_waiting:
        return False
    _settle(planner)
    return True


def _settle(record: Record) -> None:
    record.is_waiting = False
    record.save()


def _give_rules(record: Record, root: str | None, event_name: str) -> Reply:
    if record.has_rules:
        return None
    record.has_rules = True
    return tell_model(event_name, rules(root, os.getcwd()))


def _note_start(record: Record, event: Event, root: str | None) -> None:
    if event.turn_id and event.turn_id == record.turn_id:  # typed while the model works
        return
    record.turn_id = event.turn_id
    record.began_at = time.time()
    record.files = _fingerprint()
    record.cards = [title for title, is_unfinished in _cards(root) if not is_unfinished]


def _fingerprint() -> str:
    # Always of the session's folder, since the turn may arm a project around it.
    folder = os.getcwd()
    if holds_home(folder):
        return ""
    try:
        return ProjectFiles(folder, seconds=HOOK_SECONDS / 2).fingerprint
    except FableError, OSError:
        return ""


def _cards(root: str | None) -> list[tuple[str, bool]]:
    """Each one's title, and whether it is still to be done."""
    if not root:
        return []
    try:
        return [(card.title, card.mark in (Mark.OPEN, Mark.BLOCKED)) for card in read_ledger(root).cards]
    except FableError, OSError:  # Stop reports it
        return []


def _has_a_card(record: Record, event: Event, root: str | None) -> bool:
    """Whether the turn wrote one, or had one to work on."""
    if any(title not in record.cards for title, _ in _cards(root)):
        return True
    ledgers_below = [os.path.join(project, places.LEDGER) for project in armed_below(os.getcwd())]
    if any(os.path.getmtime(ledger) >= record.began_at for ledger in ledgers_below):
        return True
    if not root:
        return False
    with Log(root, event.session_id) as log:
        return log.turn.saw_open_card
