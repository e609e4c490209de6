"""Everything that can be checked before a token is spent."""

import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from typing import NamedTuple

from fable_runner.codex.client import SET_UP_SANDBOX, Codex
from fable_runner.codex.managed import NO_WRITES
from fable_runner.errors import FableError
from fable_runner.ledger.compare import promise_of
from fable_runner.ledger.exit_status import refusal
from fable_runner.ledger.model import MODEL_CLASSES, Card, Ledger, Mark, Problem
from fable_runner.ledger.parse import parse, read_ledger
from fable_runner.places import LEDGER
from fable_runner.plan.access import Access, read_access
from fable_runner.plan.from_ledger import Others, draft_from_ledger
from fable_runner.plan.from_manifest import Manifest
from fable_runner.plan.tasks import MODEL_NAME, Draft, Plan, Task, jobs_for
from fable_runner.system.git import Git
from fable_runner.text import count, plain, suggestion
from fable_runner.workspace.repository import Repository
lazy from fable_runner.workspace.commits import obstacles

MERGE_TREE_SINCE = (2, 38)


class Request(NamedTuple):
    """What the command line says of the plan."""

    manifest: str | None
    jobs: int | None
    isolate: bool
    setup: str | None
    any_model: bool
    profile: str | None = None
    commit: bool = False

    @property
    def needs_worktrees(self) -> bool:
        """In place, nothing would show which edits are a worker's to commit, and which are the person's."""
        return self.isolate or self.commit


def make_plan(repository: Repository, request: Request, others: Others) -> tuple[Plan, Ledger, Access]:
    whole, problems = _read_ledger(repository.root, others)
    ledger = others.left_out_of(whole)
    if request.manifest:
        draft = _read_manifest(request.manifest, repository)
        named_models, models_place = draft.models, f"{request.manifest}: models."
    else:
        draft = draft_from_ledger(whole, others, repository.within)
        named_models, models_place = ledger.models, f"{LEDGER}: MODELS: "
    problems += _ledger_problems(ledger, {task.id for task in draft.tasks})
    problems += draft.problems
    problems += _model_name_problems(named_models, models_place)
    access = None
    try:
        access = read_access(repository, draft.tasks, request.profile)
        if not request.any_model:
            problems += _catalog_problems(named_models, models_place, access.codex)
    except FableError as error:
        problems.append(str(error))
    problems += _isolation_problems(request, repository)
    if request.commit:
        problems += _commit_problems(draft.tasks, repository)
    if access and not problems and any(task.writes for task in draft.tasks):
        problems += _write_problems(access)
    if problems or access is None:
        headline = f"{count(len(problems), 'problem')}, so nothing was started:"
        raise FableError("\n  ".join([headline, *map(plain, problems)]))

    open_cards = {card.id: card for card in ledger.open_cards}
    plan = Plan(
        tasks=[_closing(task, open_cards.get(task.id)) for task in draft.tasks],
        prompts=draft.prompts,
        models=draft.models or dict.fromkeys(MODEL_CLASSES, access.default_model),
        routing=ledger.routing,
        jobs=_jobs(request, ledger),
        timeout=draft.timeout,
        isolate=request.needs_worktrees,
        setup=request.setup,
        ticked=[promise_of(card) for card in ledger.cards if card.mark is Mark.DONE and card.command],
        profile=request.profile,
        suite=ledger.suite,
        commit=request.commit,
    )
    return plan, ledger, access


def _jobs(request: Request, ledger: Ledger) -> int:
    if request.jobs:
        return request.jobs
    if request.commit and not request.isolate:  # nobody said that the workers can run together
        return 1
    return jobs_for(ledger.tier)


def _closing(task: Task, card: Card | None) -> Task:
    return task._replace(title=card.title, card=promise_of(card)) if card else task


def _read_ledger(root: str, others: Others) -> tuple[Ledger, list[str]]:
    try:
        ledger = read_ledger(root)
    except FableError as error:
        return parse(""), [str(error)]
    problems = pause_problems(ledger)
    if not others.left_out_of(ledger).open_cards:
        problems.append(f"{LEDGER}: no open card; add one, such as: - [ ] 1. Title -- acceptance: `command`")
    return ledger, problems


def pause_problems(ledger: Ledger) -> list[str]:
    return [f"{LEDGER}: the round is paused ({ledger.paused}); delete the PAUSED line"] if ledger.paused else []


def _ledger_problems(ledger: Ledger, task_ids: set[str]) -> Iterator[str]:
    bystanders = {card.line for card in ledger.cards if card.id not in task_ids}
    yield from (str(problem) for problem in ledger.problems if problem.line not in bystanders)
    for card in ledger.cards:
        is_checked_at_the_end = card.mark is Mark.DONE or (card.mark is Mark.OPEN and card.id in task_ids)
        if is_checked_at_the_end and card.command and (fault := refusal(card.command)):
            yield str(Problem(card.line, f"card {card.id} has an acceptance that {fault}"))
    if ledger.suite and (fault := refusal(ledger.suite)):
        yield f"{LEDGER}: SUITE has a command that {fault}"


def _read_manifest(name: str, repository: Repository) -> Draft:
    candidates = (os.path.join(folder, name) for folder in (os.getcwd(), repository.root, repository.top))
    manifest = Manifest(next(filter(os.path.exists, candidates), name), name, repository)
    problems = list(manifest.problems)
    for index, task in enumerate(manifest.tasks):
        if task.argv and (fault := refusal(task.check)):
            problems.append(f"{name}: tasks[{index}].acceptance_argv: {fault}")
    return Draft(manifest.tasks, manifest.prompts, manifest.models, manifest.timeout, problems)


def _isolation_problems(request: Request, repository: Repository) -> Iterator[str]:
    if request.setup and not request.needs_worktrees:
        yield "--setup prepares the worktrees of --isolate; add that flag"
    if request.needs_worktrees and Git(repository.top).version() < MERGE_TREE_SINCE:
        flag = "--isolate" if request.isolate else "--commit"
        yield f"{flag} needs Git 2.38 or newer; update Git"


def _commit_problems(tasks: Sequence[Task], repository: Repository) -> Iterator[str]:
    tops = set()
    for task in tasks:
        with suppress(FableError):  # the draft reports a workspace that is wrong
            if task.writes:
                tops.add(repository.locate(task.workspace).top)
    for top in sorted(tops):
        place = "" if top == repository.top else f"{top}: "
        yield from (place + obstacle for obstacle in obstacles(top))


def _write_problems(access: Access) -> Iterator[str]:
    if not access.rights.allows_writes:
        yield NO_WRITES
    elif access.codex.lacks_sandbox():
        yield f"Codex's Windows sandbox is not set up, so no worker could write; {SET_UP_SANDBOX}"


def _model_name_problems(models: Mapping[str, str], place: str) -> Iterator[str]:
    for name, slug in models.items():
        if slug and not MODEL_NAME.fullmatch(slug):
            yield f'{place}{name}: "{slug}" is not a model name'


def _catalog_problems(models: Mapping[str, str], place: str, codex: Codex) -> Iterator[str]:
    models = {name: slug for name, slug in models.items() if MODEL_NAME.fullmatch(slug)}
    catalog = codex.catalog() if models else []
    for name, slug in models.items():
        if slug not in catalog:
            hint = suggestion(slug, catalog) or f"; it has {', '.join(catalog[:6])}."
            yield f'{place}{name}: "{slug}" is not in Codex\'s catalog{hint} For another provider, add --any-model'
