"""Starts ready cards on threads until none is left, a limit is reached or the run is stopped."""

import time
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from queue import Empty, SimpleQueue
from typing import Any

from fable_runner.errors import FableError
from fable_runner.plan.ready import Lane, ReadyQueue
from fable_runner.plan.tasks import Task
from fable_runner.proof.prove import mark_cards
from fable_runner.run import prompts
from fable_runner.run.closing import close_cards
from fable_runner.run.context import Context, Failure, Job
from fable_runner.run.conversation import Conversation
from fable_runner.run.handoff import Handoffs
from fable_runner.run.state import CANCELLED, COMPLETED, FAILED, PENDING, RUNNING, SKIPPED
from fable_runner.run.steps import Worker
from fable_runner.run.store import CannotSave
from fable_runner.system.files import write_atomic
from fable_runner.system.process import Stopped
from fable_runner.workspace.worktrees import Project

TICK_SECONDS = 0.1


class Scheduler:
    def __init__(self, context: Context) -> None:
        self.context, self.run, self.plan = context, context.recorder.run, context.plan
        self.halted: str | None = None  # why no new card starts
        self.jobs = context.options.jobs or self.plan.jobs
        completed, pending = set(self.run.with_status(COMPLETED)), set(self.run.with_status(PENDING))
        self.queue = ReadyQueue(self.plan.tasks, completed, pending, self._lane)
        self.handoffs = Handoffs(context)
        folder = context.recorder.folder
        written = {self._worktree(task) for task in self.plan.tasks if task.writes and self.plan.isolate}
        self.projects = {top: Project(top, folder, context.supervisor.env) for top in written}
        self.schema_file = f"{folder.digest.parent}/verdict.schema.json"
        if any(task.role == "verifier" for task in self.plan.tasks):
            write_atomic(self.schema_file, prompts.VERDICT_SCHEMA.encode(), durable=False)
        self._ended: SimpleQueue[Future[Any]] = SimpleQueue()
        self._next_tick = 0.0

    def _worktree(self, task: Task) -> str:
        return self.context.repository.locate(task.workspace)[1]

    def _lane(self, task: Task) -> Lane:
        return None if self.plan.isolate else self._worktree(task)

    def drive(self) -> None:
        for name in self.run.with_status(FAILED, CANCELLED):
            self._skip_downstream(name)
        with ThreadPoolExecutor(self.jobs) as pool:
            try:
                self._run_cards(pool)
                if not self.context.supervisor.stopping:
                    pool.submit(self._close).add_done_callback(self._ended.put)
                    self._wait()
            except BaseException:
                self.context.supervisor.stopping = True
                raise

    def _run_cards(self, pool: ThreadPoolExecutor) -> None:
        running = 0
        while True:
            while running < self.jobs and self._may_start() and (task := self.queue.take()):
                job = Job(self.context, task)
                job.record(status=RUNNING, error=None, spans=job.new_span(job.state.attempts, job.state.model))
                pool.submit(self._work, job).add_done_callback(self._ended.put)
                running += 1
            if not running:
                return
            ended: Task = self._wait()
            running -= 1
            state = self.run.tasks[ended.id]
            self.queue.release(ended, completed=state.status == COMPLETED)
            if state.status == FAILED and not state.not_its_fault:
                self._skip_downstream(ended.id)

    def _may_start(self) -> bool:
        most = self.context.options.max_tokens
        if most and self.run.tokens >= most and not self.halted:
            self.halted = f"{self.run.tokens:,} tokens used, and --max-tokens is {most:,}"
        return not self.halted and not self.context.supervisor.stopping

    def _wait(self) -> Any:
        while True:
            if time.monotonic() >= self._next_tick:
                self._tick()
            with suppress(Empty):
                return self._ended.get(timeout=TICK_SECONDS).result()

    def _tick(self) -> None:
        context = self.context
        if context.recorder.folder.cancel_request.exists():
            context.supervisor.stopping = True
        context.recorder.snapshot_if_due()
        context.display.refresh()
        self._next_tick = time.monotonic() + TICK_SECONDS

    def _skip_downstream(self, name: str) -> None:
        for each in self.queue.drop_downstream(name):
            self.context.recorder.record(each, status=SKIPPED, error=f"card {name} {self.run.tasks[name].status}")

    def _work(self, job: Job) -> Task:
        conversation = Conversation(job, self.handoffs, self.schema_file)
        try:
            Worker(job, conversation, self.projects.get(job.worktree)).run()
        except CannotSave:
            raise
        except (Failure, Stopped, FableError, OSError) as error:
            if self.context.supervisor.stopping:  # whatever failed, our own signal may have caused it
                job.record(status=PENDING, spans=job.closed_spans())
            elif job.state.landing:  # some of its files may be written, so nothing else may land before the rest
                raise FableError(
                    f"card {job.task.id} was cut short while landing: {error}. Fix that, then resume.", 1
                ) from None
            else:
                self._fail(job, error if isinstance(error, Failure) else Failure(str(error)))
        return job.task

    def _fail(self, job: Job, failure: Failure) -> None:
        if failure.halts:
            self.halted = failure.cause
        if key := job.task.card_key:  # a worker may have ticked its own card
            with suppress(FableError, OSError):  # the final check reports a ledger that cannot be read
                mark_cards(self.context.repository.root, lambda card: card.key == key, passed=False)
        job.fail(failure)

    def _close(self) -> None:
        try:
            close_cards(self.context)
        except (Stopped, FableError):
            if not self.context.supervisor.stopping:
                raise
