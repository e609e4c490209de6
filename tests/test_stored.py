"""What a release stored must open whole in every later one. Never edit the samples; add a folder for a new version."""

import shutil
import unittest

from support import ROOT, ProjectCase, needs_codex, needs_git, posix_only

STORED = ROOT / "tests" / "stored" / "v1"


class VersionOne(ProjectCase):
    def setUp(self):
        super().setUp()
        self.write("a.txt", "one\n")
        shutil.copytree(STORED / "fable", self.project / ".fable")
        shutil.copytree(STORED / "plans", self.lab.home / "fable-mode" / "plans")

    def test_the_ledger_its_receipt_and_the_run(self):
        run = self.status()["run"]
        self.assertEqual(self.standings(), ["verified", "open"])
        self.assertEqual((run["status"], run["tokens"], run["tasks"]["1"]["status"]), ("stopped", 110, "completed"))

    @needs_codex
    @needs_git
    @posix_only
    def test_the_run_resumes(self):
        self.lab.init_git()
        self.fable("resume")
        self.assertEqual((self.standings(), len(self.lab.server.requests)), (["verified"] * 2, 1))

    def test_the_config_block_upgrades_and_uninstalls(self):
        shutil.copy(STORED / "config.toml", self.lab.config)
        self.fable("install")
        self.assertNotIn(b"/opt/fable-mode", self.lab.config.read_bytes())
        self.fable("install", "--uninstall")
        self.assertEqual(self.lab.config.read_bytes(), b"features.hooks = false")


if __name__ == "__main__":
    unittest.main()
