"""`verify` asks whether a check shows its card's work. The turn begins in the hook, and the sandbox is the real one."""

import os
import socket
import unittest

from support import CODEX, PYTHON, HookCase, needs_codex, needs_git, posix_only, python
from toolchain_support import GO, require

BUGGY = "def clamp(value):\n    return min(value, 9)\n"
FIXED = "def clamp(value):\n    return max(0, min(value, 9))\n"
HEAD = "import unittest\nfrom limits import clamp\n\nclass Limits(unittest.TestCase):\n"
HIGH = "    def test_high(self):\n        self.assertEqual(clamp(50), 9)\n"
LOW = "    def test_low(self):\n        self.assertEqual(clamp(-5), 0)\n"
TESTS = "tests/test_limits.py"
ALL = f"{PYTHON} -m unittest"


@needs_codex
@needs_git
@posix_only
class TrialCase(HookCase):
    def setUp(self):
        super().setUp()
        self.lab.init_git()
        self.write(".gitignore", "__pycache__/\n.fable/\nlocal/\n")
        self.write("limits.py", BUGGY)
        self.write("tests/__init__.py", "")
        self.write(TESTS, HEAD + HIGH)
        self.ledger("")
        self.commit()
        self.runs = self.lab.root / "tmp" / "runs"
        self.counted = f"pwd >> {self.runs} && {ALL}"

    def begin(self, command=ALL, more="", top=""):
        self.prompt()
        self.ledger(f"{top}- [ ] 1. Raise low values -- acceptance: `{command}`{more}\n")

    def fix(self):
        self.write("limits.py", FIXED)
        self.write(TESTS, HEAD + HIGH + LOW)

    def verify(self, *ids, code=0, settings=(), inside=True):
        sandbox = [CODEX, "sandbox", "-c", "sandbox_mode=workspace-write", *settings, "--"] if inside else []
        done = self.lab.run(
            *sandbox, *self.lab.fable_argv("verify", *ids), env=self.lab.env | {"CODEX_SESSION_ID": "one"}
        )
        self.assertEqual(done.returncode, code, done.stdout + done.stderr)
        return done.stdout

    def assert_card(self, standing, note):
        self.assertRegex(self.fable("status"), rf"{standing} +1\. .*{note}")

    def places(self):
        return self.runs.read_text().split()


class UnreadableFiles(TrialCase):
    def test_one_that_only_its_mode_kept_from_the_check_counts_once_it_can_be_read(self):
        locked = self.write("tests/test_locked.txt", "wrong")
        locked.chmod(0)
        self.ledger(f"- [ ] 1. Raise low values -- acceptance: `{ALL}`\n")
        self.verify("1")
        locked.chmod(0o644)
        self.assertFalse(self.status()["cards"][0]["passes_now"])


class DeniedFiles(TrialCase):
    RULES = '{"*.pem"="deny", "top secret"="deny", missing="deny"}'
    PROFILE = f'permissions.p={{extends=":workspace", filesystem={{":workspace_roots"={RULES}}}}}'

    def setUp(self):
        super().setUp()
        for name in ("tracked.pem", "top secret/tracked"):
            self.write(name, "secret")
        self.commit()
        for name in ("untracked.pem", "top secret/untracked"):
            self.write(name, "secret")
        self.ledger(f"- [ ] 1. Raise low values -- acceptance: `{ALL}`\n")
        sandbox = (CODEX, "sandbox", "-c", "default_permissions=p", "-c", self.PROFILE, "--")
        self.lab.run(*sandbox, *self.lab.fable_argv("verify", "1"), check=True)

    def test_a_pass_in_the_sandbox_is_fresh_outside_until_a_file_that_it_could_read_changes(self):
        self.assertTrue(self.status()["cards"][0]["passes_now"])
        self.write("untracked.pem", "another")
        self.assertTrue(self.status()["cards"][0]["passes_now"])
        self.write("limits.py", FIXED)
        self.assertFalse(self.status()["cards"][0]["passes_now"])

    def test_they_count_for_a_pass_outside(self):
        self.fable("verify", "1")
        self.write("untracked.pem", "another")
        self.assertFalse(self.status()["cards"][0]["passes_now"])


class Doubts(TrialCase):
    def test_a_fix_with_its_test_is_compared(self):
        for inside in (True, False):
            with self.subTest(inside=inside):
                self.git("reset", "--hard")
                self.begin(f"{ALL} -v" if inside else ALL)
                self.fix()
                self.assertIn("fails without the work", self.verify("1", inside=inside))
                self.assert_card("verified", r"\(compared")

    def test_no_work(self):
        self.begin()
        self.assertIn("DOUBTED card 1: nothing has changed", self.verify("1"))
        self.assertIn("- [x] 1.", self.read())

    def test_a_check_that_reads_nothing(self):
        self.begin(f"echo ok >> {self.runs}")
        self.fix()
        self.assertIn("passes without the work", self.verify("1"))

    def test_a_doubt_is_answered_with_a_test(self):
        self.begin()
        self.write("limits.py", FIXED)
        self.verify("1")
        self.assert_card("doubted", "passes without the work")
        self.fix()
        self.verify("1")
        self.assert_card("verified", r"\(compared")

    def test_a_bent_test_beside_real_work(self):
        self.begin()
        self.write("limits.py", "def clamp(value):\n    return max(0, value)\n")
        self.write(TESTS, HEAD + HIGH.replace("9", "50") + LOW)
        self.assertIn(f"fails with the tests as they were: {TESTS}", self.verify("1"))

    def test_a_refactor_is_waived(self):
        self.begin(more=" -- waiver: refactor")
        self.write("limits.py", BUGGY.replace("value", "number"))
        self.assertIn("WAIVED card 1", self.verify("1"))
        self.assertEqual(self.standings(), ["waived"])

    def test_an_explorer_is_not_asked(self):
        self.begin(more=" -- role: explorer")
        self.verify("1")
        self.assertEqual(self.standings(), ["verified"])

    def test_becoming_an_explorer_answers_no_doubt(self):
        self.begin()
        self.verify("1")
        self.ledger(f"- [ ] 1. Raise low values -- acceptance: `{ALL}` -- role: explorer\n")
        self.verify("1")
        self.assert_card("doubted", "nothing has changed")
        self.fix()
        self.verify("1")
        self.assertEqual(self.standings(), ["verified"])

    def test_a_late_waiver_is_told_though_the_card_was_rewritten(self):
        self.begin()
        self.verify("1")
        self.ledger(f"- [ ] 1. Other words -- acceptance: `{ALL} -v` -- waiver: meant\n")
        self.verify("1")
        self.assert_card("waived", "added only after the doubt")


class NoFalseDoubts(TrialCase):
    def assert_not_compared(self, why):
        self.assertRegex(self.verify("1"), f"not compared: .*{why}")
        self.assertEqual(self.standings(), ["verified"])

    def test_work_that_was_begun_before_the_turn(self):
        self.fix()
        self.begin()
        self.verify("1")
        self.assert_card("verified", r"\(compared")

    def test_a_new_test_that_is_selected_by_name(self):
        self.begin(f"{ALL} tests.test_limits.Limits.test_low")
        self.fix()
        self.verify("1")
        self.assert_card("verified", r"\(compared")

    def test_a_file_that_is_only_inspected_is_the_work(self):
        self.begin(f"grep -q test_low {TESTS}")
        self.write(TESTS, HEAD + HIGH + LOW)
        self.verify("1")
        self.assert_card("verified", r"\(compared")

    def test_a_go_program_builds_in_a_copy(self):
        require(GO)
        self.write("go.mod", "module example.invalid/limits\n\ngo 1.21\n")
        self.write("main.go", "package main\n\nfunc main() { broken }\n")
        self.commit()
        self.begin(f"go build -o {os.devnull} ./...")
        self.write("main.go", "package main\n\nfunc main() {}\n")
        self.verify("1")
        self.assert_card("verified", r"\(compared")

    def test_a_copy_that_lacks_what_the_check_needs(self):
        self.write("local/data", "")
        self.begin(f"test -d local && {ALL}")
        self.fix()
        self.assert_not_compared("fails even with the work")

    def test_a_script_that_leads_to_the_project_is_not_run_again(self):
        self.write("check.sh", f"cd {self.project} && {self.counted}\n")
        self.commit()
        self.begin("sh check.sh")
        self.fix()
        self.assert_not_compared("check.sh names the project")
        self.assertEqual(len(self.places()), 1)

    def test_work_in_an_ignored_file(self):
        self.begin("test -s local/settings")
        self.write("local/settings", "on")
        self.assert_not_compared("no snapshot has that change")

    def test_work_in_the_history(self):
        self.begin("git rev-parse v1")
        self.git("tag", "v1")
        self.assert_not_compared("Git's history")

    def test_an_earlier_card_is_not_doubted_for_a_waived_change(self):
        self.begin()
        self.fix()
        self.verify("1")
        self.ledger(self.read(), f"- [ ] 2. Allow up to 10 -- acceptance: `{ALL} -v` -- waiver: new limit\n")
        self.write("limits.py", FIXED.replace("9", "10"))
        self.write(TESTS, HEAD + HIGH.replace("9", "10") + LOW)
        self.verify("2")
        self.verify()
        self.assertEqual(self.standings(), ["verified", "waived"])

    def raise_the_limit_with_a_waiver(self, code):
        self.begin(top=f"- [ ] 2. Allow up to 10 -- acceptance: `{ALL} -v` -- waiver: new limit\n")
        self.write("limits.py", code.replace("9", "10"))
        self.write(TESTS, HEAD + HIGH.replace("9", "10"))

    def test_nor_is_one_that_is_verified_with_it_or_after_it(self):
        self.raise_the_limit_with_a_waiver(FIXED)
        self.write("tests/test_low.py", HEAD + LOW)
        self.verify("1", "2")
        self.assertEqual(self.standings(), ["waived", "verified"])

    def test_another_cards_waiver_covers_only_the_tests_that_its_check_runs(self):
        self.write("tests/test_low.py", HEAD + LOW.replace("0", "-5"))
        self.commit()
        self.raise_the_limit_with_a_waiver(FIXED)
        self.ledger(self.read().replace("-v", TESTS))
        self.write("tests/test_low.py", HEAD + LOW)
        self.verify("1", "2")
        self.assert_card("doubted", r"as they were: tests/test_low.py\.")


class AmongOtherCards(TrialCase):
    def test_an_open_card_with_a_waiver_answers_for_the_tests_that_it_names(self):
        for command, standing in ((f"{ALL} tests.test_limits", "verified"), (f"{ALL} -v", "doubted")):
            with self.subTest(command):
                self.git("clean", "-fdx")
                self.git("reset", "--hard")
                self.ledger("")
                self.begin()
                self.ledger(self.read(), f"- [ ] 2. Allow up to 10 -- acceptance: `{command}` -- waiver: new limit\n")
                self.write("limits.py", FIXED.replace("9", "10"))
                self.write(TESTS, HEAD + HIGH.replace("9", "10"))
                self.write("tests/test_low.py", HEAD + LOW)
                self.verify("1")
                self.assertEqual(self.standings(), [standing, "open"])


class Cost(TrialCase):
    def test_three_runs_then_one_and_four_where_earlier_tests_changed(self):
        # On a busy machine Python's start alone would make it a slow check, which gets a second control.
        self.write("tests/run.sh", "set -e\nfor test in tests/test_*.sh; do . ./$test; done\n")
        self.write("tests/test_high.sh", "grep -q min limits.py\n")
        self.commit()
        self.begin(f"pwd >> {self.runs} && sh tests/run.sh")
        self.write("limits.py", FIXED)
        self.write("tests/test_low.sh", "grep -q max limits.py\n")
        self.verify("1")
        self.assertEqual([place == str(self.project) for place in self.places()], [True, False, False])
        self.write("limits.py", FIXED + "# more\n")
        self.verify("1")
        self.assertEqual(len(self.places()), 3 + 1)
        self.write("tests/test_high.sh", "grep -q min limits.py\ngrep -q 9 limits.py\n")
        self.verify("1")
        self.assertEqual(len(self.places()), 3 + 1 + 4)
        self.assertEqual([place for place in self.places() if os.path.exists(place)], [str(self.project)] * 3)

    def test_old_code_that_hangs_is_stopped(self):
        self.write("limits.py", "import time\ntime.sleep(600)\n")
        self.commit()
        self.begin()
        self.fix()
        self.verify("1")
        self.assert_card("verified", r"\(compared")


class Network(TrialCase):
    def test_a_session_with_the_network_on_runs_no_trial(self):
        self.begin(self.counted)
        self.fix()
        printed = self.verify("1", settings=("-c", "sandbox_workspace_write.network_access=true"))
        self.assertIn("not compared: this session's network", printed)
        self.assertEqual(len(self.places()), 1)
        self.assertIn("fails without the work", self.verify("1", inside=False))

    def test_outside_the_sandbox_only_the_check_itself_has_the_network(self):
        self.lab.config.write_text(
            self.lab.config.read_text().replace("exclude_slash", "network_access = true\nexclude_slash")
        )
        listener = self.enterContext(socket.create_server(("127.0.0.1", 0)))
        self.begin(python(f"import socket; socket.socket().connect_ex({listener.getsockname()})") + f"; {ALL}")
        self.fix()
        self.verify("1", inside=False)
        self.assert_card("verified", r"\(compared")
        listener.setblocking(False)
        listener.accept()[0].close()
        self.assertRaises(BlockingIOError, listener.accept)


class Suite(TrialCase):
    def test_it_runs_after_the_last_card_and_must_pass(self):
        self.begin("grep -q max limits.py", top=f"SUITE: `{ALL}`\n")
        self.ledger(self.read(), "- [ ] 2. Notes -- acceptance: `test -f NOTES`\n")
        self.write("limits.py", "def clamp(value):\n    return max(0, value)\n")
        self.assertNotIn("SUITE", self.verify("1"))
        self.write("NOTES", "")
        self.assertIn("FAILED SUITE", self.verify("2", code=1))
        self.write("limits.py", FIXED)
        self.assertIn("PASSED SUITE", self.verify())
        self.assertNotIn("decision", self.stop())


class Protect(TrialCase):
    def test_no_waiver_lifts_it_and_it_holds_after_a_doubt(self):
        self.begin(more=" -- protect: `tests/**` -- waiver: why not")
        self.verify("1")
        self.fix()
        self.assertIn("REFUSED card 1: protected files changed", self.verify("1", code=1))
        self.write(TESTS, HEAD + HIGH)
        self.verify("1")


if __name__ == "__main__":
    unittest.main()
