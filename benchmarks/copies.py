"""What a project's dependencies add to each `--isolate` card, on the real Codex: python3 -m benchmarks.copies"""

import os
from functools import partial

from benchmarks.isolate import worker
from benchmarks.measure import header, launcher, medians, repository, row
from fable_runner.codex.client import Codex
from fable_runner.lab.scratch import Scratch
from fable_runner.places import LEDGER

PACKAGES = 1000
FILES_IN_A_PACKAGE = 25
FILE_BYTES = 8000
FURTHER_CARDS = 10
ROUNDS = 3


def node_project(lab: Scratch, packages: int) -> None:
    lab.write(".gitignore", "node_modules/\n")
    lab.write("package.json", '{"name": "sample", "private": true}\n')
    repository(lab, 200)
    for package in range(packages):
        for number in range(FILES_IN_A_PACKAGE):
            path = lab.write(f"node_modules/p{package}/lib/{number}.js", os.urandom(FILE_BYTES // 2).hex())
            os.utime(path, (1e9, 1e9))  # as in an installation that is not seconds old
    lab.server.model = worker(0)


def run_chain(lab: Scratch, count: int, needed: str) -> None:
    """Each check looks for the file `needed`, so that a copy without its dependencies cannot pass as fast."""
    for path in lab.project.glob("*.out"):
        path.unlink()
    lines = []
    for number in range(count):
        line = f"- [ ] {number}. Handle case {number} -- acceptance: `test -f {number}.out && test -f {needed}`"
        if number > 0:
            line += f" -- after: {number - 1}"
        lines.append(line + "\n")
    lab.write(LEDGER, "".join(lines))
    launcher(lab, lab.fable_argv("run", "--isolate"))()


def cost(packages: int, needed: str) -> tuple[float, float]:
    """The seconds that a run's first card takes, and each further one."""
    with Scratch(Codex.find().program) as lab:
        node_project(lab, packages)
        chains = [partial(run_chain, lab, count, needed) for count in (1, 1 + FURTHER_CARDS)]
        one, many = medians(ROUNDS, *chains)
    return one, (many - one) / FURTHER_CARDS


def main() -> None:
    header("A chain of cards, instant model", "First card", "Each further card")
    bare_first, bare_further = cost(0, "package.json")
    row("No `node_modules`", f"{bare_first:.2f} s", f"{bare_further:.2f} s")

    first, further = cost(PACKAGES, f"node_modules/p{PACKAGES - 1}/lib/0.js")
    files = PACKAGES * FILES_IN_A_PACKAGE
    row(f"{files * FILE_BYTES / 1e6:.0f} MB in {files:,} files", f"{first:.2f} s", f"{further:.2f} s")
    row("Preparation: the difference", f"{first - bare_first:.2f} s", f"{further - bare_further:.2f} s")


if __name__ == "__main__":
    main()
