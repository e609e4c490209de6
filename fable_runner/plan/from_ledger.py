"""Turns the ledger's open cards into tasks."""

import textwrap
from collections.abc import Iterator, Mapping, Set
from typing import NamedTuple

from fable_runner.errors import FableError
from fable_runner.ledger.model import Card, Ledger, Mark, Problem
from fable_runner.places import LEDGER, SPEC
from fable_runner.plan.graph import graph_problems
from fable_runner.plan.tasks import DEFAULT_TIMEOUT, MOST_TASKS, Draft, Task, pattern_problem


class Others(NamedTuple):
    """The ledger's cards that are no part of this round, by their lines."""

    finished: Set[int] = frozenset()
    elsewhere: Mapping[int, str] = {}  # the branch where each one waits

    def left_out_of(self, ledger: Ledger) -> Ledger:
        lines = {*self.finished, *self.elsewhere}
        cards = tuple(card for card in ledger.cards if card.line not in lines)
        return ledger._replace(cards=cards, problems=tuple(each for each in ledger.problems if each.line not in lines))


def draft_from_ledger(ledger: Ledger, others: Others, workspace: str) -> Draft:
    cards = others.left_out_of(ledger).open_cards
    if len(cards) > MOST_TASKS:
        raise FableError(f"{LEDGER}: over the limit of {MOST_TASKS:,} open cards; split the round")
    by_id = {card.id: card for card in ledger.cards}
    tasks = [_task(card, by_id, workspace) for card in cards]
    faults = [(card.id, fault) for card in cards for fault in _faults(card, by_id, others)]
    faults += graph_problems({task.id: task.depends_on for task in tasks})
    return Draft(
        tasks=tasks,
        prompts={card.id: _prompt(card) for card in cards},
        models=ledger.models,
        timeout=DEFAULT_TIMEOUT,
        problems=[str(Problem(by_id[name].line, f"card {name} {fault}")) for name, fault in faults],
    )


def _task(card: Card, by_id: Mapping[str, Card], workspace: str) -> Task:
    # An id that no card has is kept, so that the graph reports it.
    waits_for = [name for name in card.after if name not in by_id or by_id[name].mark is Mark.OPEN]
    return Task(
        card.id, card.title, card.role, card.id, workspace, waits_for, command=card.command, protect=card.protect
    )


def _prompt(card: Card) -> str:
    details = textwrap.dedent("\n".join(card.details))
    own = f"Card {card.id}: {card.title}\n{details}".rstrip()
    return f"{own}\n\nThe design is in {SPEC}, if it exists."


def _faults(card: Card, by_id: Mapping[str, Card], others: Others) -> Iterator[str]:
    yield from filter(None, map(pattern_problem, card.protect))
    if not card.command and not card.faults:
        yield 'has no acceptance command; add "-- acceptance: `command`", or defer it'
    for name in card.after:
        if name in by_id and (branch := others.elsewhere.get(by_id[name].line)):
            yield f"comes after card {name}, which waits on branch {branch}; merge that or defer this"
        elif name in by_id and by_id[name].mark.is_set_aside:
            yield f"comes after card {name}, which is {by_id[name].mark}; reopen that or defer this"
