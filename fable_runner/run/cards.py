"""The ledger's cards, as a live run sees them."""

from collections.abc import Mapping
from contextlib import suppress

from fable_runner.errors import FableError
from fable_runner.ledger.compare import Promise, note
from fable_runner.ledger.model import Card, Ledger
from fable_runner.plan.tasks import Plan, Task
from fable_runner.proof import objections, record
from fable_runner.proof.record import Ending
from fable_runner.proof.store import Ground, Objection
from fable_runner.proof.sweep import Name, Swept
from fable_runner.run.upkeep import Upkeep


class Cards:
    """`ledger` is as this runner found it. What the person did to it between two runners does not count."""

    def __init__(self, upkeep: Upkeep, plan: Plan, ledger: Ledger) -> None:
        self.root = upkeep.keeper.root
        self._upkeep = upkeep
        self.at_start = note([], ledger.cards)
        self.planned = plan.promises
        self._tasks = {task.id: task for task in plan.tasks}

    def reopen(self, task: Task) -> None:
        if task.card:
            with suppress(FableError, OSError):  # the final check reports a ledger that cannot be read
                self._upkeep.mend()
                record.reopen(self._upkeep.keeper, self.planned, task.card)

    def record_checks(self, ledger: Ledger, checks: Mapping[Card, Name], swept: Swept[Name]) -> dict[Card, Ending]:
        self._upkeep.mend()
        return record.record(self._upkeep.keeper, ledger, checks, swept)

    def record_verdict(self, verifier: Task, passed: bool) -> None:
        """A verifier with no card of its own speaks against the cards that it looked at."""
        self._upkeep.mend()
        own = [verifier.card] if verifier.card else []
        if passed:
            objections.lift(self.root, Ground.VERDICT, own + self._looked_at(verifier))
            return
        for card in own or self._looked_at(verifier):
            objections.replace(self.root, Ground.VERDICT, card, Objection(Ground.VERDICT, card.key, card.command))

    def _looked_at(self, verifier: Task) -> list[Promise]:
        """The nearest cards upstream of it."""
        cards = []
        seen = set()
        waiting = list(verifier.depends_on)
        while waiting:
            task = self._tasks[waiting.pop()]
            if task.id in seen:
                continue
            seen.add(task.id)
            if task.card:
                cards.append(task.card)
            else:
                waiting += task.depends_on
        return cards
