"""The end of a run: checks the cards against the final files, and ticks them with receipts."""

from collections.abc import Callable

from fable_runner.history import keeping
from fable_runner.history.record import FLAKY
from fable_runner.ledger.compare import Successors
from fable_runner.ledger.model import Card, Mark
from fable_runner.ledger.parse import read_ledger
from fable_runner.plan.tasks import Plan, Task
from fable_runner.proof.current import ProjectFiles, update_seal
from fable_runner.proof.fingerprint import Lister
from fable_runner.proof.record import Ending
from fable_runner.proof.standing import Round, assess
from fable_runner.proof.store import read_proofs
from fable_runner.proof.sweep import Swept, sweep_together
from fable_runner.run.cards import Cards
from fable_runner.run.children import ChildSettings, setback_of
from fable_runner.run.claims import Claim, Name, own_check, quoted, spelled_out
from fable_runner.run.copy_checks import CopyChecks, Job
from fable_runner.run.display import Display
from fable_runner.run.events import Failed, RoundBroken
from fable_runner.run.final_runs import FinalRuns
from fable_runner.run.recorder import Recorder, TaskLog
from fable_runner.run.round_faults import RoundFaults
from fable_runner.run.stand_ins import StandIns
from fable_runner.run.state import Status
from fable_runner.run.suspects import Suspects
from fable_runner.run.workspaces import Workspaces
from fable_runner.setback import Setback
from fable_runner.text import some, some_names

_CARD_CHANGED = "its card was removed, or its acceptance changed, during the run; restore it"


class FinalCheck:
    def __init__(
        self,
        workspaces: Workspaces,
        plan: Plan,
        settings: ChildSettings,
        recorder: Recorder,
        cards: Cards,
        display: Display,
        copy_checks: Callable[[str], CopyChecks],
    ) -> None:
        self._repository = repository = workspaces.repository
        self._anchor = workspaces.anchor(repository.top)
        self._suspects = Suspects(workspaces, plan, recorder.run)
        self._faults = RoundFaults(plan, recorder.run, cards)
        self._stand_ins = StandIns(workspaces, plan, recorder.run, copy_checks)
        self._root = repository.root
        self._plan = plan
        self._settings = settings
        self._recorder = recorder
        self._cards = cards
        self._display = display
        self._tasks = {task.id: task for task in plan.tasks}

    def __call__(self) -> None:
        completed = [self._tasks[name] for name in self._recorder.run.with_status(Status.COMPLETED)]
        if not completed:
            return
        self._anchor.raise_if_moved()
        current = self._assess()
        claims = self._claims(current, completed)
        # What passed in a copy must pass in the project too.
        cardless = [task for task in completed if self._plan.isolate and task.writes and not task.card]
        faults: list[str] = []
        suite = self._suite_if_due(current, claims)
        if claims or cardless or suite:
            self._display.tell("Checking the finished cards against the final files")
            swept = self._sweep(claims, cardless, suite, current, completed[0])
            self._anchor.raise_if_moved()  # what ran on another branch says nothing of this one
            checks = {
                claim.card: claim.check for claim in claims if claim.card and _may_be_marked(claim, swept, current)
            }
            endings = self._cards.record_checks(current.ledger, checks, swept)
            current = self._assess(swept.fingerprint)
            faults = [fault for claim in claims if (fault := self._conclude(claim, endings, swept, current))]
            for task in cardless:
                self._conclude_cardless(task, swept)
            if suite and not current.open_cards:
                faults += self._conclude_suite(suite, swept)
        broken = self._faults.breaches(current)
        faults += self._faults.of(current, broken)
        if faults:
            self._recorder.emit_for_run(RoundBroken(some(faults, 600, "; ")))
        elif claims:
            current = update_seal(self._root, current)
        keeping.note(self._root, current, broken)

    def _assess(self, fingerprint: str | None = None) -> Round:
        return assess(read_ledger(self._root), read_proofs(self._root), ProjectFiles(self._root, fingerprint))

    def _claims(self, current: Round, completed: list[Task]) -> list[Claim]:
        successors = Successors(self._cards.planned, current.ledger.cards)
        claims = [Claim(task.card, successors.find_intact(task.card), task) for task in completed if task.card]
        claims += [Claim(promise, successors.find_intact(promise), None) for promise in self._plan.ticked]
        standing = []
        for claim in claims:
            if claim.card and claim.card.mark.is_set_aside:
                self._note_set_aside(claim, claim.card.mark)
            elif not (claim.card and current.is_sealed(claim.card)):  # a session may have finished it before a resume
                standing.append(claim)
        return standing

    def _note_set_aside(self, claim: Claim, mark: str) -> None:
        if claim.task:
            TaskLog(self._recorder, claim.task.id).note(f"its card was marked {mark} during the run, and is left so")
        else:
            self._display.tell(f"Card {claim.promise.key.label} was ticked before this run, and is now {mark}")

    def _suite_if_due(self, current: Round, claims: list[Claim]) -> str | None:
        """From the plan, like every command. It waits for a blocked card, whose work is half done."""
        stay_open = set(current.open_cards) - {claim.card for claim in claims}
        return None if stay_open or self._recorder.run.with_status(Status.BLOCKED) else self._plan.suite

    def _conclude_suite(self, suite: str, swept: Swept[Name]) -> list[str]:
        failure = self._failure_of(suite, swept)
        if failure is None:
            return [f"{some_names(swept.unseen)} kept changing while SUITE ran"] if swept.unseen else []
        fault = f"SUITE {quoted(suite)} fails on the final files: {failure.summary}"
        self._display.tell(fault, *failure.quoted_detail())
        return [f"{fault}. Fix that, or add a card for it"]

    def _sweep(
        self, claims: list[Claim], cardless: list[Task], suite: str | None, current: Round, any_task: Task
    ) -> Swept[Name]:
        # A task whose card is gone fails whatever its check says.
        owners = {claim.check: claim.task or any_task for claim in claims if claim.card or not claim.task}
        owners |= {own_check(task): task for task in cardless}
        if suite:
            owners.setdefault(suite, any_task)

        look = Lister(self._root)
        before = look()
        current = assess(current.ledger, current.proofs, ProjectFiles(self._root, before.fingerprint))
        due = [claim.check for claim in claims if claim.check in owners and not _is_proved(claim, current)]
        due += map(own_check, cardless)
        if suite and not current.passes_now(suite):
            due.append(suite)
        jobs = {name: self._job(name, task) for name, task in owners.items()}
        # No copy may overrule a failure that was seen in the project.
        failed = {command for command in current.proofs.receipts if not current.has_passed(command)}
        runs = FinalRuns(jobs, suite, failed, look, self._stand_ins, self._settings, self._recorder, self._display)
        swept = sweep_together(due, runs, look, before, if_files_change=owners)
        self._name_the_flaky(swept, [*(claim.task for claim in claims if claim.task), *cardless])
        return swept

    def _job(self, name: Name, owner: Task) -> Job:
        check, location = spelled_out(name, self._repository)
        return Job(check, location.folder, owner.id)

    def _name_the_flaky(self, swept: Swept[Name], tasks: list[Task]) -> None:
        flaky = [name for name, trial in swept.trials.items() if trial.is_flaky and trial.result.passed]
        for name in flaky:
            check, _ = spelled_out(name, self._repository)
            self._display.tell(f"Flaky: {quoted(check)} {FLAKY}")
        for task in tasks:
            if not task.card_command and own_check(task) in flaky:  # it gets no receipt that would say so
                TaskLog(self._recorder, task.id).note(f"its check is flaky: it {FLAKY}")

    def _failure_of(self, name: Name, swept: Swept[Name]) -> Setback | None:
        trial = swept.trials.get(name)
        if trial is None or trial.result.passed:
            return None
        check, location = spelled_out(name, self._repository)
        return setback_of(check, trial.result, self._settings.site(location))

    def _conclude_cardless(self, task: Task, swept: Swept[Name]) -> None:
        if failure := self._failure_of(own_check(task), swept):
            self._fail(task, self._explained(task, failure))

    def _explained(self, task: Task, failure: Setback) -> Setback:
        return failure.prefixed(f"{self._suspects.of(task, failure.detail)}: on the final files, ")

    def _fail(self, task: Task, setback: Setback) -> None:
        self._recorder.emit(task.id, Failed(setback.summary))
        self._display.tell(*setback.quoted_detail())

    def _conclude(self, claim: Claim, endings: dict[Card, Ending], swept: Swept[Name], current: Round) -> str | None:
        """Fails the claim's task, or returns what is wrong if no task is at fault."""
        name = claim.promise.key.own_id or claim.promise.key.label
        ending = endings.get(claim.card, Ending.TICKED) if claim.card else Ending.CARD_CHANGED
        if ending is Ending.SET_ASIDE:
            self._note_set_aside(claim, "deferred or blocked")
            return None
        if claim.card and (refusal := current.refusal(claim.card)):
            return f"card {name} is not done: {refusal}"
        setback = _setback(claim, ending, self._failure_of(claim.check, swept), swept)
        if setback is None:
            return None
        if claim.task:
            self._fail(claim.task, self._explained(claim.task, setback) if ending is Ending.FAILED else setback)
            return None
        what = "reopened" if claim.card else "removed or changed"
        self._display.tell(f"{name}: {what}: {setback.summary}", *setback.quoted_detail())
        return f"{what} card {name} ({setback.summary}), ticked before this run"


def _is_proved(claim: Claim, current: Round) -> bool:
    card = claim.card
    lacks_its_tick = card is not None and (card.mark is not Mark.DONE or current.was_ticked_by_hand(card))
    return isinstance(claim.check, str) and not lacks_its_tick and current.passes_now(claim.check)


def _may_be_marked(claim: Claim, swept: Swept[Name], before: Round) -> bool:
    """An earlier card that someone unticked, though it had passed, has work left that its check does not show."""
    was_unticked = not claim.task and claim.card is not None and claim.card.mark is Mark.OPEN
    trial = swept.trials.get(claim.check)
    return not (was_unticked and before.has_passed(claim.promise.command) and trial and trial.result.passed)


def _setback(claim: Claim, ending: Ending, failure: Setback | None, swept: Swept[Name]) -> Setback | None:
    if ending is Ending.CARD_CHANGED and claim.task:
        return Setback(_CARD_CHANGED)
    if failure:
        return failure
    if swept.unseen:
        return Setback(f"{some_names(swept.unseen)} kept changing during the final check")
    if ending is Ending.OVERTAKEN:
        return Setback("a later run of its command failed during the final check")
    return None
