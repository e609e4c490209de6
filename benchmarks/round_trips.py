"""What a five-card round sends to the model: python3 -m benchmarks.round_trips [CHECKOUT OF 3ba4319]

The real Codex runs a scripted model. It takes the ledger's path and each command from what it is told, and obeys holds.
"""

import json
import re
import sys
from collections.abc import Callable, Iterator
from typing import NamedTuple

from benchmarks.measure import header, row
from fable_runner.codex.client import Codex
from fable_runner.lab.model import Model, Reply, Request, add_files, say, shell
from fable_runner.lab.scratch import Scratch
from fable_runner.places import LEDGER, SPEC
from fable_runner.system.shell import python_word

UNITTEST = f"{python_word()} -m unittest"
TASK = "Add slugify, truncate, initials, word_count and squeeze to textkit, each with a test"


class Piece(NamedTuple):
    name: str
    body: str
    argument: str
    expected: object

    @property
    def check(self) -> str:
        return f"{UNITTEST} tests.test_{self.name}"

    @property
    def files(self) -> dict[str, str]:
        test = (
            f"import unittest\n\nfrom textkit.{self.name} import {self.name}\n\n\n"
            f"class Test(unittest.TestCase):\n    def test_{self.name}(self):\n"
            f"        self.assertEqual({self.name}({self.argument!r}), {self.expected!r})\n"
        )
        source = f"def {self.name}(text):\n    return {self.body}\n"
        return {f"textkit/{self.name}.py": source, f"tests/test_{self.name}.py": test}


EXISTING = Piece("shout", "text.upper()", "hey", "HEY")
PIECES = (
    Piece("slugify", "'-'.join(text.lower().split())", "Hello World", "hello-world"),
    Piece("truncate", "text if len(text) <= 8 else text[:5] + '...'", "Hello World", "Hello..."),
    Piece("initials", "''.join(word[0] for word in text.split())", "Ada Lovelace", "AL"),
    Piece("word_count", "len(text.split())", "one two three", 3),
    Piece("squeeze", "' '.join(text.split())", " a   b ", "a b"),
)
CARDS = f"SUITE: `{UNITTEST}`\n" + "".join(
    f"- [ ] {number}. Add {piece.name} -- acceptance: `{piece.check}`\n" for number, piece in enumerate(PIECES, 1)
)
LOOK = shell("git ls-files && cat README.md textkit/shout.py tests/test_shout.py")

Told = Callable[[str], str]  # finds a pattern's group in what the model has been shown
Flow = Callable[[Told], Iterator[Model]]


def bare(_told: Told) -> Iterator[Model]:
    yield LOOK
    for piece in PIECES:
        yield add_files(piece.files)
        yield shell(piece.check)


def by_the_rules(told: Told) -> Iterator[Model]:
    yield LOOK
    yield add_files({told(r"Before the first edit, write (\S+\.md)"): CARDS})
    yield from _cards(told(r"as its test run: (.*) verify ID"))


def by_the_earlier_skill(told: Told) -> Iterator[Model]:
    skill = told(r"read (\S+)/SKILL.md and follow it")
    tool = f"{python_word()} {skill}/scripts/fable.py"
    yield shell(f"cat {skill}/SKILL.md")
    yield LOOK
    yield shell(f"{tool} init")
    yield add_files({LEDGER: CARDS, SPEC: f"# Spec\n\n{TASK}.\n\n- [measured] Each function has a module.\n"})
    yield shell(f"{tool} lint")
    yield from _cards(tool)
    yield shell(f"{tool} verify")


def _cards(tool: str) -> Iterator[Model]:
    for number, piece in enumerate(PIECES, 1):
        yield add_files(piece.files)
        yield shell(f"{tool} verify {number}")


class Follower:
    def __init__(self, flow: Flow) -> None:
        self.holds = 0
        self._shown = ""
        self._steps = flow(self._told)

    def _told(self, pattern: str) -> str:
        return str(re.findall(pattern, self._shown)[-1])

    def __call__(self, request: Request) -> Reply:
        self._shown = request.text
        if "<hook_prompt" in request.texts[-1]:
            self.holds += 1
            return shell(self._told(r"[Rr]un: (.* verify)"))(request)
        return next(self._steps, say("All five are in, with tests."))(request)


class Cost(NamedTuple):
    requests: int
    sent: int  # bytes
    holds: int


def make_project(lab: Scratch) -> None:
    lab.init_git()
    files = {"README.md": "# textkit\n\nSmall text helpers.\n", ".gitignore": "__pycache__/\n"}
    for name, text in (files | {"textkit/__init__.py": "", "tests/__init__.py": ""} | EXISTING.files).items():
        lab.write(name, text)
    lab.run("git", "add", "-A", check=True)
    lab.run("git", "commit", "-qm", "Start", check=True)


def cost_of(lab: Scratch, prompt: str, flow: Flow) -> Cost:
    model = Follower(flow)
    requests = lab.turn(prompt, model)
    lab.run("sh", "-c", " && ".join(piece.check for piece in PIECES), check=True)
    bodies = [json.dumps(request.body, ensure_ascii=False, separators=(",", ":")) for request in requests]
    return Cost(len(requests), sum(len(body.encode()) for body in bodies), model.holds)


def measure(flow: Flow, skill: str | None = None) -> Cost:
    with Scratch(Codex.find().program, skill) as lab:
        make_project(lab)
        if flow is bare:
            return cost_of(lab, f"{TASK}.", flow)
        lab.fable("install", "--trust", check=True)
        cost = cost_of(lab, f"{TASK}, in fable mode.", flow)
        cards = json.loads(lab.fable("status", "--json").stdout)["cards"]
        assert [card["status"] for card in cards] == ["verified"] * len(PIECES), cards
        return cost


if __name__ == "__main__":
    costs = {"bare Codex": measure(bare), "fable-mode": measure(by_the_rules)}
    if sys.argv[1:]:
        costs["fable-mode at 3ba4319"] = measure(by_the_earlier_skill, sys.argv[1])
    header("Five pieces of work", "Requests", "Bytes sent", "Against bare", "Holds")
    for name, cost in costs.items():
        row(name, cost.requests, f"{cost.sent:,}", f"{cost.sent / costs['bare Codex'].sent:.2f}x", cost.holds)
