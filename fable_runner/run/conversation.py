"""A card's turns with its model, all on one thread."""

import random
from collections import Counter

from fable_runner.codex.exec import BrokenStream, Cause, Events, exec_args
from fable_runner.run import prompts
from fable_runner.run.context import Failure, Job
from fable_runner.run.handoff import Handoffs
from fable_runner.system.process import Exit, Tail

BACK_OFF_SECONDS = (3, 12)
_PASSING = (Cause.RATE_LIMIT, Cause.OVERLOAD, Cause.START_RACE, Cause.TOKEN_RACE)
_HALTING = (Cause.USAGE_LIMIT, Cause.SIGN_IN, Cause.TOKEN_RACE)


class Conversation:
    def __init__(self, job: Job, handoffs: Handoffs, schema_file: str) -> None:
        self.job, self.handoffs = job, handoffs
        self.schema_file = schema_file if job.task.role == "verifier" else None

    def ask(self, follow_up: str) -> str:
        """Returns the final answer. A thread that has not had the card's prompt gets that first."""
        job, state = self.job, self.job.state
        waits = list(BACK_OFF_SECONDS)
        while True:
            resumed = state.thread_id is not None
            events, failure = self._turn(follow_up if state.briefed else self._briefing(follow_up))
            if failure is None:
                self.handoffs.keep(job.task.id, events.answer)
                return events.answer
            cause, detail = failure
            if cause == Cause.LOST_THREAD and resumed:
                if state.worked:
                    job.note("Codex no longer had its thread, so it went on in a new one")
                job.record(thread_id=None, briefed=False, thread_tokens=0)
            elif cause in _PASSING and waits:
                seconds = waits.pop(0) * random.uniform(0.5, 1)  # so that parallel cards do not return together
                job.context.display.tell(f"{job.task.id}: {cause}; trying again in {seconds:.0f} s")
                job.context.supervisor.sleep(seconds)
                follow_up = prompts.CONTINUE if events.types["turn.failed"] else follow_up
            else:
                extra = {Cause.MODEL: f": {state.model}", Cause.TIMEOUT: f" after {job.context.plan.timeout} s"}
                raise Failure(cause + extra.get(cause, ""), detail, halts=cause in _HALTING)

    def _briefing(self, follow_up: str) -> str:
        task = self.job.task
        own = self.job.context.plan.prompts[task.prompt]
        return prompts.first(
            task, own if follow_up == prompts.CONTINUE else f"{own}\n\n{follow_up}", self.handoffs.gather(self.job)
        )

    def _turn(self, prompt: str) -> tuple[Events, tuple[Cause, str] | None]:
        job, state = self.job, self.job.state
        sandbox = "workspace-write" if job.task.writes else "read-only"
        argv = job.context.codex.argv(*exec_args(job.folder, sandbox, state.model, state.thread_id, self.schema_file))
        events, errors = Events(self._on_thread, self._on_activity), Tail()
        job.doing("thinking")
        failure: tuple[Cause, str] | None
        try:
            exit = job.execute("codex", argv, events, errors, prompt.encode(errors="replace"))
            if not exit.timed_out and exit.code == 0:
                events.end_line()
            failure = events.failure(exit, errors.text())
        except BrokenStream as error:
            exit, failure = Exit(1, False), (Cause.BROKEN_JSONL, str(error))
        spent = max((events.tokens or 0) - state.thread_tokens, 0)
        job.record(
            briefed=state.briefed or failure is None or bool(events.types["turn.failed"] and state.thread_id),
            worked=state.worked or failure is None,
            tokens=state.tokens + spent,
            thread_tokens=state.thread_tokens + spent,
            spans=job.spans_with(tokens=state.spans[-1]["tokens"] + spent, codex_exit=exit.code),
            event_types=dict(Counter(state.event_types) + events.types),
        )
        return events, failure

    def _on_thread(self, thread_id: str) -> None:
        if thread_id != self.job.state.thread_id:
            self.job.record(thread_id=thread_id, thread_tokens=0)

    def _on_activity(self, activity: str) -> None:
        if not (self.job.state.briefed and self.job.state.worked):
            self.job.record(briefed=True, worked=True)
        self.job.doing(activity)
