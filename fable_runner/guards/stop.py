"""Stop: gathers what `holding.judge` needs, and carries out its decision."""

import os
import time

from fable_runner.errors import FableError
from fable_runner.guards import lost_ledger, start_keeping
from fable_runner.guards.event import Event, Reply, block, tell_person, together
from fable_runner.guards.facts import Began, Changed, Ended
from fable_runner.guards.holding import Hold, LetGo, judge, judge_unreadable
from fable_runner.guards.log import Log
from fable_runner.guards.modes import note_modes
from fable_runner.guards.reminders import show_other_branches
from fable_runner.guards.review import review
from fable_runner.guards.surroundings import look_around
from fable_runner.guards.turn_start import round_if_readable
from fable_runner.history import keeping
from fable_runner.proof.current import HOOK_SECONDS, ProjectFiles, update_seal
from fable_runner.spare import find_lost

_COUNT_LOST = "letting go with work open, because its count cannot be kept under CODEX_HOME"


def decide(event: Event, root: str) -> Reply:
    lost = find_lost(os.getcwd())
    if lost and (reply := lost_ledger.at_stop(event, lost)):
        return reply
    lost_ledger.keep_ledger(root, event.session_id, event.turn_id)
    held_before = event.get("stop_hook_active") == "true"
    with Log(root, event.session_id) as log:
        if not event.turn_id and not held_before and log.turn.holds:  # with no id, only this shows a new turn
            log.append(Began("", time.time(), prompted=False))
        log.follow(event)
        is_remembered = log.turn.began.prompted or bool(log.turn.holds)

        files = ProjectFiles(root, seconds=HOOK_SECONDS)
        decision = weigh(event, log, files)
        if isinstance(decision, LetGo):
            return _let_go(event, log, files, decision.notice)

        log.append(decision.fact)
        if held_before and not (is_remembered and log.is_kept):
            return _let_go(event, log, files, _COUNT_LOST)
        return block(decision.reason)


def weigh(event: Event, log: Log, files: ProjectFiles) -> Hold | LetGo:
    """The goal gate asks this too."""
    note_modes(log, event)
    decision = _decision(event, log, files)
    if decision.made_a_change:
        log.append(Changed(time.time()))
    return decision


def _let_go(event: Event, log: Log, files: ProjectFiles, notice: str | None) -> Reply:
    log.append(Ended())
    current = round_if_readable(log.root, files)
    start_keeping.at_end(event, log, files, current)
    elsewhere = show_other_branches(event, log.root, current) if current else None
    return together(tell_person(notice) if notice else None, elsewhere)


def _decision(event: Event, log: Log, files: ProjectFiles) -> Hold | LetGo:
    if log.turn.modes.plan:
        return LetGo()
    try:
        findings = review(log, files)
        decision = judge(log.turn, findings, look_around(event, log))
        # A turn that is held goes on, and what it changes then is still the round's work.
        may_seal = isinstance(decision, LetGo) and not findings.current.ledger.paused
        current = update_seal(log.root, findings.current) if may_seal else findings.current
        keeping.note(log.root, current, findings.breaches, findings.suite_breach)
        return decision
    except (FableError, OSError) as error:
        return judge_unreadable(log.turn, str(error))
