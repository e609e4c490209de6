"""What a run will do. It is fixed when the run starts."""

import json
import os
import re
from dataclasses import dataclass, field
from graphlib import CycleError, TopologicalSorter

from fable_runner.text import suggestion

VERSION = 1
MOST_TASKS = 10_000
DEFAULT_TIMEOUT = 1800
MODEL_NAME = re.compile(r"\w[\w.:/@+-]{0,199}")
ROUTES = {
    "quality": {"explorer": "lead", "worker": "lead", "verifier": "lead"},
    "balanced": {"explorer": "fast", "worker": "lead", "verifier": "lead"},
    "frugal": {"explorer": "economy", "worker": "fast", "verifier": "lead"},
}


@dataclass
class Task:
    id: str
    title: str
    role: str
    prompt: str  # a key of Plan.prompts, since many tasks may share one
    workspace: str  # from the Git root
    depends_on: list[str]
    argv: list[str] = field(default_factory=list)
    command: str | None = None  # for the shell, in place of argv
    protect: list[str] = field(default_factory=list)
    card_key: str | None = None  # the ledger card that it closes
    card_command: str | None = None

    @property
    def writes(self) -> bool:
        return self.role == "worker"


@dataclass
class Plan:
    tasks: list[Task]
    prompts: dict[str, str]
    models: dict[str, str]  # an empty name leaves the choice to Codex
    routing: str
    jobs: int
    timeout: int = DEFAULT_TIMEOUT
    isolate: bool = False
    setup: str | None = None
    ticked: list[tuple[str, str]] = field(default_factory=list)  # the key and command of cards that were done already
    absent_folders: dict[str, list[str]] = field(default_factory=dict)

    def model_for(self, task: Task) -> str:
        return self.models[ROUTES[self.routing][task.role]]

    def ladder(self, task: Task) -> list[str]:
        """The model of each attempt that the task may have."""
        own, lead = self.model_for(task), self.models["lead"]
        return [own, own] + [lead] * (own != lead)

    def encode(self) -> bytes:
        return json.dumps({"version": VERSION, **vars(self)}, default=vars).encode()

    @classmethod
    def decode(cls, data: bytes) -> "Plan":
        stored = json.loads(data)
        del stored["version"]
        return cls(**stored | {"tasks": [Task(**task) for task in stored["tasks"]]})


def jobs_for(tier: str) -> int:
    return max(5, min(16, (os.cpu_count() or 1) - 2)) if tier == "throughput" else 5


def in_order(graph: dict[str, list[str]]) -> list[str]:
    """Each id after those that it depends on."""
    return list(TopologicalSorter(graph).static_order())


def chain_lengths(tasks: list[Task]) -> dict[str, int]:
    """For each task, the most tasks in a row that start with it."""
    graph = {task.id: task.depends_on for task in tasks}
    lengths = dict.fromkeys(graph, 1)
    for name in reversed(in_order(graph)):
        for dependency in graph[name]:
            lengths[dependency] = max(lengths[dependency], lengths[name] + 1)
    return lengths


def graph_problems(graph: dict[str, list[str]]) -> list[tuple[str, str]]:
    """Each with the id that it is about."""
    problems: list[tuple[str, str]] = []
    for name, dependencies in graph.items():
        for missing in (each for each in dependencies if each not in graph):
            hint = suggestion(missing, list(graph)) if len(problems) < 5 else ""  # each hint reads every id
            problems.append((name, f'depends on "{missing}", which does not exist{hint}'))
    try:
        TopologicalSorter(graph).prepare()
    except CycleError as error:
        cycle = error.args[1][::-1]
        shown = cycle if len(cycle) < 20 else [*cycle[:10], "...", *cycle[-2:]]
        problems.append((cycle[0], f"is in a dependency cycle: {' -> '.join(shown)}; remove one of its links"))
    return problems


def pattern_problem(pattern: str) -> str | None:
    if not pattern.strip() or re.match(r"[/\\!]|\w:", pattern) or ".." in re.split(r"[/\\]", pattern):
        return f'cannot protect "{pattern}"; give a pattern inside the workspace, such as tests/**'
    return None
