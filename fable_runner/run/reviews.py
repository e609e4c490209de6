"""What a verifier's verdict does: it raises or lifts an objection, and a `fail` may begin a round of rework."""

import threading
from collections.abc import Callable, Sequence

from fable_runner.plan.reviewed import Reviewed
from fable_runner.plan.tasks import Task
from fable_runner.proof import objections
from fable_runner.proof.standing import FAILED_VERDICT
from fable_runner.proof.store import Ground, Objection
from fable_runner.run import policy
from fable_runner.run.display import Display
from fable_runner.run.events import SentFindings
from fable_runner.run.handoff import Handoffs
from fable_runner.run.recorder import Recorder, TaskLog
from fable_runner.setback import Setback
from fable_runner.text import some


class Reviews:
    def __init__(self, tasks: Sequence[Task], recorder: Recorder, handoffs: Handoffs, display: Display) -> None:
        self._reviewed = Reviewed(tasks)
        self._recorder = recorder
        self._run = recorder.run
        self._root = recorder.upkeep.keeper.root
        self._handoffs = handoffs
        self._display = display
        self._lock = threading.Lock()  # or a `pass` could lift an objection that was raised since it looked

    def approve(self, verifier: Task) -> None:
        """One verifier's `pass` does not answer another's `fail`."""
        self._recorder.upkeep.mend()
        with self._lock:
            objectors = [name for name in self._reviewed.verifiers if self._run.tasks[name].verdicts.objects]
            held = [card for name in objectors for card in self._reviewed.objected_to(name)]
            cleared = [card for card in self._reviewed.cleared_by(verifier.id) if card not in held]
            objections.lift(self._root, Ground.VERDICT, cleared)

    def object(self, verifier: Task, put_down: Callable[[], None]) -> Setback | None:
        """Begins a round, or returns what fails the card."""
        self._raise_objections(verifier)
        log = TaskLog(self._recorder, verifier.id)
        log.note(f"answered fail; `status --findings --run-id {self._run.run_id}` prints what it found")
        setback = Setback(FAILED_VERDICT, self._handoffs.findings_of(verifier.id))
        workers = self._reviewed.workers(verifier.id)
        if not policy.begins_a_round(log.state, workers):
            return setback
        put_down()
        log.emit(SentFindings())
        headline = f"{verifier.id}: {FAILED_VERDICT}; its findings go to {some(workers, 100)}"
        self._display.tell(headline, *setback.quoted_detail())
        return None

    def _raise_objections(self, verifier: Task) -> None:
        self._recorder.upkeep.mend()
        with self._lock:
            for card in self._reviewed.objected_to(verifier.id):
                objection = Objection(Ground.VERDICT, card.key, card.command, run=self._run.run_id)
                objections.replace(self._root, Ground.VERDICT, card, objection)
