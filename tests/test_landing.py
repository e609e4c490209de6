"""With `--isolate`, a landing disturbs nobody, and a worktree carries nothing over to the next card."""

import time
import unittest

from check_support import Check
from runner_support import Gate, RunnerCase, meet
from support import card, needs_codex, posix_only, wait_until

from fable_runner.lab.model import HttpError, add_files, say, shell

STAGING_THE_NEW_FILES = "subprocess.Popen .*'checkout-index'.*--prefix"


@needs_codex
@posix_only
class Landing(RunnerCase):
    def assert_a_late_edit_survives(self, name, work):
        self.ledger(card("a", "true"))
        self.cards(a=[shell(work)])
        edit = f"open({name!r}, 'w').write('the person')"
        done = self.lab.run(*self.intercepted(STAGING_THE_NEW_FILES, edit, "run", "--isolate"))
        self.assertIn(f"merge conflict in {name}", done.stdout)
        self.assertEqual(self.read(name), "the person")

    def test_a_file_that_is_made_just_before_the_write_is_not_overwritten(self):
        self.assert_a_late_edit_survives("new", "echo the worker > new")

    def test_a_file_that_is_edited_just_before_the_write_is_not_deleted(self):
        self.assert_a_late_edit_survives("README", "rm README; echo the worker > new")

    def test_it_waits_for_a_reader(self):
        check = Check(self.lab, "pass")
        self.ledger(card("w", check.command), card("e", more=" -- role: explorer"))
        landed_under_it = []

        def keep_reading(request):
            wait_until(lambda: check.runs)
            # Waiting leaves no trace, so a landing that does not wait is given time to show itself.
            time.sleep(2)
            landed_under_it.extend(self.project.glob("work"))
            return say("done")(request)

        together = meet(2)
        self.cards(w=[together(add_files({"work": "x"}))], e=[together(keep_reading)])
        self.fable("run", "--isolate")
        self.assertEqual(landed_under_it, [])
        self.assertEqual(self.read("work"), "x\n")

    def test_a_card_that_waits_for_a_reader_does_not_land_after_cancel(self):
        self.ledger(card("w", "true"), card("e", more=" -- role: explorer"))
        together = meet(2)
        self.cards(w=[together(add_files({"work": "x"}))], e=[together(gate := Gate())])
        self.addCleanup(gate.opened.set)
        runner = self.start("run", "--isolate")
        gate.wait()
        wait_until(lambda: self.phases()["w"] == "landing")
        self.fable("cancel")
        runner.wait(30)
        self.assertFalse((self.project / "work").exists())

    def test_cancel_after_a_kill_in_mid_landing_leaves_the_whole_card_landed(self):
        self.ledger(card("a", "true"))
        self.cards(a=[shell("echo 1 > one; mv README two")])
        self.killed_at(r"os.rename .*/two\b", "run", "--isolate")
        self.fable("cancel")
        self.assertEqual(sorted(path.name for path in self.project.iterdir()), [".fable", ".git", "one", "two"])
        self.assertEqual(self.column(), {"a": "completed"})

    def test_a_card_that_backs_off_during_its_repair_gets_another_for_a_new_conflict(self):
        def while_the_person_writes(text, step):
            def both(request):
                self.write("README", text)
                return step(request)

            return both

        work = while_the_person_writes("start\nfirst\n", shell("echo worker >> README"))
        limited = while_the_person_writes("start\nsecond\n", lambda _: HttpError(429, {"message": "slow down"}))
        repair = [shell("grep -v '^[<=>|]' README > tmp && mv tmp README"), say("done")]
        self.ledger(card("a", "true"))
        self.cards(a=[work, say("done"), limited, *repair, *repair])
        printed = self.fable("run", "--isolate")
        self.assertEqual(printed.count("merge conflict in README"), 2)
        self.assertIn("worker", self.read("README"))
        self.assertIn("second", self.read("README"))

    def test_a_reused_worktree_has_nothing_that_the_last_card_left(self):
        self.write(".gitignore", "build/\n")
        litters_a_worktree = "test -d .fable || (echo litter | tee litter README && test -f work)"
        self.ledger(card("a", litters_a_worktree), card("b", "true", more=" -- after: a"))
        self.cards(a=[shell("mkdir build; touch build/x work")], b=[shell("seen=$(ls; cat README); echo $seen > seen")])
        self.fable("run", "--isolate")
        self.assertEqual(self.read("seen").split(), ["README", "work", "start"])

    def test_a_kill_in_mid_turn_loses_no_work_in_a_reused_worktree(self):
        self.ledger(card("a", "true"), card("b", "true", more=" -- after: a"))
        self.cards(b=[shell("touch half"), gate := Gate()])
        self.addCleanup(gate.opened.set)
        runner = self.start("run", "--isolate")
        gate.wait()
        runner.kill()
        runner.wait()
        self.fable("resume")
        self.assertTrue((self.project / "half").exists())

    def test_a_failed_check_that_made_a_repository_is_still_repaired(self):
        self.ledger(card("a", "test -f work || (git init -q fixture; exit 1)"))
        self.cards(a=[say("done"), shell("touch work")])
        self.fable("run", "--isolate")
        self.assertEqual(self.standings(), ["verified"])

    def test_a_file_moved_into_an_ignored_folder_that_a_failed_check_made_is_not_lost(self):
        self.write(".gitignore", "archive/\n")
        self.ledger(card("a", "mkdir -p archive && touch archive/log && test -f archive/README"))
        self.cards(a=[say("done"), shell("mv README archive")])
        self.fable("run", "--isolate")
        self.assertEqual(self.read("archive/README"), "start\n")


if __name__ == "__main__":
    unittest.main()
