"""Cards' final answers, for the cards that depend on them. They stay off our disk: Codex has the threads."""

import threading
from collections.abc import Iterable, Sequence
from contextlib import suppress
from typing import Any

from fable_runner.codex.client import Codex, read_thread
from fable_runner.errors import FableError
from fable_runner.plan.tasks import Task
from fable_runner.run import policy, prompts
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
        self._findings: dict[str, str] = {}  # by thread
        self._lock = threading.Lock()

    def keep(self, task_id: str, answer: str) -> None:
        if task_id in self._needed:
            self._answers[task_id] = clip(answer, ANSWER_BYTES)
        state = self._run.tasks[task_id]
        if state.role == "verifier" and state.thread.id:
            self._findings[state.thread.id] = _findings_in(answer)

    def gather(self, task: Task, log: TaskLog) -> dict[str, str]:
        tasks = self._run.tasks
        names = [name for name in task.depends_on[:MOST_ANSWERS] if policy.may_read_answer(log.state, tasks[name])]
        with self._lock:
            if missing := [name for name in names if name not in self._answers]:
                self._fetch(missing)
        if lost := [name for name in names if name not in self._answers]:
            log.note(f"started without the answer of {some(lost, 100)}, which Codex no longer has")
        return {name: self._answers[name] for name in names if self._answers.get(name)}

    def findings_of(self, verifier: str) -> str:
        """Those of its last `fail`. Empty if Codex no longer has them."""
        threads = self._run.tasks[verifier].verdicts.threads
        if not threads:
            return ""
        with self._lock:
            if threads[-1] not in self._findings:
                self._findings |= read_findings(self._codex, threads[-1:])
        return self._findings.get(threads[-1], "")

    def with_findings(self, task: Task, log: TaskLog, news: str | None) -> str | None:
        """Puts the findings that a worker is due before whatever else it is to be told."""
        findings = {name: self.findings_of(name) for name in policy.findings_due(log.state)}
        if not findings:
            return news
        if lost := [name for name, text in findings.items() if not text]:
            log.note(f"went on without the findings of {some(lost, 100)}, which were empty or are gone from Codex")
        return "\n\n".join(filter(None, [prompts.rework(task, findings), news]))

    def _fetch(self, names: list[str]) -> None:
        """`gather` says what is still missing."""
        threads = {self._run.tasks[name].thread.id or "": name for name in names}
        for thread, answer in _last_messages(self._codex, threads).items():
            self.keep(threads[thread], answer)


def read_findings(codex: Codex, threads: Iterable[str]) -> dict[str, str]:
    """By thread, for those that Codex still has."""
    return {thread: _findings_in(answer) for thread, answer in _last_messages(codex, threads).items()}


def _findings_in(answer: str) -> str:
    return prompts.read_verdict(answer)[1]


def _last_messages(codex: Codex, threads: Iterable[str]) -> dict[str, str]:
    messages = {}
    with suppress(FableError), codex.app_server() as ask:
        for thread in threads:
            with suppress(FableError):
                messages[thread] = _last_message(read_thread(ask, thread))
    return messages


def _last_message(thread: dict[str, Any]) -> str:
    messages = [item["text"] for turn in thread["turns"] for item in turn["items"] if item["type"] == "agentMessage"]
    return messages[-1] if messages else ""
