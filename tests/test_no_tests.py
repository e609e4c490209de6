"""A check whose test runner passed no test has failed, whatever its exit code."""

import os
import subprocess
import sys
import tempfile
import tracemalloc
import unittest
from pathlib import Path
from unittest import mock

from support import posix_only

from fable_runner.proof.check import Launcher, Outcome, run_check
from fable_runner.proof.obstacles import Site, find_obstacle
from fable_runner.proof.tally import Tally

CARGO = "test result: ok. {} passed; 0 failed; {} ignored; 0 measured; 0 filtered out; finished in 0.00s\n"
GO_EVENT = '{{"Time":"2027-01-04T16:38:30Z","Action":"output","Package":"m/a","Output":"{}\\n"}}\n'
GO_OK = "ok  \tm/a\t0.002s\n"
GO_EMPTY = "?   \tm/b\t[no test files]\n"
CTEST = "1/1 Test #2: a .......{}   0.00 sec\n\n100% tests passed, 0 tests failed out of 1\n"
MAVEN = "[INFO] Tests run: {}, Failures: 0, Errors: 0, Skipped: {}\n"
DOTNET = "Passed!  - Failed:     0, Passed:     {}, Skipped:     1, Total:     3, Duration: 1 ms - a.dll (net8.0)\n"
SKIPPED = "1 skipped in 0.01s\n"

# The command, its output, and whether it found no test at all.
EMPTY = [
    ("pytest", "\x1b[33m===== \x1b[1m1 skipped\x1b[0m, 2 deselected in 61.01s (0:01:01) =====\x1b[0m\r\n", False),
    ("pytest -qq", "ss       [100%]\n", False),
    ("ruff check && pytest && ! grep -q x a.py", "All checks passed!\n" + SKIPPED, False),
    ("python -m unittest", "Ran 0 tests in 0.000s\n\nOK", True),
    ("npx jest", "Test Suites: 1 passed, 1 total\nTests:       1 todo, 1 total\n", False),
    ("npx jest -t zz", "Tests:       2 skipped, 2 total\n", True),
    ("npm test", "No tests found, exiting with code 0\n", True),
    ("npx vitest run", " Test Files  1 passed (1)\n      Tests  2 skipped (2)\n", False),
    ("pnpm -r test", "packages/a test:   0 passing (1ms)\n", True),
    ("turbo test", "@a/b:test: # pass 0\n@a/b:test: # skipped 1\n", False),
    ("node --test", "ℹ tests 0\nℹ pass 0\nℹ fail 0\n", True),
    ("go test ./... -run zz", "ok  \tm/a\t(cached) [no tests to run]\n" + GO_EMPTY, True),
    ("go test -v ./...", "--- SKIP: TestA (0.00s)\nPASS\n" + GO_OK, False),
    ("go test -json", GO_EVENT.format("--- SKIP: TestA (0.00s)") + GO_EVENT.format("ok  \\tm/a\\t0.1s"), False),
    ("cargo test", CARGO.format(0, 1) + CARGO.format(0, 0), False),
    ("cargo test zz", CARGO.format(0, 0), True),
    ("ctest", "No tests were found!!!\n", True),
    ("ctest", CTEST.format("***Skipped"), False),
    ("mvn test", "[INFO] No tests to run.\n", True),
    ("mvn test", MAVEN.format(1, 1), False),
    ("dotnet test", "No test matches the given testcase filter `zz` in /a.dll\n", True),
    ("dotnet test", DOTNET.format(0), False),
    ("rspec", "0 examples, 0 failures\n", True),
]
# The command, its output, and how many passed.
PASSING = [
    ("pytest", "=== 3 passed, 1 skipped, 1 warning in 0.01s ===\n", 3),
    ("pytest -qq", "." * 72 + " [ 98%]\ns     [100%]\n", None),
    ("pytest", "1 xfailed in 0.01s\n", None),
    ("pytest a && pytest b", "2 passed in 0.1s\n" + "noise\n" * 2000 + SKIPPED, 2),
    ("npx jest", "Tests:       1 skipped, 2 passed, 3 total\n", 2),
    ("npx vitest run", "      Tests  2 passed | 1 skipped (3)\n", 2),
    ("pnpm -r test", "a test:   0 passing (1ms)\nb test:   4 passing (2s)\n", 4),
    ("node --test", "# pass 1\n", 1),
    ("go test ./...", GO_OK + GO_EMPTY, None),
    ("go test -v ./...", "--- PASS: TestA (0.00s)\n    --- PASS: TestA/b (0.00s)\n" + GO_OK + GO_EMPTY, 1),
    ("go test -json", GO_EVENT.format("--- PASS: TestA (0.00s)") + GO_EVENT.format("ok  \\tm/a\\t0.1s") * 2, 1),
    ("cargo test", CARGO.format(2, 0) + CARGO.format(0, 0), 2),
    ("ctest", CTEST.format("   Passed"), 1),
    ("mvn test", "[INFO] No tests to run.\n" + MAVEN.format(3, 1), 2),
    ("dotnet test", DOTNET.format(2), 2),
    ("make test", "0 tests were harmed, so no tests ran\n", None),
    ("make test", GO_EMPTY + "  3 tests passed\n", None),
    ("pytest && bats t", SKIPPED + "1..1\nok 1 a\n", None),
    ("cat log", SKIPPED, None),
    ("grep skipped log", SKIPPED, None),
    ("pytest | grep skipped", SKIPPED, None),
    ("! pytest -k gone", "3 deselected in 0.01s\n", None),
    ("pytest -k gone; test $? -eq 5", "3 deselected in 0.01s\n", None),
    ("pytest --setup-plan", "no tests ran in 0.01s\n", None),
    ("go test -run '^$' -bench . ./...", GO_EMPTY, None),
    ("mvn package", "[INFO] No tests to run.\n", None),
]
# The output of a check that failed, and whether that was only for want of its tests.
FAILING = [
    ("no tests ran in 0.01s\nERROR: not found: /p/test_a.py::no\n", True),
    ("ERROR: file or directory not found: test_a.py\n", True),
    ("5 deselected in 0.02s\n", True),
    ("ERROR test_a.py\n1 error in 0.04s\nERROR: not found: /p/test_a.py::no\n", False),
    ("1 failed, 4 deselected in 0.02s\n", False),
    (SKIPPED, False),
    ("No test files found, exiting with code 1\n", True),
    ("Test Suites: 1 failed, 1 total\nTests:       0 total\n", False),
    ("error: no test target named `zz` in default-run packages\n", True),
    (GO_EMPTY + "FAIL\tm/a [build failed]\n", False),
]
CASES = """import unittest
class A(unittest.TestCase):
    def test_ok(self): pass
    def test_bad(self): self.fail()
    def test_skip(self): self.skipTest("no")
class B(unittest.TestCase):
    @classmethod
    def setUpClass(cls): raise unittest.SkipTest("no")
    def test_b(self): pass
"""


def result_of(check, output, code=0, chunk_size=65536):
    def run(argv, folder, sink):
        data = output.encode()
        for start in range(0, len(data), chunk_size):
            sink(data[start : start + chunk_size])
        return code, False

    with mock.patch("shutil.which", return_value=sys.executable):
        return run_check(check, ".", Launcher(run, 60, False, os.defpath))


@posix_only
class Summaries(unittest.TestCase):
    def test_one_with_no_passing_test_fails_the_check(self):
        for check, output, found_none in EMPTY:
            for chunk_size in (1, 65536):
                with self.subTest(check, output=output, chunk_size=chunk_size):
                    result = result_of(check, output, chunk_size=chunk_size)
                    self.assertIs(result.outcome, Outcome.NO_TESTS)
                    self.assertEqual(result.exit_code, 1)
                    self.assertEqual(result.missed_its_tests, found_none)

    def test_any_other_output_is_no_objection(self):
        for check, output, count in PASSING:
            with self.subTest(check, output=output[:200]):
                result = result_of(check, output)
                self.assertIs(result.outcome, Outcome.PASSED)
                self.assertEqual(result.tests, count)

    def test_missing_tests_are_told_from_failing_ones(self):
        for output, missed in FAILING:
            with self.subTest(output):
                self.assertEqual(result_of("make test", output, code=1).missed_its_tests, missed)

    def test_a_silent_pytest_shows_by_its_exit_code_that_it_found_none(self):
        self.assertTrue(result_of("pytest -qq -k zz", "", code=5).missed_its_tests)

    def test_the_cause_quotes_the_summary_that_says_most(self):
        result = result_of("go test ./...", GO_EMPTY + "ok  \tm/a\t0.1s [no tests to run]\n" + GO_EMPTY)
        self.assertEqual(result.cause, "acceptance exited 0, but no test passed: ok m/a 0.1s [no tests to run]")

    def test_it_is_no_obstacle_even_if_a_skip_blames_the_sandbox(self):
        result = result_of("pytest", "SKIPPED [1] OSError: [Errno 30] Read-only file system: '/x'\n" + SKIPPED)
        self.assertIsNone(find_obstacle("pytest", result, Site("/p", "/p", None, True, False, False)))

    def test_an_endless_line_is_not_kept(self):
        tally = Tally("pytest")
        tracemalloc.start()
        self.addCleanup(tracemalloc.stop)
        for _ in range(500):
            tally(b"passed " * 10_000)
        self.assertLess(tracemalloc.get_traced_memory()[1], 2**20)
        tally(b"\n" + SKIPPED.encode())
        self.assertTrue(tally.shows_no_test)


class RealUnittest(unittest.TestCase):
    def setUp(self):
        self.folder = self.enterContext(tempfile.TemporaryDirectory())
        Path(self.folder, "test_a.py").write_text(CASES)
        Path(self.folder, "test_import.py").write_text("import not_written")

    def check(self, arguments):
        def run(argv, folder, sink):
            done = subprocess.run(argv, cwd=folder, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, check=False)
            sink(done.stdout)
            return done.returncode, False

        return run_check((sys.executable, "-m", "unittest", *arguments.split()), self.folder, Launcher(run, 60, False))

    def test_a_skipped_class_does_not_hide_a_pass(self):
        for verbosity in ("", "-v"):
            self.assertTrue(self.check(f"{verbosity} test_a.B test_a.A.test_ok").passed)

    def test_passes_are_counted_and_timed(self):
        result = self.check("test_a.A.test_ok test_a.A.test_skip")
        self.assertEqual(result.tests, 1)
        self.assertGreater(result.seconds, 0)

    def test_only_skips_do_not_pass(self):
        self.assertFalse(self.check("test_a.B").passed)
        self.assertFalse(self.check("-v test_a.A.test_skip").passed)

    def test_a_missing_name_is_told_from_missing_code(self):
        for arguments in ("test_a.A.test_no", "test_a.No test_a.A.test_ok", "test_no.py", "test_a -k zz"):
            with self.subTest(arguments):
                self.assertTrue(self.check(arguments).missed_its_tests)
        for arguments in ("test_import", "test_a.No test_a.A.test_bad"):
            with self.subTest(arguments):
                self.assertFalse(self.check(arguments).missed_its_tests)


if __name__ == "__main__":
    unittest.main()
