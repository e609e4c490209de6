"""`run --commit`: which cards get a commit, in what order, and with what message."""

from collections.abc import Callable

from fable_runner.ledger.compare import Successors
from fable_runner.ledger.model import Mark
from fable_runner.plan.reviewed import Reviewed
from fable_runner.plan.tasks import Plan, Task
from fable_runner.proof.check import describe
from fable_runner.proof.current import current_round
from fable_runner.run.events import RoundBroken
from fable_runner.run.recorder import Recorder, TaskLog
from fable_runner.run.state import Doubt, Status, TaskState
from fable_runner.run.workspaces import Workspaces
from fable_runner.system.git import GitError
from fable_runner.text import plain, some
from fable_runner.workspace.branch import Branch
from fable_runner.workspace.commits import CommitMaker, Inseparable
from fable_runner.workspace.edit_events import CommitBegan, CommitDropped, Committed, half_made_commit

_TRIES = 3
_DOUBT_LABELS = {Doubt.STANDS: "Doubted", Doubt.WAIVED: "Waived"}


class Commits:
    def __init__(
        self,
        workspaces: Workspaces,
        plan: Plan,
        recorder: Recorder,
        tell: Callable[[str], None],
        raise_if_stopped: Callable[[], None],
    ) -> None:
        self._workspaces = workspaces
        self._plan = plan
        self._recorder = recorder
        self._tell = tell
        self._raise_if_stopped = raise_if_stopped

    def make(self, is_halted: bool) -> None:
        """Call it after a final check. A commit that cannot be made keeps the run from being completed."""
        if is_halted:  # a card that is yet to land may break a finished one, whose repair belongs in its commit
            if self._uncommitted():
                self._tell("Nothing is committed until a resume brings the run to its end")
            return
        try:
            faults = self._commit_all(self._past_review(self._finished()))
        except GitError as error:
            self._raise_if_stopped()
            faults = [f"the commits are not all made: {plain(str(error))}"]
        if faults:
            earlier = [self._recorder.run.error] if self._recorder.run.error else []
            self._recorder.emit_for_run(RoundBroken("; ".join([*earlier, some(faults, 900, "; ")])))

    def _finished(self) -> list[Task]:
        """In the order in which they first landed."""
        run = self._recorder.run
        current = current_round(self._workspaces.repository.root)
        successors = Successors(self._plan.promises, current.ledger.cards)

        def is_finished(task: Task) -> bool:
            if run.tasks[task.id].status is not Status.COMPLETED:
                return False
            if not task.card:
                return True
            card = successors.find_intact(task.card)
            return card is not None and card.mark is Mark.DONE and not current.refusal(card)

        due = {task.id: task for task in self._uncommitted() if is_finished(task)}
        landed = dict.fromkeys(change.task_id for change in run.history if change.after is Status.COMPLETED)
        return [due[name] for name in landed if name in due]

    def _uncommitted(self) -> list[Task]:
        states = self._recorder.run.tasks
        return [task for task in self._plan.tasks if not all(edit.is_committed for edit in states[task.id].edits)]

    def _past_review(self, tasks: list[Task]) -> list[Task]:
        """Work is not finished while a verifier may still send it back."""
        reviewed = Reviewed(self._plan.tasks)
        settled = self._recorder.run.with_status(Status.COMPLETED, Status.CANCELLED)
        unsettled = [name for name in reviewed.verifiers if name not in settled]
        awaited = {worker: verifier for verifier in unsettled for worker in reviewed.workers(verifier)}
        for task in tasks:
            if task.id in awaited:
                self._tell(f"{task.id}: not committed until verifier {awaited[task.id]} has passed it")
        return [task for task in tasks if task.id not in awaited]

    def _commit_all(self, tasks: list[Task]) -> list[str]:
        """A card that landed twice may build on a later one, so those that are left are tried again."""
        left = {}
        for task in tasks:
            try:
                self._commit(task)
            except Inseparable as error:
                left[task.id] = (
                    f"card {task.id} is not committed: its change to {plain(str(error))} cannot be separated from "
                    "other edits there. Its work is in your files; finish the card that made those, or commit them"
                )
        if 0 < len(left) < len(tasks):
            return self._commit_all([task for task in tasks if task.id in left])
        return list(left.values())

    def _commit(self, task: Task) -> None:
        log = TaskLog(self._recorder, task.id)
        top = self._workspaces.top(task)
        maker = CommitMaker(top, self._workspaces.store, self._workspaces.denies(top))
        branch = _branch(self._workspaces, task)
        edits = [edit for edit in log.state.edits if not edit.is_committed]
        for _ in range(_TRIES):
            self._raise_if_stopped()
            parent = branch.tip()
            commit = maker.make(edits, parent, _message(task, log.state))
            if commit is None:
                log.emit(Committed())
                self._tell(f"{task.id}: nothing is left to commit")
                return
            log.emit(CommitBegan(commit))
            if branch.advance(parent, commit):
                log.emit(Committed())
                self._tell(f"{task.id}: committed as {commit[:12]}")
                return
            log.emit(CommitDropped())
        raise GitError("the branch keeps moving")


def repair(log: TaskLog, task: Task, workspaces: Workspaces) -> None:
    """Finishes a commit that had reached the branch when it was cut short, and forgets one that had not."""
    if commit := half_made_commit(log.state.edits):
        is_on_the_branch = _branch(workspaces, task).repair(commit)
        log.emit(Committed() if is_on_the_branch else CommitDropped())


def _branch(workspaces: Workspaces, task: Task) -> Branch:
    top = workspaces.top(task)
    return Branch(top, workspaces.anchor(top), workspaces.store)


def _message(task: Task, state: TaskState) -> str:
    check = describe(task.check)
    if not check.isprintable():  # otherwise its spaces are kept, since they may matter
        check = plain(check)
    lines = [plain(task.title) or f"Card {task.id}", "", f"Card: {task.id}", f"Check: {check}"]
    if state.doubt:
        lines.append(f"{_DOUBT_LABELS[state.doubt]}: {plain(str(state.conclusion))}")
    return "\n".join([*lines, ""])
