"""One card, from its first prompt to its end. It can be picked up from any state that was recorded."""

import json
import os
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext

from fable_runner.proof.check import describe, run_check
from fable_runner.run import prompts
from fable_runner.run.context import Failure, Job
from fable_runner.run.conversation import Conversation
from fable_runner.run.state import CHECKING, COMPLETED, WORKING
from fable_runner.system.process import Stopped
from fable_runner.workspace import protect
from fable_runner.workspace.isolated import Isolated
from fable_runner.workspace.worktrees import Project


class Worker:
    def __init__(self, job: Job, conversation: Conversation, project: Project | None) -> None:
        self.job, self.state, self.conversation, self.project = job, job.state, conversation, project
        self.ladder = job.context.plan.ladder(job.task)
        self.isolated: Isolated | None = None
        self.findings = ""

    def run(self) -> None:
        """Returns once the card is recorded as completed, and otherwise raises Failure or Stopped."""
        job, project = self.job, self.project
        if os.path.realpath(job.folder) != job.folder or not os.path.isdir(job.folder):
            raise Failure(f"its workspace, {job.task.workspace}, was removed or replaced during the run")
        if project and job.task.writes:
            self.isolated = Isolated(job, project)
            with self._in_hand():
                self._work()
                job.doing("waiting to land")
                with project.landing:  # held through a repair too, so that the card meets no second conflict
                    self._land(self.isolated)
                    self._complete()
            project.give_back(self.isolated.name)
        else:
            with project.reading() if project else nullcontext(), self._in_hand():
                if self.state.named_files is None:
                    job.record(**protect.baseline(job))
                self._work()
                self._complete()

    @contextmanager
    def _in_hand(self) -> Iterator[None]:
        protect.pick_up(self.job)
        try:
            yield
        except (Failure, Stopped):
            protect.put_down(self.job)
            raise

    def _work(self) -> None:
        state = self.state
        if state.phase is None:
            self._climb(prompts.CONTINUE)
        elif state.phase == WORKING:
            self._attempt(state.attempts, self._model(), prompts.CONTINUE)
        elif state.rung == 0 and self.isolated and not (self.isolated.capture() or protect.check(self.job)):
            self.isolated.merge_project()  # a retry, for which the person may have fixed the project
        while failure := self._inspect():
            if not failure.repairable or state.sent_back or state.rung >= len(self.ladder):
                raise failure
            self._climb(self._announce(failure))

    def _land(self, isolated: Isolated) -> None:
        while failure := isolated.land(self._accept):
            isolated.by_products.undo_checks()
            if not failure.repairable or self.state.sent_back:
                raise failure
            self._attempt(self.state.attempts + 1, self._model(), self._announce(failure), sent_back=True)
            if failure := self._inspect():
                raise failure

    def _model(self) -> str:
        """From the plan, since workers can write the saved state."""
        return self.ladder[min(max(self.state.rung, 1), len(self.ladder)) - 1]

    def _announce(self, failure: Failure) -> str:
        self.job.context.display.tell(f"{self.job.task.id}: {failure.cause}")
        return prompts.repair(self.job.task, failure)

    def _climb(self, prompt: str) -> None:
        self._attempt(self.state.attempts + 1, self.ladder[self.state.rung], prompt, rung=self.state.rung + 1)

    def _attempt(self, number: int, model: str, prompt: str, **changes: object) -> None:
        job = self.job
        # The scheduler opened a span when the card started, and its first turn belongs to that.
        unused = job.state.spans[-1]["codex_exit"] is None
        spans = job.spans_with(attempt=number, model=model) if unused else job.new_span(number, model)
        job.record(phase=WORKING, attempts=number, model=model, spans=spans, **changes)
        answer = self.conversation.ask(prompt)
        verdict, self.findings = _read_verdict(answer) if job.task.role == "verifier" else (None, "")
        job.record(phase=CHECKING, verdict=verdict)

    def _inspect(self) -> Failure | None:
        if self.job.task.role == "verifier" and self.state.verdict != "pass":
            if self.state.verdict == "fail":  # asking again would only press it to give in
                return Failure("the verifier's verdict is fail", self.findings)
            return Failure("the verifier gave no verdict in the schema", self.findings, repairable=True)
        return (self.isolated.capture() if self.isolated else None) or protect.check(self.job) or self._accept()

    def _accept(self) -> Failure | None:
        job = self.job
        job.doing(f"checking: {describe(job.task)}")
        if self.isolated:
            self.isolated.by_products.begin_checks(self.isolated.ignored_work)
        code, failure = run_check(job, job.task.command)
        job.record(spans=job.spans_with(acceptance_exit=code))
        failure = protect.check(job, after_acceptance=True) or failure  # the check ran the model's code
        if failure and self.isolated:
            self.isolated.by_products.undo_checks()
        return failure

    def _complete(self) -> None:
        # If the final check reopens it, what is protected then is the baseline.
        forgotten = dict.fromkeys(("process", "worktree", "protected_tree", "named_files"))
        self.job.record(status=COMPLETED, spans=self.job.closed_spans(), landing=[], **forgotten)


def _read_verdict(answer: str) -> tuple[str | None, str]:
    try:
        reply = json.loads(answer)
        if reply["verdict"] in ("pass", "fail"):
            return reply["verdict"], str(reply.get("findings", ""))[:8000]
    except (ValueError, LookupError, TypeError):
        pass
    return None, answer[:2000]
