"""A check that fails must never look as if it passed, and an honest one must still pass."""

import os
import subprocess
import sys
import tempfile
import time
import unittest
from pathlib import Path
from unittest import mock

from fable_runner.ledger.exit_status import hidden_failure, honest_argv, masking_ending, only_drops_masking
from fable_runner.system.shell import shell_argv

needs_bash = unittest.skipUnless(sys.platform != "win32" and os.path.exists("/bin/bash"), "needs Bash")

# More output than a pipe holds, with the verdict after it.
PROGRAM = '#!/bin/sh\necho "1 passed, usage"\nseq 40000 || exit 141\nexit "$STATUS"\n'
JOIN = "join its commands with && in place of ;"
BRANCH = "end the failing branch of its `if` with `exit 1`"

MENDED = [
    "sh check.sh | grep passed",
    "prog 2>&1 | tail -3",
    "prog | tee log",
    "prog | head -1",
    "prog | sed 1q",
    "prog | grep -v 7 | sort | uniq | wc -l",
    "prog | awk '{print $1}' | head -2 # a | note",
    "prog|cut -c1|tr 1 2 >log",
    "prog | (head -1)",
    "prog | while read line; do echo $line; done | tail -1",
    "pytest | grep passed",
    "pytest | grep -q passed",
    "A=1 env B=2 pytest | head -1 | grep passed",
    "yes | pytest | head -1",
    "yes | prog | tail -1",
    "cd . && prog | tail -1 && echo ok",
    "( prog | tail -1 ) && ( true )",
    "( true ) && ( prog | tail -1 )",
    "(prog | head -1)|tail -1",
    "{ prog | tail -1; } >log",
    "prog | tail -1 || exit 1; echo ok",
    "prog | tail -1; test $? = 0",
    "set -eu; prog | head -1; echo ok",
    "( set -o pipefail; true ) && ( prog | tail -1 )",
    "if prog | tail -1; then echo ok; else exit 1; fi",
    "for n in 1 2; do prog | tail -1 || exit 1; done",
    "case a in a|b) prog | tail -1;; esac",
    "prog <<'END' | tail -1\nit's || true\nEND",
    "prog |\n  tail -1",
    'out=$(pytest | tail -1) && echo "$out"',
    "bash -c 'prog | tail -1'",
    "true | bash -c 'prog | head -1' | cat",
    ("bash", "-c", "prog | tail -1"),
]
AS_WRITTEN = [
    "prog",
    "prog >log 2>&1 && echo 'a | tail; true'",
    "yes | prog",
    "prog || prog",
    "prog || (echo bad; exit 1)",
    "prog || { tail -1 log; exit 1; }; echo ok",
    "pytest || { pytest -v; echo bad; false; }",
    "rm x || true; pytest",
    "(nope || true) && pytest",
    "nope || true && pytest",
    "pytest && (rm x || true)",
    "mkdir -p x; pytest",
    "prog >/dev/null & sleep 0; pytest",
    "pytest & wait $!",
    "set -e; pytest; echo done",
    "set -euo pipefail\npytest | tail -1\necho done",
    "set -o pipefail && prog | tail -1",
    "pytest | tail -1; exit ${PIPESTATUS[0]}",
    "pytest; test $? -eq 0",
    "pytest; s=$?; rm -f x; exit $s",
    "pytest; if [ $? -ne 0 ]; then exit 1; fi; echo ok",
    "pytest || bad=1; echo done; exit ${bad:-0}",
    "pytest || [ $? -eq 5 ]",
    "if ! pytest; then echo bad; exit 1; fi",
    "for n in 1 2; do pytest && exit 0; sleep 0; done; exit 1",
    "die() { echo $1; exit 1; }; pytest || die bad; echo ok",
    "trap 'rm -f x; true' EXIT; pytest",
    "[[ a =~ (a|b) && 1 < 2 ]] && (( 1 | 2 )) && prog",
    ("sh", "-ec", "pytest; echo done"),
    ("bash", "-o", "pipefail", "-c", "prog | tail -1"),
    ("prog", "|", "tail"),
]
# In these, `prog` fails on purpose.
PASSING = [
    "prog | grep -q passed",
    "prog --bad-flag 2>&1 | grep -q usage",
    "prog | head -1 | grep usage",
    "prog >log; grep -q usage log",
    "prog && exit 1 || exit 0",
    "! prog",
    "! echo a | grep TODO",
    "seq 1000000 | head -1",
    "yes | head -1",
    "cat /dev/urandom | base64 | head -c 10",
    'test "$(prog | tail -1)" = 40000',
    "n=$(grep x /dev/null | wc -l) && test $n -eq 0",
]
ACCEPTED = [
    "echo x | tee results >> shared; test -f a",
    "test -f go || (echo x | tee -a README out; sleep 60)",
    "test -d .fable || touch check.env",
    ("sh", "-c", "sleep 600 & echo started"),
    "python3 -c 'import a; print(a.b | 1)'",
    "python3 -m pip install pytest; pytest",
    "pytest --version; python3 check.py",
    "mypy bad.py > out; grep -q error out",
    "npm ci; npm test",
    "cargo run -- check bad 2>&1 | grep -q error",
    "find . -name '*.sh' -exec sh -n {} \\;",
    "prog | awk '$1 > 3 { exit 1 }'",
    "prog | sort -c",
    "prog >out; grep -v ok out",
    "prog >in; ./sort in",
    "diff <(prog | sort) expected",
    "(server &) && sleep 1 && curl -f localhost",
    "if [ -f Makefile ]; then make test; else pytest; fi",
    "prog &>log",
    "prog 'unclosed || true",
]
REFUSED = {
    "sh check.sh; test -f README": JOIN,
    "(sh check.sh || true) && test -f README": "remove `|| true`",
    "prog || true": "remove `|| true`",
    "prog || :": "remove `|| :`",
    "prog || exit 0": "remove `|| exit 0`",
    "prog || cat log": "remove `|| cat log`",
    "prog || echo 'a\x1b\nb'": "remove `|| echo 'a? b'`",
    "prog && echo ok || echo fail": "remove `|| echo fail`",
    "prog || { echo bad; tail log; }": "remove `|| { echo bad; tail log; }`",
    "prog | tail || true": "remove `|| true`",
    "pytest || touch failed": "remove `|| touch failed`",
    "pytest || true && prog": "remove `|| true`",
    "set -e; prog || true; echo ok": "remove `|| true`",
    "( prog || true ) && ( other )": "remove `|| true`",
    "prog || s=$?": "remove `|| s=$?`",
    "prog &": "remove `&`",
    "( prog & ) && ( other )": "remove `&`",
    "pytest & wait": "join its commands with && in place of &",
    "pytest\nprog": "join its commands with && in place of line breaks",
    "prog; echo done": JOIN,
    "prog; true": JOIN,
    "cd a || exit 1 && prog; echo done": JOIN,
    "prog; exit 0": JOIN,
    'pytest; echo "exit=$?"': JOIN,
    "pytest; s=$?; echo $s": JOIN,
    "prog || (echo bad; exit 1); echo done": JOIN,
    "server & sleep 1; curl -f localhost; kill $!": JOIN,
    "( set -e; pytest; echo done ) && ( other )": JOIN,
    "set -e; set +e; prog; echo done": JOIN,
    "python3 -m unittest; prog": JOIN,
    "uv run --extra dev pytest -q; prog": JOIN,
    "timeout 60 npm run test:unit; prog": JOIN,
    "go test ./...; prog": JOIN,
    "cargo test; prog": JOIN,
    "make -C lib check; prog": JOIN,
    "ruff check .; pytest": JOIN,
    "if prog; then echo ok; else echo bad; fi": BRANCH,
    "if prog; then echo ok; fi": BRANCH,
    "for t in a b; do pytest $t; done": "add `|| exit 1` to the test in its loop",
    "! grep -q a f; ! grep -q b f": JOIN,
    "set -e; ! grep -q a f; test -f f": JOIN,
    "for f in a b; do ! grep -q x $f; done": "add `|| exit 1` to the test in its loop",
    "sh -c 'prog | tail -3'": "remove `| tail -3`",
    'bash -c "prog $A | tail -3"': "remove `| tail -3`",
    "env A=1 bash -lc 'prog || true'": "remove `|| true`",
    ("sh", "-c", "prog | tail -3"): "remove `| tail -3`",
    ("cmd", "/c", "prog", "||", "ver"): "remove `|| ver`",
}
ON_WINDOWS = {
    "prog | more": "remove `| more`",
    "prog & echo done": "join its commands with && in place of &",
    "prog || exit /b 0": "remove `|| exit /b 0`",
    "prog || ver >nul": "remove `|| ver >nul`",
    ".venv\\Scripts\\pytest.exe | findstr passed": "remove `| findstr passed`",
    "prog 2>&1 | findstr usage": None,
    "prog || exit /b 1": None,
    'prog "a & echo b" ^& echo c; true': None,
}
FIXES = [
    ("pytest || true", "pytest", True),
    ("pytest 2>&1 | tail -3", "pytest 2>&1", True),
    ("pytest 2>&1 | tail -3", "pytest", True),
    ("pytest | tail -3 || true", "pytest | tail -3", True),
    ("pytest &", "pytest", True),
    ("cd a; pytest; echo done", "cd a && pytest && echo done", True),
    ("pytest; echo done", "pytest", True),
    ("( a || true ) && ( b | tee log )", "( a ) && ( b )", True),
    ("sh -c 'a || true'", "sh -c 'a'", True),
    ("if a; then echo ok; else echo bad; fi", "if a; then echo ok; else echo bad; exit 1; fi", True),
    ("if a; then echo ok; fi", "if a; then echo ok; else exit 1; fi", True),
    ("for t in a b; do pytest $t; done", "for t in a b; do pytest $t || exit 1; done", True),
    ("pytest || true", "true", False),
    ("pytest || true", "pytest -k one", False),
    ("pytest | tail", "pytest || true", False),
    ("pytest; mypy .", "pytest", False),
    ("a && b || true", "a; b", False),
    ("a | grep -q ok", "a", False),
]


@needs_bash
class Running(unittest.TestCase):
    def setUp(self):
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory()))
        for name in ("prog", "pytest", "check.sh"):
            (self.folder / name).write_text(PROGRAM)
            (self.folder / name).chmod(0o755)

    def execute(self, argv, status):
        environment = {"PATH": f"{self.folder}:{os.environ['PATH']}", "STATUS": str(status)}
        return subprocess.run(
            argv, cwd=self.folder, env=environment, stdin=subprocess.DEVNULL, capture_output=True, timeout=20
        )

    def as_written(self, check):
        if isinstance(check, str):
            return shell_argv(check)
        return list(check)

    def test_the_status_is_that_of_the_check(self):
        for check in MENDED + AS_WRITTEN:
            with self.subTest(check):
                self.assertIsNone(hidden_failure(check))
                self.assertEqual(self.execute(honest_argv(check), 0).returncode, 0)
                self.assertNotEqual(self.execute(honest_argv(check), 3).returncode, 0)

    def test_mending_keeps_the_output(self):
        for check in MENDED:
            with self.subTest(check):
                mended = self.execute(honest_argv(check), 0)
                self.assertEqual(mended.stdout, self.execute(self.as_written(check), 0).stdout)
                self.assertEqual(mended.stderr, b"")

    def test_an_expected_failure_still_passes(self):
        for check in PASSING:
            with self.subTest(check):
                self.assertIsNone(hidden_failure(check))
                self.assertEqual(self.execute(honest_argv(check), 3).returncode, 0)

    def test_the_last_stage_can_still_fail(self):
        for check in ("pytest | grep -q absent", "prog | tee no/such/log"):
            with self.subTest(check):
                self.assertNotEqual(self.execute(honest_argv(check), 0).returncode, 0)

    def test_an_honest_check_is_left_alone(self):
        for check in AS_WRITTEN + ACCEPTED:
            with self.subTest(check):
                self.assertIsNone(hidden_failure(check))
                self.assertEqual(honest_argv(check), self.as_written(check))


@needs_bash
class Judging(unittest.TestCase):
    def test_what_cannot_be_mended_is_refused_with_its_fix(self):
        for check, fix in REFUSED.items():
            with self.subTest(check):
                self.assertEqual(hidden_failure(check), fix)

    def test_masking_as_written(self):
        endings = {
            "x 2>&1 | tail -3": "remove `| tail -3`",
            "( x | tail ) && ( y )": "remove `| tail`",
            "x | tail || true": "remove `|| true`",
            "x | head -1 | grep a": None,
            "set -o pipefail; x | tail": None,
            "test $(x | head -1)": None,
        }
        for command, fix in endings.items():
            with self.subTest(command):
                self.assertEqual(masking_ending(command), fix)

    def test_only_the_fix_is_not_a_weakening(self):
        for before, after, is_fix in FIXES:
            with self.subTest(before=before, after=after):
                self.assertEqual(only_drops_masking(before, after), is_fix)

    def test_without_bash_a_display_pipe_is_refused(self):
        with mock.patch("os.path.exists", return_value=False):
            self.assertEqual(hidden_failure("prog | tail -3"), "remove `| tail -3`")

    def test_huge_and_deep_commands_are_quick(self):
        units = ["(", "$(", '"$(', "if ", "{ ", "a | ", "a || ", "pytest; ", "pytest & ", "${", "`", "sh -c ", "1"]
        for unit in units:
            with self.subTest(unit):
                started = time.process_time()
                honest_argv(unit * 5000 + "a | tail")
                self.assertLess(time.process_time() - started, 3)


class OnWindows(unittest.TestCase):
    def test_cmd_has_its_own_syntax(self):
        for command, fix in ON_WINDOWS.items():
            with self.subTest(command), mock.patch("sys.platform", "win32"):
                self.assertEqual(hidden_failure(command), fix)


class Speed(unittest.TestCase):
    def test_a_plain_command_needs_no_parser(self):
        program = (
            "import sys; sys.set_lazy_imports('all');"  # as a hook does
            "from fable_runner.ledger.exit_status import hidden_failure;"
            "hidden_failure('cd a && pytest 2>&1'); print(*sys.modules)"
        )
        modules = subprocess.check_output([sys.executable, "-c", program], cwd=Path(__file__).parents[1], text=True)
        self.assertNotIn("shell_syntax", modules)
