"""What a run will do. It is fixed when the run starts."""

import os
import re
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from fable_runner.ledger.compare import Promise
from fable_runner.ledger.exit_status import Check
from fable_runner.workspace.anchor import Position

MOST_TASKS = 10_000
DEFAULT_TIMEOUT = 1800
MODEL_NAME = re.compile(r"\w[\w.:/@+-]{0,199}")
ROUTES = {
    "quality": {"explorer": "lead", "worker": "lead", "verifier": "lead"},
    "balanced": {"explorer": "fast", "worker": "lead", "verifier": "lead"},
    "frugal": {"explorer": "economy", "worker": "fast", "verifier": "lead"},
}


class Task(NamedTuple):
    id: str
    title: str
    role: str
    prompt: str  # a key of Plan.prompts, since many tasks may share one
    workspace: str  # from the Git root
    depends_on: Sequence[str]
    argv: Sequence[str] = ()
    command: str | None = None  # for the shell, in place of argv
    protect: Sequence[str] = ()
    card: Promise | None = None  # the ledger card that it closes

    @property
    def check(self) -> Check:
        return self.command or tuple(self.argv)

    @property
    def card_command(self) -> str | None:
        return self.card.command if self.card else None

    @property
    def writes(self) -> bool:
        return self.role == "worker"


class Draft(NamedTuple):
    """What a ledger or a manifest gives, before preflight."""

    tasks: Sequence[Task]
    prompts: Mapping[str, str]
    models: Mapping[str, str]
    timeout: int
    problems: Sequence[str]


class Plan(NamedTuple):
    tasks: Sequence[Task]
    prompts: Mapping[str, str]
    models: Mapping[str, str]  # an empty name leaves the choice to Codex
    routing: str
    jobs: int
    timeout: int = DEFAULT_TIMEOUT
    isolate: bool = False
    setup: str | None = None
    ticked: Sequence[Promise] = ()  # the cards with a command that were done already
    absent_folders: Mapping[str, list[str]] = {}
    positions: Mapping[str, Position] = {}  # where each worktree was at the start
    profile: str | None = None  # as in `codex -p NAME`
    suite: str | None = None  # the ledger's
    commit: bool = False  # each finished card gets a commit

    @property
    def promises(self) -> list[Promise]:
        """The cards that the run answers for. It runs no command but theirs, its tasks' and the suite."""
        return [*self.ticked, *(task.card for task in self.tasks if task.card)]

    def model_for(self, task: Task) -> str:
        return self.models[ROUTES[self.routing][task.role]]

    def ladder(self, task: Task) -> list[str]:
        """The model of each attempt that the task may have."""
        own = self.model_for(task)
        lead = self.models["lead"]
        return [own, own] if own == lead else [own, own, lead]


def jobs_for(tier: str) -> int:
    return max(5, min(16, (os.process_cpu_count() or 1) - 2)) if tier == "throughput" else 5


def pattern_problem(pattern: str) -> str | None:
    if not pattern.strip() or re.match(r"[/\\!]|\w:", pattern) or ".." in re.split(r"[/\\]", pattern):
        return f'cannot protect "{pattern}"; give a pattern inside the workspace, such as tests/**'
    return None
