"""Whose work each verifier of a plan judges."""

from collections.abc import Sequence

from fable_runner.ledger.compare import Promise
from fable_runner.plan.graph import nearest_upstream
from fable_runner.plan.tasks import Task


class Reviewed:
    def __init__(self, tasks: Sequence[Task]) -> None:
        self._tasks = {task.id: task for task in tasks}
        self._graph = {task.id: task.depends_on for task in tasks}
        self.verifiers = [task.id for task in tasks if task.role == "verifier"]

    def workers(self, verifier: str) -> list[str]:
        """Those that it comes after, directly or through readers."""
        return nearest_upstream(self._graph, verifier, lambda name: self._tasks[name].writes)

    def concerned(self, verifier: str) -> list[str]:
        """Its workers, and their other verifiers, whose `pass` says nothing of work that changes afterwards."""
        workers = self.workers(verifier)
        others = [name for name in self.verifiers if name != verifier and set(self.workers(name)) & set(workers)]
        return workers + others

    def objected_to(self, verifier: str) -> list[Promise]:
        """A verifier with no card of its own speaks against the cards that it looked at."""
        return self._cards([verifier]) or self._looked_at(verifier)

    def cleared_by(self, verifier: str) -> list[Promise]:
        return self._cards([verifier]) + self._looked_at(verifier)

    def _looked_at(self, verifier: str) -> list[Promise]:
        return self._cards(nearest_upstream(self._graph, verifier, lambda name: self._tasks[name].card))

    def _cards(self, names: list[str]) -> list[Promise]:
        return [card for name in names if (card := self._tasks[name].card)]
