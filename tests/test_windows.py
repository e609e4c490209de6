"""What differs on Windows. `.ci/wine` runs these on Linux."""

import ctypes
import json
import os
import shlex
import shutil
import signal
import subprocess
import sys
import threading
import time
import unittest
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from unittest import mock

from runner_support import Gate, RunnerCase
from support import LEDGER, PYTHON, ROOT, WINDOWS, ProjectCase, card, exists, needs_codex, python, wait_until
from test_verify import DAEMON

from fable_runner.codex.client import Codex
from fable_runner.errors import FableError
from fable_runner.install.hook_commands import HOOKS, handler, hook_of
from fable_runner.lab.model import add_files, say
from fable_runner.system import files
from fable_runner.system.lock import Lock, is_held
from fable_runner.system.process import Stopped, Supervisor, Tail
from fable_runner.system.shell import redirected, tool_command, windows_program, word

ECHO = "import json, sys; print(json.dumps(sys.argv[1:]))"


@unittest.skipUnless(WINDOWS, "needs Windows")
class WindowsCase(ProjectCase):
    def in_shells(self, command, cmd=True, **options):
        """What the command prints in each PowerShell that is here, and in CMD."""
        for name in filter(shutil.which, ("pwsh", "powershell")):
            yield self.lab.run(name, "-NoProfile", "-Command", command, check=True, **options).stdout
        if cmd:
            options = {"cwd": self.project, "env": self.lab.env, "input": "", "check": True, **options}
            yield subprocess.run(command, shell=True, capture_output=True, encoding="utf-8", **options).stdout


class Listing(unittest.TestCase):
    def test_a_hook_is_known_by_either_of_its_commands(self):
        for hook in HOOKS:
            entry = handler(hook, sys.executable, "/O'Neil (a&b)/fable-mode")
            for key in ("command", "command_windows"):
                with self.subTest(hook.name, key=key):
                    self.assertEqual(hook_of(hook.event, {"command": entry[key]}), hook)


class Quoting(WindowsCase):
    home_name = "O'Neil 严谨 (a&b)"

    def test_arguments_arrive_as_they_were(self):
        self.write("echo.py", ECHO)
        for_both = ["a b", r"C:\Users\张 三\x.py", "it's", "(a&b)", "a;b,c", "@x", "#x", "’"]
        for_powershell = ["$HOME", "100%PATH%", "`n", "it's $x’", "“a b”", "hi!"]
        for words, cmd in ((for_both, True), (for_powershell, False)):
            for printed in self.in_shells(" ".join([PYTHON, "echo.py", *map(word, words)]), cmd):
                self.assertEqual(json.loads(printed), words)

    def test_a_program_in_an_awkward_folder(self):
        program = self.lab.home / "cmd.exe"
        shutil.copy(os.environ["COMSPEC"], program)
        for printed in self.in_shells(f"{windows_program(str(program))} /c echo ran"):
            self.assertEqual(printed.strip(), "ran")

    def test_a_program_that_no_quoting_can_name_is_left_to_the_launcher(self):
        for path in (r"C:\a$b\python.exe", r"C:\%TEMP%\python.exe", r"\\server\my share\python.exe"):
            self.assertEqual(windows_program(path), "py -3")

    def test_the_command_in_a_hooks_reply_works_as_typed(self):
        self.fable("install")
        self.ledger(card(1))
        for reply in self.in_shells(self.registered()["SessionStart"]["command_windows"], input='{"session_id":"s"}'):
            context = json.loads(reply)["hookSpecificOutput"]["additionalContext"]
            for printed in self.in_shells(context.partition("only with: ")[2].partition(" ID")[0] + " 1"):
                self.assertIn("PASSED card 1", printed)
            self.ledger(card(1))

    def test_the_command_for_git_bash_suits_powershell_too(self):
        with mock.patch.dict(os.environ, MSYSTEM="MINGW64"):
            command = tool_command()
        self.assertEqual(list(map(Path, shlex.split(command))), [Path(sys.executable), ROOT / "scripts" / "fable.py"])
        for printed in self.in_shells(f"{command} --version", cmd=False):
            self.assertIn("fable-mode 0.", printed)

    def test_saved_output_keeps_its_bytes(self):
        self.write("emit.py", "import sys; sys.stdout.buffer.write(bytes(range(256)))")
        for _ in self.in_shells(redirected([sys.executable, "emit.py"], "a b.bin")):
            self.assertEqual((self.project / "a b.bin").read_bytes(), bytes(range(256)))
            (self.project / "a b.bin").unlink()

    def test_an_acceptance_is_a_cmd_command_line(self):
        self.write("echo.py", ECHO)
        self.write("tool.cmd", "@exit /b 7\r\n")
        self.ledger(card(1, f'{PYTHON} echo.py "a b" 修复>out && echo both'), card(2, r".\tool"))
        self.assertRegex(self.fable("verify", "1", "2", code=1), "(?s)\nboth.*PASSED card 1.*FAILED card 2: exit 7")
        self.assertEqual(json.loads(self.read("out")), ["a b", "修复"])


class CodePages(WindowsCase):
    def setUp(self):
        super().setUp()
        for name in ("PYTHONIOENCODING", "PYTHONUTF8", "MSYSTEM"):
            self.lab.env.pop(name, None)

    def test_codex_and_git_bash_get_utf8(self):
        self.ledger("- [ ] 1. 修复 ✓\n")
        for name in ("CODEX_THREAD_ID", "MSYSTEM"):
            self.assertIn("修复 ✓", self.fable("status", env=self.lab.env | {name: "x"}))

    def test_a_check_may_print_what_the_code_page_lacks(self):
        self.ledger(card(1, python("print(chr(0x2713))")))
        self.assertIn("PASSED", self.fable("verify", "1"))


class Files(WindowsCase):
    def hold_open(self, path):
        timer = threading.Timer(0.3, path.open("rb").close)
        timer.start()
        self.addCleanup(timer.join)

    def test_replacing_and_removing_wait_for_a_reader(self):
        path = self.write("folder/a", "old")
        self.hold_open(path)
        files.write_atomic(str(path), b"new")
        self.assertEqual(path.read_bytes(), b"new")
        self.hold_open(path)
        files.remove(str(path))
        self.hold_open(self.write("folder/b", ""))
        files.remove_tree(str(path.parent))
        self.assertEqual(list(self.project.iterdir()), [])

    def test_a_reader_that_never_lets_go_costs_an_error_and_nothing_else(self):
        self.ledger(card(1))
        with (self.project / LEDGER).open("rb"):
            self.assertIn("LEDGER.md", self.fable("verify", "1", code=1))
        self.assertEqual((self.read(), list(self.project.rglob("*.tmp"))), (card(1), []))

    def test_reading_waits_for_a_replace(self):
        path = self.write("a", "text")
        with mock.patch("builtins.open", side_effect=[PermissionError(), path.open("rb")]):
            self.assertEqual(files.read_text(str(path), "a", 99), "text")

    def test_a_read_only_file_is_replaced_and_stays_read_only(self):
        path = self.write("a", "old")
        path.chmod(0o444)
        files.write_atomic(str(path), b"new")
        self.assertEqual((path.read_bytes(), os.access(path, os.W_OK)), (b"new", False))
        files.remove(str(path))
        self.assertFalse(path.exists())

    def test_a_lock_excludes_and_onlookers_do_not(self):
        path = str(self.project / "lock")
        with Lock(path, 0):
            self.assertTrue(is_held(path))
            self.assertRaises(TimeoutError, Lock(path, 0).__enter__)
        with ThreadPoolExecutor(4) as pool:
            self.assertNotIn(True, list(pool.map(is_held, [path] * 1000)))


class ProcessTrees(WindowsCase):
    def setUp(self):
        super().setUp()
        self.write("daemon.py", DAEMON.format(root=str(ROOT)))
        self.started = (self.project / "started").exists

    def assert_all_ended(self):
        self.assertTrue(self.started())
        wait_until(lambda: not is_held(str(self.project / "alive")), 5)

    def test_a_killed_verify_takes_its_check_with_it(self):
        self.ledger(card(1, f"{PYTHON} daemon.py 60"))
        process = self.start("verify", "1")
        wait_until(self.started)
        process.kill()
        self.assert_all_ended()

    def test_ctrl_c_does_not_wait_for_the_check(self):
        began = time.monotonic()
        threading.Thread(target=lambda: (wait_until(self.started), signal.raise_signal(signal.SIGINT))).start()
        with self.assertRaises(Stopped), Supervisor() as supervisor, supervisor.stop_on_signals():
            supervisor.run([sys.executable, "daemon.py", "60"], str(self.project), 60, Tail())
        self.assertLess(time.monotonic() - began, 30)
        self.assert_all_ended()

    def test_a_crash_is_a_failure(self):
        access_violation = ctypes.c_int32(0xC0000005).value
        self.ledger(card(1, python(f"import os;os._exit({access_violation})")))
        self.assertIn("FAILED card 1", self.fable("verify", "1", code=1))


class NpmShim(WindowsCase):
    EXECUTABLE = "@openai/codex-win32-x64/vendor/x86_64-pc-windows-msvc/bin/codex.exe"

    def find(self, shim, name=""):
        self.write(shim, f'@"{sys.executable}" -c "{ECHO}" %*\r\n')
        with mock.patch.dict(os.environ, PATH=str((self.project / shim).parent), FABLE_CODEX_BIN=name):
            return Codex.find()

    def test_the_executable_behind_it_is_run_instead(self):
        for shim, packages in (
            ("global [1]/codex.cmd", "global [1]/node_modules/@openai/codex/node_modules"),
            ("flat/codex.cmd", "flat/node_modules"),
            ("local/node_modules/.bin/codex.cmd", "local/node_modules"),
        ):
            executable = self.write(f"{packages}/{self.EXECUTABLE}", "")
            for name in ("", "codex.cmd", str(self.project / shim)):
                self.assertEqual(Path(self.find(shim, name).program), executable)

    def test_with_none_behind_it_only_safe_arguments_pass(self):
        codex = self.find("my tools/codex.cmd")
        safe = ["exec", "-c", "agents.enabled=false", r"C:\a b\修复.json"]
        self.assertEqual(json.loads(codex.output(*safe)), safe)
        for unsafe in ("%PATH%", "a&b", "a|b", "a>b", "a^b", "!x!", 'a"b', "a\nb"):
            self.assertRaisesRegex(FableError, "set FABLE_CODEX_BIN to codex.exe", codex.argv, "exec", unsafe)


@needs_codex
class Sandbox(WindowsCase):
    def test_doctor_says_when_it_is_not_set_up(self):
        self.fable("install", "--trust")
        self.assertNotIn("[windows]", self.fable("doctor"))
        self.lab.config.write_bytes(self.lab.config.read_bytes().replace(b'sandbox = "unelevated"', b""))
        self.assertIn("[windows]", self.fable("doctor"))


@needs_codex
class Runs(WindowsCase, RunnerCase):
    def test_without_the_sandbox_no_token_is_spent(self):
        self.lab.config.write_bytes(self.lab.config.read_bytes().replace(b'sandbox = "unelevated"', b""))
        self.assertIn("no worker could write", self.fable("run", code=2))
        self.assertEqual(self.lab.server.requests, [])

    def test_a_card_is_sent_back_and_then_ticked(self):
        self.ledger(card("a", exists("修复 a")))
        self.cards(a=[say("done"), add_files({"修复 a": "x"})])
        self.fable("run")
        self.assertEqual((self.standings(), self.column("attempts")), (["verified"], {"a": 2}))

    def test_isolated_work_lands_and_leaves_nothing(self):
        self.ledger(card("a", exists("new/a")), card("b", exists("new/a"), more=" -- after: a"))
        self.cards(a=[add_files({"new/a": "x"})], b=[add_files({"README": "changed"})])
        self.fable("run", "--isolate")
        self.assertEqual((self.standings(), self.read("README").strip()), (["verified"] * 2, "changed"))
        self.assertEqual(list(self.lab.home.glob("fable-mode/worktrees/*")), [])

    def test_a_killed_run_resumes_and_a_live_one_is_cancelled(self):
        gates = [Gate(), Gate()]
        self.cards(round=gates)
        for gate in gates:
            self.addCleanup(gate.opened.set)
        runner = self.start("run")
        gates[0].wait()
        runner.kill()
        wait_until(lambda: self.latest()["status"] == "interrupted")
        runner = self.start("resume")
        gates[1].wait()
        self.fable("cancel")
        self.assertEqual((runner.wait(30), self.latest()["status"]), (1, "cancelled"))
        self.assertIn("Removed 1 run", self.fable("clean"))


if __name__ == "__main__":
    unittest.main()
