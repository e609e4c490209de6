"""Turns the ledger's open cards into tasks."""

import textwrap

from fable_runner.errors import FableError
from fable_runner.install.config_file import ConfigFile
from fable_runner.ledger.box import BLOCKED, DEFERRED, DONE
from fable_runner.ledger.parse import MODEL_CLASSES, Ledger, Problem
from fable_runner.places import LEDGER, SPEC
from fable_runner.plan.tasks import DEFAULT_TIMEOUT, MOST_TASKS, Task, graph_problems, pattern_problem
from fable_runner.workspace.repository import Repository


class LedgerTasks:
    """Has the same attributes as a Manifest."""

    def __init__(self, ledger: Ledger, repository: Repository) -> None:
        if len(ledger.open_cards) > MOST_TASKS:
            raise FableError(f"{LEDGER}: over the limit of {MOST_TASKS:,} open cards; split the round")
        self.timeout = DEFAULT_TIMEOUT
        self.models = ledger.models or dict.fromkeys(MODEL_CLASSES, str(ConfigFile().values().get("model", "")))
        self.tasks: list[Task] = []
        self.prompts: dict[str, str] = {}
        by_id = {card.id: card for card in ledger.cards}
        problems = []
        for card in ledger.open_cards:
            found = list(filter(None, map(pattern_problem, card.protect)))
            if not card.command and not card.faults:
                found.append('has no acceptance command; add "-- acceptance: `command`", or defer it')
            states = {name: by_id[name].state if name in by_id else "" for name in card.after}
            found += [
                f"comes after card {n}, which is {s}; reopen that or defer this"
                for n, s in states.items()
                if s in (DEFERRED, BLOCKED)
            ]
            problems += [Problem(card.line, f"card {card.id} {each}") for each in found]
            after = [name for name, state in states.items() if state not in (DONE, DEFERRED, BLOCKED)]
            self.tasks.append(
                Task(card.id, card.title, card.role, card.id, repository.within, after, [], card.command, card.protect)
            )
            details = textwrap.dedent("\n".join(card.details))
            self.prompts[card.id] = (
                f"Card {card.id}: {card.title}\n{details}".rstrip() + f"\n\nThe design is in {SPEC}, if it exists."
            )
        for name, problem in graph_problems({task.id: task.depends_on for task in self.tasks}):
            problems.append(Problem(by_id[name].line, f"card {name} {problem}"))
        self.problems = list(map(str, problems))
