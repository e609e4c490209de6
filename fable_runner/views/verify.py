"""What `verify` says."""

from collections.abc import Mapping

from fable_runner.codex import sandbox
from fable_runner.ledger.lint import lint_ledger
from fable_runner.ledger.model import Card, Problem
from fable_runner.proof.advice import doubt_advice, how_to_put_back, remedy
from fable_runner.proof.check import Outcome, Result
from fable_runner.proof.comparison import NO_SNAPSHOT
from fable_runner.proof.record import Ending
from fable_runner.proof.standing import Need, Round
from fable_runner.proof.store import Ground
from fable_runner.system.shell import tool_command
from fable_runner.text import count, plain, some_names
from fable_runner.views.console import say
from fable_runner.views.round import elsewhere_lines, named_cards

_SANDBOX = f"Codex's sandbox may be the cause: it blocks sockets, and writes outside the workspace. {sandbox.ESCALATE}"
_COMPARE = "No card is open. Compare the request with the cards, and add any that is missing."
_MOST_FINDINGS = 5
_NOT_TICKED = {
    Ending.REFUSED: "the runner refused it meanwhile; verify it again to see why",
    Ending.OVERTAKEN: "a later run of its command failed meanwhile; verify it again",
    Ending.FILES_MOVED: "{paths} changed during its last run; verify it again once nothing is being edited",
    Ending.CARD_CHANGED: "it changed while its check ran; verify it again",
    Ending.SET_ASIDE: "it was deferred or blocked while its check ran, and keeps that mark",
}


def why_not_checked(root: str, card: Card, current: Round) -> list[str]:
    """Empty for a card whose check can settle it."""
    if card in current.elsewhere:
        return [f"Card {card.id} was not checked: its work is on branch {plain(current.elsewhere[card])}."]
    if card.faults:
        return [str(Problem(card.line, f"card {card.id} was not checked: it {card.faults[0]}"))]
    refusal = current.refusal(card)
    if not refusal:
        return []
    headline = f"REFUSED card {card.id}: {refusal}."
    if refusal.objection.ground is Ground.VERDICT:
        return [f"{headline} {remedy(card, refusal)}"]
    return [headline, *how_to_put_back(root, refusal)]


def result_lines(cards: list[Card], result: Result, current: Round) -> list[str]:
    """A command of no card is the SUITE."""
    names = named_cards([card.id for card in cards]) if cards else "SUITE"
    if result.passed:
        return [f"PASSED {names}"]
    failed = f"FAILED {names}: {_why_failed(result)}. {_consequence(cards, current)}"
    return [failed, _SANDBOX] if result.outcome is Outcome.SANDBOX_DENIED else [failed]


def _consequence(cards: list[Card], current: Round) -> str:
    is_finished = all(map(current.is_sealed, cards)) if cards else current.was_finished
    if is_finished:
        return "Its round stays finished; add a card for the fix."
    if not cards:
        return "The round is not finished."
    if all(card.mark.is_set_aside for card in cards):
        return f"It stays {cards[0].mark}."
    return "It stays open."


def _why_failed(result: Result) -> str:
    match result.outcome:
        case Outcome.TIMED_OUT:
            return f"timed out after {result.subject} s (see --timeout)"
        case Outcome.HIDES_FAILURE | Outcome.WRONG_SHELL:
            return f"not run, because its {result.cause}"
        case Outcome.NO_TESTS:
            return f"its {result.cause}"
    return f"exit {result.exit_code}"


def comparison_lines(cards: list[Card], current: Round) -> list[str]:
    """`cards` may be from before the ticks."""
    keys = {card.key for card in cards}
    doubted, waived = set(current.doubted), set(current.waived)
    lines = []
    for card in current.checked:
        comparison = current.comparison(card)
        if card.key not in keys or not comparison or comparison.conclusion == NO_SNAPSHOT:
            continue
        if card in doubted:
            lines.append(f"DOUBTED card {card.id}: {doubt_advice(card, comparison.conclusion)}")
        elif card in waived:
            lines.append(f"WAIVED card {card.id}: {comparison.conclusion}.")
        elif not comparison.conclusion.finding.is_a_doubt:
            lines.append(f"Card {card.id} was {comparison.conclusion}.")
    return lines


def say_files_changed(paths: list[str]) -> None:
    say(f"{some_names(paths)} changed meanwhile, so checking once more.")


def ending_lines(endings: Mapping[Card, Ending], unseen: list[str]) -> list[str]:
    return [
        f"Card {card.id} was not ticked: {_NOT_TICKED[ending].format(paths=some_names(unseen))}."
        for card, ending in endings.items()
        if ending in _NOT_TICKED
    ]


def lint_lines(current: Round) -> list[str]:
    """Of the unfinished cards, and of the lines that are no cards."""
    ledger = current.ledger
    others = {card.line for card in ledger.cards} - {card.line for card in current.unfinished}
    problems = tuple(problem for problem in ledger.problems if problem.line not in others)
    findings = lint_ledger(ledger._replace(cards=tuple(current.unfinished), problems=problems))
    more = len(findings) - _MOST_FINDINGS
    return findings if more <= 0 else [*findings[:_MOST_FINDINGS], f"{more} more: {tool_command()} lint"]


def next_lines(current: Round, nothing_asked: bool, closed_a_card: bool) -> list[str]:
    open_cards = current.open_cards
    lines = []
    if nothing_asked:
        hint = " To close an open card, give its id." if open_cards else ""
        lines.append(f"No ticked card needs checking.{hint}")
    if not open_cards:
        lines += elsewhere_lines(current)
    if open_cards:
        return [*lines, f"{count(len(open_cards), 'open card')}. Next: {open_cards[0].label}"]
    action = current.next_action
    if action and action.need is Need.VERIFY:  # said here, it saves the model a hold
        lines.append(f"{count(len(action.cards), 'earlier receipt')} went stale. Finish with: {tool_command()} verify")
    elif closed_a_card and not current.doubted:
        lines.append(_COMPARE)
    return lines
