"""A card's turns with its model, all on one thread."""

import random
import time
from collections.abc import Mapping

from fable_runner.codex.exec import BrokenStream, Events, exec_args
from fable_runner.codex.failure import Cause, Failure
from fable_runner.plan.tasks import Task
from fable_runner.run import limits, prompts
from fable_runner.run.cards import Cards
from fable_runner.run.children import Children
from fable_runner.run.display import OFFLINE, Display
from fable_runner.run.endings import read_ending
from fable_runner.run.events import Answered, ModelActed, Postponed, Questioned, ThreadLost, ThreadStarted, TurnEnded
from fable_runner.run.handoff import Handoffs
from fable_runner.run.recorder import TaskLog
from fable_runner.run.state import Challenge, Question
from fable_runner.setback import Setback
from fable_runner.system.process import Exit, Tail

_MOST_DETAIL_CHARACTERS = 2000


class Conversation:
    """`own_prompt` is the card's, from the plan. `schema_file` is for a verifier."""

    def __init__(
        self,
        task: Task,
        own_prompt: str,
        schema_file: str | None,
        log: TaskLog,
        children: Children,
        handoffs: Handoffs,
        cards: Cards,
        display: Display,
    ) -> None:
        self._task = task
        self._own_prompt = own_prompt
        self._schema_file = schema_file
        self._log = log
        self._children = children
        self._handoffs = handoffs
        self._cards = cards
        self._display = display
        self._repair: str | None = None  # the next message, until the thread has it
        self.findings = ""  # a verifier's
        self.question = ""  # a worker's

    def ask_to_repair(self, setback: Setback) -> None:
        self._repair = prompts.repair(self._task, setback)

    def take_turn(self, folder: str, variables: Mapping[str, str], model: str) -> Setback | None:
        """One `codex exec`. It ends in an answer, in a reason to ask again, or in a setback."""
        was_resumed = self._log.state.thread.id is not None
        events, failure = self._exec(folder, variables, model)
        if failure is None:
            self._take_answer(events.answer)
            return None
        cause = failure.cause
        if cause is Cause.LOST_THREAD and was_resumed:
            if self._log.state.worked:
                self._log.note("its thread was gone, archived or open elsewhere, so it went on in a new one")
            self._log.emit(ThreadLost())
            return None
        if seconds := limits.back_off_seconds(self._log.state, cause):
            self._postpone(cause, seconds)
            return None
        endings = {Cause.MODEL: f": {model}", Cause.TIMEOUT: f" after {self._children.settings.timeout} s"}
        detail = failure.detail[-_MOST_DETAIL_CHARACTERS:]
        halts = limits.halts_the_run(cause)
        return Setback(cause + endings.get(cause, ""), detail, halts=halts, resets_at=failure.resets_at)

    def _exec(self, folder: str, variables: Mapping[str, str], model: str) -> tuple[Events, Failure | None]:
        rights = self._children.settings.rights.for_exec(folder, self._task.writes, variables)
        args = exec_args(folder, rights, model, self._log.state.thread.id, self._schema_file)
        prompt = self._prompt()
        events = Events(self._on_thread, self._on_activity, self._on_offline)
        errors = Tail()
        self._display.doing(self._task.id, "thinking")
        try:
            exit = self._children.codex(args, folder, prompt, events, errors)
            if exit == Exit(0, timed_out=False):
                events.end_line()
            failure = events.failure(exit, errors.text())
        except BrokenStream as error:
            exit = Exit(1, timed_out=False)
            failure = Failure(Cause.BROKEN_JSONL, str(error))
        # Codex keeps the prompt of a turn that began and then failed.
        turn_began = bool(events.types["turn.failed"] and self._log.state.thread.id)
        prompt_arrived = failure is None or turn_began
        if prompt_arrived:
            self._repair = None
        self._log.emit(TurnEnded(exit.code, events.tokens or 0, events.types, prompt_arrived))
        return events, failure

    def _prompt(self) -> str:
        news = self._handoffs.with_findings(self._task, self._log, self._repair or self._news())
        if self._log.state.thread.briefed:
            return news or prompts.CONTINUE
        own = f"{self._own_prompt}\n\n{news}" if news else self._own_prompt
        return prompts.first(self._task, own, self._handoffs.gather(self._task, self._log))

    def _news(self) -> str | None:
        """What it has yet to answer. Unlike a repair, this outlasts a stop."""
        state = self._log.state
        if state.question is Question.ON_ITS_CARD and (text := self._cards.text_of(self._task)):
            return prompts.reopened(text)
        if state.question:
            return prompts.NO_ANSWER
        if state.challenge is Challenge.OPEN and state.conclusion:
            return prompts.challenge(self._task, state.conclusion)
        if state.sent_back and state.checkout:
            return prompts.sent_back(self._task, state.checkout.conflicts)
        return None

    def _take_answer(self, answer: str) -> None:
        if self._task.writes:
            self.question, waiver = read_ending(answer)
            if waiver:
                self._cards.waive(self._task, waiver)
        if self.question:
            self._log.emit(Questioned())
            return
        self._handoffs.keep(self._task.id, answer)
        verdict = None
        if self._task.role == "verifier":
            verdict, self.findings = prompts.read_verdict(answer)
        self._log.emit(Answered(verdict))

    def _postpone(self, cause: Cause, most_seconds: int) -> None:
        seconds = most_seconds * random.uniform(0.5, 1)  # so that parallel cards do not return together
        self._display.tell(f"{self._task.id}: {cause}; trying again in {seconds:.0f} s")
        self._log.emit(Postponed(time.time() + seconds))

    def _on_thread(self, thread_id: str) -> None:
        if thread_id != self._log.state.thread.id:
            self._log.emit(ThreadStarted(thread_id))

    def _on_offline(self) -> None:
        self._display.doing(self._task.id, OFFLINE)
        self._display.tell(f"{self._task.id}: {OFFLINE}")

    def _on_activity(self, activity: str) -> None:
        state = self._log.state
        if not (state.thread.briefed and state.worked):
            self._log.emit(ModelActed())
        self._display.doing(self._task.id, activity)
