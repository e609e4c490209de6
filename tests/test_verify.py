import json
import os
import signal
import unittest

from support import FAIL, LEDGER, PASS, PYTHON, ProjectCase, card, exists, needs_git, posix_only, python, wait_until

from fable_runner.system.lock import is_held

# Holds a lock for as long as it lives, in a session of its own, after its parent has gone.
DAEMON = """
import os, subprocess, sys, time
sys.path.insert(0, {root!r})
from fable_runner.system.lock import Lock, is_held
if sys.argv[1] == "child":
    with Lock("alive", 9):
        time.sleep(60)
subprocess.Popen([sys.executable, __file__, "child"], start_new_session=True)
while not is_held("alive"):
    time.sleep(0.01)
open("started", "w")
time.sleep(int(sys.argv[1]))
"""


def append(name):
    return python(f"open('{name}','a').write('x')")


class Verify(ProjectCase):
    def test_success_ticks_one_line_and_stores_a_receipt(self):
        before = "\ufeff# Round\r\n* [] 1. A — 验收：`{}` <!-- note\r\nmore -->\r\n- [ ] 2. B  \r\n".format(
            python("print(6*7)")
        )
        self.ledger(before)
        self.write("sub/file", "")
        self.assertIn("42", self.fable("verify", "1", cwd=self.project / "sub"))
        self.fable("verify", "1")
        (receipt,) = json.loads(self.read(".fable/receipts.json"))["receipts"]
        self.assertEqual((receipt["exit_code"], len(receipt["fingerprint"])), (0, 64))
        evidence = self.read().partition("` ")[2].partition(" <!--")[0]
        self.assertRegex(evidence, r"^-- evidence: exit 0 at \S+ \(fable verify\)$")
        self.assertEqual(self.read(), before.replace("[]", "[x]").replace(" <!--", f" {evidence} <!--"))
        self.assertEqual(self.read(".fable/.gitignore"), "*\n")
        self.assertEqual(self.status()["cards"][0]["evidence"], evidence.removeprefix("-- evidence: "))

    def test_failure_leaves_open_or_reopens(self):
        self.write("a", "")
        self.ledger(card(1, exists("a")), card(2, FAIL))
        self.assertIn("FAILED card 2: exit 3", self.fable("verify", "1", "2", code=1))
        self.assertEqual(self.standings(), ["verified", "open"])
        (self.project / "a").unlink()
        self.fable("verify", code=1)
        self.assertEqual(self.read(), card(1, exists("a")) + card(2, FAIL))

    def test_an_acceptance_on_two_lines_survives_its_tick(self):
        self.write("a", "")
        self.ledger(card(1, more=" and"), f"  `{exists('a')}`\n")
        self.fable("verify", "1")
        (self.project / "a").unlink()
        self.fable("verify", code=1)
        self.assertEqual(self.standings(), ["open"])

    @posix_only
    @unittest.skipUnless(os.path.exists("/bin/bash"), "needs Bash")
    def test_a_command_means_what_it_does_in_bash(self):
        self.write("env.sh", "A=1\n")
        self.ledger(card(1, f"{FAIL} &>/dev/null"), card(2, "source env.sh && [[ $A == 1 ]]"))
        self.fable("verify", "1", "2", code=1)
        self.assertEqual(self.standings(), ["open", "verified"])

    @posix_only
    def test_a_ledger_that_is_a_link_into_the_project(self):
        self.write("TODO.md", card(1))
        (self.project / ".fable").mkdir()
        (self.project / LEDGER).symlink_to("../TODO.md")
        self.fable("verify", "1")
        self.assertEqual((self.standings(), (self.project / LEDGER).is_symlink()), (["verified"], True))

    def test_every_standing(self):
        others = "- [x] a -- evidence: saw 4\n- [ ] b\n- [~] c -- deferred: later\n- [?] d -- blocked: who?\n"
        self.ledger(card(1), card(2, FAIL, "x"), others)
        self.fable("verify", "1")
        self.assertEqual(self.standings(), ["verified", "stale", "self-reported", "open", "deferred", "blocked"])
        self.ledger(self.read().replace(PASS, PASS + " " + "x"))
        self.assertEqual(self.standings()[0], "stale")

    def test_cards_that_share_a_command_share_one_run(self):
        command = append("../runs")
        self.ledger(card(1, command), card(2, command))
        self.fable("verify", "1", "2")
        self.assertEqual(self.read("../runs"), "x")

    def test_one_call_is_enough_when_checks_write_files(self):
        self.ledger(card(1, append("one")), card(2, append("two"), "x"), card(3, append("two"), "x"))
        self.fable("verify", "1")
        self.fable("verify")
        self.assertEqual(self.standings(), ["verified"] * 3)
        self.assertIn("No ticked card needs checking", self.fable("verify"))

    @needs_git
    def test_a_check_that_breaks_an_earlier_one_is_caught(self):
        self.lab.init_git()
        self.write("a", "")
        self.commit()
        self.ledger(card(1, exists("a")), card(2, python("import pathlib;pathlib.Path('a').unlink(True)")))
        self.fable("verify", "1", "2", code=1)
        self.assertEqual(self.standings(), ["open", "verified"])

    @unittest.skipIf("WINEPREFIX" in os.environ, "Wine 8's CMD runs both sides of && and || whatever their exit codes")
    def test_one_command_cannot_hide_the_failure_of_another(self):
        self.ledger(card(1, f"{FAIL}` and `{FAIL} || {PASS}"))
        self.fable("verify", "1", code=1)

    def test_a_card_that_may_be_misread_is_never_run(self):
        self.ledger(card(1, append("ran"), "x", " prints `x`"))
        self.assertIn("several", self.fable("verify", code=1))
        self.assertFalse((self.project / "ran").exists())

    def test_twenty_at_once_lose_no_tick(self):
        self.ledger(*(card(n, python(f"print({n})")) for n in range(20)))
        for process in [self.start("verify", str(n)) for n in range(20)]:
            self.assertEqual(process.wait(), 0, process.stdout.read())
        self.assertEqual(self.standings(), ["verified"] * 20)

    def test_a_card_changed_during_its_check_is_not_ticked(self):
        self.write("swap.py", f"open({LEDGER!r}, 'w').write({card(1, FAIL)!r})")
        self.ledger(card(1, f"{PYTHON} swap.py"))
        self.assertIn("changed while its check ran", self.fable("verify", "1", code=1))
        self.assertEqual(self.standings(), ["open"])

    def test_bad_requests_run_nothing(self):
        self.ledger(card(1, append("ran")), "- [ ] 2. prose\n", card(3), card(3))
        for name, cause in (("9", "no card 9"), ("2", ":2: card 2 has no command"), ("3", "shares its id")):
            self.assertIn(cause, self.fable("verify", "1", name, code=2))
        self.assertFalse((self.project / "ran").exists())

    def test_a_damaged_receipt_file_proves_nothing_and_is_replaced(self):
        self.ledger(card(1, mark="x"))
        self.write(".fable/receipts.json", '{"version": 1, "rec')
        self.assertEqual(self.standings(), ["stale"])
        self.fable("verify")
        self.assertEqual(self.standings(), ["verified"])

    def test_unruly_output(self):
        code = "import sys;sys.stdin.read();sys.stdout.buffer.write(bytes([255,27,7,10])*2000000+b'the end')"
        self.ledger(card(1, python(code)))
        printed = self.fable("verify", "1")
        self.assertRegex(printed, r"(?s)bytes left out.*the end\nPASSED")
        self.assertLess(len(printed), 10_000)
        self.assertNotIn("\x1b", printed)

    @needs_git
    def test_committing_keeps_a_receipt_fresh(self):
        self.lab.init_git()
        self.write("a", "1")
        self.ledger(card(1))
        self.fable("verify", "1")
        self.commit()
        self.assertEqual((self.standings(), self.git("ls-files")), (["verified"], "a\n"))
        self.write("untracked", "")
        self.assertEqual(self.standings(), ["stale"])


class NothingIsLeftBehind(ProjectCase):
    def arm(self, seconds):
        self.write("daemon.py", DAEMON.format(root=self.lab.skill))
        self.ledger(card(1, f"{PYTHON} daemon.py {seconds}"))

    def assert_all_ended(self):
        self.assertTrue((self.project / "started").exists())
        wait_until(lambda: not is_held(str(self.project / "alive")), 5)

    def test_after_success(self):
        self.arm(0)
        self.fable("verify", "1")
        self.assert_all_ended()

    def test_after_a_timeout(self):
        self.arm(60)
        self.assertIn("timed out after 3 s", self.fable("verify", "1", "--timeout", "3", code=1))
        self.assert_all_ended()

    @posix_only
    def test_after_a_signal(self):
        self.arm(60)
        process = self.start("verify", "1")
        wait_until((self.project / "started").exists)
        process.send_signal(signal.SIGTERM)
        self.assertEqual((process.wait(30), self.standings()), (1, ["open"]))
        self.assert_all_ended()


if __name__ == "__main__":
    unittest.main()
