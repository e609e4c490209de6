"""What a live run needs of whoever shows it."""

from typing import Protocol

from fable_runner.run.events import TaskEvent

OFFLINE = "no network; Codex is waiting for it"  # an activity


class Display(Protocol):
    """Any thread may call these, except `refresh`."""

    def changed(self, task_id: str, event: TaskEvent) -> None: ...
    def doing(self, task_id: str, activity: str) -> None: ...
    def sleeping(self, wakes_at: float) -> None: ...
    def tell(self, *lines: str) -> None: ...
    def refresh(self, final: bool = False) -> None: ...
