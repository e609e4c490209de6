"""Each command on a small project and a large one: python3 -m benchmarks.commands"""

import shutil
import sys

from benchmarks.measure import cards, header, launcher, medians, ms, repository, row
from benchmarks.runner import use_fake_codex
from fable_runner.lab.scratch import Scratch
from fable_runner.places import LEDGER, RUNS, SPEC, bundle

COMMANDS = (
    "--version",
    "init",
    "lint",
    "status",
    "status --json",
    "verify 0",
    "run --dry-run",
    "report",
    "report --markdown",
    "cancel",
    "clean --dry-run",
    "install --dry-run",
)


def times(card_count: int, files: int, runs: int) -> list[list[float]]:
    with Scratch() as lab:
        lab.init_git()
        use_fake_codex(lab)
        lab.env["PYTHONPATH"] = bundle()
        lab.write(SPEC, "[measured]")
        lab.write(LEDGER, cards(card_count).replace("\n", " -- waiver: it has no work\n"))
        lab.fable("run", check=True)
        repository(lab, files)  # afterwards, since each worker costs a snapshot of these files
        (run,) = (lab.project / RUNS).iterdir()
        for number in range(runs - 1):
            shutil.copytree(run, run.with_name(f"1999-{number}"))
        lab.write(LEDGER, (lab.project / LEDGER).read_text() + "- [ ] last. One more -- acceptance: `true`\n")
        doors = (lab.fable_argv(), [sys.executable, "-m", "fable_runner"])
        return [medians(5, *(launcher(lab, [*door, *each.split()]) for door in doors)) for each in COMMANDS]


if __name__ == "__main__":
    small, large = times(5, 100, 1), times(1000, 50_000, 500)
    header("Command", "Small, script", "Small, `-m`", "Large, script", "Large, `-m`")
    for name, few, many in zip(COMMANDS, small, large, strict=True):
        row(f"`{name}`", *map(ms, few + many))
