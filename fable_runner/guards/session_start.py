"""SessionStart: gives a new or compacted context the round back."""

import os

from fable_runner import places
from fable_runner.errors import FableError
from fable_runner.guards.event import Event, Reply, tell_model
from fable_runner.ledger.box import BLOCKED, DEFERRED, DONE, OPEN
from fable_runner.ledger.parse import read_ledger
from fable_runner.proof.standing import Round
from fable_runner.system.memory import expire
from fable_runner.system.shell import tool_command
from fable_runner.text import clip, plain, size, some

MOST_BYTES = 1200
NEXT_CARDS = 5


def decide(event: Event, root: str) -> Reply:
    expire()
    try:
        text = _describe(Round(root, read_ledger(root)))
    except FableError as error:
        text = f"fable-mode: {error}"
    return tell_model("SessionStart", clip(text, MOST_BYTES))


def _describe(now: Round) -> str:
    ledger = now.ledger
    where = os.path.relpath(os.path.join(now.root, places.LEDGER)).replace(os.sep, "/")
    if ledger.paused:
        return f"fable-mode is paused ({clip(plain(ledger.paused), 120)}); delete the PAUSED line in {where} to go on."
    states = [card.state for card in ledger.cards]
    tally = ", ".join(f"{states.count(s)} {s}" for s in (OPEN, DONE, DEFERRED, BLOCKED) if s in states) or "no cards"
    skill, tool = os.path.join(places.bundle(), "SKILL.md"), tool_command()
    unproved = now.unexplained() or not all(map(now.has_passed, now.checked))
    if not (ledger.open_cards or unproved or any(problem.hides_work for problem in ledger.problems)):
        state = f"the round is finished ({tally})" if states else f"{where} has no cards yet"
        return f"fable-mode: {state}. Small fixes need no card; before larger work read {skill}. Tool: {tool}"
    lines = [
        f"fable-mode round in {where}: {tally}. ROUTING: {ledger.routing}, TIER: {ledger.tier}.",
        f"Close a card only with: {tool} verify ID (also: status, lint)",
        f"Rules: {skill}. Context: {places.SPEC}, {places.PROGRESS}.",
    ]
    if ledger.problems:
        lines.append(f"Fix {clip(str(ledger.problems[0]), 180)}")
    if not ledger.open_cards:
        return "\n".join([*lines, "Some closed cards lack proof: run verify with no id, then lint."])
    cards = [
        c.label + (f" `{clip(plain(c.command), 80)}`" if c.command else "") for c in ledger.open_cards[:NEXT_CARDS]
    ]
    head = "\n".join([*lines, "Next:\n"])
    return head + some(cards, MOST_BYTES - size(head), "\n")
