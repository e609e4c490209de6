"""A check that was written for another shell, or that could not look, must never pass by accident."""

import os
import subprocess
import sys
import tempfile
import time
import unittest
from pathlib import Path
from unittest import mock

from support import HookCase, card

from fable_runner.ledger.exit_status import could_pass_wrongly, honest_argv, only_drops_masking, refusal
from fable_runner.plan.tasks import Task
from fable_runner.run import prompts
from fable_runner.system.shell import check_shell

needs_bash = unittest.skipUnless(check_shell() == "Bash", "needs Bash")

# Each passes on a clean FILE, and fails on one with a TODO or on none.
SEARCHES = [
    "! grep -q TODO FILE",
    "! grep -qs TODO FILE 2>/dev/null # quietly",
    "! grep TODO FILE*",
    "! grep -q TODO <FILE",
    "! LC_ALL=C grep -rn TODO FILE | grep -v allowed",
    "! cat FILE | grep -q TODO",
    "! grep -q TODO $(find FILE) /dev/null",
    "! (cd . && grep -q TODO FILE)",
    "(! grep -q TODO FILE) && (true)",
    "set -e; true && ! grep -q TODO FILE",
    "! grep -q TODO FILE || exit 1; echo ok",
    "grep -q TODO FILE && exit 1 || exit 0",
    "grep -q TODO FILE && echo found && exit 1 || true",
    "if grep -q TODO FILE; then echo found; exit 1; fi",
    "if ! grep -q TODO FILE; then echo ok; else exit 1; fi",
    "grep -q TODO FILE; test $? -ne 0",
    'test -z "$(grep TODO FILE)"',
    'test -z "$(grep TODO FILE || true)"',
    "[ $(grep TODO FILE | wc -l) -eq 0 ]",
    "n=$(cat FILE | grep -c TODO); test $n = 0",
    "for f in FILE; do ! grep -q TODO $f || exit 1; done",
    "sh -c '! grep -q TODO FILE'",
]
COULD_NOT_LOOK = [
    "! no-such-program x",
    "! no-such-program | grep -q x",
    "! ./clean",
    "! grep -E '(' clean",
    "! grep --no-such-option x clean",
    "! grep -q TODO clean >no/such/log",
    "! (cd missing && grep -q TODO clean)",
    "! python3 missing.py",
    "! test 1 -eq one",
    "! diff clean missing",
    "! (if then)",
    'test -z "$(no-such-program -l .)" || exit 1',
]
HONEST = [
    "! test -f missing",
    "! [ -d missing ] && ! ls *.orig",
    "! command -v no-such-program",
    "! sh -c 'exit 3' && ! sh -c 'exit 255'",
    "! diff clean dirty",
    "! yes | head -1 | grep -q n",
    "! sh -c 'echo usage; exit 2' | grep -q Traceback",
    "! grep -q TODO <<END\nfine\nEND",
    "test ! -f missing || ! grep -q TODO missing",
    "if ! grep -qs x rc; then echo x >>rc; fi; grep -q x rc",
    "! grep -qs x missing || rm missing; test -f clean",
    'test -z "$(cat missing 2>/dev/null || echo)"',
    'test -z "$(find . -name "*.orig")"',
]
FROM_ZSH = {
    "prog | tail; exit ${pipestatus[1]}": "pipestatus",
    "prog; exit $status": r"write `\$\?`",
    "setopt extendedglob && prog": "setopt",
    "! grep TODO *.py(.)": "qualifier",
    "! grep TODO src/***/a.py": "find",
    'test -z "${(f)lines}"': "flags",
    "! test -f ${file:t}": "basename",
    "diff =(prog) a": r"<\(command\)",
    "! Select-String TODO a.py": "pwsh",
    "bash -c 'setopt nullglob && prog'": "setopt",
}
FINE_IN_BASH = [
    r'grep -q "\$status" nginx.conf',
    "prog &&! grep -q TODO log",
    "env=test && docker pull app-$env:latest",
    "prog; status=$?; rm -f a; exit $status",
    "grep -q 'setopt $status *(.) Get-Item' a",
    'python3 -c "print(2*(1), 2**3/4)"',
    "a=(1 2) && test ${a[0]:0:1} = $((2*(1)-1))",
    "docker run -v $PWD:/src -v $PWD:rw image:t",
    "pytest --ignore-glob=**/slow 'tests/**/a.py'",
]
NOT_FOR_CMD = {
    "echo a; prog": "&&",
    "cd a && prog;prog": "&&",
    "prog\nprog": "first line",
    "python -c 'raise SystemExit(1)'": "double quotes",
    "prog $NAME": "%NAME%",
    'prog "$HOME/a"': "%NAME%",
    "prog $(other)": "%NAME%",
    "! findstr TODO a": "negate",
    "prog && CI=1 prog": "set ",
    "./check.cmd": "backslashes",
    "prog >/dev/null": "nul",
    "Test-Path a": "pwsh",
    "prog | Select-String a": "pwsh",
    "prog $env:CI": "pwsh",
}
FINE_IN_CMD = [
    "python -c \"import a; assert a.b != '$x'\"",
    'set "CI=1" && set PATH=a;%PATH% && .\\check.cmd ./src --level=1',
    "for /f %a in ('prog') do prog %a",
    'powershell -Command "$ErrorActionPreference = 1; Test-Path a"',
    "pwsh -NoProfile -c Get-Item 'a'",
    "findstr /r end$ a.txt && echo it's there",
    "prog a^;b",
]


@needs_bash
class Negations(unittest.TestCase):
    def setUp(self):
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory()))
        (self.folder / "clean").write_text("fine\n")
        (self.folder / "dirty").write_text("TODO\n")

    def passes(self, check):
        self.assertIsNone(refusal(check))
        options = {"cwd": self.folder, "stdin": subprocess.DEVNULL, "capture_output": True, "timeout": 20}
        return subprocess.run(honest_argv(check), **options).returncode == 0

    def in_each_shell(self, command):
        return [command, ("sh", "-c", command)]

    def test_only_a_search_that_looked_and_found_nothing_passes(self):
        for search in SEARCHES:
            for name in ("clean", "dirty", "missing"):
                for check in self.in_each_shell(search.replace("FILE", name)):
                    with self.subTest(check):
                        self.assertEqual(self.passes(check), name == "clean")

    def test_an_error_is_no_negative_answer(self):
        for command in COULD_NOT_LOOK:
            for check in self.in_each_shell(command):
                with self.subTest(check):
                    self.assertFalse(self.passes(check))

    def test_an_honest_negation_passes(self):
        for command in HONEST:
            for check in self.in_each_shell(command):
                with self.subTest(check):
                    self.assertTrue(self.passes(check))

    def test_a_test_in_double_brackets(self):
        self.assertTrue(self.passes("[[ -z $(grep TODO clean) ]]"))
        self.assertFalse(self.passes("[[ -z $(grep TODO missing) ]]"))

    @unittest.skipIf(sys.platform == "darwin", "its Bash has no globstar")
    def test_a_double_star_reaches_every_level(self):
        (self.folder / "src/a/b").mkdir(parents=True)
        (self.folder / "src/a/clean.py").write_text("fine\n")
        self.assertTrue(self.passes("! grep TODO src/**/*.py"))
        for name in ("src/top.py", "src/a/b/deep.py"):
            (self.folder / name).write_text("TODO\n")
            self.assertFalse(self.passes("! grep TODO src/**/*.py"))
            self.assertFalse(self.passes(("bash", "-c", "! grep TODO src/**/*.py")))
            os.unlink(self.folder / name)

    def test_a_negation_that_cannot_be_watched_is_refused(self):
        self.assertIn("single quotes", refusal('sh -c "! grep -q TODO $FILE"'))
        self.assertIsNone(refusal('sh -c "grep -q done $FILE"'))

    def test_an_old_receipt_of_a_negation_proves_nothing(self):
        self.assertTrue(could_pass_wrongly("! grep TODO a"))
        self.assertFalse(could_pass_wrongly("grep done a && exit 0"))


class Dialects(unittest.TestCase):
    def assert_refuses(self, shell, refused, accepted):
        for command, fix in refused.items():
            with self.subTest(command):
                self.assertRegex(refusal(command) or "", f"(?i)^is not written for {shell}, which runs it: .*{fix}")
        for command in accepted:
            with self.subTest(command):
                self.assertIsNone(refusal(command))

    @needs_bash
    def test_bash(self):
        self.assert_refuses("Bash", FROM_ZSH, FINE_IN_BASH)

    @needs_bash
    def test_a_double_star_is_refused_where_it_cannot_be_expanded(self):
        refused = {"! grep TODO src/**/*.py": "grep -r"}
        with mock.patch("sys.platform", "darwin"):
            self.assert_refuses("Bash", refused, FINE_IN_BASH)
        with mock.patch("os.path.exists", return_value=False):
            self.assert_refuses("sh", refused, [])

    def test_cmd(self):
        with mock.patch("sys.platform", "win32"):
            self.assert_refuses("CMD", NOT_FOR_CMD, FINE_IN_CMD)

    def test_joining_cmds_commands_is_not_a_weakening(self):
        with mock.patch("sys.platform", "win32"):
            self.assertTrue(only_drops_masking("a; b", "a && b"))
            self.assertFalse(only_drops_masking("a; b", "a"))

    def test_huge_commands_are_quick(self):
        for platform in (sys.platform, "win32"):
            for unit in ["! a && ", "! a | ", '"', "'", '\\"', " ", "*", "(", "$a", "<1", "sh -c ", "a"]:
                with self.subTest(platform=platform, unit=unit), mock.patch("sys.platform", platform):
                    started = time.process_time()
                    could_pass_wrongly(unit * 5000 + "! a")
                    self.assertLess(time.process_time() - started, 3)


class Commands(HookCase):
    @needs_bash
    def test_verify_and_lint_name_the_fix(self):
        self.ledger(card(1, "setopt nullglob && true"))
        self.assertIn("not run, because its acceptance is not written for Bash", self.fable("verify", "1", code=1))
        self.assertIn("card 1 has an acceptance that is not written for Bash", self.fable("lint", code=1))

    @needs_bash
    def test_verify_says_why_a_negation_failed(self):
        self.ledger(card(1, "! grep -q TODO missing"))
        self.assertIn("grep ended with exit 2; that is an error", self.fable("verify", "1", code=1))
        self.assertEqual(self.standings(), ["open"])

    def test_the_model_is_told_the_shell(self):
        self.ledger(card(1))
        self.assertIn(f"Checks run under {check_shell()}.", self.context("session_start"))

    def test_a_worker_is_told_the_shell(self):
        task = Task("1", "Title", "worker", "1", ".", [], command="make check")
        self.assertIn(f"runs under {check_shell()}.", prompts.first(task, "Do it", {}))
