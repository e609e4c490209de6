"""With `--isolate`, a landing disturbs nobody, and a worktree carries nothing over to the next card."""

import time
import unittest

from check_support import Check
from runner_support import RunnerCase, meet
from support import card, needs_codex, posix_only, wait_until

from fable_runner.lab.model import add_files, say, shell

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

    def test_a_reused_worktree_has_nothing_that_the_last_card_left(self):
        self.write(".gitignore", "build/\n")
        litters_a_worktree = "test -d .fable || echo litter | tee litter README"
        self.ledger(card("a", litters_a_worktree), card("b", "true", more=" -- after: a"))
        self.cards(a=[shell("mkdir build; touch build/x work")], b=[shell("seen=$(ls; cat README); echo $seen > seen")])
        self.fable("run", "--isolate")
        self.assertEqual(self.read("seen").split(), ["README", "work", "start"])


if __name__ == "__main__":
    unittest.main()
