"""What `run` and `resume` share."""

from argparse import Namespace

from fable_runner.errors import FableError
from fable_runner.plan.access import Access
from fable_runner.plan.tasks import Plan
from fable_runner.run.rehearsal import Doomed
from fable_runner.run.runner import Options, Runner
from fable_runner.run.state import Run, Status
from fable_runner.views.console import say
from fable_runner.views.doomed import doomed_text
from fable_runner.views.live import make_display
from fable_runner.views.run import closing_lines
from fable_runner.workspace.repository import Repository


def runner_for(repository: Repository, access: Access, args: Namespace) -> Runner:
    options = Options(args.jobs, args.max_tokens, args.setup, args.unsandboxed_acceptance, args.keep_logs)
    return Runner(repository, options, access, make_display, say)


def start(repository: Repository, plan: Plan, access: Access, args: Namespace) -> int:
    try:
        run = runner_for(repository, access, args).start(plan)
    except Doomed as doomed:
        raise FableError(doomed_text(doomed.hindered, args)) from None
    return conclude(run, args)


def conclude(run: Run, args: Namespace) -> int:
    say(*closing_lines(run, args.unsandboxed_acceptance))
    return 0 if run.status is Status.COMPLETED else 1
