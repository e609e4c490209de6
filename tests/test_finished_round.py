"""SessionStart calls a round finished only where Stop would let go."""

import unittest

from support import HookCase, card

FINISHED = "is finished"


class SessionStart(HookCase):
    def setUp(self):
        super().setUp()
        self.ledger(card(1))
        self.prompt()
        self.fable("verify", "1")

    def test_a_verified_round_is_finished(self):
        self.assertIn(FINISHED, self.context("session_start"))

    def test_a_round_that_went_stale_before_stop_saw_it_is_not_finished(self):
        self.write("later", "edit")
        self.assertEqual(self.standings(), ["stale"])
        self.assertNotIn(FINISHED, self.context("session_start"))
        self.assert_holds("no check has passed")

    def test_a_round_that_stop_held_as_stale_is_not_finished_in_the_next_session(self):
        self.write("later", "edit")
        self.assert_holds("no check has passed")
        self.assertNotIn(FINISHED, self.context("session_start", session_id="two"))

    def test_a_round_that_stop_saw_finished_stays_so_after_later_edits(self):
        self.assert_lets_go("1 verified")
        self.write("later", "edit")
        self.assertIn(FINISHED, self.context("session_start", session_id="two"))

    def test_a_card_that_is_added_and_goes_stale_makes_it_unfinished_again(self):
        self.assert_lets_go("1 verified")
        self.prompt()
        self.ledger(self.read(), card(2))
        self.fable("verify", "2")
        self.write("later", "edit")
        self.assertNotIn(FINISHED, self.context("session_start"))
        self.assert_holds("no check has passed")


if __name__ == "__main__":
    unittest.main()
