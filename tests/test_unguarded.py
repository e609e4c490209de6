"""Sessions that start near an armed project, and turns in which no fingerprint can be had."""

import unittest

from support import LEDGER, HookCase, card, exists, needs_git
from test_guards_in_codex import CodexCase

from fable_runner.lab.model import shell

WARNING = "this session is not guarded"


class Nearby(HookCase):
    def assert_warns_once(self, pattern, **fields):
        reply = self.hook("session_start", source="startup", **fields)
        self.assertRegex(reply["systemMessage"], pattern)
        self.assertRegex(reply["hookSpecificOutput"]["additionalContext"], pattern)
        self.assertEqual(self.hook("user_prompt", prompt="Go.", **fields), {})
        self.assertEqual(self.hook("stop", **fields), {})
        self.assertEqual(self.hook("session_start", source="resume", **fields), {})

    def test_above_a_project_that_nothing_has_seen_yet(self):
        self.write(f"app/{LEDGER}", card(1))
        self.assert_warns_once("started above .*app")

    def test_an_empty_ledger_above_does_not_hide_that(self):
        self.ledger()
        self.write(f"app/{LEDGER}", card(1))
        reply = self.hook("session_start", source="startup")
        self.assertRegex(reply["systemMessage"], "cards in .*app are not guarded")
        self.assertNotIn("systemMessage", self.hook("session_start", source="resume"))
        self.ledger(card("own"))
        self.assertNotIn("systemMessage", self.hook("session_start", source="startup", session_id="two"))

    def test_far_above_a_project(self):
        deep = self.write(".hidden/a/b/file", "").parent
        self.fable("init", cwd=deep)
        self.assert_warns_once("started above .*hidden")

    def test_a_project_that_is_armed_between_turns(self):
        self.assertEqual(self.hook("session_start", source="startup"), {})
        self.fable("init", cwd=self.write("app/file", "").parent)
        self.assertRegex(self.prompt("Use fable mode."), f"(?s){WARNING}.*SKILL.md")

    def test_a_folder_beside_one_hears_nothing(self):
        self.fable("init", cwd=self.write("app-2/file", "").parent)
        beside = self.write("app/file", "").parent
        for script in ("session_start", "user_prompt", "stop"):
            self.assertEqual(self.hook(script, cwd=beside, source="startup", prompt="Go."), {})

    @needs_git
    def test_a_worktree_is_told_only_if_its_project_is_armed(self):
        self.lab.init_git()
        self.commit()
        worktree = self.lab.root / "worktree"
        self.git("worktree", "add", "--detach", str(worktree))
        self.assertEqual(self.hook("session_start", source="startup", cwd=worktree), {})
        self.ledger(card(1))
        self.assert_warns_once("worktree of .*project.* init", cwd=worktree)


class InCodex(CodexCase):
    def test_a_session_above_is_told_once(self):
        self.write(f"app/{LEDGER}", card(1))
        self.assertEqual(self.turn().count(WARNING), 1)
        self.assertEqual(self.turn(args=("resume", "--last")).count(WARNING), 1)

    def test_the_model_is_told_when_it_arms_a_folder_below(self):
        self.assertEqual(self.turn(shell(f"mkdir app && cd app && {self.tool} init")).count(WARNING), 1)

    @needs_git
    def test_a_worktree_that_codex_made(self):
        self.lab.init_git()
        self.commit()
        self.fable("init")
        if "--worktree" not in self.lab.run(self.lab.codex, "exec", "--help").stdout:
            self.skipTest("this Codex has no `exec --worktree`")
        self.assertEqual(self.turn(args=("--worktree",)).count(WARNING), 1)


@needs_git
class NoFingerprint(HookCase):
    def setUp(self):
        super().setUp()
        self.lab.init_git()
        self.ledger(card(1), card(2, exists("a")))
        self.fable("verify", "1")
        self.write(".git/index", "damaged")

    def test_an_open_card_is_held_beside_a_ticked_one(self):
        self.assertIn("2. Card 2", self.context("session_start", source="startup"))
        self.prompt()
        self.command()
        for _ in range(5):
            self.assert_holds("1 open card")
        self.assert_lets_go("no card closed")

    def test_a_question_is_held_only_if_it_may_have_written(self):
        self.prompt("Why?")
        self.assertEqual(self.stop(), {})
        self.prompt("Why?")
        self.command()
        self.assert_holds("1 open card")

    def test_a_card_that_vanishes_is_still_noticed(self):
        self.ledger(self.read(), card(3, exists("b")))
        self.prompt()
        self.ledger(self.read().replace(card(3, exists("b")), ""))
        self.assert_holds("in this turn.*3")

    def test_with_no_card_open_the_cause_is_given_once(self):
        self.ledger(self.read().replace(card(2, exists("a")), ""))
        self.prompt()
        self.assert_holds("cannot check the round")
        self.assert_lets_go("cannot be checked")


if __name__ == "__main__":
    unittest.main()
