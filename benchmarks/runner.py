"""The runner with an instant fake Codex, beside a bare thread pool: python3 -m benchmarks.runner"""

import json
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from functools import partial

from benchmarks.measure import cards, header, launcher, medians, row
from fable_runner.lab.scratch import Scratch
from fable_runner.places import LEDGER

FAKE = """#!/bin/sh
case $1 in
sandbox) while [ "$1" != -- ]; do shift; done; shift; exec "$@" ;;
exec) echo '{"type":"thread.started","thread_id":"t"}
{"type":"item.completed","item":{"type":"agent_message","text":"done"}}
{"type":"turn.completed","usage":{"input_tokens":1,"output_tokens":1}}' ;;
esac
"""
RUN = ("run", "--manifest", ".fable/workflow.json", "--any-model")
PEAK = "import resource,subprocess as s,sys;s.run(sys.argv[1:],check=True);print(resource.getrusage(-1).ru_maxrss)"


def use_fake_codex(lab: Scratch) -> None:
    fake = lab.root / "codex"
    fake.write_text(FAKE)
    fake.chmod(0o755)
    lab.env["FABLE_CODEX_BIN"] = str(fake)


def write_manifest(lab: Scratch, count: int, chained: bool, check: tuple[str, ...] = ("true",)) -> None:
    lab.write(".fable/prompt.md", "Do it.")
    common = {"role": "explorer", "prompt_file": ".fable/prompt.md", "workspace": ".", "acceptance_argv": check}
    tasks = [{"id": f"t{n}", "depends_on": [f"t{n - 1}"] * (chained and n > 0), **common} for n in range(count)]
    models = dict.fromkeys(("lead", "fast", "economy"), "m")
    lab.write(RUN[2], json.dumps({"schema_version": 1, "models": models, "tasks": tasks}))


def bare_pool(lab: Scratch, count: int, threads: int) -> None:
    def card(_number: int) -> None:
        for args in (["exec"], ["sandbox", "--", "true"]):
            subprocess.run([lab.env["FABLE_CODEX_BIN"], *args], input=b"Do it.", capture_output=True, check=True)

    with ThreadPoolExecutor(threads) as pool:
        list(pool.map(card, range(count)))


def main(lab: Scratch) -> None:
    lab.init_git()
    lab.write(LEDGER, cards(1))
    use_fake_codex(lab)
    header("Cards", "Runner", "A card", "Bare pool of 5", "Ratio")
    for count, rounds in ((1000, 3), (10_000, 1)):
        for chained in (False, True):
            write_manifest(lab, count, chained)
            ours, bare = medians(rounds, launcher(lab, lab.fable_argv(*RUN)), partial(bare_pool, lab, count, 5))
            shape = f"{count:,} {'chained' if chained else 'independent'}"
            row(shape, f"{ours:.2f} s", f"{ours / count * 1000:.2f} ms", f"{bare:.2f} s", f"{ours / bare:.2f}x")
    lab.fable("clean", check=True)
    write_manifest(lab, 1, False, ("head", "-c", "500000000", "/dev/zero"))
    peak = int(launcher(lab, [sys.executable, "-c", PEAK, *lab.fable_argv(*RUN)])().split()[-1])
    megabytes = peak / (2**20 if sys.platform == "darwin" else 2**10)
    print(f"\nPeak memory while a child prints 500 MB: {megabytes:.0f} MB")


if __name__ == "__main__":
    with Scratch() as scratch:
        main(scratch)
