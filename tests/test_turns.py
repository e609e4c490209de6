"""Where a turn begins, and what one session's turn means for another's."""

import unittest

from support import HookCase, card


class Turns(HookCase):
    def setUp(self):
        super().setUp()
        self.ledger(card(1))

    def use_up_the_holds(self, **fields):
        self.assert_holds("open", **fields)
        self.assert_holds("open", **fields)
        self.assert_lets_go("nothing changed", **fields)

    def test_a_turn_that_began_with_no_prompt_is_held_afresh(self):
        self.prompt()
        self.write("a", "")
        self.use_up_the_holds()
        self.turns, self.held = self.turns + 1, False
        self.assert_holds("open")

    def test_a_subagents_prompt_does_not_begin_a_turn(self):
        self.prompt()
        self.ledger("# Round\n")
        self.hook("user_prompt", prompt="Look around.", agent_id="helper", turn_id="its own")
        self.assert_holds("Card 1 vanished")

    def test_a_bystander_is_let_go_just_after_another_session_ended_a_turn_of_work(self):
        self.prompt(session_id="worker")
        self.write("a", "")
        self.command(session_id="worker")
        self.use_up_the_holds(session_id="worker")
        self.prompt()
        self.assert_lets_go("another Codex session")


if __name__ == "__main__":
    unittest.main()
