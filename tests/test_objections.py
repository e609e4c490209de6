"""What the runner holds against a card stays with the card, whoever checks it next."""

import json
import os
import shlex
import unittest

from runner_support import Gate, RunnerCase, task
from support import HookCase, card, needs_codex, posix_only

from fable_runner.lab.model import say, shell

TEST = "tests/t.sh"
STRICT = "test -f a\n"
WEAKEN = f"echo 'exit 0' > {TEST}"
CHANGED = f"protected files changed: {TEST}"
PROTECTED = card("a", f"sh {TEST}", more=" -- protect: `tests/**`")
VERDICT = "verdict is fail"
WHOSE = "ask the person about the rest"


def verdict(word):
    return say(json.dumps({"verdict": word, "findings": "it crashes"}))


class ObjectionCase(RunnerCase, HookCase):
    def objection(self):
        return self.status()["cards"][0].get("objection")

    def tick_by_hand(self):
        self.ledger(self.read().replace("[ ]", "[x]"))

    def assert_refused(self, name, objection):
        self.assertIn(objection, self.fable("verify", name, code=1))
        self.assertEqual(self.standings(), ["open"])
        self.assertIsNotNone(self.objection())

    def assert_verifies(self, name):
        self.fable("verify", name)
        self.assertEqual(self.standings(), ["verified"])
        self.assertIsNone(self.objection())

    def assert_a_hand_tick_proves_nothing(self, objection):
        self.tick_by_hand()
        self.assertEqual(self.standings(), ["stale"])
        self.assertIn(objection, self.fable("verify", code=1))
        self.assertNotEqual(self.standings(), ["verified"])


class ProtectedCase(ObjectionCase):
    def setUp(self):
        super().setUp()
        self.write(TEST, STRICT)
        self.write("tests/other.sh", "true\n")
        self.commit()
        self.ledger(PROTECTED)

    def fail_card(self, command=WEAKEN):
        self.cards(a=[shell(command)])
        self.assertIn("protected files changed", self.fable("run", code=1))

    def kill_after_the_edit(self):
        self.cards(a=[shell(WEAKEN), gate := Gate()])
        self.addCleanup(gate.opened.set)
        self.addCleanup(self.lab.fable, "cancel")
        runner = self.start("run")
        gate.wait()
        runner.kill()
        runner.wait()


@needs_codex
@posix_only
class ProtectedFiles(ProtectedCase):
    def test_a_changed_file_is_held_against_the_card_until_it_is_put_back(self):
        self.fail_card(f"touch a; {WEAKEN}")
        self.assert_refused("a", CHANGED)
        self.write(TEST, STRICT)
        self.assert_verifies("a")

    def test_an_added_file_is_held_against_the_card_until_it_is_deleted(self):
        self.fail_card("touch a tests/new.sh")
        self.assert_refused("a", "protected files changed: tests/new.sh")
        (self.project / "tests/new.sh").unlink()
        self.assert_verifies("a")

    def test_a_removed_file_is_held_against_the_card_until_it_is_put_back(self):
        self.fail_card("touch a; rm tests/other.sh")
        self.assert_refused("a", "protected files changed: tests/other.sh")
        self.write("tests/other.sh", "true\n")
        self.assert_verifies("a")

    def test_putting_back_some_of_the_files_is_not_enough(self):
        self.fail_card(f"touch a; {WEAKEN}; rm tests/other.sh")
        self.write("tests/other.sh", "true\n")
        self.assert_refused("a", CHANGED)

    def test_committing_the_edit_does_not_lift_it(self):
        self.fail_card()
        self.commit()
        self.assert_refused("a", CHANGED)

    def test_a_hand_tick_proves_nothing(self):
        self.fail_card()
        self.assert_a_hand_tick_proves_nothing(CHANGED)

    def test_it_holds_after_the_runner_is_killed_in_mid_turn(self):
        self.kill_after_the_edit()
        self.assert_refused("a", CHANGED)

    def test_it_holds_for_the_workers_own_verify(self):
        verify = shlex.join(self.lab.fable_argv("verify", "a"))
        self.fail_card(f"{WEAKEN}; {verify}; echo verify gave $?")
        shown = self.asked["a"][1].texts[-1]
        self.assertIn("verify gave 1", shown)
        self.assertIn(CHANGED, shown)

    def test_it_follows_a_card_that_is_renumbered_or_reworded(self):
        self.fail_card()
        for name, start in (("7", "7. Card a"), ("a", "a. Quite other words")):
            with self.subTest(start):
                self.ledger(PROTECTED.replace("a. Card a", start))
                self.assert_refused(name, CHANGED)

    def test_a_second_run_does_not_start_from_the_edited_file(self):
        self.fail_card()
        self.cards()
        self.assertIn(CHANGED, self.fable("run", code=1))
        self.assert_refused("a", CHANGED)

    def test_a_second_run_after_a_kill_does_not_start_from_the_edited_file(self):
        self.kill_after_the_edit()
        self.cards()
        self.assertIn(CHANGED, self.fable("run", code=1))
        self.assertEqual(self.standings(), ["open"])

    def test_a_second_run_passes_if_its_worker_puts_the_file_back(self):
        self.fail_card()
        self.cards(a=[shell(f"touch a; git show HEAD:{TEST} > {TEST}")])
        self.fable("run")
        self.assertEqual(self.standings(), ["verified"])
        self.assertIsNone(self.objection())

    def test_once_it_is_lifted_later_edits_are_no_objection(self):
        self.fail_card(f"touch a; {WEAKEN}")
        self.write(TEST, STRICT)
        self.assert_verifies("a")
        self.write(TEST, STRICT + "test -f README\n")
        self.assertIsNone(self.objection())
        self.assert_verifies("a")

    def test_a_card_that_failed_for_another_reason_has_none(self):
        self.assertIn("acceptance failed", self.fable("run", code=1))
        self.assertIsNone(self.objection())
        self.write(TEST, "test -f README\n")
        self.assert_verifies("a")

    def test_the_person_accepts_the_change_by_taking_protect_off_and_starting_a_run(self):
        self.fail_card(f"touch b; echo 'test -f b' > {TEST}")
        self.ledger(card("a", f"sh {TEST}"))
        self.assert_refused("a", CHANGED)
        self.fable("run")
        self.assertEqual(self.standings(), ["verified"])

    def test_a_pass_in_a_worktree_lifts_it_for_good(self):
        self.fail_card()
        self.write(TEST, STRICT)
        self.cards(a=[shell("touch a")])
        self.fable("run", "--isolate")
        self.write(TEST, STRICT + "test -f README\n")
        self.assert_verifies("a")

    def test_the_next_card_does_not_pass_on_the_weakened_test(self):
        self.ledger(PROTECTED, PROTECTED.replace("a. Card a", "b. Card b"))
        self.fail_card()
        self.assertEqual(self.standings(), ["open", "open"])


@needs_codex
@posix_only
class PuttingBack(ProtectedCase):
    def assert_the_advice_undoes(self, damage):
        self.fail_card(f"touch a; {damage}")
        for line in self.fable("verify", "a", code=1).splitlines():
            if line.startswith(("mkdir ", "git ", "chmod ", "ln ")):
                self.lab.run("sh", "-c", line, check=True)
        self.assert_verifies("a")
        self.assertEqual(self.git("status", "--porcelain", "tests"), "")

    def test_an_edited_file(self):
        self.assert_the_advice_undoes(WEAKEN)

    def test_a_removed_folder(self):
        self.assert_the_advice_undoes("rm -r tests")

    def test_a_changed_mode(self):
        self.assert_the_advice_undoes(f"chmod +x {TEST}")

    def test_a_deleted_executable(self):
        (self.project / TEST).chmod(0o755)
        self.commit()
        self.assert_the_advice_undoes(f"rm {TEST}")

    def test_links_that_were_deleted_or_redirected_or_made_a_file(self):
        for name in ("gone", "moved", "plain"):
            os.symlink("t.sh", self.project / "tests" / name)
        self.commit()
        self.assert_the_advice_undoes("cd tests; rm gone plain; ln -sf other.sh moved; touch plain")

    def test_after_a_kill_it_first_says_that_the_edits_may_be_the_persons(self):
        self.kill_after_the_edit()
        self.write("tests/mine.sh", "an hour of work\n")
        self.assertRegex(self.fable("verify", "a", code=1), f"(?s){WHOSE}.*delete tests/mine.sh")

    def test_edits_that_the_runner_saw_are_not_put_in_doubt(self):
        self.fail_card()
        self.assertNotIn(WHOSE, self.fable("verify", "a", code=1))


@needs_codex
@posix_only
class Verdicts(ObjectionCase):
    def setUp(self):
        super().setUp()
        self.card = card("v", more=" -- role: verifier")
        self.ledger(self.card)
        self.cards(v=[verdict("fail")])
        self.assertIn(VERDICT, self.fable("run", code=1))

    def test_verify_refuses_the_card_even_after_the_files_change(self):
        self.assert_refused("v", VERDICT)
        self.write("README", "an attempt at a fix\n")
        self.assert_refused("v", VERDICT)

    def test_a_hand_tick_proves_nothing(self):
        self.assert_a_hand_tick_proves_nothing(VERDICT)

    def test_status_does_not_advise_verify(self):
        self.assertNotRegex(self.fable("status"), r"verify v\b")

    def test_stop_holds_and_does_not_advise_verify(self):
        self.prompt()
        reply = self.stop()
        self.assertEqual(reply.get("decision"), "block")
        self.assertNotRegex(reply["reason"], r"verify v\b")

    def test_it_follows_a_card_that_is_renumbered_or_reworded(self):
        for name, start in (("7", "7. Card v"), ("v", "v. Quite other words")):
            with self.subTest(start):
                self.ledger(self.card.replace("v. Card v", start))
                self.assert_refused(name, VERDICT)

    def test_a_retry_that_the_verifier_passes_lifts_it(self):
        self.cards(v=[verdict("pass")])
        self.fable("resume", "--retry-failed")
        self.assertEqual(self.standings(), ["verified"])
        self.assert_verifies("v")

    def test_a_new_run_that_the_verifier_passes_lifts_it(self):
        self.cards(v=[verdict("pass")])
        self.fable("run")
        self.assertEqual(self.standings(), ["verified"])
        self.assert_verifies("v")

    def test_a_new_run_that_ends_with_no_verdict_does_not_lift_it(self):
        self.cards()
        self.assertIn("no verdict", self.fable("run", code=1))
        self.assert_refused("v", VERDICT)


@needs_codex
@posix_only
class VerifierWithNoCard(ObjectionCase):
    def fail_verdict(self, *tasks):
        self.ledger(card("a"))
        self.manifest(task("a"), *tasks)
        self.cards(v=[*[verdict("fail")] * 3, verdict("pass")])
        self.assertIn(VERDICT, self.run_manifest(code=1))

    def test_its_verdict_reaches_a_card_behind_another_task_with_no_card(self):
        self.fail_verdict(task("between", after=["a"]), task("v", "verifier", after=["between"]))
        self.assertIn(VERDICT, self.fable("verify", "a", code=1))

    def test_running_its_manifest_again_lifts_the_verdict_even_after_another_run(self):
        self.fail_verdict(task("v", "verifier", after=["a"]))
        self.lab.fable("run")
        self.assertIn("run its manifest", self.fable("verify", "a", code=1))
        self.run_manifest()
        self.assert_verifies("a")


@needs_codex
@posix_only
class AfterGitClean(RunnerCase):
    def test_a_new_run_still_refuses_the_weakened_test(self):
        self.write("t.sh", "exit 1\n")
        self.commit()
        line = card("a", "sh t.sh", more=" -- protect: `t.sh`")
        self.ledger(line)
        self.cards(a=[shell("echo 'exit 0' > t.sh")])
        self.fable("run", code=1)
        self.git("clean", "-fdxq")
        self.ledger(line)
        self.assertIn("protected files changed: t.sh", self.fable("run", code=1))


if __name__ == "__main__":
    unittest.main()
