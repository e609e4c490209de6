"""One card, from its first prompt to its end: does each step that `policy` asks for, and emits what happened."""

import time
from collections.abc import Callable, Sequence
from contextlib import nullcontext, suppress

from fable_runner.errors import FableError
from fable_runner.plan.tasks import Task
from fable_runner.proof.check import Result, describe
from fable_runner.proof.early_trials import EarlyTrials
from fable_runner.proof.trial import later_limit
from fable_runner.run import events, policy
from fable_runner.run.cards import Cards
from fable_runner.run.children import Children, setback_of
from fable_runner.run.comparing import Comparing
from fable_runner.run.conversation import Conversation
from fable_runner.run.display import Display
from fable_runner.run.place import Place
from fable_runner.run.policy import Step
from fable_runner.run.protection import Protection
from fable_runner.run.recorder import CannotSave, TaskLog
from fable_runner.run.reviews import Reviews
from fable_runner.run.state import Question, Trouble
from fable_runner.setback import Setback
from fable_runner.system.git import GitError
from fable_runner.system.process import Stopped
from fable_runner.workspace.anchor import Moved
from fable_runner.workspace.protocol import Workspace

_USE_THE_FILES = (Step.PREPARE, Step.ASK, Step.CHECK, Step.LAND)


class Steps:
    """It can be picked up from any state that was recorded. `protect` is called once the workspace is ready."""

    def __init__(
        self,
        task: Task,
        ladder: Sequence[str],
        setup: str | None,
        log: TaskLog,
        workspace: Workspace,
        children: Children,
        conversation: Conversation,
        protect: Callable[[], Protection],
        comparing: Comparing | None,
        place: Place | None,
        cards: Cards,
        reviews: Reviews,
        display: Display,
    ) -> None:
        self.task = task
        self._ladder = ladder
        self._setup = setup
        self._log = log
        self._workspace = workspace
        self._children = children
        self._conversation = conversation
        self._protect = protect
        self._comparing = comparing
        self._place = place
        self._cards = cards
        self._reviews = reviews
        self._display = display
        self._protection: Protection | None = None
        self._setback = Setback("")  # the details of `state.trouble`
        self._passed: Result | None = None  # its latest check that did

    def advance(self) -> None:
        """Returns once the card has ended, is paused, or must wait."""
        with self._workspace.in_use(), self._place or nullcontext():
            if self._children.settings.supervisor.stopping:
                self._pause()
            while step := policy.next_step(self._log.state, self._ladder, time.time()):
                if setback := self._try(step):
                    self._setback = setback
                    self._log.emit(events.MetTrouble(Trouble.REPAIRABLE if setback.repairable else Trouble.FINAL))

    def _try(self, step: Step) -> Setback | None:
        supervisor = self._children.settings.supervisor
        try:
            supervisor.check()
            if step in _USE_THE_FILES:
                self._workspace.raise_if_moved()
            if self._place:
                self._place.before(step)
            return self._do(step)
        except CannotSave:
            raise
        except (Stopped, FableError, OSError) as error:
            if supervisor.stopping:  # whatever failed, our own signal may have caused it
                self._pause()
                return None
            if self._log.state.is_landing:  # nothing else may land before the rest of its files
                message = f"card {self.task.id} was cut short while landing: {error}. Fix that, then resume."
                raise FableError(message, 1) from None
            if step is Step.FAIL:
                raise
            return Setback(str(error), halts=isinstance(error, Moved))

    def _do(self, step: Step) -> Setback | None:
        match step:
            case Step.PREPARE:
                return self._prepare()
            case Step.BEGIN_ATTEMPT:
                self._begin(events.AttemptBegan(self._ladder[self._log.state.tries]))
            case Step.SEND_BACK:
                self._begin(events.SentBack())
            case Step.CHALLENGE:
                self._challenge()
            case Step.ASK:
                return self._ask()
            case Step.BLOCK:
                self._block()
            case Step.OBJECT:
                return self._reviews.object(self.task, self._put_down)
            case Step.CHECK:
                return self._check()
            case Step.LAND:
                return self._land()
            case Step.FAIL:
                self._fail()
        return None

    def _with_baseline(self) -> Protection:
        """A merge drops the baseline, so it is taken again before the model or a check can write."""
        assert self._protection, "it is not prepared"
        self._protection.ensure_baseline()
        return self._protection

    def _prepare(self) -> Setback | None:
        self._doing("preparing")
        set_up = self._set_up if self._setup else None
        if setback := self._workspace.prepare(set_up):
            return setback
        self._protection = self._protect()
        if setback := self._protection.begin():
            return setback
        state = self._log.state
        is_a_retry = state.answered and state.tries == 0
        may_be_mended = is_a_retry or state.question is not None  # by the person, in the project
        if may_be_mended and not self._inspect_files() and (setback := self._workspace.catch_up(set_up)):
            return setback
        self._log.emit(events.Prepared())
        return None

    @property
    def _variables(self) -> dict[str, str]:
        return self._children.settings.variables_in(self._workspace.copy)

    def _set_up(self) -> Setback | None:
        self._doing(f"setup: {self._setup}")
        return self._children.set_up(self._setup or "", self._workspace.folder, self._variables)

    def _begin(self, attempt: events.AttemptBegan | events.SentBack) -> None:
        if self._log.state.trouble:
            self._display.tell(f"{self.task.id}: {self._setback.summary}")
            self._conversation.ask_to_repair(self._setback)
        self._log.emit(attempt)

    def _challenge(self) -> None:
        self._workspace.undo_check()
        self._display.tell(f"{self.task.id}: doubted: {self._log.state.conclusion}")
        self._log.emit(events.Challenged())

    def _block(self) -> None:
        question = self._conversation.question
        self._put_down()
        is_on_its_card = self._cards.block(self.task, question)
        if not is_on_its_card:
            self._log.note("asked a question, and has no card to put it on")
        self._log.emit(events.Blocked(Question.ON_ITS_CARD if is_on_its_card else Question.PRINTED))
        self._display.tell(f"{self.task.id} asks: {question}")

    def _ask(self) -> Setback | None:
        self._with_baseline()
        model = policy.present_model(self._log.state, self._ladder)
        with self._comparing.while_the_model_works() if self._comparing else nullcontext():
            return self._conversation.take_turn(self._workspace.folder, self._variables, model)

    def _check(self) -> Setback | None:
        with EarlyTrials() as trials:
            if setback := self._weigh_verdict() or self._inspect_files() or self._run_acceptance(trials):
                return setback
            if self._comparing and self._passed:
                self._doing("comparing")
                self._comparing(self._passed, self._workspace, trials)
        self._log.emit(events.CheckPassed())
        return None

    def _weigh_verdict(self) -> Setback | None:
        if self.task.role != "verifier":
            return None
        if self._log.state.verdict is None:
            return Setback("the verifier gave no verdict in the schema", self._conversation.findings, repairable=True)
        self._reviews.approve(self.task)
        return None

    def _inspect_files(self) -> Setback | None:
        return self._workspace.capture() or self._with_baseline().before_check()

    def _run_acceptance(self, trials: EarlyTrials | None = None) -> Setback | None:
        protection = self._with_baseline()
        self._doing(f"checking: {describe(self.task.check)}")
        self._workspace.begin_check()
        with self._comparing.beside_the_check(self._workspace, trials) if self._comparing and trials else nullcontext():
            result = self._children.check(self.task.check, self._workspace.folder, self._variables)
        self._log.emit(events.AcceptanceRan(result.exit_code))
        if violation := protection.after_check():
            self._workspace.undo_check()
            return violation
        if not result.passed:
            self._workspace.undo_check()
            if trials and trials.give_up(later_limit(result.seconds)):
                return self._run_acceptance_alone()
            site = self._children.settings.site(self._workspace.location, self._workspace.copy)
            return self._workspace.explain(setback_of(self.task.check, result, site))
        self._passed = result
        return self._place.after_a_pass(result, self._children) if self._place else None

    def _run_acceptance_alone(self) -> Setback | None:
        """A trial may have been in its way."""
        setback = self._run_acceptance()
        if not setback:
            self._log.note(
                "its check failed beside its trials and passed alone: it is flaky, or cannot run twice at once"
            )
        return setback

    def _land(self) -> Setback | None:
        self._doing("landing")
        if not self._place:
            self._complete()
        elif setback := self._place.land(self._run_acceptance, self._complete):
            self._workspace.undo_check()
            return setback
        return None

    def _complete(self) -> None:
        self._workspace.end_work()
        if self._protection:
            self._protection.lift()
        self._log.emit(events.Completed())
        self._workspace.release()

    def _fail(self) -> None:
        setback = self._setback
        self._put_down()
        self._cards.reopen(self.task)  # a worker may have ticked its own card
        if setback.halts:
            self._log.emit(events.Halted(setback.summary, setback.resets_at))
        else:
            self._log.emit(events.Failed(setback.summary))
        self._display.tell(*setback.quoted_detail())

    def _pause(self) -> None:
        self._put_down()
        self._log.emit(events.Paused(round(time.time(), 3)))

    def _put_down(self) -> None:
        if self._protection:
            self._protection.put_down()
        with suppress(GitError, OSError):  # `settle` tries again
            self._workspace.put_down()

    def _doing(self, activity: str) -> None:
        self._display.doing(self.task.id, activity)
