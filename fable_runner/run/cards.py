"""The ledger's cards, as a live run sees them."""

from collections.abc import Hashable, Iterator, Mapping
from contextlib import contextmanager, suppress

from fable_runner.errors import FableError
from fable_runner.ledger.compare import Promise, Successors, note
from fable_runner.ledger.markdown import split_lines
from fable_runner.ledger.model import Card, Ledger, Mark
from fable_runner.ledger.parse import read_ledger
from fable_runner.plan.tasks import Plan, Task
from fable_runner.proof import comparisons, record
from fable_runner.proof.comparison import Conclusion
from fable_runner.proof.record import Ending
from fable_runner.proof.standing import Round
from fable_runner.proof.store import Basis, Comparison
from fable_runner.proof.sweep import Swept
from fable_runner.run.upkeep import Upkeep


class Cards:
    """`found` is the round as this runner found it. What the person did to it between two runners does not count."""

    def __init__(self, upkeep: Upkeep, plan: Plan, found: Round) -> None:
        self.root = upkeep.keeper.root
        self._upkeep = upkeep
        self._found = found
        self.at_start = note([], [card for card in found.ledger.cards if not found.is_sealed(card)])
        self.suite_at_start = found.ledger.suite
        self.planned = plan.promises
        self._tasks = {task.id: task for task in plan.tasks}
        self._comparisons: dict[str, tuple[Conclusion, Basis]] = {}  # this runner's, by task

    def reopen(self, task: Task) -> None:
        if task.card:
            with self._if_the_ledger_allows():
                record.reopen(self._upkeep.keeper, self.planned, task.card)

    def waive(self, task: Task, why: str) -> None:
        if task.card and task.card.command:
            with self._if_the_ledger_allows():
                record.waive(self._upkeep.keeper, self.planned, task.card, why)

    def block(self, task: Task, question: str) -> bool:
        """Says whether its card is blocked now."""
        if task.card:
            with self._if_the_ledger_allows():
                record.block(self._upkeep.keeper, self.planned, task.card, question)
                card = self._find(task.card, read_ledger(self.root))
                return card is not None and card.mark is Mark.BLOCKED
        return False

    def text_of(self, task: Task) -> str | None:
        """Its card as it reads now."""
        with self._if_the_ledger_allows():
            ledger = read_ledger(self.root)
            if task.card and (card := self._find(task.card, ledger)):
                return "\n".join([split_lines(ledger.text)[card.line - 1].rstrip(), *card.details])
        return None

    def keep_comparison(self, task: Task, conclusion: Conclusion, basis: Basis) -> Card | None:
        """Returns its card as it is now, unless that is gone or has another command."""
        self._comparisons[task.id] = (conclusion, basis)
        with self._if_the_ledger_allows():
            card = self._find(task.card, read_ledger(self.root)) if task.card else None
            if card and card.command == task.card_command:
                comparisons.keep(self.root, {card: (conclusion, basis)})
                return card
        return None

    def restore_doubts(self) -> None:
        """Workers can write the receipts, so a doubt may be gone from them."""
        for name, (conclusion, basis) in list(self._comparisons.items()):
            if conclusion.finding.is_a_doubt:
                self.keep_comparison(self._tasks[name], conclusion, basis)

    def comparison_at_start(self, task: Task) -> Comparison | None:
        card = self._find(task.card, self._found.ledger) if task.card else None
        return self._found.comparison(card) if card else None

    def _find(self, promise: Promise, ledger: Ledger) -> Card | None:
        return Successors(self.planned, ledger.cards).find(promise)

    @contextmanager
    def _if_the_ledger_allows(self) -> Iterator[None]:
        """The final check reports a ledger that cannot be read."""
        with suppress(FableError, OSError):
            self._upkeep.mend()
        with suppress(FableError, OSError):
            yield

    def record_checks[Name: Hashable](
        self, ledger: Ledger, checks: Mapping[Card, Name], swept: Swept[Name]
    ) -> dict[Card, Ending]:
        self._upkeep.mend()
        return record.record(self._upkeep.keeper, ledger, checks, swept)
