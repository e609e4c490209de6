"""A denial stops a run, so only the sandbox's own doing may count as one."""

import sys
import unittest

import support  # noqa: F401

from fable_runner.codex.failure import Cause, from_wording
from fable_runner.codex.sandbox import Denial, denial
from fable_runner.proof.check import Launcher, run_check
from fable_runner.run.children import set_up
from fable_runner.system.process import Exit

WRITES = (
    "OSError: [Errno 30] Read-only file system: '/home/me/x'",
    "E       OSError: [Errno 30] Read-only file system: '/home/me/x'",
    "Error: EROFS: read-only file system, open '/home/me/x'",
    "  error: \"EROFS: read-only file system, open '/home/me/x'\"",
    "npm error rofs EROFS: read-only file system, open '/home/me/.npm/_cacache/tmp/1'",
    "pnpm: EROFS: read-only file system, symlink '../n' -> '/home/me/.local/share/pnpm/store/v10/projects/db'",
    'error: Could not acquire lock\n  cause: Read-only file system (os error 30) at path "/home/me/.cache/uv/.tmp9"',
    "error: failed to open `/home/me/.cargo/registry/a.crate`\n\nCaused by:\n  Read-only file system (os error 30)",
    "failed to initialize build cache at /home/me/.cache/go-build: mkdir /home/me/.cache: read-only file system",
    "go: writing go.mod cache: mkdir /home/me/go/pkg: read-only file system",
    "go: failed to trim cache: open /home/me/.cache/go-build/trim.txt: read-only file system",
    "open /home/me/.cache/go-build/3f/3f-d: read-only file system",
    "    a_test.go:9: open /home/me/x: read-only file system",
    "fatal: Unable to create '/p/.git/index.lock': Read-only file system",
    "\x1b[31mtouch: cannot touch '/home/me/x': Read-only file system\x1b[0m",
    "bash: line 1: /home/me/x: Read-only file system",
)
NETWORK = (
    '  File "/usr/lib/python3.11/socket.py", line 232, in __init__\n'
    "    _socket.socket.__init__(self, family, type, proto, fileno)\n"
    "PermissionError: [Errno 1] Operation not permitted",
    "E       PermissionError: [Errno 1] Operation not permitted\n\n/usr/lib/python3.11/socket.py:232: PermissionError",
    "socket.gaierror: [Errno -3] Temporary failure in name resolution",
    "urllib.error.URLError: <urlopen error Tunnel connection failed: 403 Forbidden>",
    "Error: listen EPERM: operation not permitted 127.0.0.1",
    "TypeError: fetch failed\n  [cause]: Error: getaddrinfo EAI_AGAIN a.invalid",
    "npm error request to https://a.invalid/b failed, reason: getaddrinfo EAI_AGAIN a.invalid",
    'go: a.invalid/b@v1.0.0: Get "https://a.invalid/b": dial tcp: lookup a.invalid: socket: operation not permitted',
    'go: a.invalid/b@v1.0.0: Get "https://a.invalid/b": Forbidden',
    "panic: httptest: failed to listen on a port: listen tcp6 [::1]:0: socket: operation not permitted [recovered]",
    "Caused by:\n  [6] Could not resolve hostname (Could not resolve host: a.invalid)",
    "Caused by:\n  [56] Failure when receiving data from the peer (CONNECT tunnel failed, response 403)",
    "WARNING: Retrying (Retry(total=0)) after connection broken by 'NewConnectionError()': /b/\n"
    "ERROR: Could not find a version that satisfies the requirement b (from versions: none)",
    "  cause: failed to lookup address information: Temporary failure in name resolution",
    "  cause: tunnel error: unsuccessful",
    "curl: (6) Could not resolve host: a.invalid",
    "fatal: unable to access 'https://a.invalid/x/': CONNECT tunnel failed, response 403",
)
ORDINARY = (
    "FAIL: test_sandbox (tests.test_sandbox.Sandbox.test_read_only_file_system)",
    "AssertionError: 'permission denied' not found in ''",
    "AssertionError: [Errno 30] Read-only file system: '/x' was not handled",
    "E       assert 'ok' == 'touch: /x: Read-only file system'",
    "PermissionError: [Errno 13] Permission denied: '/tmp/locked'",
    "Error: EACCES: permission denied, open '/tmp/locked'",
    "    os.kill(1, 0)\nPermissionError: [Errno 1] Operation not permitted",
    "    raise OSError(30, 'Read-only file system')\nOSError: [Errno 30] Read-only file system",
    "    message = \"OSError: [Errno 30] Read-only file system: '/x'\"",
    "  12 |   throw new Error(\"EROFS: read-only file system, open '/x'\")",
    "- Error: EROFS: read-only file system, open '/x'",
    "    a_test.go:9: got nil, want open /x: read-only file system",
    "    expected: Error: getaddrinfo EAI_AGAIN a.invalid",
    "ConnectionRefusedError: [Errno 111] Connection refused",
    "Error: connect ECONNREFUSED 127.0.0.1:3000",
    "Error: connect ENETUNREACH ::1:3000",
    "curl: (7) Failed to connect to 127.0.0.1 port 8000 after 0 ms: Couldn't connect to server",
    "urllib.error.HTTPError: HTTP Error 403: Forbidden",
    "WARNING: proceeding, even though we could not update PATH: Read-only file system (os error 30)",
    "WARNING: Retrying (Retry(total=0)) after connection broken by 'Temporary failure in name resolution'",
    "warning: failed to write cache\n\nCaused by:\n  Read-only file system (os error 30)",
    "go: writing stat cache: mkdir /home/me/go/pkg: read-only file system",
    "ERROR: Could not find a version that satisfies the requirement b (from versions: none)",
    "error " * 100,  # it once took exponential time
    "",
)


def launching(failures):
    """Each launch takes one failure from the list and prints it. With none left, it passes."""

    def launch(*arguments):
        if not failures:
            return Exit(0, timed_out=False)
        output = arguments[-1]
        output(failures.pop(0).encode())
        return Exit(1, timed_out=False)

    return launch


class LostRaces(unittest.TestCase):
    SAID = (
        "bwrap: Can't find source path /project/.codex: No such file or directory",
        "error building bubblewrap command: Fatal error: failed to enumerate unreadable glob paths under /project: "
        "/project/.codex: No such file or directory (os error 2)",
        "error building bubblewrap command: File exists (os error 17)",
        "error building bubblewrap command: Fatal error: ripgrep unreadable glob scan failed for /project: "
        "rg: /project/.aws: No such file or directory (os error 2)\n\n",
        "bwrap: Can't remount readonly on /newroot/project/.codex: Unable to remount destination "
        '"/newroot/project/.codex" with correct flags: No such file or directory',
        "bwrap: Can't create file at /project/secret: Read-only file system",
        "bwrap: Can't mkdir /project/.aws: Read-only file system",
        "bwrap: Can't mkdir parents for /project/secret/key: Not a directory",
        "bwrap: Can't create file at /project/secret: Is a directory",
        'error building bubblewrap command: Fatal error: read-only mount source moved: "/project/vendor"',
    )
    LASTING = (
        SAID[1].replace("No such file or directory (os error 2)", "Permission denied (os error 13)"),
        "bwrap: Can't mount proc on /newroot/proc: Operation not permitted",
        "bwrap: execvp pytest: No such file or directory",
        "bwrap: Can't chdir to /project/gone: No such file or directory",
    )

    def check(self, *failures):
        """Gives its result, and the failures that it did not get to."""
        left = list(failures)
        return run_check((sys.executable,), ".", Launcher(launching(left), 60, sandboxed=True)), left

    def test_a_model_is_asked_again(self):
        for said in self.SAID:
            self.assertIs(from_wording(said), Cause.NO_SANDBOX)

    def test_a_check_is_started_again(self):
        for said in self.SAID:
            with self.subTest(said):
                result, _ = self.check(said, said)
                self.assertTrue(result.passed)

    def test_but_not_for_ever(self):
        result, left = self.check(*self.SAID[:4])
        self.assertFalse(result.passed)
        self.assertEqual(len(left), 1)

    def test_a_setup_is_started_again(self):
        self.assertIsNone(set_up("true", launching([self.SAID[0]])))
        self.assertEqual(set_up("true", launching(["no lock file"])).cause, "--setup failed with exit 1")

    def test_a_lasting_fault_is_no_race(self):
        for said in self.LASTING:
            with self.subTest(said):
                self.assertIs(from_wording(said), Cause.OTHER)
                result, _ = self.check(said)
                self.assertFalse(result.passed)

    def test_a_check_that_fails_by_itself_runs_once(self):
        sign = self.SAID[0]
        quoting = (f"AssertionError: {sign}", f"warning: {sign}", f"{sign}\n1 failed", f"test_a ...\n{sign}")
        for printed in ("", "AssertionError", *quoting):
            with self.subTest(printed):
                result, _ = self.check(printed)
                self.assertFalse(result.passed)


class Denials(unittest.TestCase):
    def test_what_the_sandbox_causes(self):
        for outputs, is_network in ((WRITES, False), (NETWORK, True)):
            for output in outputs:
                with self.subTest(output):
                    self.assertIs(getattr(denial(output), "is_network", None), is_network)

    def test_ordinary_failures_and_warnings(self):
        for output in ORDINARY:
            with self.subTest(output):
                self.assertIsNone(denial(output))

    def test_it_gives_the_line(self):
        self.assertEqual(denial(f"warning: slow\nrunning\n  {WRITES[0]}\nFAILED"), Denial(WRITES[0], is_network=False))


if __name__ == "__main__":
    unittest.main()
