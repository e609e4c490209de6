"""What `--isolate` gains on the real Codex, and costs on a large repository: python3 -m benchmarks.isolate"""

import os
import re
import time

from benchmarks.measure import cards, header, launcher, repository, row, timed
from fable_runner.codex.client import Codex
from fable_runner.lab import model
from fable_runner.lab.scratch import Scratch
from fable_runner.places import LEDGER


def worker(seconds: float) -> model.Model:
    """Two replies a card: one writes its file, and one ends the turn."""

    def reply(request: model.Request) -> model.Reply:
        time.sleep(seconds)
        card = re.match(r"Card (\d+):", request.texts[-1])
        return (model.add_files({f"{card[1]}.out": os.urandom(4).hex()}) if card else model.say("done"))(request)

    return reply


def run(lab: Scratch, count: int, *flags: str) -> float:
    for path in lab.project.glob("*.out"):
        path.unlink()
    lab.write(LEDGER, cards(count, "test -f {}.out"))
    return timed(launcher(lab, lab.fable_argv("run", *flags)))


def gain(lab: Scratch) -> None:
    repository(lab, 200)
    lab.server.model = worker(1.5)
    header("8 workers, 1.5 s a reply", "Time", "Sooner by")
    serial = run(lab, 8)
    row("`run`", f"{serial:.1f} s", "")
    for flags in (("--isolate",), ("--isolate", "--jobs", "8")):
        seconds = run(lab, 8, *flags)
        row(f"`run {' '.join(flags)}`", f"{seconds:.1f} s", f"{serial / seconds:.1f}x")


def cost(lab: Scratch) -> None:
    repository(lab, 50_000)
    lab.server.model = worker(0)
    header("50,000 files, instant model", "First card", "Each further card")
    for flags in (("--jobs", "1"), ("--isolate", "--jobs", "1")):
        one, eleven = run(lab, 1, *flags), run(lab, 11, *flags)
        row(f"`run {' '.join(flags)}`", f"{one:.2f} s", f"{(eleven - one) / 10:.2f} s")


if __name__ == "__main__":
    for part in (gain, cost):
        with Scratch(Codex.find().program) as scratch:
            part(scratch)
