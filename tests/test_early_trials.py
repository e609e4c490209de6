"""A card's trials run beside its check and beside each other, and come to what they would have come to alone."""

import unittest

from runner_support import RunnerCase
from support import card, needs_codex, posix_only
from test_trials import FIXED, TrialCase

from fable_runner.lab.model import say, shell

FIX = shell("echo 2 > a")
# Each run notes where it is. One in the rehearsal, before the model has begun, does nothing.
PROLOGUE = """\
notes={notes}
[ -e $notes/begun ] || exit 1
case "$PWD" in */trials/*) place=trial ;; *) place=own ;; esac
echo $place >> $notes/runs
await() {{ for _ in $(seq 300); do [ $(grep -c "$1" $notes/runs) -ge $2 ] && return; sleep 0.1; done; exit 9; }}
"""


@needs_codex
@posix_only
class InARun(RunnerCase):
    waives_doubts = False

    def setUp(self):
        super().setUp()
        self.notes = self.lab.root / "tmp"
        self.write("a", "1\n")
        self.ledger(card("a", "sh tests/test_a.sh"))

    def work(self, check, *steps):
        self.write("tests/test_a.sh", PROLOGUE.format(notes=self.notes) + check)
        self.commit()
        self.cards(a=[shell(f"touch {self.notes}/begun"), *steps])

    def runs(self, place):
        return (self.notes / "runs").read_text().split().count(place)

    def assert_shown(self):
        self.assertIn("fails without the work", self.column("comparison")["a"])

    def test_in_place_the_check_and_both_trials_meet(self):
        self.work("await trial 2; grep -q 2 a\n", FIX)
        self.fable("run")
        self.assert_shown()
        self.assertEqual(self.runs("trial"), 2)

    def test_a_check_that_fails_only_in_company_is_not_taken_to_show_the_work(self):
        lock = "mkdir $notes/lock || { echo lost >> $notes/runs; exit 1; }\n"
        until_a_trial_has_lost = "if [ $place = own ]; then await lost 1; fi\n"
        self.work(lock + until_a_trial_has_lost + "rmdir $notes/lock\n", FIX)
        self.fable("run", "--isolate", code=1)
        self.assertIn("passes without the work", self.column("comparison")["a"])

    def test_its_own_pass_is_no_control_if_it_had_a_file_that_a_copy_lacks(self):
        self.write(".gitignore", "local\n")
        self.work("test -e local\n", shell("touch local; echo 2 > a"))
        self.fable("run", "--isolate")
        self.assertIn("fails even with the work", self.column("comparison")["a"])

    def test_nor_for_a_doubt_that_rests_on_a_failure(self):
        self.work("grep -q 2 a && test $place = own\n", shell("echo 2 > a; echo '# more' >> tests/test_a.sh"))
        self.fable("run", "--isolate")
        self.assertIn("fails even with the work", self.column("comparison")["a"])

    def test_a_check_that_a_trial_got_in_the_way_of_runs_again_alone(self):
        first_trial_hangs = "if [ $place = trial ] && mkdir $notes/hung; then sleep 600; fi\n"
        first_check_fails = (
            "if [ $place = own ] && mkdir $notes/met; then until [ -e $notes/hung ]; do sleep 0.1; done; exit 1; fi\n"
        )
        self.work(first_trial_hangs + first_check_fails + "grep -q 2 a\n", FIX)
        printed = self.fable("run", "--isolate")
        self.assertEqual(self.column("attempts"), {"a": 1})
        self.assert_shown()
        self.assertIn("failed beside its trials and passed alone", printed)

    def test_a_pass_in_company_makes_no_doubt(self):
        old_code_passes_once = "if grep -q 1 a && mkdir $notes/passed; then exit 0; fi\n"
        self.work(old_code_passes_once + "await trial 2; grep -q 2 a\n", FIX)
        self.fable("run", "--isolate")
        self.assertEqual(self.column("attempts"), {"a": 1})
        self.assert_shown()

    def test_old_code_that_hangs_is_cut_short(self):
        self.work("await trial 2; grep -q 2 a || sleep 600\n", FIX)
        self.fable("run")
        self.assert_shown()
        self.assertEqual(self.runs("trial"), 2)

    def test_no_work_starts_no_trial(self):
        self.work("sleep 0.7\n", say("WAIVER: it was there"))
        self.fable("run", "--isolate")
        self.assertEqual(self.runs("trial"), 0)


class InVerify(TrialCase):
    def test_the_trials_of_a_slow_check_meet(self):
        meet = f"echo >> {self.runs}; until [ $(wc -l < {self.runs}) -ge 3 ]; do sleep 0.1; done"
        self.write("tests/meet.sh", f"if [ -d .git ]; then sleep 0.6; else {meet}; fi\n")
        self.commit()
        self.begin("sh tests/meet.sh && grep -q max limits.py")
        self.write("limits.py", FIXED)
        self.assertIn("fails without the work", self.verify("1"))
        self.assertEqual(self.runs.read_text(), "\n\n\n")

    def test_a_trial_that_fails_only_in_company_does_not_show_the_work(self):
        lock = f"{self.runs}.lock"
        lost = f"echo >> {self.runs}; exit 1"
        wait = f"if [ -d .git ]; then sleep 0.6; else until [ -s {self.runs} ]; do sleep 0.1; done; fi"
        self.write("tests/lock.sh", f"mkdir {lock} || {{ {lost}; }}\n{wait}\nrmdir {lock}\n")
        self.commit()
        self.begin("sh tests/lock.sh")
        self.write("limits.py", FIXED)
        # A trial that is cut short may leave the lock behind, and then nothing can be compared.
        self.assertRegex(self.verify("1"), "passes without the work|not compared: .*fails even with the work")


if __name__ == "__main__":
    unittest.main()
