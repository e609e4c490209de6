"""resume: continues a run from its saved plan."""

from argparse import Namespace

from fable_runner.codex.sandbox import refuse_inside
from fable_runner.commands.running import conclude, naming_a_waiting_run, runner_for
from fable_runner.errors import FableError
from fable_runner.ledger.parse import read_ledger
from fable_runner.plan.access import read_access
from fable_runner.plan.preflight import pause_problems
from fable_runner.project import require_project
from fable_runner.run.doubts import as_it_stands
from fable_runner.run.state import Status
from fable_runner.run.store import RunFolder
from fable_runner.workspace.repository import Repository


def main(args: Namespace) -> int:
    refuse_inside()
    root = require_project()
    folder = RunFolder.find(root, args.run_id)
    run = as_it_stands(root, folder)
    has_no_work_left = run.status in (Status.COMPLETED, Status.DOUBTED)
    if has_no_work_left or (run.status is Status.CANCELLED and not args.retry_failed):
        return conclude(run, args)
    if paused := pause_problems(read_ledger(root)):
        raise FableError(paused[0])
    plan = folder.load_plan()
    if (args.isolate or args.setup) and not plan.isolate:
        raise FableError(f"run {run.run_id} was started without --isolate, and its plan is fixed; start a new run")
    if args.profile not in (None, plan.profile):
        started = f"with --profile {plan.profile}" if plan.profile else "without --profile"
        raise FableError(f"run {run.run_id} was started {started}, and its plan is fixed; start a new run")
    repository = Repository(root)
    access = read_access(repository, plan.tasks, plan.profile)
    with naming_a_waiting_run(root):
        run = runner_for(repository, access, args).resume(folder, args.retry_failed)
    return conclude(run, args)
