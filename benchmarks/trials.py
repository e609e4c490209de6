"""What the trials add to `verify`, inside Codex's sandbox: python3 -m benchmarks.trials"""

import itertools
import shlex
import sys
from statistics import median
from typing import NamedTuple

from benchmarks.measure import header, launcher, ms, repository, row, timed
from benchmarks.session import Seen, Session, scratch, shell
from fable_runner.lab.scratch import Scratch

CODE = "def clamp(value, low, high):\n    return {}\n"
# The wait comes first, so that a trial that fails takes as long as one that passes.
TESTS = """\
import time
import unittest

time.sleep({seconds})

from limits import clamp


class Limits(unittest.TestCase):
"""
HIGH = "    def test_high(self):\n        self.assertEqual(clamp(50, 0, 9), 9)\n"
LOW = "    def test_low(self):\n        self.assertEqual(clamp(-5, 0, 9), 0)\n"
NUMBERS = itertools.count()


class Times(NamedTuple):
    check: float
    first: float
    repeat: float


def one_card(lab: Scratch, seconds: int, changes_a_test: bool) -> tuple[Times, Seen]:
    # A new name each time, so that nothing is remembered of the card before.
    module = f"test_limits_{next(NUMBERS)}"
    tests = TESTS.format(seconds=seconds) + HIGH
    lab.write("limits.py", CODE.format("min(value, high)"))
    if changes_a_test:
        lab.write(f"{module}.py", tests)
    shell(lab, "rm -rf .fable && git add -A && git -c gc.auto=0 commit -qm Start")

    check = [sys.executable, "-m", "unittest", module]
    session = Session(lab)
    session.begin_turn()
    session.write_card(shlex.join(check))
    lab.write("limits.py", CODE.format("max(low, min(value, high))"))
    lab.write(f"{module}.py", tests + LOW)

    alone = timed(launcher(lab, ["sh", "-c", f"{shlex.join(check)} 2>&1"]))
    first = timed(session.verify)
    seen = session.outcome("")
    return Times(alone, first, timed(session.verify)), seen


def measure(files: int, rounds: int) -> None:
    with scratch() as lab:
        repository(lab, files)
        lab.write(".gitignore", "__pycache__/\n")
        for seconds, changes_a_test in itertools.product((3, 0), (False, True)):
            cards = [one_card(lab, seconds, changes_a_test) for _ in range(rounds)]
            check, first, repeat = map(median, zip(*(times for times, _ in cards), strict=True))
            results = {" ".join(seen).strip() for _, seen in cards}
            row(
                f"{files:,}",
                "changed" if changes_a_test else "unchanged",
                *map(ms, (check, first, repeat)),
                f"{first / check:.1f}x",
                f"{4 if changes_a_test else 3}x and the copy",
                "; ".join(sorted(results)),
            )


if __name__ == "__main__":
    header("Files", "Earlier tests", "Check alone", "First `verify`", "Repeat", "First / check", "Target", "Result")
    measure(files=100, rounds=3)
    measure(files=50_000, rounds=1)
