"""Putting a run in order after its runner stopped, whether it was asked to or killed."""

from collections.abc import Callable
from pathlib import Path

from fable_runner.errors import FableError
from fable_runner.ledger.compare import Successors
from fable_runner.ledger.model import Card, Mark
from fable_runner.plan.tasks import Plan, Task
from fable_runner.proof import objections
from fable_runner.proof.standing import Round
from fable_runner.run import commits, events, limits, ownership
from fable_runner.run.recorder import Recorder, TaskLog
from fable_runner.run.state import Question, Run, Status
from fable_runner.run.store import RunFolder
from fable_runner.run.workspaces import Workspaces
from fable_runner.supplies.supplies import Supplies
from fable_runner.system.git import Git
from fable_runner.system.process import end_started_by
from fable_runner.system.trees import Trees
from fable_runner.text import plain
from fable_runner.workspace import placeholders
from fable_runner.workspace.anchor import Moved
from fable_runner.workspace.by_products import ByProducts
from fable_runner.workspace.checkout import Checkout, LandingBegan, LandingStopped
from fable_runner.workspace.edits import end_edit
from fable_runner.workspace.folders import kept_folder
from fable_runner.workspace.kept import save_after_crash, undo_interrupted_check, write_landing
from fable_runner.workspace.land import InTheWay
from fable_runner.workspace.repository import Repository
from fable_runner.workspace.worktrees import remove_worktrees


def end_processes(folder: RunFolder, run: Run) -> list[int]:
    """Returns the ids of those that would not end."""
    recorded = [(int(task.process[0]), task.process[1]) for task in run.tasks.values() if task.process]
    return end_started_by(folder.process_token, recorded)


def settle(recorder: Recorder, workspaces: Workspaces, plan: Plan, after_a_crash: bool) -> None:
    """Requeues running cards, finishes a landing or a commit that was cut short, and undoes what a check wrote.

    `after_a_crash` says that the person has had time to edit a worktree.
    """
    if after_a_crash:
        ownership.claim(recorder.folder)
    died_at = recorder.run.updated
    repository = workspaces.repository
    for task in plan.tasks:
        log = TaskLog(recorder, task.id)
        if log.state.status is Status.RUNNING:
            if task.card and task.protect:
                objections.narrow(repository.root, repository.top, task.card, log.state.check_outputs, None)
            log.emit(events.Paused(died_at))
        if log.state.edits and log.state.edits[-1].after is None:
            log.emit(end_edit(workspaces.snapshots(workspaces.top(task)), log.state.edits[-1].before))
        if log.state.checkout and plan.isolate:
            worktree = (recorder.folder.worktrees / log.state.checkout.name).resolve()
            _settle_worktree(task, log, log.state.checkout, worktree, workspaces, after_a_crash)
        commits.repair(log, task, workspaces)


def _settle_worktree(
    task: Task, log: TaskLog, checkout: Checkout, worktree: Path, workspaces: Workspaces, after_a_crash: bool
) -> None:
    by_products = ByProducts(Trees(str(worktree), workspaces.store.env), Supplies(workspaces.top(task), str(worktree)))
    kept = kept_folder(workspaces.store.run_id) / task.id
    is_there = (worktree / ".git").exists()
    if is_there:
        workspaces.store.adopt(worktree)
    if is_there and after_a_crash and (by_products.is_checking or checkout.merging):
        for note in save_after_crash(by_products, kept):
            log.note(note)
    if checkout.landing:
        top = workspaces.top(task)
        workspaces.anchor(top).raise_if_moved()
        _finish_landing(log, Git(top, workspaces.store.env_for(top)), by_products, checkout.landing, kept)
    if is_there and log.state.checkout:
        undo_interrupted_check(by_products)


def _finish_landing(log: TaskLog, project: Git, by_products: ByProducts, landing: LandingBegan, kept: Path) -> None:
    try:
        notes = write_landing(project, by_products, landing, kept)
    except InTheWay as error:  # the card merges again, as with any other edit
        log.note(f"was killed while landing, and {error} changed since; part of it may be in the project")
        log.emit(LandingStopped())
        return
    for note in notes:
        log.note(note)
    log.emit(events.Completed())


def reopen(recorder: Recorder, retry_failed: bool) -> None:
    for name, state in recorder.run.tasks.items():
        event = limits.on_resume(state, retry_failed)
        if event is not None:
            recorder.emit(name, event)


def follow_ledger(recorder: Recorder, plan: Plan, current: Round, tell: Callable[[str], None]) -> None:
    """A card that was set aside or verified while the run lay still is not worked on. One that was reopened is."""
    successors = Successors(plan.promises, current.ledger.cards)
    for task in plan.tasks:
        log = TaskLog(recorder, task.id)
        card = successors.find(task.card) if task.card else None
        if log.state.question is Question.ON_ITS_CARD:
            _follow_question(log, card, tell)
        state = log.state
        if not (card and task.card and state.status is Status.PENDING):
            continue
        was_verified = card.command == task.card.command and current.was_verified(card)
        if card.mark.is_set_aside:
            recorder.emit(task.id, events.Cancelled(f"its card is {card.mark}; reopen it first"))
        elif was_verified and not state.attempts:  # after an attempt, it may be its own worker that ran `verify`
            recorder.emit(task.id, events.Completed())


def _follow_question(log: TaskLog, card: Card | None, tell: Callable[[str], None]) -> None:
    if card and card.mark is Mark.BLOCKED:
        if log.state.status is Status.PENDING:
            log.emit(events.Blocked(Question.ON_ITS_CARD))
        tell(f"{log.task_id}: its card is still blocked, so no model is asked: {plain(card.reason)}")
    elif log.state.status is Status.BLOCKED:
        log.emit(events.Requeued())


def remove_spare_worktrees(repository: Repository, folder: RunFolder, plan: Plan, run: Run) -> list[str]:
    """Says what it could not remove."""
    if not (plan.isolate or folder.worktrees.exists()):  # in place, only trials make any
        return []
    in_use = {task.checkout.name for task in run.tasks.values() if task.checkout}
    return remove_worktrees(repository, folder.worktrees, keep=in_use)


def tidy(repository: Repository, folder: RunFolder, plan: Plan, run: Run) -> list[str]:
    placeholders.remove(repository, plan.absent_folders)
    return remove_spare_worktrees(repository, folder, plan, run)


def cancel_unfinished(recorder: Recorder) -> None:
    died_at = recorder.run.updated
    for name in recorder.run.with_status(Status.RUNNING):
        recorder.emit(name, events.Paused(died_at))
    for name in recorder.run.with_status(Status.PENDING, Status.BLOCKED):
        recorder.emit(name, events.Cancelled(None))
    recorder.emit_for_run(events.RunEnded(Status.CANCELLED, None))


def cancel_dead(repository: Repository, folder: RunFolder, run: Run, tell: Callable[..., None]) -> None:
    with folder.locked(), Recorder(folder, run) as recorder:
        try:
            plan = folder.load_plan()
            workspaces = Workspaces.without_a_runner(repository, plan, folder)
            settle(recorder, workspaces, plan, after_a_crash=True)
            tell(*tidy(repository, folder, plan, run))
        except Moved as error:
            raise FableError(f"a landing or a commit was cut short, and cannot be finished here: {error}", 1) from None
        except FableError as error:  # a run whose plan cannot be trusted can still be cancelled
            tell(f"Its worktrees are left as they are: {error}")
        cancel_unfinished(recorder)
