"""Which guards answer an event, once `wire` has found that it may concern us."""

import os

from fable_runner import places
from fable_runner.codex.transcript import goal_turn_id, is_an_aside
from fable_runner.guards.event import Event, Reply, together
from fable_runner.guards.wire import may_stage_the_ledger
lazy from fable_runner.guards import arming, request, staging, unarmed
lazy from fable_runner.guards.goal_turn import begin_once
lazy from fable_runner.guards.waiting import Heard


def decide(guard: str, event: Event, root: str | None) -> Reply:
    if is_an_aside(event.get("transcript_path")):  # it is never held, and is no session at work
        return None
    begun = None if guard in ("user_prompt", "subagent_start") else _begin_a_goals_turn(event, root)
    if guard == "goal_gate":
        reply = _before_a_tool(event, root)
    else:
        reply = _ask(guard, event, root) if root else unarmed.decide(guard, event, os.getcwd())
    if guard == "stop":
        reply = _after_stop(event, root, reply)
    if guard == "session_start" and event.get("source") == "compact":
        reply = together(reply, request.after_compaction(event, root))
    return together(begun, reply)


def _begin_a_goals_turn(event: Event, root: str | None) -> Reply:
    turn_id = goal_turn_id(event.get("transcript_path"))
    if not turn_id:
        return None
    return begin_once(event, root, turn_id)


def _before_a_tool(event: Event, root: str | None) -> Reply:
    if root and not places.is_hidden_from_git(root):
        arming.before_command(event, root)
    if may_stage_the_ledger(event.payload) and (denial := staging.decide(event, root)):
        return denial
    # With no project too, since the turn may have deleted it.
    return _ask("goal_gate", event, root) if b"update_goal" in event.payload else None


def _ask(guard: str, event: Event, root: str | None) -> Reply:
    module = __import__(f"fable_runner.guards.{guard}", fromlist=["decide"])
    reply: Reply = module.decide(event, root)
    return reply


def _after_stop(event: Event, root: str | None, reply: Reply) -> Reply:
    if root:
        arming.at_stop(root, event.session_id)
    if reply and "decision" in reply:
        return reply
    Heard(event).forget()
    return together(reply, request.at_stop(event, root))
