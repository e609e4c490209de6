"""The registered hook commands, beside a bare interpreter and `git status`: python3 -m benchmarks.hooks"""

import itertools
import json
import os
import shlex
import tomllib
from collections.abc import Callable
from functools import partial
from statistics import mean

from benchmarks.measure import cards, header, launcher, medians, ms, repository, row, timed
from fable_runner.lab.scratch import Scratch
from fable_runner.places import LEDGER
from fable_runner.proof.large_files import MOST_BYTES_READ
from fable_runner.system.files import remove_tree

ROUNDS = 100
PATCH = {"command": "*** Begin Patch\n*** Add File: a\n+x\n*** End Patch"}


class Hooks:
    def __init__(self, lab: Scratch) -> None:
        self.lab, self.transcript = lab, lab.root / "transcript.jsonl"
        lab.fable("install", check=True)
        registered = tomllib.loads(lab.config.read_text())["hooks"]
        # Without the shell that Codex adds, which would flatter the ratio.
        self.argv = {event: shlex.split(groups[0]["hooks"][0]["command"]) for event, groups in registered.items()}
        self.argv["goal gate"] = shlex.split(registered["PreToolUse"][1]["hooks"][0]["command"])
        self.bare = launcher(lab, [self.argv["Stop"][0], "-I", "-S", "-c", "pass"])
        self.turns = itertools.count()
        self.write_transcript(1)

    def write_transcript(self, megabytes: int) -> None:
        filler = json.dumps({"type": "response_item", "payload": {"text": "x" * 1000}}) + "\n"
        records = [
            {
                "type": "event_msg",
                "payload": {"type": "task_started", "turn_id": "t", "collaboration_mode_kind": "default"},
            },
            {"type": "turn_context", "payload": {"sandbox_policy": {"type": "workspace-write"}}},
            *(
                {"payload": {"item": {"id": f"exit{n}", "aggregated_output": "x" * 60_000, "exit_code": n}}}
                for n in (0, 1)
            ),
        ]
        self.transcript.write_text(filler * 1000 * megabytes + "".join(json.dumps(each) + "\n" for each in records))

    def call(self, event: str, **fields: object) -> bytes:
        payload = {
            "session_id": "s",
            "turn_id": "t",
            "transcript_path": str(self.transcript),
            "prompt": "Go on.\nThanks.",
        }
        printed = launcher(self.lab, self.argv[event], json.dumps(payload | fields).encode())()
        assert b"hook failed" not in printed, printed
        return printed

    def new_turn(self, event: str) -> bytes:
        return self.call(event, turn_id=str(next(self.turns)))

    def begin_turn(self) -> None:
        """The turn that `call` belongs to, afresh."""
        self.new_turn("UserPromptSubmit")
        self.call("UserPromptSubmit")

    def command(self) -> bytes:
        return self.call("PostToolUse", tool_use_id="exit0")

    def patch(self) -> bytes:
        return self.call("PreToolUse", tool_name="apply_patch", tool_input=PATCH)

    def before_a_command(self) -> bytes:
        return self.call("goal gate", tool_name="Bash")

    def compare(self, case: str, action: Callable[[], object]) -> None:
        ratio_row(case, *medians(ROUNDS, action, self.bare))

    def compare_after(self, case: str, ledgers: list[str], action: Callable[[], object]) -> None:
        self.lab.write(LEDGER, ledgers[-1])
        self.begin_turn()
        ours, bare = [], []
        for text in ledgers:
            self.lab.write(LEDGER, text)
            ours.append(timed(action))
            bare.append(timed(self.bare))
        ratio_row(case, mean(ours), mean(bare))


def ratio_row(case: str, ours: float, bare: float) -> None:
    row(case, ms(ours), ms(bare), f"{ours / bare:.2f}x")


def start_up(hooks: Hooks) -> None:
    header("Hook", "Time", "Bare Python", "Ratio")
    for event in ("PostToolUse", "UserPromptSubmit"):
        hooks.compare(f"no `.fable/`, {event}", partial(hooks.call, event))
    hooks.compare("no `.fable/`, before a command", hooks.before_a_command)
    for count, megabytes in ((10, 1), (1000, 200)):
        hooks.lab.write(LEDGER, cards(count))
        hooks.write_transcript(megabytes)
        hooks.begin_turn()
        size = f"{count:,} cards, {megabytes} MB transcript"
        for code, outcome in enumerate(("passed", "failed")):
            hooks.compare(f"command {outcome}, {size}", partial(hooks.call, "PostToolUse", tool_use_id=f"exit{code}"))
        hooks.compare(f"patch, {size}", hooks.patch)
        hooks.compare(f"before a command, {size}", hooks.before_a_command)
        hooks.compare(f"SessionStart, {count:,} cards", partial(hooks.call, "SessionStart", source="startup"))
        hooks.compare(f"UserPromptSubmit, {count:,} cards", partial(hooks.new_turn, "UserPromptSubmit"))
        hooks.compare(f"Stop, {count:,} cards", partial(hooks.new_turn, "Stop"))
        hooks.lab.write(LEDGER, cards(count, mark="x"))
        hooks.begin_turn()
        hooks.compare(f"command passed, none of {count:,} cards open", hooks.command)
        hooks.compare(f"patch, none of {count:,} cards open", hooks.patch)


def after_a_change(hooks: Hooks) -> None:
    """Means, since some of these hooks parse the versions that the others only logged."""
    header("First hook after the ledger changed", "Mean", "Bare Python", "Ratio")
    for count in (10, 1000):
        for name, action in (("command", hooks.command), ("patch", hooks.patch)):
            versions = [cards(count) + f"Note {n}\n" for n in range(ROUNDS)]
            hooks.compare_after(f"{name}, a line edited, {count:,} cards", versions, action)
        versions = [cards(count, mark="x").replace("parser", f"parser {n}") for n in range(ROUNDS // 5)]
        hooks.compare_after(f"command, all {count:,} ticked cards reworded", versions, hooks.command)


def large_repository(hooks: Hooks) -> None:
    lab = hooks.lab
    repository(lab, 50_000)
    hooks.write_transcript(1)
    status = launcher(lab, ["git", "status", "--porcelain"])
    header("50,000 files, 20 changed", "Time", "`git status`", "Target")

    def compare(case: str, event: str, expected: bytes) -> None:
        ours, git = medians(20, partial(hooks.new_turn, event), status)
        printed = hooks.new_turn(event)
        assert expected in printed if expected else not printed, printed
        row(case, ms(ours), ms(git), ms(2 * git + 0.05))

    lab.write(LEDGER, cards(10))
    lab.fable("verify", "0", check=True)
    compare("UserPromptSubmit, cards open", "UserPromptSubmit", b"WAITING")
    compare("Stop, cards open", "Stop", b"block")
    lab.fable("verify", *map(str, range(10)), check=True)
    hooks.new_turn("UserPromptSubmit")  # it is the next prompt that lets go of the cards' starts
    compare("Stop, round finished", "Stop", b"")


def large_files(hooks: Hooks) -> None:
    """One turn in each case, with nothing remembered. The files are sparse."""
    lab = hooks.lab
    repository(lab, 100)
    lab.write(LEDGER, cards(10))
    header("A turn's hooks, from cold", "Time", "Target")

    def write(name: str, size: int) -> None:
        os.truncate(lab.write(f"data/{name}", ""), size)

    def turn() -> None:
        hooks.call("SessionStart", source="startup")
        hooks.call("UserPromptSubmit")
        hooks.patch()
        hooks.command()
        assert b"block" in hooks.call("Stop")

    def measure(case: str) -> None:
        remove_tree(str(lab.home / "fable-mode" / "projects"))
        row(case, ms(timed(turn)), ms(1))
        remove_tree(str(lab.project / "data"))

    measure("no large file")
    write("large", 20 * 10**9)
    measure("20 GB, untracked")
    for number in range(2000):
        write(str(number), 10**7)
    measure("2,000 files of 10 MB, untracked")
    write("large", 20 * 10**9)
    write("read", MOST_BYTES_READ - 2**10)
    measure("20 GB, and the most that is still read")
    lab.run("git", "config", "filter.lfs.clean", "echo pointer", check=True)
    lab.write(".gitattributes", "*.bin filter=lfs\n")
    write("large.bin", 1)
    lab.run("git", "add", "-A", check=True)
    write("large.bin", 20 * 10**9)
    measure("20 GB, behind a filter")
    remove_tree(str(lab.project / ".git"))
    write("large", 20 * 10**9)
    measure("20 GB, no Git")


if __name__ == "__main__":
    for part in (start_up, after_a_change, large_repository, large_files):
        with Scratch() as scratch:
            part(Hooks(scratch))
