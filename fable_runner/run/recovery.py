"""Putting a run in order after its runner stopped, whether it was asked to or killed."""

from contextlib import suppress
from pathlib import Path

from fable_runner.ledger.box import BLOCKED, DEFERRED, DONE
from fable_runner.plan.tasks import Plan
from fable_runner.proof.prove import identity
from fable_runner.proof.standing import Round
from fable_runner.run.state import CANCELLED, CHECKING, COMPLETED, FAILED, PENDING, RUNNING, SKIPPED, Run
from fable_runner.run.store import Recorder, RunFolder
from fable_runner.system.git import Git, GitError, clean_environment
from fable_runner.system.process import end_started_by
from fable_runner.system.trees import Trees
from fable_runner.workspace import ignored, placeholders
from fable_runner.workspace.by_products import ByProducts
from fable_runner.workspace.land import InTheWay, apply
from fable_runner.workspace.repository import Repository
from fable_runner.workspace.worktrees import remove_worktrees, unlock


def end_processes(folder: RunFolder, run: Run) -> list[int]:
    """Returns the ids of those that would not end."""
    recorded = [(int(task.process[0]), task.process[1]) for task in run.tasks.values() if task.process]
    return end_started_by(folder.process_token, recorded)


def settle(recorder: Recorder, repository: Repository, plan: Plan) -> None:
    """Finishes a landing that was cut short, undoes what a check wrote, and returns running cards to the queue."""
    run = recorder.run
    died_at = run.updated
    for task in plan.tasks:
        state = run.tasks[task.id]
        status = PENDING if state.status == RUNNING else state.status
        worktree = recorder.folder.worktrees / (state.worktree or "none")
        if state.landing and plan.isolate:
            try:
                top = repository.locate(task.workspace)[1]
                apply(Git(top), *state.landing)
                notes = ignored.land(worktree, Path(top), _by_products(worktree).ignored_work())
                recorder.record(task.id, notes=list(dict.fromkeys(state.notes + notes)))
                status = COMPLETED
            except InTheWay as error:  # the card merges again, as with any other edit
                note = f"was killed while landing, and {error} changed since; part of it may be in the project"
                recorder.record(task.id, notes=[*state.notes, note])
        if status != COMPLETED and state.worktree and (worktree / ".git").exists():
            by_products = _by_products(worktree)
            with suppress(GitError, OSError):  # one card's worktree must not stop the run
                unlock(by_products.trees)
                by_products.undo_checks()
            by_products.end_checks()  # from here on, an edit may be the person's
        if status != state.status or state.landing:
            kept = None if status == COMPLETED else state.worktree
            recorder.record(
                task.id, status=status, spans=state.spans_ended(died_at), process=None, landing=[], worktree=kept
            )


def _by_products(worktree: Path) -> ByProducts:
    return ByProducts(Trees(str(worktree.resolve()), clean_environment()), fresh=False)


def reopen(recorder: Recorder, retry_failed: bool) -> None:
    for name, state in recorder.run.tasks.items():
        if state.status == FAILED and state.not_its_fault:
            recorder.record(name, status=PENDING, error=None, not_its_fault=False)
        elif state.status == FAILED and retry_failed:
            # The person may have fixed a worker's fault. If the model never answered, there is no work to accept.
            phase = CHECKING if state.role == "worker" and state.worked else None
            recorder.record(
                name,
                status=PENDING,
                error=None,
                phase=phase,
                rung=0,
                sent_back=False,
                briefed=state.briefed and bool(phase),
            )
        elif state.status in (SKIPPED, CANCELLED) and retry_failed:
            recorder.record(name, status=PENDING, error=None)


def follow_ledger(recorder: Recorder, plan: Plan, now: Round) -> None:
    """A card that was set aside or verified while the run lay still is not worked on."""
    closed = {identity(card) for card in now.ledger.cards if card.state == DONE and now.has_passed(card)}
    set_aside = {card.key: card.state for card in now.ledger.cards if card.state in (DEFERRED, BLOCKED)}
    for task in plan.tasks:
        state = recorder.run.tasks[task.id]
        if state.status != PENDING:
            continue
        if task.card_key in set_aside:
            recorder.record(task.id, status=CANCELLED, error=f"its card is {set_aside[task.card_key]}; reopen it first")
        elif not state.attempts and (task.card_key, task.card_command) in closed:  # a worker can run `verify` too
            recorder.record(task.id, status=COMPLETED)


def remove_spare_worktrees(repository: Repository, folder: RunFolder, plan: Plan, run: Run) -> list[str]:
    """Says what it could not remove."""
    return remove_worktrees(repository, folder, {task.worktree for task in run.tasks.values()}) if plan.isolate else []


def tidy(repository: Repository, folder: RunFolder, plan: Plan, run: Run) -> list[str]:
    placeholders.remove(repository, plan)
    return remove_spare_worktrees(repository, folder, plan, run)


def cancel_unfinished(recorder: Recorder) -> None:
    run = recorder.run
    at = run.updated
    for name in run.with_status(PENDING, RUNNING):
        recorder.record(name, status=CANCELLED, spans=run.tasks[name].spans_ended(at))
    recorder.record(None, status=CANCELLED, error=None)
