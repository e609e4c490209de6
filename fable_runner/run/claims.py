"""What a run says is done, and the check that each such claim rests on."""

from typing import NamedTuple

from fable_runner.ledger.compare import Promise
from fable_runner.ledger.exit_status import Check
from fable_runner.ledger.model import Card
from fable_runner.plan.tasks import Task
from fable_runner.proof.check import describe
from fable_runner.text import clip, plain
from fable_runner.workspace.repository import Location, Repository


class TaskCheck(NamedTuple):
    """For a task whose card has no command, or that has no card."""

    check: Check
    workspace: str


Name = str | TaskCheck  # a string is a card's command, or the suite


class Claim(NamedTuple):
    """A card that the run says is done, or that was done before it."""

    promise: Promise
    card: Card | None  # as the ledger has it now; None if it vanished or its command changed
    task: Task | None  # None if it was ticked before the run

    @property
    def check(self) -> Name:
        """From the plan, so that a command which a worker added is never run."""
        return own_check(self.task) if self.task and not self.promise.command else self.promise.command or ""


def own_check(task: Task) -> TaskCheck:
    return TaskCheck(task.check, task.workspace)


def spelled_out(name: Name, repository: Repository) -> tuple[Check, Location]:
    check, workspace = name if isinstance(name, TaskCheck) else (name, repository.within)
    return check, repository.locate(workspace)


def quoted(check: Check) -> str:
    return f"`{clip(plain(describe(check)), 90)}`"
