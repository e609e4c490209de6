"""A command that hides its failure is never verified, and an honest pipeline still is."""

import unittest

from runner_support import MANIFEST, RunnerCase, task
from support import PYTHON, ProjectCase, card, needs_codex, posix_only, python

FAILING = f"{PYTHON} -m unittest nope 2>&1"
PASSING = python("print('OK')")
HIDDEN = (f"{FAILING} | tail -3", f"{FAILING} | tee log", f"{FAILING} || true")
HONEST = (
    f"{PASSING} | tail -3",
    f"{PASSING} | tee log",
    # grep leaves at the first match. That kills `seq` with SIGPIPE, and makes Python exit with an error.
    "seq 500000 | grep -q 7",
    python("for n in range(500000): print('word', n)") + " | grep -q word",
)
FIX = r"(?i)\b(remove|drop|delete)\b"


@posix_only
class InVerify(ProjectCase):
    def test_a_hidden_failure_leaves_the_card_open(self):
        for command in HIDDEN:
            with self.subTest(command):
                self.ledger(card(1, command))
                self.assertNotEqual(self.lab.fable("verify", "1").returncode, 0)
                self.assertEqual(self.standings(), ["open"])

    def test_a_hidden_failure_does_not_prove_a_hand_tick(self):
        for command in HIDDEN:
            with self.subTest(command):
                self.ledger(card(1, command, "x"))
                self.assertNotEqual(self.lab.fable("verify").returncode, 0)
                self.assertNotEqual(self.standings(), ["verified"])

    def test_or_true_is_refused_with_the_fix(self):
        self.ledger(card(1, f"{PASSING} || true"))
        done = self.lab.fable("verify", "1")
        self.assertNotEqual(done.returncode, 0)
        self.assertIn("|| true", done.stdout + done.stderr)
        self.assertRegex(done.stdout + done.stderr, FIX)

    def test_an_honest_pipeline_passes(self):
        for command in HONEST:
            with self.subTest(command):
                self.ledger(card(1, command))
                self.fable("verify", "1")
                self.assertEqual(self.standings(), ["verified"])

    def test_a_grep_that_finds_nothing_fails(self):
        self.ledger(card(1, "seq 500000 | grep -q word"))
        self.fable("verify", "1", code=1)


class InTheRunner:
    """`plan` makes a card of each command, and returns the arguments that run them."""

    def test_a_failure_behind_a_pipe_fails_its_card(self):
        self.fable(*self.plan(a=f"{FAILING} | tail -3", b=f"{FAILING} | tee log"), code=1)
        self.assertEqual(self.column(), {"a": "failed", "b": "failed"})
        self.assertEqual(self.standings(), ["open", "open"])

    def test_or_true_is_refused_before_a_model_is_asked(self):
        printed = self.fable(*self.plan(a=f"{FAILING} || true"), code=2)
        self.assertIn("|| true", printed)
        self.assertRegex(printed, FIX)
        self.assertEqual(self.lab.server.requests, [])

    def test_an_honest_pipeline_passes(self):
        self.fable(*self.plan(**dict(zip("abcd", HONEST, strict=True))))
        self.assertNotIn("open", self.standings())


@needs_codex
@posix_only
class FromTheLedger(InTheRunner, RunnerCase):
    def plan(self, **commands):
        self.ledger(*(card(name, command) for name, command in commands.items()))
        return ["run"]


@needs_codex
@posix_only
class FromAManifest(InTheRunner, RunnerCase):
    def plan(self, shell="bash", **commands):
        self.ledger(*(f"- [ ] {name}. Card {name}\n" for name in commands))
        self.manifest(*(task(name, check=[shell, "-c", command]) for name, command in commands.items()))
        return ["run", "--manifest", MANIFEST]

    def test_a_pipe_under_plain_sh_is_refused_with_the_fix(self):
        self.assertIn("remove `| tail -3`", self.fable(*self.plan("sh", a=f"{FAILING} | tail -3"), code=2))


if __name__ == "__main__":
    unittest.main()
