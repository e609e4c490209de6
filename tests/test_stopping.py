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

# While the file `hang` exists, a command that writes a snapshot's index takes its lock and never ends.
HANGING_GIT = """
case "$GIT_INDEX_FILE $*" in
*/index-*update-index*) test -e {hang} && touch "$GIT_INDEX_FILE.lock" {hung} && exec sleep 600 ;;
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
class HangingGit(RunnerCase):
    def setUp(self):
        """Starts a run, and waits until the snapshot after its worker hangs."""
        super().setUp()
        self.hang = self.lab.root / "hang"
        self.hung = self.lab.root / "hung"
        paths = {"hang": self.hang, "hung": self.hung, "git": shutil.which("git")}
        quoted = {name: shlex.quote(str(path)) for name, path in paths.items()}
        self.fake_git(HANGING_GIT.format(**quoted))
        use_scripted_codex(self.lab, {"1": f"echo done > work; touch {quoted['hang']}"})
        self.ledger(card(1, "grep -q done work"))
        self.runner = self.start("run", "--any-model")
        wait_until(self.hung.exists)

    def test_the_lock_that_it_leaves_does_not_keep_the_work_from_being_saved(self):
        self.hang.unlink()
        self.runner.send_signal(signal.SIGTERM)
        printed, _ = self.runner.communicate(timeout=60)
        self.assertNotIn("git failed", printed)
        self.assertIn("resume", printed)
        self.fable("undo", "1")
        self.assertFalse((self.project / "work").exists())

    def test_another_signal_ends_a_runner_that_cannot_save_it(self):
        def has_ended():
            self.runner.send_signal(signal.SIGTERM)
            return self.runner.poll() is not None

        wait_until(has_ended)
        self.assertEqual(self.latest()["status"], "interrupted")
        self.hang.unlink()
        self.fable("resume")
        self.assertEqual(self.standings(), ["verified"])


if __name__ == "__main__":
    unittest.main()
