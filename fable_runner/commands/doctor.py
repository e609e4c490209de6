"""doctor: says what is wrong with the installation, and how to fix it."""

from argparse import Namespace

from fable_runner.health.checks import run_checks
from fable_runner.health.finding import PROBLEM
from fable_runner.text import count, plain
from fable_runner.views.console import say, say_json
lazy from fable_runner.health.live import run_live_checks


def main(args: Namespace) -> int:
    checks = []
    for check in run_live_checks() if args.live else run_checks():
        checks.append(check)
        if not args.json:
            say(
                f"{check.status:<8} {check.name}: {plain(check.detail)}",
                *([f"{'':<8} fix: {plain(check.fix)}"] if check.fix else []),
                *(f"{'':<8} {plain(line)}" for line in check.lines),
            )
    problems = sum(check.status == PROBLEM for check in checks)
    if args.json:
        say_json({"ok": not problems, "checks": list(map(vars, checks))})
    else:
        say(count(problems, "problem") if problems else "No problems.")
    return 1 if problems else 0
