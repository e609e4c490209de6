"""What `run` and `resume` share."""

from argparse import Namespace
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from fable_runner.errors import FableError
from fable_runner.plan.access import Access
from fable_runner.plan.tasks import Plan
from fable_runner.project import live_run
from fable_runner.run import limits
from fable_runner.run.rehearsal import Doomed
from fable_runner.run.runner import Options, Runner
from fable_runner.run.state import Run, Status
from fable_runner.run.store import RunFolder
from fable_runner.views.console import say
from fable_runner.views.doomed import doomed_text
from fable_runner.views.live import make_display
from fable_runner.views.run import closing_lines, reset_note
from fable_runner.workspace.repository import Repository


def runner_for(repository: Repository, access: Access, args: Namespace) -> Runner:
    options = Options(args.jobs, args.max_tokens, args.setup, args.unsandboxed_acceptance, args.keep_logs, args.wait)
    return Runner(repository, options, access, make_display, say)


def start(repository: Repository, plan: Plan, access: Access, args: Namespace) -> int:
    try:
        with naming_a_waiting_run(repository.root):
            run = runner_for(repository, access, args).start(plan)
    except Doomed as doomed:
        raise FableError(doomed_text(doomed.hindered, args)) from None
    return conclude(run, args)


@contextmanager
def naming_a_waiting_run(root: str) -> Iterator[None]:
    """A runner that sleeps keeps its locks for hours, so a refusal says for how long."""
    try:
        yield
    except FableError as error:
        if run := _waiting_run(root):
            raise FableError(f"{error}. Run {run.run_id} is waiting. {reset_note(run)}", error.exit_code) from None
        raise


def _waiting_run(root: str) -> Run | None:
    with suppress(FableError):
        if (run_id := live_run(root)) and limits.is_waiting(run := RunFolder.find(root, run_id).view()):
            return run
    return None


def conclude(run: Run, args: Namespace) -> int:
    say(*closing_lines(run, args.unsandboxed_acceptance))
    return 0 if run.status is Status.COMPLETED else 1
