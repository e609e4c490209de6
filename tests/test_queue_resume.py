"""A run that stops with several cards in the merge queue loses none of them, and asks no model twice."""

import signal
import unittest

from runner_support import Gate, RunnerCase, meet
from support import card, needs_codex, posix_only, wait_until

from fable_runner.lab.model import add_files, say, shell

NAMES = "abc"
# The first run on a merge of the cards waits, unless the test has let it go.
CHECK = """\
if [ $(ls a b c 2>/dev/null | wc -l) -gt 1 ]; then
    touch {temp}/merged
    until [ -e {root}/go ]; do sleep 0.1; done
fi
test -f $1
"""


@needs_codex
@posix_only
class Waiting(RunnerCase):
    def setUp(self):
        super().setUp()
        self.temp = self.lab.root / "tmp"
        self.write("check.sh", CHECK.format(temp=self.temp, root=self.lab.root))
        self.commit()
        self.branch = self.git("branch", "--show-current").strip()
        self.reading = Gate()
        self.addCleanup(self.reading.opened.set)
        self.addCleanup(self.let_checks_go)

    def let_checks_go(self):
        (self.lab.root / "go").touch()

    def start_behind_a_reader(self, *flags, **steps):
        """Nothing lands while it reads."""
        together = meet(len(NAMES) + 1)
        steps = {name: [add_files({name: ""})] for name in NAMES} | steps
        workers = {name: [together(first), *rest] for name, (first, *rest) in steps.items()}
        self.cards(**workers, reader=[together(self.reading)])
        reader = card("reader", "true", more=" -- role: explorer")
        self.ledger(*(card(name, f"sh check.sh {name}") for name in NAMES), reader)
        runner = self.start("run", "--isolate", *flags)
        self.reading.wait()
        wait_until(lambda: {self.phases()[name] for name in NAMES} == {"landing"})
        return runner

    def start_until_a_merge_is_checked(self, *flags):
        runner = self.start_behind_a_reader(*flags)
        self.reading.opened.set()
        wait_until((self.temp / "merged").exists)
        return runner

    def assert_ends_as(self, runner, status):
        self.assertEqual(runner.wait(60), 1)
        self.assertNotIn("Traceback", runner.stdout.read())
        self.assertEqual(self.latest()["status"], status)

    def switch_back(self):
        self.git("switch", "-q", self.branch)
        self.git("branch", "-d", "other")

    def landed(self):
        return [name for name in NAMES if (self.project / name).exists()]

    def assert_resumes(self, requests=(2, 2, 2)):
        self.let_checks_go()
        self.fable("resume")
        self.assertEqual(self.landed(), list(NAMES))
        self.assertEqual(self.standings(), ["verified"] * 4)
        self.assertEqual(sorted(len(self.asked[name]) for name in NAMES), list(requests))
        self.assert_tidy()

    def test_ctrl_c_before_any_has_landed(self):
        runner = self.start_behind_a_reader()
        runner.send_signal(signal.SIGINT)
        self.assert_ends_as(runner, "interrupted")
        self.assertEqual(self.landed(), [])
        self.write("README", "the person's\n")
        self.assert_resumes()
        self.assertEqual(self.read("README"), "the person's\n")

    def test_ctrl_c_while_a_merge_is_checked(self):
        runner = self.start_until_a_merge_is_checked("--commit")
        runner.send_signal(signal.SIGINT)
        self.assert_ends_as(runner, "interrupted")
        self.assertLess(len(self.landed()), 2)
        self.assert_resumes()
        self.assertEqual(sorted(self.git("log", "-3", "--format=%s").splitlines()), ["Card a", "Card b", "Card c"])

    def test_of_two_that_conflict_one_is_sent_back_after_the_resume(self):
        def writer(name):
            return [shell(f"touch {name}; echo {name} > README"), say("done"), shell("echo both > README")]

        runner = self.start_behind_a_reader(a=writer("a"), b=writer("b"))
        runner.send_signal(signal.SIGINT)
        self.assert_ends_as(runner, "interrupted")
        self.assert_resumes(requests=(2, 2, 4))
        self.assertEqual(self.read("README"), "both\n")

    def test_a_card_that_is_stopped_as_it_is_sent_back_is_still_told_why(self):
        def beside_the_person(request):
            self.write("README", "the person\n")
            return shell("touch a; echo a > README")(request)

        def repair(request):
            return (shell("echo both > README") if "README" in request.texts[-1] else say("done"))(request)

        self.ledger(card("a", "test -f a"))
        self.cards(a=[beside_the_person, say("done"), repair])
        self.killed_at(r"subprocess.Popen .*'resume'", "run", "--isolate")
        self.fable("resume")
        self.assertEqual(self.read("README"), "both\n")

    def test_a_switch_before_any_has_landed(self):
        runner = self.start_behind_a_reader()
        self.git("switch", "-qc", "other")
        self.let_checks_go()
        self.reading.opened.set()
        self.assert_ends_as(runner, "stopped")
        self.assertIn("switch back", self.fable("resume", code=1))
        self.assertEqual(self.landed(), [])
        self.switch_back()
        self.assert_resumes()

    def test_a_switch_while_a_merge_is_checked(self):
        runner = self.start_until_a_merge_is_checked()
        self.git("switch", "-qc", "other")
        self.let_checks_go()
        self.assert_ends_as(runner, "stopped")
        self.assertLess(len(self.landed()), 2)
        self.switch_back()
        self.assert_resumes()


if __name__ == "__main__":
    unittest.main()
