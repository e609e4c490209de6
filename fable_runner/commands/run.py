"""run: checks the plan, then works through it."""

from argparse import Namespace
from dataclasses import fields

from fable_runner.plan.preflight import make_plan
from fable_runner.project import require_project
from fable_runner.run.context import Options
from fable_runner.run.runner import Runner, refuse_inside_sandbox
from fable_runner.run.state import COMPLETED, Run
from fable_runner.views.console import say
from fable_runner.views.live import make_display
from fable_runner.views.plan import plan_header, plan_lines
from fable_runner.views.run import closing_lines
from fable_runner.workspace.repository import Repository


def main(args: Namespace) -> int:
    if not args.dry_run:
        refuse_inside_sandbox()
    repository = Repository(require_project())
    plan, ledger = make_plan(repository, args)
    say(*plan_header(plan, configured=not args.manifest and not ledger.models))
    if args.dry_run:
        say(*plan_lines(plan), "Dry run: the plan is valid, and nothing was started.")
        return 0
    return conclude(runner_for(repository, args).start(plan), args)


def runner_for(repository: Repository, args: Namespace) -> Runner:
    return Runner(
        repository, Options(**{each.name: getattr(args, each.name) for each in fields(Options)}), make_display, say
    )


def conclude(run: Run, args: Namespace) -> int:
    say(*closing_lines(run, args.unsandboxed_acceptance))
    return 0 if run.status == COMPLETED else 1
