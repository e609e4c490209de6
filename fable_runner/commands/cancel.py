"""cancel: asks a live runner to stop, or ends what a dead one left."""

import time
from argparse import Namespace

from fable_runner.codex import sandbox
from fable_runner.project import require_project
from fable_runner.run.ownership import refuse_a_copy
from fable_runner.run.state import FINISHED, Status
from fable_runner.run.store import RunFolder
from fable_runner.system.files import write_atomic
from fable_runner.views.console import say
from fable_runner.views.run import closing_lines, headline
from fable_runner.workspace.repository import Repository
lazy from fable_runner.run import recovery

PATIENCE_SECONDS = 6
TIDYING_SECONDS = 30  # more, for a runner that has stopped its cards and is removing their worktrees


def main(args: Namespace) -> int:
    root = require_project()
    folder = RunFolder.find(root, args.run_id)
    run = folder.view()
    if run.status in FINISHED:
        say(f"{headline(run)}. It had already finished, and is left as it is.")
        return 0
    repository = Repository(root)
    refuse_a_copy(folder, repository)
    write_atomic(str(folder.cancel_request), b"", durable=False)
    _wait_for_exit(folder, PATIENCE_SECONDS)
    if not folder.load().with_status(Status.RUNNING):
        _wait_for_exit(folder, TIDYING_SECONDS)
    run = folder.load()
    unstopped = []
    if run.status not in FINISHED:
        unstopped = [f"process {pid}" for pid in recovery.end_processes(folder, run)]
        if run.with_status(Status.RUNNING) and sandbox.is_inside():
            say(f"Could not stop its processes from inside the sandbox, so nothing is cancelled. {sandbox.ESCALATE}")
            return 1
        if folder.is_alive():
            unstopped.append(
                "the runner, which does not answer (is it suspended?); it will cancel the run when it wakes"
            )
        else:
            recovery.cancel_dead(repository, folder, run, say)
    say(*closing_lines(run, unsandboxed=False)[1:], *(f"Could not stop {what}" for what in unstopped))
    return 1 if unstopped else 0


def _wait_for_exit(folder: RunFolder, seconds: float) -> None:
    deadline = time.monotonic() + seconds
    while folder.is_alive() and time.monotonic() < deadline:
        time.sleep(0.05)
