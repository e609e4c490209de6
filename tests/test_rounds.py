"""A finished round stays finished, and an open one belongs to its branch. Through the hooks and the commands."""

import os
import shutil
import unittest

from support import FAIL, LEDGER, PASS, HookCase, card, exists, needs_git, posix_only, python

COMPARE = "Compare the request with the cards"


def counted(name):
    """Passes while the file exists, and notes each run where no fingerprint sees it."""
    return python(f"print('output'); open('.fable/runs.txt', 'a').write('{name} '); open('{name}')")


class RoundCase(HookCase):
    def add(self, *lines):
        self.ledger(self.read() if (self.project / LEDGER).exists() else "", *lines)
        self.command()

    def do(self, name, file):
        self.write(file, file)
        printed = self.fable("verify", str(name))
        self.command()
        return printed

    def runs(self):
        """The checks that have run since the last call."""
        names = self.read(".fable/runs.txt").split()
        self.write(".fable/runs.txt", "")
        return names

    def assert_free(self):
        self.assertNotIn("decision", self.stop())


class Finished(RoundCase):
    def setUp(self):
        super().setUp()
        self.ledger("")
        self.prompt()
        self.add(card(1, counted("a")), "- [x] 2. Notes -- evidence: saw 4\n", "- [~] 3. More -- deferred: next year\n")
        self.do(1, "a")
        self.assert_lets_go("1 verified")
        self.done = self.read()
        self.runs()
        self.prompt()

    def test_the_next_round_neither_checks_nor_counts_its_cards(self):
        (self.project / "a").unlink()
        self.add(card(4, counted("b")))
        self.do(4, "b")
        self.assertEqual(self.runs(), ["b"])
        self.assert_lets_go("^fable: 1 verified$")

    def test_verify_checks_it_again_and_unticks_nothing(self):
        (self.project / "a").unlink()
        for ids in ([], ["1"]):
            self.assertIn("stays finished", self.fable("verify", *ids, code=1))
        self.assertEqual(self.read(), self.done)
        self.assert_free()
        self.write("a", "back")
        self.fable("verify")
        self.assertEqual(self.read(), self.done)
        self.assertEqual(self.standings()[0], "verified")

    def test_verify_checks_only_the_latest_round_and_the_suite(self):
        self.add(card(4, counted("b")), f"SUITE: `{counted('suite')}`\n")
        self.write("suite", "")
        self.do(4, "b")
        self.assert_free()
        self.runs()
        self.fable("verify")
        self.assertEqual(self.runs(), [])
        (self.project / "suite").unlink()
        self.prompt()
        self.assert_free()
        self.assertIn("FAILED SUITE", self.fable("verify", code=1))
        self.assertEqual(self.runs(), ["b", "suite"])

    def test_a_failure_of_a_shared_command_leaves_it_finished(self):
        (self.project / "a").unlink()
        self.add(card(4, counted("a")))
        self.fable("verify", "4", code=1)
        self.ledger(self.read().replace("- [ ] 4. Card 4", "- [~] 4. Card 4 -- deferred: needs a server"))
        self.assert_free()
        self.assertIn("[x] 1.", self.read())

    def test_a_card_with_the_same_words_is_new_though_no_hook_saw_it_open(self):
        self.ledger(card(1, counted("a")))
        self.fable("verify", "1")
        self.write("later", "edit")
        self.assert_holds("no check has passed")

    def test_cards_with_no_stamp_are_new_in_a_new_ledger_though_their_titles_are_not(self):
        self.ledger(card(1, exists("b")), "- [x] 2. Notes -- evidence: saw 9\n", "- [~] 3. More -- deferred: no time\n")
        self.do(1, "b")
        self.assert_lets_go("1 verified, 1 self-reported, 1 deferred")
        self.assertIn("**Deferred** 3. More (no time)", self.fable("report", "--markdown"))

    def test_a_reason_may_be_reworded(self):
        self.ledger(self.done.replace("next year", "in May"))
        self.assertEqual(self.status()["state"], "finished")

    def test_an_id_that_is_used_again_means_the_new_card(self):
        self.add(card(1, counted("b")).replace("Card 1", "Another"))
        self.do(1, "b")
        self.assertEqual(self.runs(), ["b"])

    def test_its_cards_may_be_deleted_in_a_later_round(self):
        self.add(card(4))
        self.write("later", "edit")
        self.ledger(card(4))
        self.fable("verify", "4")
        self.assert_lets_go("^fable: 1 verified$")

    def test_a_card_reopened_in_an_interrupted_turn_is_new(self):
        self.ledger(self.done.replace("[x] 1.", "[ ] 1."))
        self.command()
        self.write("later", "edit")
        self.ledger(self.done)
        self.prompt()
        self.assert_holds("no check has passed")

    def test_a_deferred_card_that_is_taken_up_is_the_new_round(self):
        self.ledger(self.done.replace("[~] 3. More -- deferred: next year", f"[ ] 3. More -- acceptance: `{PASS}`"))
        self.do(3, "b")
        self.assertEqual(self.runs(), [])
        self.assert_lets_go("^fable: 1 verified$")

    def test_it_does_not_expire(self):
        for path in self.lab.home.glob("fable-mode/**/*"):
            os.utime(path, (1, 1))
        self.hook("session_start", source="startup")
        self.write("later", "edit")
        self.prompt()
        self.assert_free()

    def test_a_round_with_a_blocked_card_is_not_finished(self):
        self.add(card(4, exists("b")), "- [?] 5. Deploy -- blocked: which region?\n")
        self.do(4, "b")
        self.stop()
        (self.project / "b").unlink()
        self.fable("verify", code=1)
        self.assertIn("[ ] 4.", self.read())

    def test_a_turn_that_is_held_has_not_finished_its_round(self):
        self.add(card(4, exists("b")), "- [~] 5. Deploy\n")
        self.do(4, "b")
        self.assert_holds("5")
        self.ledger(self.read().replace("5. Deploy", "5. Deploy -- deferred: next year"))
        (self.project / "b").unlink()
        self.assert_holds("no check has passed")


class LastCard(RoundCase):
    def setUp(self):
        super().setUp()
        self.write("suite", "")
        self.ledger(card(1, counted("a")), card(2, counted("a")), card(3, counted("b")))
        self.add(f"SUITE: `{counted('suite')}`\n")
        self.assertNotIn(COMPARE, self.do("1,2", "a"))
        self.runs()

    def test_one_call_proves_the_round(self):
        printed = self.do(3, "b")
        self.assertEqual(self.runs(), ["b", "a", "suite"])
        self.assertEqual(printed.splitlines()[1:-1], ["output", "PASSED card 3", "PASSED cards 1, 2", "PASSED SUITE"])
        self.assertIn(COMPARE, printed.splitlines()[-1])
        self.assert_lets_go("3 verified")

    def test_a_card_that_it_broke_is_shown_and_reopened(self):
        (self.project / "a").unlink()
        self.write("b", "")
        printed = self.fable("verify", "3", code=1)
        self.assertIn("FileNotFoundError", printed)
        self.assertNotIn(COMPARE, printed)
        self.assertEqual(self.runs(), ["b", "a"])
        self.assertEqual(self.standings(), ["open", "open", "verified"])

    def test_a_hand_tick_with_the_same_command_costs_no_second_run(self):
        self.add(card(4, counted("b"), "x"))
        self.do(3, "b")
        self.assertEqual(self.runs(), ["b", "a", "suite"])

    def test_what_lint_finds_is_printed(self):
        self.add("- [ ] 4. Vague\n")
        self.assertIn("card 4 has no acceptance", self.do(3, "b"))


@needs_git
class Branches(RoundCase):
    """Card 1 is done on `feature`, and card 2 is open."""

    def setUp(self):
        super().setUp()
        self.lab.init_git()
        self.git("branch", "-M", "main")
        self.write("README", "")
        self.commit()
        self.git("switch", "-qc", "feature")
        self.ledger("")
        self.write(".fable/.gitignore", "*\n")
        self.prompt()
        self.add(card(1, exists("a")), card(2, exists("b")))
        self.do(1, "a")

    def switch(self, *args):
        self.git("switch", "-q", *args)
        self.prompt()

    def assert_waits_on(self, branch):
        before = self.read()
        self.assert_free()
        self.assertIn(f"Waiting on branch {branch}: cards 1, 2.", self.fable("verify"))
        self.assertEqual(self.read(), before)

    def assert_is_here(self):
        self.assert_holds("2. Card 2")

    def test_three_pieces_of_work_over_two_branches(self):
        self.commit()
        self.switch("main")
        self.assert_waits_on("feature")

        self.prompt()
        self.add(card(3, exists("fix")))
        self.assert_holds("1 open card.*3. Card 3")
        self.assertIn(COMPARE, self.do(3, "fix"))
        self.assert_lets_go("1 verified")
        self.commit()

        self.switch("feature")
        self.assert_is_here()
        self.do(2, "b")
        self.assert_lets_go("^fable: 2 verified$")
        self.commit()

        self.switch("main")
        self.add(card(4, exists("c")))
        self.do(4, "c")
        self.assert_lets_go("^fable: 1 verified$")
        self.assertEqual(self.read().count("[x]"), 4)

    def test_a_switch_in_mid_turn_is_told_once_to_each_reader(self):
        self.commit()
        self.git("switch", "-q", "main")
        self.assert_lets_go(r"\Afable: an unfinished round \(2 cards\) waits on branch feature\Z")
        self.turns += 1
        reply = self.hook("user_prompt", prompt="Go on.")
        self.assertIn("Leave the cards of other branches", str(reply))
        self.assertNotIn("systemMessage", reply)
        self.assertEqual(self.stop(), {})

    def test_its_cards_are_neither_checked_nor_run_on_another_branch(self):
        self.commit()
        self.git("switch", "-q", "main")
        self.assertIn("its work is on branch feature", self.fable("verify", "1", code=1))
        printed = self.fable("run", "--dry-run", code=2)
        self.assertIn("Waiting on branch feature", printed)
        self.assertIn("no open card", printed)

    def test_it_follows_to_a_branch_made_from_there(self):
        self.commit()
        self.switch("-c", "next")
        self.assert_is_here()
        self.commit()
        self.switch("feature")
        self.assert_waits_on("next")

    def test_it_follows_to_a_branch_that_was_amended_before_a_hook_saw_it(self):
        self.commit()
        self.git("switch", "-qc", "next")
        self.git("commit", "-q", "--amend", "-m", "Better words")
        self.assert_is_here()

    def test_it_follows_to_a_new_branch_from_elsewhere_until_work_is_committed(self):
        long_ago = self.lab.env | {"GIT_COMMITTER_DATE": "2020-01-01T00:00:00Z"}
        self.git("commit", "-q", "--allow-empty", "-m", "Before the round", env=long_ago)
        self.switch("-c", "fix", "main")
        self.assert_is_here()
        self.commit()
        self.switch("-c", "hotfix", "main")
        self.assert_waits_on("fix")

    def test_it_follows_uncommitted_work(self):
        self.switch("main")
        self.assert_is_here()

    def test_with_no_work_yet_it_does_not_move_to_an_older_branch(self):
        long_ago = self.lab.env | {"GIT_COMMITTER_DATE": "2020-01-01T00:00:00Z"}
        self.git("branch", "older", env=long_ago)
        self.git("branch", "other", env=long_ago)
        (self.project / "a").rename(self.lab.root / "a")
        self.switch("older")
        self.write("notes", "other work")
        self.assertNotIn("decision", self.stop())
        self.commit()
        self.switch("feature")
        self.assert_is_here()
        self.write("a", "")
        self.switch("other")
        self.assert_is_here()

    def test_it_follows_a_stash_that_is_popped_on_an_older_branch(self):
        self.git("branch", "older", env=self.lab.env | {"GIT_COMMITTER_DATE": "2020-01-01T00:00:00Z"})
        self.git("stash", "-u")
        self.switch("older")
        self.assert_waits_on("feature")
        self.git("stash", "pop")
        self.prompt()
        self.assert_is_here()

    def test_it_stays_with_stashed_work_until_that_is_applied(self):
        self.git("stash", "-u")
        self.switch("main")
        self.assert_waits_on("feature")
        self.git("stash", "apply")
        self.prompt()
        self.assert_is_here()

    def test_a_merge_brings_it_and_its_own_branch_still_has_it(self):
        self.commit()
        self.switch("main")
        self.commit()
        self.git("merge", "-q", "--no-edit", "feature")
        self.prompt()
        self.assert_is_here()
        self.switch("feature")
        self.assert_is_here()

    def test_a_renamed_branch_keeps_it_and_a_deleted_one_gives_it_back(self):
        self.commit()
        self.switch("main")
        self.git("branch", "-m", "feature", "better")
        self.git("branch", "-m", "better", "best")
        self.assert_waits_on("best")
        self.git("branch", "-D", "best")
        self.prompt()
        self.assert_is_here()

    def test_a_detached_head_does_not_move_it(self):
        self.commit()
        self.switch("--detach", "feature")
        self.assert_is_here()
        self.switch("--detach", "main")
        self.assert_waits_on("feature")
        self.switch("feature")
        self.assert_is_here()

    def visit_main_and_verify(self):
        self.commit()
        self.switch("main")
        self.stop()
        self.switch("feature")
        self.assertNotIn("DOUBTED", self.fable("verify", "2"))
        first, second = self.status()["cards"]
        self.assertEqual(second["comparison"], first["comparison"])

    def test_the_start_of_a_card_outlasts_a_visit_to_another_branch(self):
        self.write("b", "")
        while "decision" in self.stop():
            pass
        self.visit_main_and_verify()

    def test_so_does_one_from_a_turn_that_was_interrupted(self):
        self.write("b", "")
        self.visit_main_and_verify()

    def test_a_tracked_ledger_loses_no_card_when_the_turn_switches(self):
        self.git("add", "-f", LEDGER)
        self.commit()
        self.git("switch", "-q", "main")
        self.ledger(card(1, exists("fix")).replace("Card 1", "Hotfix"))
        self.command()
        self.do(1, "fix")
        self.assert_lets_go("1 verified")

    def test_a_finished_round_survives_a_tracked_ledger_that_has_its_cards_open(self):
        self.do(2, "b")
        self.assert_lets_go("2 verified")
        self.git("add", "-f", LEDGER)
        self.commit()
        self.git("switch", "-q", "main")
        self.ledger(card(1, exists("a")), card(2, exists("b")), card(3, FAIL))
        self.git("add", "-f", LEDGER)
        self.commit()
        self.prompt()
        self.stop()
        self.switch("feature")
        self.write("later", "edit")
        self.assert_free()

    def test_a_worktree_has_its_own_head(self):
        self.commit()
        self.git("switch", "-q", "main")
        tree = self.lab.root / "tree"
        self.git("worktree", "add", "-q", str(tree), "feature")
        shutil.copytree(self.project / ".fable", tree / ".fable")
        self.prompt(cwd=tree)
        self.git("-C", str(tree), "switch", "-qc", "other", "main")
        self.assertIn("Waiting on branch feature", self.fable("verify", cwd=tree))

    @posix_only
    def test_on_its_own_branch_a_change_of_the_ledger_starts_no_git(self):
        called = self.lab.root / "called"
        self.fake_git(f"touch '{called}'")
        self.add(card(3))
        self.assertFalse(called.exists())


if __name__ == "__main__":
    unittest.main()
