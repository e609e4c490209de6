"""What is wrong with the round at the end of a run, though no task of that run is at fault."""

from collections.abc import Iterator

from fable_runner.ledger.compare import Breach, Successors, breaches
from fable_runner.ledger.model import Ledger, Mark
from fable_runner.plan.tasks import Plan
from fable_runner.proof.standing import Round
from fable_runner.run.cards import Cards
from fable_runner.run.claims import quoted
from fable_runner.run.state import Run, Status
from fable_runner.text import clip, plain


class RoundFaults:
    def __init__(self, plan: Plan, run: Run, cards: Cards) -> None:
        self._plan = plan
        self._run = run
        self._cards = cards

    def of(self, current: Round, broken: list[Breach]) -> Iterator[str]:
        yield from self._changes_to_the_suite(current.ledger)
        yield from map(str, broken)
        yield from self._set_aside_in_silence(current)
        yield from self._left_to_the_person(current)

    def _changes_to_the_suite(self, ledger: Ledger) -> list[str]:
        planned = self._plan.suite
        if planned and ledger.suite != planned:
            return [f"SUITE changed (was {quoted(planned)}); restore it, or have `verify` run the new one"]
        if not planned and ledger.suite not in (None, self._cards.suite_at_start):
            return ["SUITE was added during the run, and was not run; remove it, or have `verify` run it"]
        return []

    def breaches(self, current: Round) -> list[Breach]:
        """Stop's rule, for every card that no task of this run answers for."""
        own = {task.card.key for task in self._plan.tasks if task.card}
        found = breaches(self._cards.at_start, current.ledger.cards, current.may_go)
        return [breach for breach in found if breach.promise.key not in own]

    def _set_aside_in_silence(self, current: Round) -> list[str]:
        successors = Successors(self._cards.planned, current.unexplained)
        cards = filter(None, map(successors.find_intact, self._cards.planned))
        return [f"card {card.id} was marked {card.mark} with no reason" for card in cards if card.lacks_reason]

    def _left_to_the_person(self, current: Round) -> Iterator[str]:
        """The questions and doubts that no task of this run stands for."""
        successors = Successors(self._cards.planned, current.ledger.cards)
        asked = self._run.with_status(Status.BLOCKED)
        for task in self._plan.tasks:
            card = successors.find_intact(task.card) if task.card and task.id not in asked else None
            if card and card.mark is Mark.BLOCKED and not card.lacks_reason:
                yield f"card {card.id} is blocked: {clip(plain(card.reason), 200)}"
        for card in filter(None, map(successors.find_intact, self._plan.ticked)):
            if card in current.doubted:
                yield f"card {card.id}, ticked before this run, is still doubted; `status` says what to do"
