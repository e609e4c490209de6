"""Which task may start next. It runs nothing, so it can be tested with no process."""

import heapq
from collections import Counter, defaultdict
from collections.abc import Callable, Sequence, Set

from fable_runner.plan.graph import chain_lengths, upstream_among
from fable_runner.plan.tasks import Task

Lane = str | None  # the worktree that a task occupies, or None if it shares freely


class ReadyQueue:
    def __init__(
        self, tasks: Sequence[Task], completed: set[str], pending: set[str], lane: Callable[[Task], Lane]
    ) -> None:
        self.tasks, self.lane = tasks, lane
        self._graph = {task.id: task.depends_on for task in tasks}
        chains = chain_lengths(self._graph)
        # Among equals, readers go first, since they can go together.
        self._rank = {task.id: (-chains[task.id], task.writes, index) for index, task in enumerate(tasks)}
        self._occupants: Counter[Lane] = Counter()
        self._written: set[Lane] = set()
        self.taken: set[str] = set()  # and not yet released
        self.arrange(completed, pending)

    def arrange(self, completed: Set[str], pending: Set[str], reopened: Set[str] = frozenset()) -> None:
        """Lines up the pending tasks anew. A `reopened` task holds up all below it, even past a completed one."""
        self._dependents: dict[str, list[Task]] = defaultdict(list)
        self._unmet: dict[str, int] = {}
        self._ready: dict[Lane, list[tuple[int, bool, int]]] = defaultdict(list)
        above = upstream_among(self._graph, reopened) if reopened else {}
        for task in (task for task in self.tasks if task.id in pending):
            unmet = {name for name in task.depends_on if name not in completed}.union(above.get(task.id, ()))
            for name in unmet:
                self._dependents[name].append(task)
            self._unmet[task.id] = len(unmet)
            self._offer(task)

    def _offer(self, task: Task) -> None:
        if self._unmet.get(task.id) == 0:
            heapq.heappush(self._ready[self.lane(task)], self._rank[task.id])

    def take(self) -> Task | None:
        """The task with the longest remaining chain, among those whose worktree is free for them."""
        heaps = (heap for lane, heap in self._ready.items() if heap and self._admits(lane, writer=heap[0][1]))
        best = min(heaps, key=lambda heap: heap[0], default=None)
        if best is None:
            return None
        task = self.tasks[heapq.heappop(best)[2]]
        self.taken.add(task.id)
        self._occupants[self.lane(task)] += 1
        if task.writes:
            self._written.add(self.lane(task))
        return task

    def _admits(self, lane: Lane, writer: bool) -> bool:
        return lane is None or not self._occupants[lane] or not (writer or lane in self._written)

    def release(self, task: Task, completed: bool) -> None:
        self.taken.discard(task.id)
        self._occupants[self.lane(task)] -= 1
        self._written.discard(self.lane(task))
        for dependent in self._dependents.pop(task.id, []) if completed else []:
            if dependent.id in self._unmet:
                self._unmet[dependent.id] -= 1
                self._offer(dependent)

    def drop_downstream(self, task_id: str) -> list[str]:
        dropped, stack = [], [task_id]
        while stack:
            for dependent in self._dependents.pop(stack.pop(), []):
                if self._unmet.pop(dependent.id, None) is not None:
                    dropped.append(dependent.id)
                    stack.append(dependent.id)
        return dropped
