"""Starts ready cards on threads until none is left, a limit is reached or the run is stopped."""

import time
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from queue import Empty, SimpleQueue

from fable_runner.errors import FableError
from fable_runner.plan.ready import ReadyQueue
from fable_runner.plan.tasks import Task
from fable_runner.run.display import Display
from fable_runner.run.events import Skipped, Started
from fable_runner.run.recalls import Recalls
from fable_runner.run.recorder import Recorder
from fable_runner.run.slots import Slots
from fable_runner.run.state import Phase, Status
from fable_runner.run.steps import Steps
from fable_runner.system.process import Stopped, Supervisor
from fable_runner.workspace.anchor import Moved

TICK_SECONDS = 0.1


class Scheduler:
    def __init__(
        self,
        queue: ReadyQueue,
        steps_for: Callable[[Task], Steps],
        slots: Slots,
        most_tokens: int | None,
        recorder: Recorder,
        supervisor: Supervisor,
        display: Display,
    ) -> None:
        self._queue = queue
        self._recalls = Recalls(queue, recorder)
        self._steps_for = steps_for
        self._slots = slots
        self._most_tokens = most_tokens
        self._recorder = recorder
        self._run = recorder.run
        self._supervisor = supervisor
        self._display = display
        self._busy: dict[Future[None], Steps] = {}
        self._waiting: list[Steps] = []  # each for its `not_before`; they hold no slot
        self._ended: SimpleQueue[Future[None]] = SimpleQueue()
        self._next_tick = 0.0
        self.halted: str | None = None  # what keeps the run from its end

    def drive(self, final_check: Callable[[], None]) -> None:
        self._recalls.follow()
        self._skip_dead_ends()
        with ThreadPoolExecutor(self._slots.most_cards) as pool:
            try:
                self._run_cards(pool)
                if not self._supervisor.stopping:
                    self._run_final_check(pool, final_check)
            except BaseException:
                self._supervisor.stopping = True
                raise

    def _run_cards(self, pool: ThreadPoolExecutor) -> None:
        while True:
            while len(self._busy) < self._slots.most_cards and self._slots.offer(lambda: self._start_one(pool)):
                pass
            if not self._busy and not self._waiting:
                return
            if ended := self._wait_a_tick():
                ended.result()
                self._take_back(self._busy.pop(ended))

    def _start_one(self, pool: ThreadPoolExecutor) -> str | None:
        steps = self._due() or self._start_next()
        if steps is None:
            return None
        self._busy[self._submit(pool, steps.advance)] = steps
        return steps.task.id

    def _run_final_check(self, pool: ThreadPoolExecutor, final_check: Callable[[], None]) -> None:
        future = self._submit(pool, final_check)
        while not self._wait_a_tick():
            pass
        try:
            future.result()
        except Moved as error:
            self.halted = str(error)
        except Stopped, FableError:
            if not self._supervisor.stopping:
                raise

    def _submit(self, pool: ThreadPoolExecutor, work: Callable[[], None]) -> Future[None]:
        future = pool.submit(work)
        future.add_done_callback(self._ended.put)
        return future

    def _due(self) -> Steps | None:
        for steps in self._waiting:
            if self._supervisor.stopping or self._run.tasks[steps.task.id].not_before <= time.time():
                self._waiting.remove(steps)
                return steps
        return None

    def _start_next(self) -> Steps | None:
        task = self._queue.take() if self._may_start() else None
        if task is None:
            return None
        self._recorder.emit(task.id, Started())
        return self._steps_for(task)

    def _may_start(self) -> bool:
        is_over_budget = self._most_tokens and self._run.tokens >= self._most_tokens
        if is_over_budget and not self.halted and self._run.with_status(Status.PENDING):
            self.halted = f"{self._run.tokens:,} tokens used, and --max-tokens is {self._most_tokens:,}"
        # When this many wait, the service is refusing, and more cards would only spend their back-offs on that.
        is_refused = len(self._waiting) >= self._slots.jobs
        return not (self.halted or is_refused or self._supervisor.stopping)

    def _take_back(self, steps: Steps) -> None:
        self._slots.give_up(steps.task.id)
        state = self._run.tasks[steps.task.id]
        if state.status is Status.RUNNING:
            self._waiting.append(steps)
            return
        self._queue.release(steps.task, completed=state.status is Status.COMPLETED)
        if state.phase is Phase.FAILED:
            self._skip_downstream(steps.task.id)
        elif state.status is Status.FAILED:
            self.halted = state.error
        if self._recalls.follow(steps.task.id):
            self._skip_dead_ends()

    def _wait_a_tick(self) -> Future[None] | None:
        if time.monotonic() >= self._next_tick:
            self._tick()
        with suppress(Empty):
            return self._ended.get(timeout=TICK_SECONDS)
        return None

    def _tick(self) -> None:
        if self._recorder.folder.cancel_request.exists():
            self._supervisor.stopping = True
        self._recorder.snapshot_if_due()
        self._display.refresh()
        self._next_tick = time.monotonic() + TICK_SECONDS

    def _skip_dead_ends(self) -> None:
        for name, state in self._run.tasks.items():
            if state.phase is Phase.FAILED or state.status in (Status.CANCELLED, Status.SKIPPED):
                self._skip_downstream(name)

    def _skip_downstream(self, name: str) -> None:
        for each in self._queue.drop_downstream(name):
            self._recorder.emit(each, Skipped(f"card {name} {self._run.tasks[name].status}"))
