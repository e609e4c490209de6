"""An install that is killed, or that fails, at each of its file operations."""

import contextlib
import io
import itertools
import os
import shutil
import sys
import unittest
from unittest import mock

from predecessor_support import old_block, old_profile
from support import ROOT, ProjectCase, needs_codex

from fable_runner import cli, places
from fable_runner.install.config_file import ConfigFile, all_or_nothing

# The command line, which runs a statement just before its Nth change to a file under CODEX_HOME.
INTERCEPTED = """
import errno, os, sys
root, package, countdown, statement, *arguments = sys.argv[1:]
sys.path.insert(0, root)
from fable_runner import cli, places
import fable_runner.commands.install
places.package = lambda: package
countdown = int(countdown)
def intercept(event, args):
    global countdown
    writes = event == "open" and args[2] & (os.O_WRONLY | os.O_RDWR)
    changes = writes or event in ("os.rename", "os.remove", "os.mkdir", "os.rmdir", "os.chmod", "os.chown")
    if changes and str(args[0]).startswith(os.environ["CODEX_HOME"]):
        countdown -= 1
        if countdown == 0:
            print("intercepted", flush=True)
            exec(statement)
sys.addaudithook(intercept)
sys.exit(cli.main(arguments))
"""
KILL = "os._exit(9)"
DISK_FULL = "raise OSError(errno.ENOSPC, 'No space left on device')"
INSTALL = ("install", "--with-strict-runner")
UNINSTALL = ("install", "--uninstall")
CONFIGS = ("config.toml", "fable-strict.config.toml")


class EveryOperation(ProjectCase):
    """Installs a skill of three files, since the other two hundred would repeat the same operations."""

    def setUp(self):
        super().setUp()
        self.write("SKILL.md", "name: fable-mode\n")
        self.write("hooks/stop.py", "")
        self.package = str(self.write("fable_runner/__init__.py", "").parent)
        self.enterContext(mock.patch.object(places, "package", lambda: self.package))
        self.enterContext(mock.patch.dict(os.environ, self.lab.env, clear=True))

    def succeed(self, args):
        with contextlib.redirect_stdout(io.StringIO()), contextlib.redirect_stderr(io.StringIO()) as errors:
            self.assertEqual(cli.main(list(args)), 0, errors.getvalue())

    def configs(self):
        return {name: path.read_bytes() for name in CONFIGS if (path := self.lab.home / name).exists()}

    def state(self):
        """The configs and the names of all files. Bytecode is only a cache."""
        paths = [path for path in self.lab.home.rglob("*") if path.suffix != ".pyc" and path.name != "__pycache__"]
        return self.configs(), sorted(path for path in paths if ".pyc." not in path.name)

    def interrupted(self, statement, args):
        """Yields each outcome, starting every time from the home as it is now."""
        start = shutil.copytree(self.lab.home, self.lab.root / "start")
        for number in itertools.count(1):
            shutil.rmtree(self.lab.home)
            shutil.copytree(start, self.lab.home)
            argv = (sys.executable, "-c", INTERCEPTED, str(ROOT), self.package, str(number), statement, *args)
            done = self.lab.run(*argv)
            self.assertNotIn("Traceback", done.stderr)
            if "intercepted" not in done.stdout:
                self.assertGreater(number, 10)
                return
            yield done

    def assert_recovers(self, killed, then):
        outcomes = []
        for _ in self.interrupted(KILL, killed):
            self.succeed(then)
            outcomes.append(self.state())
        self.succeed(then)
        for number, outcome in enumerate(outcomes, 1):
            self.assertEqual(outcome, self.state(), f"killed at operation {number}")

    def assert_all_or_nothing(self, args):
        before = self.configs()
        for done in self.interrupted(DISK_FULL, args):
            if done.returncode:
                self.assertEqual(self.configs(), before, done.stderr)
                self.assertNotIn("Installed", done.stdout)

    def test_a_killed_install_blocks_no_install(self):
        self.assert_recovers(INSTALL, then=INSTALL)

    def test_a_killed_install_can_be_uninstalled(self):
        before = self.configs()
        for _ in self.interrupted(KILL, INSTALL):
            self.succeed(UNINSTALL)
            self.assertEqual(self.configs(), before)
            self.assertFalse(self.skill.exists())

    def test_a_killed_upgrade_blocks_no_install(self):
        self.succeed(INSTALL)
        (self.project / "hooks/stop.py").rename(self.project / "hooks/new.py")
        self.write("SKILL.md", "name: fable-mode\nNewer\n")
        self.assert_recovers(INSTALL, then=INSTALL)

    def test_a_killed_uninstall_blocks_no_install(self):
        self.succeed(INSTALL)
        self.assert_recovers(UNINSTALL, then=INSTALL)

    def test_a_failed_takeover_leaves_the_config_and_the_profile(self):
        self.lab.config.write_text(old_block(self.skill))
        (self.lab.home / CONFIGS[1]).write_text(old_profile(self.skill))
        self.assert_all_or_nothing(INSTALL)


class LateFailures(ProjectCase):
    def files(self):
        return {path.name: path.read_bytes() for path in self.lab.home.glob("*.toml*")}

    def test_a_codex_that_does_not_answer(self):
        (self.lab.home / "config.toml.fable-mode.bak").write_text("# an earlier backup")
        before = self.files()
        printed = self.fable(*INSTALL, "--trust", code=2, env=self.lab.env | {"FABLE_CODEX_BIN": sys.executable})
        self.assertNotIn("Installed", printed)
        self.assertEqual(self.files(), before)

    def test_a_config_that_was_not_there_is_not_left(self):
        self.lab.config.unlink()
        self.fable(*INSTALL, "--trust", code=2, env=self.lab.env | {"FABLE_CODEX_BIN": sys.executable})
        self.assertEqual(self.files(), {})

    @needs_codex
    def test_a_config_that_codex_refuses(self):
        self.lab.config.write_text("approval_policy = 7\n" + self.lab.config.read_text())
        before = self.lab.config.read_bytes()
        self.assertNotEqual(self.lab.fable(*INSTALL, "--trust").returncode, 0)
        self.assertEqual(self.lab.config.read_bytes(), before)

    def test_what_another_program_wrote_meanwhile_is_kept(self):
        with mock.patch.dict(os.environ, self.lab.env):
            file = ConfigFile()
        with self.assertRaisesRegex(Exception, "could not be put back.*fable-mode.bak"), all_or_nothing(file):
            file.write("ours = 1\n")
            self.lab.config.write_text("theirs = 1\n")
            raise KeyboardInterrupt
        self.assertEqual(self.lab.config.read_text(), "theirs = 1\n")


if __name__ == "__main__":
    unittest.main()
