"""An isolated card's place in the merge queue: what its steps tell the queue, and what they ask of it."""

import time
from collections.abc import Callable
from functools import partial

from fable_runner.proof.check import Result, describe
from fable_runner.run.candidate import Candidate
from fable_runner.run.children import Children
from fable_runner.run.copy_checks import CopyChecks, Job
from fable_runner.run.events import Overtaken
from fable_runner.run.merge_queue import MergeQueue
from fable_runner.run.policy import Step
from fable_runner.run.recorder import TaskLog
from fable_runner.run.slots import Slots
from fable_runner.setback import Setback
from fable_runner.text import clip, plain
from fable_runner.workspace.isolated import Isolated

_UNKNOWN = ""  # equals no tree: anything may have landed while the run lay still


class Place:
    """Use it as a context, for as long as the card's thread runs."""

    def __init__(
        self, job: Job, workspace: Isolated, log: TaskLog, queue: MergeQueue, checks: CopyChecks, slots: Slots
    ) -> None:
        self._card = Candidate(job, workspace, checks, partial(slots.give_up, job.task_id))
        self._log = log
        self._queue = queue
        self._slots = slots
        self._landed_when_sent_back: str | None = _UNKNOWN

    def __enter__(self) -> None:
        pass

    def __exit__(self, *_error: object) -> None:
        self._queue.forget(self._card)

    def before(self, step: Step) -> None:
        if step is Step.CHECK:
            self._queue.expect(self._card, time.monotonic())
        elif step is not Step.LAND:
            self._queue.expect_no_more(self._card)
        if step is Step.ASK:
            self._slots.take(self._log.task_id)

    def after_a_pass(self, result: Result, children: Children) -> Setback | None:
        """Its own check has passed in its worktree. So must any other card's that it broke in a batch."""
        workspace = self._card.workspace
        variables = children.settings.variables_in(workspace.copy)
        for job in self._card.broken:
            other = children.check(job.check, workspace.copy.place_of(job.folder), variables)
            if not other.passed:
                workspace.undo_check()
                command = clip(plain(describe(job.check)), 200)
                cause = f"its work breaks the check of card {job.task_id}, `{command}`: {other.cause}"
                return Setback(cause, other.output, repairable=True)
        self._card.passed(result)
        return None

    def land(self, recheck: Callable[[], Setback | None], complete: Callable[[], None]) -> Setback | None:
        setback = self._queue.land(self._card, recheck, complete)
        if setback:
            if self._log.state.sent_back and self._queue.last_landed != self._landed_when_sent_back:
                self._log.emit(Overtaken())
            self._landed_when_sent_back = self._queue.last_landed
        return setback
