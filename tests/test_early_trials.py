"""A card's trials run beside its check and beside each other, and come to what they would have come to alone."""

import threading
import unittest

from runner_support import RunnerCase
from support import card, needs_codex, posix_only, wait_until
from test_trials import FIXED, TrialCase

from fable_runner.lab.model import say, shell
from fable_runner.proof.company import Company, Member

FIX = shell("echo 2 > a")
TOUCH_B = shell("touch b")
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
    """The person's settings grant a folder, in which the runs can meet."""

    waives_doubts = False

    def setUp(self):
        super().setUp()
        self.notes = self.lab.root / "notes"
        self.notes.mkdir()
        table = "[sandbox_workspace_write]\n"
        granted = f"{table}writable_roots = ['{self.notes}']\n"
        self.lab.config.write_text(self.lab.config.read_text().replace(table, granted))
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


@needs_codex
@posix_only
class InTheTempFolder(RunnerCase):
    """By default, that is all that checks share."""

    waives_doubts = False

    def setUp(self):
        super().setUp()
        self.temp = self.lab.root / "tmp"
        self.write("a", "1\n")

    def run_two(self, empty_check, other_check="", other_step=TOUCH_B):
        self.write("tests/test_a.sh", empty_check)
        self.write("tests/test_b.sh", f"{other_check}\ntest -f b\n")
        self.commit()
        self.ledger(card("a", "sh tests/test_a.sh"), card("b", "sh tests/test_b.sh"))
        self.cards(a=[FIX], b=[other_step])
        self.fable("run", "--isolate", code=1)
        self.assertEqual(self.standings(), ["doubted", "verified"])

    def test_a_lock_that_another_worker_takes_does_not_reach_the_old_code(self):
        is_the_old_code = "[ -z $own ] && grep -q 1 a"
        wait = f"touch waiting; until [ -e {self.lab.root}/go ]; do sleep 0.1; done"

        def take_the_lock(request):
            wait_until(lambda: [*self.lab.home.glob("fable-mode/worktrees/*/trials/*/waiting")])
            (self.temp / "lock").mkdir()
            (self.lab.root / "go").touch()
            wait_until(lambda: self.column("comparison")["a"])
            (self.temp / "lock").rmdir()
            return TOUCH_B(request)

        lock = "until [ -z $own ] || [ ! -e $TMPDIR/lock ]; do sleep 0.1; done; test ! -e $TMPDIR/lock"
        own = 'case "$PWD" in */trials/*) ;; *) own=1 ;; esac'
        self.run_two(f"{own}\nif {is_the_old_code}; then {wait}; fi\n{lock}\n", other_step=take_the_lock)

    def test_a_trial_that_needs_the_shared_folder_waits_for_another_cards_check(self):
        first_own_run = f'cd {self.temp} || exit 1; case "$OLDPWD" in */trials/*) false ;; esac && mkdir'
        until = "until [ -e {} ]; do sleep 0.1; done".format
        hand_over = f"grep -q 2 a && ({first_own_run} checked && {until('lock')})"
        hold = f"test -f b && ({first_own_run} held && {until('checked')} && mkdir lock && sleep 3 && rmdir lock)"
        self.run_two(f"mkdir {self.temp}/lock || exit 1; rmdir {self.temp}/lock\n{hand_over}\ntrue\n", hold)

    def test_and_for_another_cards_model(self):
        lock = self.temp / "lock"
        old_code_waits = (
            f"if grep -q 1 a && [ -e {self.temp}/checked ]; then until [ -e {lock} -o -e {self.temp}/free ]"
        )
        check = f"touch {self.temp}/shared || exit 1\ngrep -q 2 a && touch {self.temp}/checked\n"
        in_a_trial = 'case "$PWD" in */trials/*) ;; *) exit 0 ;; esac'

        def hold_the_lock(request):
            wait_until((self.temp / "checked").exists)
            return shell(f"sleep 2; mkdir {lock}; sleep 3; rmdir {lock}; touch {self.temp}/free b")(request)

        fails_at_the_lock = f"{old_code_waits}; do sleep 0.1; done; test ! -e {lock}; fi"
        self.run_two(f"{check}{in_a_trial}\n{fails_at_the_lock}\n", other_step=hold_the_lock)

    def test_checks_that_need_the_shared_folder_are_still_compared(self):
        write = f"touch {self.temp}/shared 2>/dev/null || exit 1"
        self.run_two(write, write)
        self.assertIn("fails without the work", self.column("comparison")["b"])

    def test_a_slow_check_that_fails_runs_once_and_its_trials_leave_nothing(self):
        trials = f"{self.lab.home}/fable-mode/worktrees/*/trials/*/started"
        trial = "mkdir $TMPDIR/lock; touch started; sleep 600"
        own = f"echo >> $TMPDIR/runs; until ls {trials}; do sleep 0.1; done; exit 1"
        self.write(
            "tests/test_a.sh", f'grep -q 2 a || exit 1\ncase "$PWD" in */trials/*) {trial} ;; *) {own} ;; esac\n'
        )
        self.commit()
        self.ledger(card("a", "sh tests/test_a.sh"))
        self.cards(a=[FIX, say("done"), shell("echo 1 > a")])
        self.fable("run", "--isolate", code=1)
        self.assertEqual((self.temp / "runs").read_text(), "\n")
        self.assertFalse((self.temp / "lock").exists())


class Turns(unittest.TestCase):
    def test_a_trial_is_alone_only_once_the_others_have_ended_and_keeps_none_back_till_then(self):
        waits = threading.Event()
        company = Company(waits.set)
        order = []

        def trial():
            with company.without(Member.CHECK, Member.MODEL):
                order.append("trial")

        thread = threading.Thread(target=trial)
        with company.joined(Member.MODEL):
            thread.start()
            waits.wait()
            with company.joined(Member.CHECK):
                order.append("check")
        thread.join()
        self.assertEqual(order, ["check", "trial"])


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
        self.assertIn("passes without the work", self.verify("1"))


if __name__ == "__main__":
    unittest.main()
