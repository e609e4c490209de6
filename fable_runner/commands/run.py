"""run: checks the plan, then works through it."""

from argparse import Namespace

from fable_runner.codex.sandbox import refuse_inside
from fable_runner.errors import FableError
from fable_runner.plan.from_ledger import Others
from fable_runner.plan.preflight import Request, make_plan
from fable_runner.project import require_project
from fable_runner.proof.current import current_round
from fable_runner.views.console import say
from fable_runner.views.plan import plan_header, plan_lines, rights_lines
from fable_runner.views.round import elsewhere_lines
from fable_runner.workspace.repository import Repository
lazy from fable_runner.commands.running import start


def main(args: Namespace) -> int:
    if not args.dry_run:
        refuse_inside()
    repository = Repository(require_project())
    request = Request(args.manifest, args.jobs, args.isolate, args.setup, args.any_model, args.profile, args.commit)
    plan, ledger, access = make_plan(repository, request, _set_others_aside(repository.root))
    say(*plan_header(plan, configured=not args.manifest and not ledger.models), *rights_lines(plan, access.rights))
    if args.dry_run:
        say(*plan_lines(plan), "Dry run: the plan is valid, and nothing was started.")
        return 0
    return start(repository, plan, access, args)


def _set_others_aside(root: str) -> Others:
    try:
        current = current_round(root)
    except FableError:  # the plan reports it
        return Others()
    say(*elsewhere_lines(current))
    finished = {card.line for card in current.ledger.cards if current.is_sealed(card)}
    return Others(finished, {card.line: branch for card, branch in current.elsewhere.items()})
