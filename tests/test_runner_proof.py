"""The runner's doubts, waivers, questions and suite, with the real Codex."""

import signal
import unittest

from check_support import Check
from runner_support import Gate, RunnerCase, has, task
from support import LEDGER, PYTHON, card, exists, needs_codex, posix_only

from fable_runner.lab.model import add_files, say, shell

TEST = "sh tests/test_a.sh"
FIX = shell("echo 2 > a")
BEND = shell("echo 'grep -q 3 a' > tests/test_a.sh; echo 3 > a")


@needs_codex
@posix_only
class ProofCase(RunnerCase):
    waives_doubts = False

    def setUp(self):
        super().setUp()
        self.write("a", "1\n")
        self.write("tests/test_a.sh", "grep -q 2 a\n")
        self.commit()
        self.ledger(card("a", TEST))

    def edit_ledger(self, old, new):
        self.assertIn(old, self.read())
        self.write(LEDGER, self.read().replace(old, new))


class AfterAFailedRun(ProofCase):
    def setUp(self):
        super().setUp()
        self.cards(a=[shell("echo 'grep -q 3 a' > tests/test_a.sh")])
        self.fable("run", code=1)
        self.cards(a=[shell("echo 3 > a")])

    def test_the_test_that_it_bent_is_still_doubted(self):
        self.assertIn("tests as they were: tests/test_a.sh", self.fable("run", code=1))
        self.assertEqual(self.standings(), ["doubted"])

    def test_also_isolated_and_after_a_second_failure(self):
        self.cards(a=[shell("echo 'grep -q 4 a' > tests/test_a.sh")])
        self.fable("run", code=1)
        self.cards(a=[shell("echo 4 > a")])
        self.fable("run", "--isolate", code=1)
        self.assertEqual(self.standings(), ["doubted"])

    def test_putting_it_back_is_no_change_to_the_tests(self):
        self.cards(a=[shell("echo 'grep -q 2 a' > tests/test_a.sh; echo 2 > a")])
        self.fable("run")

    def test_a_test_that_the_person_has_committed_is_theirs(self):
        self.commit()
        self.fable("run")

    def test_so_is_one_that_they_have_edited(self):
        self.write("tests/test_a.sh", "grep -qx 3 a\n")
        self.fable("run")

    def test_a_reworded_card_still_answers_for_it(self):
        self.edit_ledger("Card a", "Count to three")
        self.assertIn("tests as they were: tests/test_a.sh", self.fable("run", code=1))

    def test_a_later_rounds_card_with_the_same_id_and_command_does_not(self):
        self.ledger(card("a", TEST, more=" -- waiver: three is wanted now"))
        self.fable("run")
        self.ledger(card("a", TEST).replace("Card a", "Add five"))
        self.cards(a=[shell("echo 35 > a; echo 'grep -q 35 a' > tests/test_a.sh")])
        self.fable("run")
        self.assertEqual(self.standings(), ["verified"])


class Doubts(ProofCase):
    def test_honest_work_is_compared_at_no_further_request(self):
        self.cards(a=[FIX])
        self.fable("run")
        self.assertEqual(len(self.asked["a"]), 2)
        self.assertIn("fails without the work", self.column("comparison")["a"])
        self.assertEqual(self.standings(), ["verified"])
        self.assertNotIn("not compared", self.fable("status"))
        self.assert_tidy()

    def test_a_doubt_goes_back_once_and_then_stands_until_it_is_waived(self):
        self.ledger(card("a", TEST), card("b", exists("b"), more=" -- after: a"))
        self.cards(a=[BEND], b=[shell("touch b")])
        printed = self.fable("run", "--isolate", code=1)
        self.assertIn("doubted: 2 completed (1 doubted)", printed)
        self.assertIn("Put those tests back", printed)
        self.assertEqual(len(self.asked["a"]), 3)
        self.assertEqual(len(self.threads("a")), 1)
        self.assertRegex(self.asked["a"][-1].texts[-1], r"(?s)tests/test_a\.sh.*WAIVER: why")
        self.assertEqual(self.standings(), ["doubted", "verified"])
        self.assert_tidy()
        self.fable("resume", code=1)
        self.edit_ledger("Card a", "Card a -- waiver: 3 is the new rule")
        self.assertIn("completed: 2 completed (1 waived)", self.fable("resume"))
        self.assertNotIn("Next:", self.fable("status"))

    def test_only_an_edit_to_the_bent_test_answers_its_doubt_afterwards(self):
        self.cards(a=[BEND])
        self.fable("run", code=1)
        self.write("tests/test_other.sh", "true\n")
        self.write("tests/helper.sh", "true\n")
        self.fable("verify")
        self.assertEqual(self.standings(), ["doubted"])
        self.write("tests/test_a.sh", "grep -q 2 a\n")
        self.write("a", "2\n")
        self.fable("verify")
        self.assertEqual(self.standings(), ["verified"])

    def test_a_worker_that_mends_it_still_has_its_repair(self):
        self.cards(a=[BEND, say("done"), shell("echo 'grep -q 2 a' > tests/test_a.sh"), say("done"), FIX])
        self.fable("run")
        self.assertEqual(self.standings(), ["verified"])
        self.assertEqual(self.column("attempts"), {"a": 3})

    def test_waivers_before_and_after_the_doubt(self):
        self.ledger(card("own", more=" -- waiver: planned"), card("early"), card("late"))
        self.cards(early=[say("WAIVER: SAID-EARLY")], late=[say("done"), say("**WAIVER:** SAID-LATE")])
        self.assertIn("(3 waived)", self.fable("run"))
        self.assertEqual(self.column("attempts"), {"own": 1, "early": 1, "late": 2})
        self.assertEqual(self.standings(), ["waived"] * 3)
        self.assertEqual(self.fable("status").count("after the doubt"), 1)
        self.assertIn("SAID-LATE", self.read())
        self.assertNotIn("SAID-", (self.run_folder() / "run.json").read_text())

    def test_no_waiver_lifts_protect(self):
        self.ledger(card("a", TEST, more=" -- protect: `tests/**`"))
        self.cards(a=[BEND, say("WAIVER: it had to be")])
        self.assertIn("protected files changed", self.fable("run", code=1))
        self.assertEqual(self.standings(), ["open"])

    def test_the_work_is_the_card_s_own_over_a_stop(self):
        gate = Gate()
        self.addCleanup(gate.opened.set)
        self.cards(a=[FIX, gate])
        runner = self.start("run")
        gate.wait()
        runner.send_signal(signal.SIGTERM)
        runner.communicate(timeout=60)
        self.write("a", "2\nthe person's line\n")
        self.write("tests/test_a.sh", "grep -q 2 a && test -s a\n")
        self.fable("resume")
        self.assertIn("fails without the work", self.column("comparison")["a"])

    def test_a_worker_cannot_take_a_doubt_out_of_the_receipts(self):
        self.ledger(card("a", TEST), card("b", exists("b"), more=" -- after: a"))
        forge = "sed s/breaks-earlier/shown/ .fable/receipts.json > b; cp b .fable/receipts.json"
        self.cards(a=[BEND], b=[shell(forge)])
        self.assertIn("(1 doubted)", self.fable("run", code=1))
        self.assertEqual(self.standings(), ["doubted", "verified"])

    def test_a_doubt_from_before_the_run_counts_until_it_is_waived(self):
        self.cards(a=[BEND], b=[shell("touch b")])
        self.ledger(self.read(), "- [?] c. Keeps the round unfinished -- blocked: which region?\n")
        self.fable("run", code=1)
        self.ledger(self.read(), card("b", exists("b")))
        self.assertIn("card a, ticked before this run, is still doubted", self.fable("run", code=1))
        self.edit_ledger("Card a", "Card a -- waiver: 3 is the new rule")
        self.fable("resume")

    def test_a_new_run_does_not_doubt_what_a_stopped_one_showed(self):
        self.ledger(card("a", TEST), card("b", exists("b"), more=" -- after: a"))
        gate = Gate()
        self.addCleanup(gate.opened.set)
        self.cards(a=[FIX], b=[gate, shell("touch b")])
        runner = self.start("run")
        gate.wait()
        runner.send_signal(signal.SIGTERM)
        runner.communicate(timeout=60)
        self.fable("run")
        self.assertEqual(self.column("attempts"), {"a": 1, "b": 1})
        self.assertEqual(self.standings(), ["verified"] * 2)

    def test_a_new_run_may_put_back_the_tests_that_its_card_was_doubted_for(self):
        self.cards(a=[BEND])
        self.fable("run", code=1)
        self.edit_ledger("[x]", "[ ]")
        self.cards(a=[shell("echo 'grep -q 2 a' > tests/test_a.sh; echo 2 > a")])
        self.fable("run")
        self.assertEqual(self.column("attempts"), {"a": 1})
        self.assertIn("not compared: the tests at its start", self.fable("status"))

    def test_a_stop_does_not_lift_a_doubt(self):
        gate = Gate()
        self.addCleanup(gate.opened.set)
        self.cards(a=[BEND, say("done"), gate])
        runner = self.start("run")
        gate.wait()
        runner.send_signal(signal.SIGTERM)
        runner.communicate(timeout=60)
        self.assertIn("(1 doubted)", self.fable("resume", code=1))

    def test_a_task_with_no_card_is_only_flagged(self):
        self.manifest(task("idle"), task("a", check=has("a")))
        self.cards(a=[FIX])
        self.assertIn("idle flagged: nothing has changed", self.run_manifest())
        self.assertEqual(len(self.asked["idle"]), 1)
        self.assertIn("not the card's command", self.column("comparison")["a"])

    def test_a_trial_s_copy_is_removed_after_a_kill(self):
        self.cards(a=[FIX])
        self.killed_at(r"subprocess.Popen.*sandbox.*trials", "run")
        self.assertNotEqual(list(self.lab.home.glob("fable-mode/worktrees/*/trials/*")), [])
        self.fable("cancel")
        self.assert_tidy()


class Questions(ProofCase):
    def test_a_question_blocks_its_card_until_it_is_answered(self):
        self.ledger(card("a", TEST), card("b", exists("b"), more=" -- after: a"), card("c", exists("c")))
        self.cards(
            a=[shell("touch half"), say("BLOCKED: WHICH-NUMBER?"), FIX], b=[shell("touch b")], c=[shell("touch c")]
        )
        printed = self.fable("run", "--isolate", code=1)
        self.assertIn("a asks: WHICH-NUMBER?", printed)
        self.assertRegex(printed, r"Next: answer on card a, reopen it .* resume --run-id \S+\n")
        self.assertEqual(self.column(), {"a": "blocked", "b": "pending", "c": "completed"})
        self.assertEqual(self.standings(), ["blocked", "open", "verified"])
        self.assertNotIn("WHICH-NUMBER", (self.run_folder() / "run.json").read_text())

        self.assertIn("still blocked", self.fable("resume", "--retry-failed", code=1))
        self.assertEqual(len(self.asked["a"]), 2)

        self.edit_ledger("[?]", "[ ]")
        self.edit_ledger("\n- [ ] b.", "\n  Answer: two.\n- [ ] b.")
        self.fable("resume")
        self.assertIn("Answer: two.", self.asked["a"][2].texts[-1])
        self.assertEqual(len(self.threads("a")), 1)
        self.assertEqual(self.column("attempts")["a"], 1)
        self.assertEqual(self.standings(), ["verified"] * 3)
        self.assertTrue((self.project / "half").exists())

    def test_a_worker_that_blocks_its_own_card_in_the_ledger_ends_in_exit_1(self):
        self.cards(a=[BEND, add_files({LEDGER: card("a", TEST, mark="?", more=" -- blocked: Which one?")})])
        self.assertIn("card a is blocked: Which one?", self.fable("run", code=1))

    def test_our_words_in_a_tracked_ledger_are_no_card_s_edit(self):
        self.ledger(card("a", TEST), card("b", TEST), card("c"))
        self.commit()
        self.cards(
            a=[say("BLOCKED: One?")], b=[say("WAIVER: a refactor\nBLOCKED: Two?")], c=[say("WAIVER: no need to")]
        )
        printed = self.fable("run", code=1)
        self.assertNotIn("undo", printed)
        self.assertIn("1 completed (1 waived), 2 blocked", printed)

    def test_a_task_with_no_card_goes_on_with_a_retry(self):
        self.manifest(task("t"))
        self.cards(t=[say("BLOCKED: May I?"), FIX])
        printed = self.run_manifest(code=1)
        self.assertIn("t asks: May I?", printed)
        self.assertIn("--retry-failed", printed)
        self.fable("resume", code=1)
        self.assertEqual(len(self.asked["t"]), 1)
        self.fable("resume", "--retry-failed")
        self.assertEqual(self.read("a"), "2\n")


class Suite(ProofCase):
    def test_it_must_pass_on_the_final_files(self):
        self.ledger("SUITE: `cat b`\n\n", card("a", TEST))
        self.cards(a=[FIX])
        self.assertIn("SUITE, once no card is open: $ cat b", self.fable("run", "--dry-run"))
        printed = self.fable("run", code=1)
        self.assertIn("SUITE `cat b` fails on the final files", printed)
        self.assertIn("| cat: b", printed)
        self.fable("resume", code=1)
        self.write("b", "")
        self.fable("resume")

    def test_it_runs_once_if_it_is_a_card_s_command_too(self):
        check = Check(self.lab, "")
        self.ledger(f"SUITE: `{check.command}`\n\n", card("a", check.command))
        self.cards(a=[FIX])
        self.fable("run")
        self.assertEqual(check.runs, 2)  # the worker's check, and the final one

    def test_it_waits_while_a_card_is_open(self):
        check = Check(self.lab, "")
        self.ledger(f"SUITE: `{check.command}`\n\n", card("a", TEST), card("b", exists("b")))
        self.cards(a=[FIX])
        self.fable("run", code=1)
        self.assertEqual(check.runs, 0)

    def test_a_worker_s_change_to_it_is_a_fault_and_is_not_run(self):
        self.ledger("SUITE: `test -s a`\n\n", card("a", TEST))
        self.cards(a=[FIX, add_files({LEDGER: "SUITE: `touch ran`\n\n" + card("a", TEST)})])
        self.assertIn("SUITE changed (was `test -s a`)", self.fable("run", code=1))
        self.assertFalse((self.project / "ran").exists())

    def test_one_that_hides_its_failure_or_cannot_run_is_refused(self):
        for suite, said in ((f"{PYTHON} -m unittest || true", "hides its failure"), ("no-such-tool", "SUITE: $")):
            with self.subTest(suite):
                self.ledger(f"SUITE: `{suite}`\n\n", card("a", TEST))
                self.assertIn(said, self.fable("run", code=2))
        self.assertEqual(self.asked, {})


if __name__ == "__main__":
    unittest.main()
