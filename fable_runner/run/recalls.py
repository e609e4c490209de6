"""Puts the tasks that a verifier's round concerns back into the queue. Only the scheduler's thread may call it."""

from functools import cache

from fable_runner.plan.ready import ReadyQueue
from fable_runner.plan.reviewed import Reviewed
from fable_runner.run import policy
from fable_runner.run.recorder import Recorder
from fable_runner.run.state import Status


class Recalls:
    def __init__(self, queue: ReadyQueue, recorder: Recorder) -> None:
        reviewed = Reviewed(queue.tasks)
        self._verifiers = reviewed.verifiers
        self._concerned = cache(reviewed.concerned)
        self._queue = queue
        self._recorder = recorder
        self._run = recorder.run

    def follow(self, released: str | None = None) -> bool:
        """Call it at the start, and after each release. Says whether it lined the queue up anew."""
        senders = [name for name in self._verifiers if self._run.tasks[name].verdicts.rounds]
        if not senders:
            return False
        recalled = sum(map(self._recall_for, senders))
        if released and not recalled and self._run.tasks[released].status is not Status.PENDING:
            return False
        self._arrange()
        return True

    def _recall_for(self, verifier: str) -> int:
        """A task that is at work is recalled when it is released."""
        tasks = self._run.tasks
        recalled = 0
        for name in self._concerned(verifier):
            if name not in self._queue.taken and (event := policy.recall_due(tasks[name], verifier, tasks)):
                self._recorder.emit(name, event)
                recalled += 1
        return recalled

    def _arrange(self) -> None:
        completed = set(self._run.with_status(Status.COMPLETED)) - self._queue.taken
        pending = set(self._run.with_status(Status.PENDING)) - self._queue.taken
        recalled = {name for name, state in self._run.tasks.items() if state.was_recalled}
        self._queue.arrange(completed, pending, reopened=recalled - completed)
