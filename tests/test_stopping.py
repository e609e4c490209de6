"""What a stop does to the runner's own Git commands."""

import shlex
import shutil
import signal
import subprocess
import threading
import time
import unittest
from unittest import mock

from runner_support import RunnerCase
from support import card, posix_only, wait_until

from benchmarks.kills import use_scripted_codex
from fable_runner.system import process
from fable_runner.system.process import Supervisor

# While the file `hang` exists, the next command that writes a snapshot's index takes its lock and never ends.
HANGING_GIT = """#!/bin/sh
case "$GIT_INDEX_FILE $*" in
*/index-*update-index*) rm {hang} 2>/dev/null && : > "$GIT_INDEX_FILE.lock" && exec sleep 600 ;;
esac
exec {git} "$@"
"""


@posix_only
class Sweeps(unittest.TestCase):
    def sleeper(self, env):
        sleeper = self.enterContext(subprocess.Popen(["sleep", "600"], env=env, start_new_session=True))
        self.addCleanup(sleeper.kill)
        return sleeper

    @mock.patch.object(process, "OWN_GRACE_SECONDS", 600)
    def test_our_own_command_outlives_what_a_child_left(self):
        with Supervisor() as supervisor:
            printed = []
            supervisor.run(["printenv", supervisor.tag], ".", 60, printed.append)
            left = self.sleeper(supervisor.env | {supervisor.tag: b"".join(printed).decode().strip()})
            own = self.sleeper(supervisor.env)
            supervisor.stopping = True
            left.wait(60)
            self.assertRaises(subprocess.TimeoutExpired, own.wait, 0.3)
        self.assertEqual(own.wait(60), -signal.SIGKILL)

    @mock.patch.object(process, "OWN_GRACE_SECONDS", 0)
    def test_no_sweep_goes_on_after_the_supervisor_has_closed(self):
        sweeping = threading.Event()

        def sweep(token):
            if threading.current_thread() is not threading.main_thread():
                sweeping.set()
                time.sleep(0.3)
                sweeping.clear()

        with mock.patch.object(process, "end_started_by", sweep), Supervisor() as supervisor:
            supervisor.stopping = True
            self.assertTrue(sweeping.wait(60))
        self.assertFalse(sweeping.is_set())


@posix_only
class KilledGit(RunnerCase):
    def test_its_lock_does_not_keep_the_card_s_work_from_being_saved(self):
        hang = self.lab.root / "hang"
        git = self.lab.root / "bin" / "git"
        git.parent.mkdir()
        git.write_text(HANGING_GIT.format(hang=shlex.quote(str(hang)), git=shlex.quote(shutil.which("git"))))
        git.chmod(0o755)
        self.lab.env["PATH"] = f"{git.parent}:{self.lab.env['PATH']}"
        use_scripted_codex(self.lab, {"1": "echo half > work; sleep 600"})
        self.ledger(card(1, "grep -q whole work"))
        runner = self.start("run", "--any-model")
        wait_until((self.project / "work").exists)

        hang.touch()
        runner.send_signal(signal.SIGTERM)
        printed, _ = runner.communicate(timeout=60)

        self.assertFalse(hang.exists())
        self.assertNotIn("git failed", printed)
        self.assertIn("resume", printed)
        self.fable("undo", "1")
        self.assertFalse((self.project / "work").exists())


if __name__ == "__main__":
    unittest.main()
