"""Kills `run --isolate --commit` and its resumes at random steps, and looks for losses: python3 -m benchmarks.kills

The seed decides at which step each kill comes. Threads decide what that step is, so a failure names its steps.
"""

import argparse
import json
import random
import shlex
import sys
import time
from collections import Counter
from collections.abc import Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple

from fable_runner.lab.scratch import Scratch
from fable_runner.places import LEDGER, RUNS
from fable_runner.run.store import RunFolder
from fable_runner.system.process import end_started_by

ROOT = Path(__file__).resolve().parent.parent
RUN = ("run", "--isolate", "--commit", "--any-model")
MOST_KILLS = 40  # in one run
MOST_STEPS = 450  # between two kills; with far fewer, a run never gets from a check to its landing
# A worker runs its card's script. The thread's name says which that is, when the worker is sent back.
FAKE = """#!/bin/sh
case $1 in
sandbox) while [ "$1" != -- ]; do shift; done; shift; exec "$@" ;;
exec)
  card=$({ printf '%s\\n' "$@"; cat; } | sed -n 's/^Card \\([0-9]*\\):.*/\\1/p; s/^thread-//p' | head -n 1)
  echo '{"type":"thread.started","thread_id":"thread-'$card'"}'
  sh SCRIPTS/$card >&2
  echo '{"type":"item.completed","item":{"type":"agent_message","text":"done"}}
{"type":"turn.completed","usage":{"input_tokens":1,"output_tokens":1}}' ;;
esac
"""
# The command line, which kills itself just before its nth step: a process start, or a change to a file.
DOOMED = """
import itertools, os, sys
root, last, *arguments = sys.argv[1:]
sys.path.insert(0, root)
from fable_runner import cli
STEPS = {"subprocess.Popen", "os.rename", "os.remove", "os.link", "os.symlink", "os.rmdir", "os.truncate"}
steps, last, write = itertools.count(1), int(last), os.write
def step(event, args):
    if event in ("os.remove", "os.rmdir") and args[1] != -1:  # a folder's removal would outnumber all else
        return
    is_a_write = event == "open" and args[2] & (os.O_WRONLY | os.O_RDWR) and not isinstance(args[0], int)
    if (is_a_write or event in STEPS or event == "write") and next(steps) == last:
        write(2, f"\\nkilled at {event} {str(args[:2])[-150:]}".encode())
        os.kill(os.getpid(), 9)
def audited_write(descriptor, data):  # the journal's
    step("write", (data[:100],))
    return write(descriptor, data)
os.write = audited_write
sys.addaudithook(step)
sys.exit(cli.main(arguments))
"""


class Card(NamedTuple):
    work: str  # a script that may run any number of times
    check: str


def _replace(name: str, script: str) -> str:
    """The new text lies outside the worktree until it is whole, since a worker may be ended at any moment."""
    return f'{script} > "$TMPDIR/$$" && mv "$TMPDIR/$$" {name}'


def _add_name(name: str) -> str:
    """Two of these conflict, and running it again resolves that."""
    return _replace("names", f"{{ grep '^[a-z]' names; echo {name}; }} | sort -u")


CARDS = {
    "1": Card(f"{_add_name('one')}; echo 1 > one", "grep -q one names"),
    "2": Card(f"{_add_name('two')}; echo 2 > two", "grep -q two names"),
    "3": Card(_replace("notes", "sed 's/^first$/three/' notes"), "grep -q three notes"),
    "4": Card("mkdir -p lib; echo 4 > lib/four; rm -f old", "test -f lib/four"),
}
PAUSE = "sleep 0.2"  # in each check, so that cards meet in the merge queue
NOTES = "first\n" + "between\n" * 8
MINE = "the person's line\n"
COMMITTED = {
    "lib/four": "4\n",
    "names": "one\ntwo\n",
    "notes": NOTES.replace("first", "three"),
    "one": "1\n",
    "two": "2\n",
}
CHANGED_BY = {"1": ["names", "one"], "2": ["names", "two"], "3": ["notes"], "4": ["lib/four", "old"]}


class Outcome(NamedTuple):
    seed: int
    kills: list[str]  # the step at which each came
    faults: list[str]


def use_scripted_codex(lab: Scratch, scripts: Mapping[str, str]) -> None:
    folder = lab.root / "scripts"
    folder.mkdir()
    for card, script in scripts.items():
        (folder / card).write_text(script)
    fake = lab.root / "codex"
    fake.write_text(FAKE.replace("SCRIPTS", shlex.quote(str(folder))))
    fake.chmod(0o755)
    lab.env["FABLE_CODEX_BIN"] = str(fake)


def _git(lab: Scratch, *args: str) -> str:
    return lab.run("git", *args, check=True).stdout


def _prepare(lab: Scratch) -> None:
    lab.init_git()
    for name, text in {"names": "", "notes": NOTES, "old": "old\n"}.items():
        lab.write(name, text)
    _git(lab, "add", "-A")
    _git(lab, "commit", "-qm", "Start")
    lines = [f"- [ ] {name}. Card {name} -- acceptance: `{PAUSE} && {card.check}`\n" for name, card in CARDS.items()]
    lab.write(LEDGER, "".join(lines))
    use_scripted_codex(lab, {name: card.work for name, card in CARDS.items()})


def one_run(seed: int) -> Outcome:
    chance = random.Random(seed)
    kills: list[str] = []
    with Scratch() as lab:
        _prepare(lab)
        edit_after = chance.randrange(5)
        has_edited = False
        while True:
            has_begun = any(lab.project.glob(f"{RUNS}/*/run.json"))
            if has_begun and not has_edited and len(kills) >= edit_after:
                with open(lab.project / "notes", "a") as notes:
                    notes.write(MINE)
                has_edited = True
            last = chance.randint(1, MOST_STEPS) if len(kills) < MOST_KILLS else 0
            done = lab.run(sys.executable, "-c", DOOMED, str(ROOT), str(last), *(["resume"] if has_begun else RUN))
            if done.returncode != -9:
                break
            kills.append(done.stderr.rpartition("killed at ")[2])
        faults = [f"exit {done.returncode}: {done.stdout}{done.stderr}"] if done.returncode else []
        for folder in lab.project.glob(f"{RUNS}/*"):
            faults += _leftover_processes(RunFolder(folder).process_token)
        return Outcome(seed, kills, faults or list(_faults(lab, has_edited)))


def _leftover_processes(token: str) -> list[str]:
    """It ends them too. Only Linux shows them."""
    found = []
    for path in Path("/proc").glob("[0-9]*"):
        try:
            if token.encode() in (path / "environ").read_bytes():
                found.append(f"a process is left: {(path / 'cmdline').read_bytes()!r}")
        except OSError:  # it has ended, or it is another user's
            continue
    end_started_by(token)
    return found


def _faults(lab: Scratch, has_edited: bool) -> Iterator[str]:
    def files(*args: str) -> list[str]:
        return _git(lab, *args).split()

    commits = [line.split(" Card ") for line in _git(lab, "log", "--format=%H %s").splitlines()[:-1]]
    on_disk = {name: (lab.project / name).read_text() for name in files("ls-files", "--cached", "--others", "-x.fable")}
    fsck = lab.run("git", "fsck", "--full", "--no-dangling")
    locks = [*lab.project.glob(".git/**/*.lock"), *lab.project.glob(".git/fable-mode-*")]
    mine = MINE if has_edited else ""
    facts = {
        "the run": (json.loads(lab.fable("status", "--json").stdout)["run"]["status"], "completed"),
        "ticks": ((lab.project / LEDGER).read_text().count("- [x]"), len(CARDS)),
        "commits": (Counter(card for _, card in commits), Counter(CARDS.keys())),
        "their files": ({card: files("show", "--format=", "--name-only", each) for each, card in commits}, CHANGED_BY),
        "HEAD": (
            {name: _git(lab, "show", f"HEAD:{name}") for name in files("ls-tree", "-r", "--name-only", "HEAD")},
            COMMITTED,
        ),
        "the files": (on_disk, COMMITTED | {"notes": COMMITTED["notes"] + mine}),
        "git status": (_git(lab, "status", "--porcelain"), " M notes\n" if has_edited else ""),
        "git fsck": (fsck.stdout + fsck.stderr, ""),
        "locks": ([path.name for path in locks if not path.name.startswith("fable-mode-run")], []),
        "worktrees": ([*lab.home.glob("fable-mode/worktrees/*/*"), *lab.project.glob(".git/worktrees/*")], []),
    }
    for name, (found, expected) in facts.items():
        if found != expected:
            yield f"{name}: {found!r}, and not {expected!r}"


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=1, help="of the first run; each further run takes the next")
    parser.add_argument("--kills", type=int, default=1000, help="start runs until there were this many")
    parser.add_argument("--jobs", type=int, default=1, help="how many runs go on at once")
    args = parser.parse_args()
    began = time.monotonic()
    outcomes: list[Outcome] = []
    with ThreadPoolExecutor(args.jobs) as pool:
        while sum(len(outcome.kills) for outcome in outcomes) < args.kills:
            first = args.seed + len(outcomes)
            for outcome in pool.map(one_run, range(first, first + args.jobs)):
                outcomes.append(outcome)
                print(f"seed {outcome.seed}: {len(outcome.kills)} kills", *outcome.faults, sep="\n  ", flush=True)
                if outcome.faults:
                    print(*(f"  killed at {step}" for step in outcome.kills), sep="\n", flush=True)
    kills = sum(len(outcome.kills) for outcome in outcomes)
    failed = sum(bool(outcome.faults) for outcome in outcomes)
    print(f"{kills:,} kills in {len(outcomes)} runs, {failed} with a fault, in {time.monotonic() - began:.0f} s")
    return 1 if failed else 0


if __name__ == "__main__":
    sys.exit(main())
