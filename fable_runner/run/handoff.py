"""Cards' final answers, for the cards that depend on them. They stay off our disk: Codex has the threads."""

import threading

from fable_runner.codex.client import read_thread
from fable_runner.errors import FableError
from fable_runner.run.context import Context, Job
from fable_runner.run.prompts import ANSWER_BYTES, MOST_ANSWERS
from fable_runner.text import clip, some


class Handoffs:
    def __init__(self, context: Context) -> None:
        self.context = context
        self._needed = {name for task in context.plan.tasks for name in task.depends_on[:MOST_ANSWERS]}
        self._answers: dict[str, str] = {}
        self._lock = threading.Lock()

    def keep(self, task_id: str, answer: str) -> None:
        if task_id in self._needed:
            self._answers[task_id] = clip(answer, ANSWER_BYTES)

    def gather(self, job: Job) -> dict[str, str]:
        names = job.task.depends_on[:MOST_ANSWERS]
        with self._lock:
            if missing := [name for name in names if name not in self._answers]:
                self._fetch(missing)
        if lost := [name for name in names if name not in self._answers]:
            job.note(f"started without the answer of {some(lost, 100)}, which Codex no longer has")
        return {name: self._answers[name] for name in names if self._answers.get(name)}

    def _fetch(self, names: list[str]) -> None:
        try:
            with self.context.codex.app_server() as ask:
                for name in names:
                    try:
                        thread = read_thread(ask, self.context.recorder.run.tasks[name].thread_id or "")
                    except FableError:
                        continue
                    items = [item for turn in thread["turns"] for item in turn["items"]]
                    self.keep(name, next((i["text"] for i in reversed(items) if i["type"] == "agentMessage"), ""))
        except FableError:  # `gather` says what is missing
            pass
