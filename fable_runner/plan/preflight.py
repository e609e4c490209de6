"""Everything that can be checked before a token is spent."""

import os
from argparse import Namespace

from fable_runner.codex.client import SET_UP_SANDBOX, Codex
from fable_runner.errors import FableError
from fable_runner.ledger.box import DONE
from fable_runner.ledger.parse import Ledger, read_ledger
from fable_runner.places import LEDGER
from fable_runner.plan.from_ledger import LedgerTasks
from fable_runner.plan.from_manifest import Manifest
from fable_runner.plan.tasks import MODEL_NAME, Plan, jobs_for
from fable_runner.system.git import Git
from fable_runner.text import count, plain, suggestion
from fable_runner.workspace.repository import Repository

MERGE_TREE_SINCE = (2, 38)


def make_plan(repository: Repository, args: Namespace) -> tuple[Plan, Ledger]:
    try:
        ledger = read_ledger(repository.root)
        problems = pause_problems(ledger)
        if not ledger.open_cards:
            problems.append(f"{LEDGER}: no open card; add one, such as: - [ ] 1. Title -- acceptance: `command`")
    except FableError as error:
        ledger, problems = Ledger(""), [str(error)]
    source = _read_manifest(args.manifest, repository) if args.manifest else LedgerTasks(ledger, repository)
    ids = {task.id for task in source.tasks}
    bystanders = {card.line for card in ledger.cards if card.id not in ids}
    problems += [str(problem) for problem in ledger.problems if problem.line not in bystanders] + source.problems
    named = source.models if args.manifest else ledger.models
    problems += _model_problems(
        named, f"{args.manifest}: models." if args.manifest else f"{LEDGER}: MODELS: ", args.any_model
    )
    if args.setup and not args.isolate:
        problems.append("--setup prepares the worktrees of --isolate; add that flag")
    if args.isolate and Git(repository.top).version() < MERGE_TREE_SINCE:
        problems.append("--isolate needs Git 2.38 or newer; update Git")
    if not problems and any(task.writes for task in source.tasks) and Codex.find().lacks_sandbox():
        problems.append(f"Codex's Windows sandbox is not set up, so no worker could write; {SET_UP_SANDBOX}")
    if problems:
        raise FableError(
            "\n  ".join([f"{count(len(problems), 'problem')}, so nothing was started:", *map(plain, problems)])
        )

    cards = {card.id: card for card in ledger.open_cards}
    for task in source.tasks:
        if card := cards.get(task.id):
            task.title, task.card_key, task.card_command = card.title, card.key, card.command
    ticked = [(card.key, card.command) for card in ledger.cards if card.state == DONE and card.command]
    jobs = args.jobs or jobs_for(ledger.tier)
    plan = Plan(
        source.tasks,
        source.prompts,
        source.models,
        ledger.routing,
        jobs,
        source.timeout,
        args.isolate,
        args.setup,
        ticked,
    )
    return plan, ledger


def pause_problems(ledger: Ledger) -> list[str]:
    return [f"{LEDGER}: the round is paused ({ledger.paused}); delete the PAUSED line"] if ledger.paused else []


def _read_manifest(name: str, repository: Repository) -> Manifest:
    candidates = (os.path.join(folder, name) for folder in (os.getcwd(), repository.root, repository.top))
    return Manifest(next(filter(os.path.exists, candidates), name), name, repository)


def _model_problems(models: dict[str, str], place: str, any_model: bool) -> list[str]:
    models = {name: slug for name, slug in models.items() if slug}
    problems = [
        f'{place}{name}: "{slug}" is not a model name'
        for name, slug in models.items()
        if not MODEL_NAME.fullmatch(slug)
    ]
    try:
        codex = Codex.find()
        catalog = codex.catalog() if models and not any_model else None
    except FableError as error:
        return [*problems, str(error)]
    for name, slug in models.items():
        if catalog is not None and slug not in catalog and MODEL_NAME.fullmatch(slug):
            hint = suggestion(slug, catalog) or f"; it has {', '.join(catalog[:6])}."
            problems.append(
                f'{place}{name}: "{slug}" is not in Codex\'s catalog{hint} For another provider, add --any-model'
            )
    return problems
