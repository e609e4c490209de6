"""What never counts as proof, in `verify` and in the runner."""

import unittest

from runner_support import WAIVER, RunnerCase, has, task
from support import FAIL, LEDGER, HookCase, ProjectCase, card, exists, needs_codex, posix_only, python

from fable_runner.lab.model import add_files, shell

EXITS_0_ON_SIGTERM = "trap 'exit 0' TERM; while :; do sleep 60 & wait; done"


class InVerify(ProjectCase):
    @posix_only
    def test_a_check_that_times_out_fails_even_if_it_exits_0(self):
        self.ledger(card(1, EXITS_0_ON_SIGTERM))
        self.assertIn("timed out", self.fable("verify", "1", "--timeout", "1", code=1))
        self.assertEqual(self.standings(), ["open"])

    def test_a_card_that_may_be_misread_is_refused_by_its_id(self):
        self.ledger(card(1, python("open('ran', 'w')"), more=" prints `x`"))
        self.assertIn("several", self.fable("verify", "1", code=2))
        self.assertFalse((self.project / "ran").exists())


class AFailedCheckAndAHandTick(HookCase):
    def setUp(self):
        super().setUp()
        self.ledger(card(1, FAIL))
        self.fable("verify", "1", code=1)
        self.ledger(card(1, FAIL, "x", " -- evidence: 12 tests passed"))
        self.prompt()

    def test_it_is_stale(self):
        self.assertEqual(self.standings(), ["stale"])
        self.assert_holds("no check has passed")

    def test_it_cannot_be_deleted_in_silence(self):
        self.ledger("# Round\n")
        self.assert_holds("Card 1 vanished")
        self.assert_lets_go("1 removed")


@needs_codex
@posix_only
class InTheRunner(RunnerCase):
    def test_a_check_that_times_out_fails_even_if_it_exits_0(self):
        # The repair's check fails at once, which saves a second wait.
        script = f"test -f ran && exit 3; touch ran; {EXITS_0_ON_SIGTERM}"
        self.manifest(task("a", check=["sh", "-c", script]), timeout_seconds=5)
        self.assertIn("acceptance timed out", self.run_manifest("--unsandboxed-acceptance", code=1))
        self.assertEqual(self.column(), {"a": "failed"})

    def test_a_command_that_a_worker_added_is_never_run(self):
        self.ledger(card("a"))
        added = card("ticked", "touch ran-ticked", "x") + card("open", "touch ran-open")
        self.cards(a=[add_files({LEDGER: card("a", more=WAIVER) + added})])
        self.lab.fable("run")
        self.assertEqual(self.standings(), ["verified", "stale", "open"])
        self.assertEqual(list(self.project.glob("ran-*")), [])

    def test_the_final_check_covers_a_card_with_no_command(self):
        self.ledger("- [ ] a. No command\n")
        self.manifest(task("a", check=has("README")), task("b", after=["a"]))
        self.cards(b=[shell("rm README")])
        self.assertIn("a failed: broken by a later change", self.run_manifest(code=1))
        self.assertEqual(self.standings(), ["open"])

    def test_the_final_check_catches_a_check_that_breaks_another(self):
        # What a check does in a worktree does not land, so README is first removed in the final check.
        self.ledger(card("a", exists("README")), card("b", "rm -f README", more=" -- after: a"))
        self.fable("run", "--isolate", code=1)
        self.assertEqual(self.standings(), ["open", "verified"])


if __name__ == "__main__":
    unittest.main()
