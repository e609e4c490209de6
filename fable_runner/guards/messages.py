"""What Stop and SessionStart say, to the model and to the person."""

import os
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple, assert_never

from fable_runner import places
from fable_runner.guards.findings import Findings
from fable_runner.guards.surroundings import Surroundings
from fable_runner.guards.waiting import Waiting
from fable_runner.ledger.model import Card, Ledger, Mark
from fable_runner.places import LEDGER
from fable_runner.proof.advice import doubt_remedy, remedy, suite_remedy
from fable_runner.proof.standing import Action, Need, Round, Standing, SuiteState
from fable_runner.system.shell import check_shell, tool_command
from fable_runner.text import clip, count, plain, size, some, some_names

MOST_HOLD_BYTES = 600
MOST_BRIEFING_BYTES = 1200
NEXT_CARDS = 5
_LEAST_NAME_BYTES = 20
_SET_ASIDE = "Stuck? Mark it `[~] -- deferred: why` or `[?] -- blocked: question`."
HOW_TO_WAIT = (
    "Cards are open. If this message does not ask for the round to be finished, "
    'end your answer with `WAITING: "its words"`, quoting it.'
)
_REOPEN = "Reopen (`[ ]`) and do each one that the person has answered"


class _Reason(NamedTuple):
    lead: str
    names: list[str]  # they get whatever room is left
    step: str
    ways_out: str = ""
    may_wait: bool = False

    def within(self, most_bytes: int) -> str:
        tail = f".\n{self.step}"
        with_ways_out = f"{tail}\n{self.ways_out}"
        # A very long install path leaves no room for them.
        if self.ways_out and size(self.lead + with_ways_out) <= most_bytes - _LEAST_NAME_BYTES:
            tail = with_ways_out
        names = some(self.names, most_bytes - size(self.lead + tail), "; ")
        return clip(self.lead + names + tail, most_bytes)


def hold_reason(findings: Findings, around: Surroundings) -> str:
    """The most pressing finding alone, with the next step."""
    reason = _most_pressing(findings)
    if reason.may_wait and around.has_a_message:
        reason = reason._replace(ways_out=f"{reason.ways_out} {_how_to_wait(around.waiting)}")
    return reason._replace(lead=f"fable-mode: {reason.lead}").within(MOST_HOLD_BYTES)


def wait_for_subagent(findings: Findings) -> str:
    lead = "fable-mode: your subagent is still at work, and `codex exec` stops it when you answer. The round has "
    step = f"Wait for it to end, however many waits that takes. Then run: {tool_command()} status"
    return _Reason(lead, [summary(findings)], step).within(MOST_HOLD_BYTES)


def _how_to_wait(tried: Waiting | None) -> str:
    if tried:
        return "Your WAITING did not quote the person's message; copy its words exactly."
    return 'Not asked to finish? End with `WAITING: "the person\'s words"`.'


def _most_pressing(findings: Findings) -> _Reason:
    if findings.new_breaches:
        return _about_breaches(findings)
    if findings.new_problems:
        return _about_problems(findings)
    if findings.new_doubts:
        return _about_doubts(findings)
    if findings.action is None:
        return _about_blocked(findings.left_blocked)
    return _about_action(findings.action, findings)


def _about_breaches(findings: Findings) -> _Reason:
    step = f"Restore that in {LEDGER}, or tell the person why. Then run: {tool_command()} status"
    return _Reason("in this turn, ", findings.new_breaches, step)


def _about_problems(findings: Findings) -> _Reason:
    return _Reason("", list(map(str, findings.new_problems)), f"Then run: {tool_command()} lint")


def _about_doubts(findings: Findings) -> _Reason:
    (card, doubt), *others = findings.new_doubts
    step = doubt_remedy(card, doubt.conclusion)
    if others:
        step += f"\nAlso doubted: {some([other.id for other, _ in others], 40)}. See: {tool_command()} status"
    return _Reason(f"card {card.id} is doubted: ", [str(doubt.conclusion)], step)


def _about_blocked(cards: Sequence[Card]) -> _Reason:
    step = f"{_REOPEN}. Otherwise put the question to them again."
    return _Reason("files changed, but these are still blocked: ", list(map(_with_question, cards)), step)


def _with_question(card: Card) -> str:
    return f"{card.label} ({clip(plain(card.reason), 160) or 'no question'})"


def questions(current: Round, most_bytes: int = MOST_HOLD_BYTES) -> str:
    asked = list(map(_with_question, current.blocked))
    return _Reason("Waiting for answers: ", asked, f"{_REOPEN}.").within(most_bytes)


def where_cards_wait(current: Round) -> str:
    branches = some_names(list(dict.fromkeys(current.elsewhere.values())), 120)
    return f"an unfinished round ({count(len(current.elsewhere), 'card')}) waits on branch {branches}"


def _about_suite(current: Round) -> _Reason:
    has_failed = current.suite_state is SuiteState.FAILED
    lead = "SUITE failed: " if has_failed else "SUITE has not passed on the current files: "
    ways_out = "Not this round's doing? Tell the person, and add a line `PAUSED: why`." if has_failed else ""
    return _Reason(lead, [f"`{clip(plain(current.ledger.suite or ''), 120)}`"], suite_remedy(has_failed), ways_out)


def _about_action(action: Action, findings: Findings) -> _Reason:
    tool = tool_command()
    cards = action.cards
    match action.need:
        case Need.MEND_LEDGER:
            return _about_problems(findings)
        case Need.ANSWER_OBJECTION:
            return _about_objection(cards[0], findings.current)
        case Need.FINISH_CARD:
            lead = f"{count(len(cards), 'open card')} in {LEDGER}: "
            names = [card.label for card in cards[:3]]
            return _Reason(lead, names, _how_to_finish(cards[0]), _SET_ASIDE, may_wait=True)
        case Need.VERIFY:
            lead = "ticked, but no check has passed on the current files: "
            return _Reason(lead, [card.label for card in cards[:20]], f"Run: {tool} verify")
        case Need.RUN_SUITE:
            return _about_suite(findings.current)
        case Need.ANSWER_DOUBT:
            return _about_doubts(findings)
        case Need.EXPLAIN:
            step = f"Add that or reopen the card, then run: {tool} status"
            return _Reason(f"in {LEDGER}, card ", list(map(_missing_words, cards)), step)
    assert_never(action.need)


def _about_objection(card: Card, current: Round) -> _Reason:
    refusal = current.refusal(card)
    assert refusal is not None
    return _Reason(f"card {card.id} was refused: ", [str(refusal)], remedy(card, refusal), _SET_ASIDE)


def _how_to_finish(card: Card) -> str:
    if card.command:
        return f"Finish card {card.id}, then run: {tool_command()} verify {card.id}"
    return f"Finish card {card.id}, tick it with `-- evidence: what you saw`, then run: {tool_command()} status"


def _missing_words(card: Card) -> str:
    if card.mark is Mark.DONE:
        return f"{card.id} needs `-- evidence: what you saw`"
    return f"{card.id} needs `-- {card.mark}: why`"


def unreadable_reason(cause: str) -> str:
    return f"fable-mode cannot check the round: {clip(plain(cause), 400)}. Fix that, or tell the person."


def unreadable_notice(cause: str) -> str:
    return f"letting go, but the round cannot be checked: {clip(plain(cause), 400)}"


def waiting_notice(findings: Findings, words: str) -> str:
    still_open = some([card.label for card in findings.current.open_cards], 200, "; ")
    return f'not held, because you said "{words}". {summary(findings)}: {still_open}'


def paused_notice(findings: Findings) -> str:
    ledger = findings.current.ledger
    left = count(len(findings.current.open_cards), "open card")
    if findings.breaches:
        left += f" and {len(findings.breaches)} removed or changed"
    if findings.suite_breach:
        left += f", {findings.suite_breach.what}"
    return f"paused with {left}: {_pause_reason(ledger)}"


def _pause_reason(ledger: Ledger) -> str:
    return clip(plain(ledger.paused or ""), 120)


def summary(findings: Findings) -> str:
    current = findings.current
    standings = Counter(map(current.lasting_standing, current.cards))
    removed = sum(breach.card is None for breach in findings.breaches)
    numbers = {str(standing): standings[standing] for standing in Standing} | {
        "refused": len(current.refused),
        "with no evidence or reason": len(current.unexplained),
        "removed": removed,
        "acceptance changed": len(findings.breaches) - removed,
        "unreadable (see lint)": len(current.hidden),
    }
    parts = [f"{number} {name}" for name, number in numbers.items() if number] or ["no cards"]
    if findings.suite_breach:
        parts.append(findings.suite_breach.what)
    if _suite_is_next(current):
        parts.append("SUITE failed" if current.suite_state is SuiteState.FAILED else "SUITE not passed yet")
    return ", ".join(parts)


def _suite_is_next(current: Round) -> bool:
    return any(action.need is Need.RUN_SUITE for action in current.actions)


def briefing(findings: Findings, where: str, is_compacted: bool = False) -> str:
    """Gives a new context the round back. `where` is the ledger's path from the session's folder."""
    current = findings.current
    ledger = current.ledger
    if ledger.paused:
        return f"fable-mode is paused ({_pause_reason(ledger)}); delete the PAUSED line in {where} to go on."
    skill = os.path.join(places.bundle(), "SKILL.md")
    tool = tool_command()
    if current.is_proved and not current.blocked and not findings.new_breaches:
        state = _state_at_rest(current, where)
        return f"fable-mode: {state}. Small fixes need no card; before larger work read {skill}. Tool: {tool}"

    lines = [
        f"fable-mode round in {where}: {_marks(current)}. ROUTING: {ledger.routing}, TIER: {ledger.tier}.",
        f"Close a card only with: {tool} verify ID (also: status, lint). Checks run under {check_shell()}.",
        f"Rules: {skill}. {_about_notes(current, where, is_compacted)}".rstrip(),
    ]
    if ledger.problems:
        lines.append(f"Fix {clip(str(ledger.problems[0]), 180)}")
    head = "\n".join(lines) + "\n"
    return head + _what_is_next(findings, MOST_BRIEFING_BYTES - size(head))


def _state_at_rest(current: Round, where: str) -> str:
    if current.elsewhere:
        return where_cards_wait(current)
    if not current.cards:
        return f"{where} has no cards yet"
    doubts = f"; {len(current.doubted)} doubted, see status" if current.doubted else ""
    return f"the round is finished ({_marks(current)}{doubts})"


def _about_notes(current: Round, where: str, is_compacted: bool) -> str:
    """A short round does without a spec and a note of its progress, until it outlives a context."""
    project = os.path.dirname(os.path.dirname(where))
    written = [name for name in (places.SPEC, places.PROGRESS) if os.path.isfile(os.path.join(project, name))]
    context = f"Context: {', '.join(written)}. " if written else ""
    if is_compacted and current.open_cards:
        return f"{context}This round has outlived a context, so keep {places.SPEC} and {places.PROGRESS} current."
    return context


def _marks(current: Round) -> str:
    marks = [card.mark for card in current.cards]
    return ", ".join(f"{marks.count(mark)} {mark}" for mark in Mark if mark in marks) or "no cards"


def _what_is_next(findings: Findings, most_bytes: int) -> str:
    current = findings.current
    if current.refused:
        return _about_objection(current.refused[0], current).within(most_bytes)
    if current.blocked or current.open_cards:
        return _open_and_blocked(current, most_bytes)
    if findings.new_breaches:
        return _about_breaches(findings).within(most_bytes)
    if _suite_is_next(current):
        return _about_suite(current).within(most_bytes)
    return "Some closed cards lack proof: run verify with no id, then lint."


def _open_and_blocked(current: Round, most_bytes: int) -> str:
    if not current.open_cards:
        return questions(current, most_bytes)
    asked = f"{questions(current, most_bytes // 2)}\n" if current.blocked else ""
    lead = f"{asked}Next:\n"
    return lead + some(list(map(_with_command, current.open_cards[:NEXT_CARDS])), most_bytes - size(lead), "\n")


def _with_command(card: Card) -> str:
    if card.command:
        return f"{card.label} `{clip(plain(card.command), 80)}`"
    return card.label
