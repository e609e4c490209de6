"""Cards' final answers, for the cards that depend on them. They stay off our disk: Codex has the threads."""

import threading
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

from fable_runner.codex.client import Codex, read_thread
from fable_runner.errors import FableError
from fable_runner.plan.tasks import Task
from fable_runner.run.prompts import ANSWER_BYTES, MOST_ANSWERS
from fable_runner.run.recorder import TaskLog
from fable_runner.run.state import Run
from fable_runner.text import clip, some


class Handoffs:
    def __init__(self, tasks: Sequence[Task], run: Run, codex: Codex) -> None:
        self._run = run
        self._codex = codex
        self._needed = {name for task in tasks for name in task.depends_on[:MOST_ANSWERS]}
        self._answers: dict[str, str] = {}
        self._lock = threading.Lock()

    def keep(self, task_id: str, answer: str) -> None:
        if task_id in self._needed:
            self._answers[task_id] = clip(answer, ANSWER_BYTES)

    def gather(self, task: Task, log: TaskLog) -> dict[str, str]:
        names = task.depends_on[:MOST_ANSWERS]
        with self._lock:
            if missing := [name for name in names if name not in self._answers]:
                self._fetch(missing)
        if lost := [name for name in names if name not in self._answers]:
            log.note(f"started without the answer of {some(lost, 100)}, which Codex no longer has")
        return {name: self._answers[name] for name in names if self._answers.get(name)}

    def _fetch(self, names: list[str]) -> None:
        """`gather` says what is still missing."""
        with suppress(FableError), self._codex.app_server() as ask:
            for name in names:
                with suppress(FableError):
                    self.keep(name, _last_message(read_thread(ask, self._run.tasks[name].thread.id or "")))


def _last_message(thread: dict[str, Any]) -> str:
    messages = [item["text"] for turn in thread["turns"] for item in turn["items"] if item["type"] == "agentMessage"]
    return messages[-1] if messages else ""
