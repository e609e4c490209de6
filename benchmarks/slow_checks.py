"""Runs whose checks take time, on the real Codex: python3 -m benchmarks.slow_checks [OTHER_CHECKOUT] [--seconds N]"""

import argparse
import re
import time
from typing import NamedTuple

from benchmarks.measure import as_installed, cards, header, launcher, repository, row, timed
from fable_runner.codex.client import Codex
from fable_runner.lab import model
from fable_runner.lab.scratch import Scratch
from fable_runner.places import LEDGER

# The wait comes first, so that it takes as long to fail as to pass. With no argument, it runs every test.
RUN_TESTS = """\
sleep {seconds}
for test in tests/test_${{1:-*}}.sh; do sh "$test" || exit 1; done
"""
OWN_CHECK = "sh run_tests.sh {}"
SHARED_CHECK = "sh run_tests.sh"


class Case(NamedTuple):
    cards: int
    check: str
    check_seconds: float
    model_seconds: float
    flags: tuple[str, ...]


def worker(seconds: float) -> model.Model:
    """Two replies a card: one writes its code and a test that fails without it, and one ends the turn."""

    def reply(request: model.Request) -> model.Reply:
        time.sleep(seconds / 2)
        card = re.match(r"Card (\d+):", request.texts[-1])
        if not card:
            return model.say("done")(request)
        code = f"src/case_{card[1]}.py"
        return model.add_files({code: "handled = True\n", f"tests/test_{card[1]}.sh": f"grep -q True {code}\n"})(
            request
        )

    return reply


def seconds_for(case: Case, checkout: str | None = None) -> float:
    """The whole command, in a new project: the rehearsal, the trials and the final check too."""
    with Scratch(Codex.find().program, checkout) as lab:
        lab.write("run_tests.sh", RUN_TESTS.format(seconds=case.check_seconds))
        repository(lab, 200)
        lab.write(LEDGER, cards(case.cards, case.check))
        lab.server.model = worker(case.model_seconds)
        seconds = timed(launcher(lab, lab.fable_argv("run", *case.flags)))
        status = lab.fable("status").stdout
        if "not compared" in status:  # then its trials were not timed
            raise SystemExit(status)
        return seconds


def eight_cards(other: str | None) -> None:
    header("8 cards, 6 s of model time, a 3 s check", "Time", *(["Other checkout", "Sooner by"] if other else []))
    for name, check in (("A check each", OWN_CHECK), ("One shared check", SHARED_CHECK)):
        case = Case(8, check, check_seconds=3, model_seconds=6, flags=("--isolate", "--jobs", "8"))
        ours = seconds_for(case)
        theirs = seconds_for(case, other) if other else None
        row(name, f"{ours:.1f} s", *([f"{theirs:.1f} s", f"{theirs / ours:.1f}x"] if theirs else []))


def ten_cards(other: str | None, length: float) -> None:
    header(f"10 cards that share a {length:g} s check, `--isolate`", "Time", "In checks")
    case = Case(10, SHARED_CHECK, check_seconds=length, model_seconds=0, flags=("--isolate",))
    for checkout in [None, other] if other else [None]:
        seconds = seconds_for(case, checkout)
        row("Other checkout" if checkout else "This checkout", f"{seconds:.1f} s", f"{seconds / length:.1f}x")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("other", nargs="?", type=as_installed, help="a checkout to measure beside this one")
    parser.add_argument("--seconds", type=float, default=10, help="the length of the ten cards' check")
    parser.add_argument("--only", choices=("eight", "ten"))
    options = parser.parse_args()
    if options.only != "ten":
        eight_cards(options.other)
    if options.only != "eight":
        ten_cards(options.other, options.seconds)
