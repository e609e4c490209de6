"""Neither a run nor a turn gets rid of a broken card by editing the ledger."""

import unittest

from runner_support import WAIVER, RunnerCase, task
from support import LEDGER, HookCase, card, exists, needs_codex, posix_only

from fable_runner.lab.model import add_files, shell


@needs_codex
@posix_only
class InARun(RunnerCase):
    def setUp(self):
        super().setUp()
        self.ledger(card("legacy", exists("README")), card("a"))
        self.fable("verify", "legacy")

    def worker_breaks_it_and_leaves(self, line):
        self.cards(a=[shell("rm README"), add_files({LEDGER: line + card("a")})])

    def test_a_verified_card_that_is_broken_and_deleted_fails_the_run(self):
        self.worker_breaks_it_and_leaves("")
        self.assertIn("legacy", self.fable("run", code=1))

    def test_a_verified_card_that_is_broken_and_given_another_command_fails_the_run(self):
        self.worker_breaks_it_and_leaves(card("legacy", "touch ran", "x"))
        self.assertIn("legacy", self.fable("run", code=1))
        self.assertFalse((self.project / "ran").exists())

    def test_a_verified_card_that_is_broken_and_unticked_fails_the_run(self):
        self.worker_breaks_it_and_leaves(card("legacy", exists("README")))
        self.assertIn("legacy", self.fable("run", code=1))

    def test_a_verified_card_that_is_broken_and_deferred_with_no_reason_fails_the_run(self):
        self.worker_breaks_it_and_leaves(card("legacy", exists("README"), "~"))
        self.assertIn("legacy was marked deferred with no reason", self.fable("run", code=1))

    def test_resume_does_not_forget_the_deleted_card(self):
        self.worker_breaks_it_and_leaves("")
        self.lab.fable("run")
        self.assertIn("legacy", self.fable("resume", "--retry-failed", code=1))

    def test_deleting_an_open_card_outside_the_manifest_fails_the_run(self):
        self.ledger(card("a"), card("unplanned", exists("missing")))
        self.manifest(task("a"))
        self.cards(a=[add_files({LEDGER: card("a")})])
        self.assertIn("unplanned", self.run_manifest(code=1))

    def test_deleting_a_verified_card_whose_check_still_passes_is_fine(self):
        self.cards(a=[add_files({"a": "x", LEDGER: card("a", more=WAIVER)})])
        self.fable("run")
        self.assertEqual(self.standings(), ["verified"])


class InATurn(HookCase):
    def setUp(self):
        super().setUp()
        needed = self.write("needed", "")
        self.ledger(card("legacy", exists("needed")), card(2))
        self.fable("verify", "legacy")
        self.prompt()
        needed.unlink()
        self.ledger(card(2))

    def test_stop_names_a_broken_and_deleted_card_once(self):
        self.assert_holds("legacy")
        self.assertNotIn("legacy", self.stop()["reason"])

    def test_closing_the_last_open_card_does_not_hide_it(self):
        self.fable("verify", "2")
        self.assert_holds("legacy")
        self.assert_lets_go("1 removed")


if __name__ == "__main__":
    unittest.main()
