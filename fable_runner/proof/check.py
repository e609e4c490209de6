"""The only code that runs an acceptance, and says what came of it."""

import os
import re
import shlex
import shutil
import sys
import time
from collections.abc import Callable
from enum import Enum, auto
from functools import partial
from itertools import filterfalse
from typing import NamedTuple

from fable_runner.codex import races, sandbox
from fable_runner.ledger.exit_status import Check, hidden_failure, honest_argv, wrong_shell
from fable_runner.ledger.nested import commands_in
from fable_runner.proof.intent import is_meant_to_pass_tests
from fable_runner.proof.tally import Tally
from fable_runner.system.process import Exit, Sink, Tail
from fable_runner.text import clip, plain

# What timeout(1) and the shell give, for a check that has no exit code of its own.
_TIMED_OUT = 124
_REFUSED = 126
_NOT_FOUND = 127
# The script or the target that would run the tests is not there. The last is what `npm init` writes.
_NO_SUCH_TASK = (
    r"(?m)Missing script: |ERR_PNPM_\w*NO_SCRIPT|error Command \".*\" not found"
    r"|No rule to make target '[^']*'\.  Stop|^Error: no test specified"
)
_PYTEST_FOUND_NONE = 5  # with -qq, its only sign
_SANDBOX_HELPER_FAILED = (101, 71)  # on Linux, and on macOS
_IS_UNKNOWN = r"['’]?(?:: (?:command )?not found|: No such file or directory| is not recognized as an internal)"
# Any other module may be one that the card is to write.
_UNKNOWN_PYTHON_TOOL = re.compile(
    r"^(?!\w*Error|E ).+: No module named (pytest|mypy|ruff|black|flake8|pylint|pyright|coverage|tox|nox)\r?$",
    re.MULTILINE,
)
_BEFORE_THE_PROGRAM = re.compile(r"\w+=.*|env|exec|nice|nohup|time|timeout|\d[\d.]*[smh]?", re.DOTALL)
_on_path: dict[str, str] = {}


class Outcome(Enum):
    PASSED = auto()
    FAILED = auto()
    NO_TESTS = auto()  # it exited 0, but its test runner shows no passing test
    SANDBOX_DENIED = auto()  # it failed, and its output blames the sandbox
    TIMED_OUT = auto()
    NO_PROGRAM = auto()
    CANNOT_START = auto()
    HIDES_FAILURE = auto()
    WRONG_SHELL = auto()  # its syntax is that of another shell


_CAUSES = {
    Outcome.PASSED: "acceptance passed",
    Outcome.FAILED: "acceptance failed with exit {exit_code}",
    Outcome.NO_TESTS: "acceptance exited 0, but no test passed: {subject}",
    Outcome.SANDBOX_DENIED: "acceptance failed with exit {exit_code}",
    Outcome.TIMED_OUT: "acceptance timed out after {subject} s",
    Outcome.NO_PROGRAM: "acceptance program not found: {subject}",
    Outcome.CANNOT_START: "acceptance program cannot be started: {subject}",
    Outcome.HIDES_FAILURE: "acceptance hides its failure; {subject}",
    Outcome.WRONG_SHELL: "acceptance {subject}",
}


class Result(NamedTuple):
    outcome: Outcome
    exit_code: int
    output: str = ""  # its last few kilobytes
    subject: str = ""  # the program, the time limit, the fix or the summary that the outcome is about
    seconds: float = 0
    tests: int | None = None  # how many passed, if its output counts them
    missed_its_tests: bool = False  # it failed only because the tests that it selects are not there
    may_have_run_git: bool = False  # known only of a run in a copy

    @property
    def passed(self) -> bool:
        return self.outcome is Outcome.PASSED

    @property
    def cause(self) -> str:
        return _CAUSES[self.outcome].format(exit_code=self.exit_code, subject=self.subject)


class Launcher(NamedTuple):
    """How checks are started, and with which rights."""

    run: Callable[[list[str], str, Sink], Exit]  # takes the argv, the folder and a sink for the output
    timeout: int
    sandboxed: bool
    search_path: str | None = None  # the check's PATH, if it is not ours


def describe(check: Check) -> str:
    return check if isinstance(check, str) else shlex.join(check)


def run_check(check: Check, folder: str, launcher: Launcher) -> Result:
    if fault := wrong_shell(check):
        return Result(Outcome.WRONG_SHELL, _REFUSED, subject=fault)
    if fix := hidden_failure(check):
        return Result(Outcome.HIDES_FAILURE, _REFUSED, subject=fix)
    argv = honest_argv(check)
    program = _find(argv[0], folder, launcher.search_path)
    if not program:
        return Result(Outcome.NO_PROGRAM, _NOT_FOUND, subject=argv[0])
    if sys.platform == "win32":  # CreateProcess finds only .exe files, and not in the child's folder
        argv = [program, *argv[1:]]
    start = partial(_run_once, check, argv, folder, launcher)
    if not launcher.sandboxed:
        return start()
    return races.start_again_if_lost(start, lambda result: "" if result.passed else result.output)


def _run_once(check: Check, argv: list[str], folder: str, launcher: Launcher) -> Result:
    tail = Tail()
    tally = Tally(describe(check))

    def read(chunk: bytes) -> None:
        tail(chunk)
        tally(chunk)

    began = time.monotonic()
    ending = launcher.run(argv, folder, read)
    seconds = time.monotonic() - began
    tally.finish()
    result = _result_of(check, argv[0], ending, tail.text(), folder, launcher)
    return _with_tests(result._replace(seconds=seconds), check, tally)


def _with_tests(result: Result, check: Check, tally: Tally) -> Result:
    result = result._replace(tests=tally.passed)
    if result.outcome is Outcome.FAILED:
        found_none = result.exit_code == _PYTEST_FOUND_NONE and "pytest" in describe(check) and not tally.summary
        lacks_its_task = bool(re.search(_NO_SUCH_TASK, result.output))
        return result._replace(missed_its_tests=found_none or lacks_its_task or tally.failed_to_find)
    if not (result.passed and tally.shows_no_test):
        return result
    if not is_meant_to_pass_tests(check):
        return result._replace(tests=None)
    summary = clip(plain(tally.summary), 200)
    return result._replace(outcome=Outcome.NO_TESTS, exit_code=1, subject=summary, missed_its_tests=tally.found_none)


def _result_of(check: Check, program: str, ending: Exit, output: str, folder: str, launcher: Launcher) -> Result:
    code, timed_out = ending
    if timed_out:  # whatever its exit code: a test runner may exit 0 when it is told to stop
        return Result(Outcome.TIMED_OUT, _TIMED_OUT, output, str(launcher.timeout))
    if code == 0:
        return Result(Outcome.PASSED, code, output)
    if launcher.sandboxed and code in _SANDBOX_HELPER_FAILED and "execvp" in output:
        return Result(Outcome.CANNOT_START, code, output, program)
    if code in (1, _NOT_FOUND) and (missing := _missing_program(check, output, folder, launcher.search_path)):
        return Result(Outcome.NO_PROGRAM, code, subject=missing)
    if launcher.sandboxed and sandbox.looks_denied(output):
        return Result(Outcome.SANDBOX_DENIED, code, output)
    return Result(Outcome.FAILED, code, output)


def _missing_program(check: Check, output: str, folder: str, search_path: str | None) -> str | None:
    """One that the command itself starts. What a test could not find is that test's failure."""
    if (tool := _UNKNOWN_PYTHON_TOOL.search(output)) and f"-m {tool[1]}" in describe(check):
        return tool[1]
    for words in commands_in(check):
        program = next(filterfalse(_BEFORE_THE_PROGRAM.fullmatch, words), None)
        is_unknown = program and re.search(rf"(?<![^\s:'‘]){re.escape(program)}{_IS_UNKNOWN}", output)
        if program and is_unknown and not _find(program, folder, search_path):
            return program
    return None


def _find(program: str, folder: str, search_path: str | None) -> str | None:
    if search_path and not os.path.dirname(program):
        return shutil.which(program, path=search_path)
    if not os.path.dirname(program):
        # Only hits are remembered, since a card may install what was missing.
        if program not in _on_path and (found := shutil.which(program)):
            _on_path[program] = found
        return _on_path.get(program)
    path = os.path.join(folder, program)
    if os.path.isfile(path):
        return path
    return shutil.which(os.path.basename(path), path=os.path.dirname(path))
