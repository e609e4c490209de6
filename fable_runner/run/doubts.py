"""A run's doubts follow the ledger, since the person may answer them during the run or after it."""

from collections.abc import Iterator
from contextlib import suppress

from fable_runner.errors import FableError
from fable_runner.ledger.compare import Successors
from fable_runner.plan.tasks import Plan
from fable_runner.proof.current import current_round
from fable_runner.run import limits, policy
from fable_runner.run.events import Judged
from fable_runner.run.state import Doubt, Run, Status
from fable_runner.run.store import RunFolder
from fable_runner.run.transitions import apply


def changed(root: str, plan: Plan, run: Run) -> Iterator[tuple[str, Judged]]:
    """The doubts whose card has gained or lost a waiver, or was compared again, set aside or cleared away."""
    doubted = {name for doubt in Doubt for name in run.with_doubt(doubt)}
    if not doubted:
        return
    current = current_round(root)
    successors = Successors(plan.promises, current.ledger.cards)
    for task in plan.tasks:
        conclusion = run.tasks[task.id].conclusion
        if not (task.id in doubted and task.card and conclusion):
            continue
        card = successors.find_intact(task.card)
        if card and (latest := current.comparison(card)):
            conclusion = latest.conclusion
        doubt = policy.doubt_of(conclusion, card)
        if doubt is not run.tasks[task.id].doubt:
            yield task.id, Judged(doubt)


def as_it_stands(root: str, folder: RunFolder) -> Run:
    """The run to show. Nothing is saved."""
    run = folder.view()
    if run.status is Status.RUNNING or not run.with_doubt(Doubt.STANDS):
        return run
    with suppress(FableError):  # with no plan or no ledger, it is shown as it ended
        for name, event in changed(root, folder.load_plan(), run):
            run.tasks[name] = apply(run.tasks[name], event, run.updated)
    if run.status is Status.DOUBTED:
        run.status = limits.end_of(run, halted=None).status
    return run
