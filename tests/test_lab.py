"""The scripted model and the conversation that `doctor --live` relies on. Neither may leave it waiting."""

import os
import signal
import subprocess
import time
import unittest
from contextlib import suppress
from unittest import mock

from support import ProjectCase, needs_codex, posix_only

from fable_runner import places
from fable_runner.codex.client import Codex
from fable_runner.errors import FableError
from fable_runner.health import live
from fable_runner.lab.model import script, update_goal
from fable_runner.lab.thread import Thread


@needs_codex
class DirectTools(ProjectCase):
    def setUp(self):
        self.enterContext(mock.patch.dict(os.environ, FABLE_TEST_MODEL="gpt-5.5"))
        super().setUp()

    def test_a_model_without_the_javascript_tool_can_end_a_goal(self):
        self.lab.server.model = script(update_goal("complete"))
        with Thread(self.lab, seconds=60) as thread:
            self.assertEqual(thread.pursue("Finish."), "complete")
        self.assertNotIn("exec", self.lab.server.requests[0].tools)


class Endings(ProjectCase):
    def stand_in_for_codex(self, commands):
        program = self.write("codex", f"#!/bin/sh\n{commands}\n")
        program.chmod(0o755)
        self.lab.codex = str(program)

    def end_the_child(self):
        with suppress(ProcessLookupError):
            os.kill(int(self.read("child")), signal.SIGKILL)

    @needs_codex
    def test_a_goal_that_never_ends_runs_out_of_time(self):
        with self.assertRaises(subprocess.TimeoutExpired), Thread(self.lab, seconds=3) as thread:
            thread.pursue("Go on for ever.")

    @needs_codex
    def test_doctor_takes_a_timeout_for_a_busy_machine_first(self):
        with mock.patch.object(live, "SECONDS", 0.01):
            (check,) = live._play(live._goal, Codex.find(), places.bundle())
        self.assertIn("not busy", check.fix)

    @posix_only
    def test_a_server_that_dies_is_reported(self):
        self.stand_in_for_codex("printf '{\"id\":'")
        with self.assertRaisesRegex(FableError, "stopped answering"), Thread(self.lab):
            pass

    @posix_only
    def test_a_child_that_holds_the_servers_output_is_not_waited_for(self):
        self.stand_in_for_codex("""sleep 60 & echo $! >child; echo '{"id": 1, "error": "no"}'; read -r request""")
        self.addCleanup(self.end_the_child)
        began = time.monotonic()
        with self.assertRaisesRegex(FableError, "refused initialize"), Thread(self.lab):
            pass
        self.assertLess(time.monotonic() - began, 45)


if __name__ == "__main__":
    unittest.main()
