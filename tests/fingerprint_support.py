"""A project whose fingerprint is taken in the test's own process."""

import os
from unittest import mock

from support import ProjectCase

from fable_runner.proof.fingerprint import Lister, changed_paths, fingerprint
from fable_runner.system.deadline import Deadline

PATIENCE = 20  # seconds; it ends a test that would otherwise read a huge file for minutes


class FingerprintCase(ProjectCase):
    def setUp(self):
        super().setUp()
        self.enterContext(mock.patch.dict(os.environ, self.lab.env, clear=True))
        self.root = self.project
        self.write(".fable/.gitignore", "*\n")
        self.write("src/a.py", "one\n")

    def look(self):
        """As `verify` does."""
        return Lister(str(self.root), Deadline(PATIENCE, "too slow"))()

    def fingerprint(self):
        """As a hook does."""
        return fingerprint(str(self.root), Deadline(PATIENCE, "too slow"))

    def makes_stale(self, action, *args):
        receipt = self.look().fingerprint
        self.assertEqual(self.fingerprint(), receipt)
        action(*args)
        return self.fingerprint() != receipt

    def changed_by(self, action, *args):
        before = self.look()
        action(*args)
        return changed_paths(before, self.look())[0]

    def make_repository(self, folder):
        for args in (("init", "-q"), ("add", "-A"), ("commit", "-qm", "Start")):
            self.git("-C", str(folder), *args)
