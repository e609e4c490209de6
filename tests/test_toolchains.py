"""Ordinary projects, with their real toolchains and the real Codex. `.ci/toolchains` installs what they need."""

import re
import sys
import unittest

import toolchain_support as samples
from support import needs_codex, posix_only
from toolchain_support import SampleCase, contents

from fable_runner.lab.model import add_files, say, script, shell


@needs_codex
@posix_only
class WorkerCase(SampleCase):
    def worker_writes(self, files):
        self.lab.server.model = script(add_files(files))

    def worker_writes_and_checks(self, files):
        self.lab.server.model = script(add_files(files), self.check_step())

    def check_step(self):
        return shell(f'{self.sample.check}; echo "the check gave $?"')

    def last_told(self):
        return self.lab.server.requests[-1].texts[-1]

    def isolate(self, code=0):
        self.fable("run", "--isolate", code=code)

    def advice(self):
        """The command that `run --isolate` suggests, when it stops before asking any model."""
        printed = self.fable("run", "--isolate", code=2)
        self.assertEqual(self.lab.server.requests, [])
        commands = re.findall(r"^Next: (.*)", printed, re.MULTILINE)
        self.assertEqual(len(commands), 1, printed)
        return commands[0]

    def assert_fixed_in_one_turn(self):
        self.assert_has(self.sample.right)
        self.assertEqual(self.column("attempts"), {"fix": 1})
        self.assertEqual(self.standings(), ["verified"])
        # Under --isolate only the copy had the fix by then, so the worker's tests ran the copy's code.
        self.assertIn("the check gave 0", self.last_told())


class Proof:
    """What must hold for every sample."""

    def test_by_hand_only_the_right_work_passes(self):
        start = self.check_by_hand()
        self.assertNotEqual(start.returncode, 0)
        self.assertNotIn(self.sample.complaint, start.stdout + start.stderr)

        self.write_files(self.sample.right)
        self.typed(self.sample.check)

        self.write_files(self.sample.wrong)
        wrong = self.check_by_hand()
        self.assertNotEqual(wrong.returncode, 0)
        self.assertIn(self.sample.complaint, wrong.stdout + wrong.stderr)

    def test_right_work_passes_in_place(self):
        self.worker_writes_and_checks(self.sample.right)
        self.fable("run")
        self.assert_fixed_in_one_turn()

    def test_right_work_lands(self):
        before = self.private_contents()
        self.worker_writes_and_checks(self.sample.right)
        self.isolate()
        self.assert_fixed_in_one_turn()
        self.assert_unchanged(before, self.private_contents())
        self.assertNotIn("in its copy, and that does not land", self.fable("status"))

    def test_wrong_work_does_not_land(self):
        # The project passes, so a check that read the original, or what was built from it, would pass too.
        self.write_files(self.sample.right)
        self.typed(self.sample.check)
        before = contents(self.project) | self.private_contents()
        self.worker_writes(self.sample.wrong)
        self.isolate(code=1)
        self.assert_unchanged(before, contents(self.project) | self.private_contents())
        self.assertIn(self.sample.complaint, self.last_told())


class Setuptools(Proof, WorkerCase):
    sample = samples.SETUPTOOLS


class Hatchling(Proof, WorkerCase):
    sample = samples.HATCHLING


class Flit(Proof, WorkerCase):
    sample = samples.FLIT


class VenvOutsideTheProject(Proof, WorkerCase):
    sample = samples.OUTSIDE_VENV


class Uv(Proof, WorkerCase):
    sample = samples.UV


class NpmWorkspaces(Proof, WorkerCase):
    sample = samples.NPM


class PnpmWorkspace(Proof, WorkerCase):
    sample = samples.PNPM


class Go(Proof, WorkerCase):
    sample = samples.GO

    def worker_writes_and_checks(self, files):
        # Go must write its cache only for a file that is some seconds old, as it is after a real model's reply.
        age = shell("touch -t 202001010000 *.go go.mod")
        self.lab.server.model = script(add_files(files), age, self.check_step())


class Cargo(Proof, WorkerCase):
    sample = samples.CARGO


class CargoWithAWritableTarget(Proof, WorkerCase):
    sample = samples.CARGO_IN_TEMP

    def worker_writes(self, files):
        def person_builds(request):
            """Cargo goes by time, so it would take this newer binary for one of the worker's code."""
            (self.project / "src/lib.rs").touch()
            self.check_by_hand()
            return say("done")(request)

        self.lab.server.model = script(add_files(files), person_builds)


class CMake(Proof, WorkerCase):
    sample = samples.CMAKE

    def isolate(self, code=0):
        """A copy has no build folder, so the person has to take the advice."""
        command = self.advice()
        self.assertIn("--setup", command)
        self.typed(command, code)


@unittest.skipUnless(sys.platform == "linux", "only Linux has a private loopback")
class LoopbackServer(Proof, WorkerCase):
    sample = samples.LOOPBACK


class Dotenv(Proof, WorkerCase):
    sample = samples.DOTENV


class UnlistedDotenv(WorkerCase):
    sample = samples.UNLISTED_DOTENV

    def test_the_run_stops_with_advice_that_mends_it(self):
        self.worker_writes_and_checks(self.sample.right)
        command = self.advice()
        self.assertIn(".env", command)
        self.typed(command)
        if not self.lab.server.requests:  # the advice may leave it to the person to run again
            self.isolate()
        self.assert_fixed_in_one_turn()


if __name__ == "__main__":
    unittest.main()
