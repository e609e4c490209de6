"""Runs code that a model may just have written, with no more rights than the model had."""

import os
import re
import shlex
import shutil
import sys

from fable_runner.codex import sandbox
from fable_runner.plan.tasks import Task
from fable_runner.run.context import Failure, Job
from fable_runner.system.process import TIMED_OUT, Tail
from fable_runner.system.shell import shell_argv

SANDBOX_HINT = "; if the sandbox is the cause, --unsandboxed-acceptance lifts it"  # for the person, not the model
_NOT_FOUND = re.compile(r"([^\s:']+)(?:: (?:command )?not found|' is not recognized as an internal)")


def describe(task: Task) -> str:
    return task.command or shlex.join(task.argv)


def run_check(job: Job, command: str | None) -> tuple[int, Failure | None]:
    """Runs a shell command, or with None the task's argv."""
    context = job.context
    argv = shell_argv(command) if command else job.task.argv
    program = _find(argv[0], job.folder)
    if not program:
        return 127, _missing(argv[0])
    if sys.platform == "win32":  # CreateProcess finds only .exe files, and not in the child's folder
        argv = [program, *argv[1:]]
    sandboxed = not context.options.unsandboxed_acceptance
    tail = Tail()
    code, timed_out = job.execute("acceptance", context.codex.sandboxed(argv) if sandboxed else argv, tail)
    if timed_out:
        return TIMED_OUT, Failure(f"acceptance timed out after {context.plan.timeout} s", tail.text(), repairable=True)
    if code == 0:
        return 0, None
    output = tail.text()
    if sandboxed and code in (101, 71) and "execvp" in output:  # from Linux's sandbox helper, or macOS's
        return code, Failure(f"acceptance program cannot be started: {argv[0]}", output)
    unknown = _NOT_FOUND.search(output) if command and code in (1, 127) else None
    if (
        unknown
        and command
        and unknown[1] in re.findall(r"(?:^|[;&|]+)\s*(\S+)", command)
        and not _find(unknown[1], job.folder)
    ):
        return code, _missing(unknown[1])
    cause = f"acceptance failed with exit {code}"
    if sandboxed and sandbox.looks_denied(output):
        cause += SANDBOX_HINT
    return code, Failure(cause, output, repairable=True)


def run_setup(job: Job, command: str) -> None:
    job.doing(f"setup: {command}")
    tail = Tail()
    code, timed_out = job.execute("setup", job.context.codex.sandboxed(shell_argv(command), network=True), tail)
    if code or timed_out:
        hint = "; it can write only in the worktree and the temp folder" if sandbox.looks_denied(tail.text()) else ""
        raise Failure("--setup timed out" if timed_out else f"--setup failed with exit {code}{hint}", tail.text())


def _find(program: str, folder: str) -> str | None:
    if not os.path.dirname(program):
        return shutil.which(program)
    path = os.path.join(folder, program)
    return path if os.path.isfile(path) else shutil.which(os.path.basename(path), path=os.path.dirname(path))


def _missing(program: str) -> Failure:
    return Failure(f"acceptance program not found: {program}")
