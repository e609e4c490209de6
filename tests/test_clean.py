"""What a run stores is private, and `clean` removes that and nothing else."""

import shutil
import stat
import unittest
from pathlib import Path

from runner_support import RunnerCase
from support import card, needs_codex, posix_only

from fable_runner.lab.model import add_files, shell


def files_under(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@needs_codex
@posix_only
class Store(RunnerCase):
    def test_no_object_is_written_to_the_person_s_repository(self):
        self.write("private", "secret")
        before = files_under(self.project / ".git/objects")
        for flags in ((), ("--isolate",)):
            self.ledger(card("a", "true", more=" -- protect: `private`"))
            self.cards(a=[shell("echo work >> new")])
            self.fable("run", *flags)
        self.assertEqual(files_under(self.project / ".git/objects"), before)

    def test_it_is_private_and_clean_removes_it(self):
        self.ledger(card("a", "true"))
        self.fable("run", "--isolate")
        [store] = self.lab.home.glob("fable-mode/stores/*")
        self.assertEqual(stat.S_IMODE(store.stat().st_mode), 0o700)
        self.fable("clean")
        self.assertFalse(store.exists())


@needs_codex
@posix_only
class UnlandedWork(RunnerCase):
    def setUp(self):
        super().setUp()
        self.write(".gitignore", "lib/\n")

    def test_it_is_removed_only_on_yes(self):
        cases = {
            "a kept worktree": ("false", "work", ["--isolate"]),
            "kept files": ("true", "lib/work", ["--isolate"]),
            "the files from before a failed card": ("false", "README", []),
        }
        for name, (command, path, flags) in cases.items():
            with self.subTest(name):
                self.ledger(card("a", command))
                self.cards(a=[shell(f"mkdir lib; echo x > {path}")])
                self.lab.fable("run", *flags)
                self.assertIn("--yes", self.fable("clean", "--all"))
                self.assertIsNotNone(self.latest())
                self.fable("clean", "--yes")
                self.assertIsNone(self.latest())
                self.assert_tidy()


@needs_codex
@posix_only
class ACopyOfTheProject(RunnerCase):
    def setUp(self):
        super().setUp()
        self.ledger(card("a", "test -f fix"))
        self.cards(a=[add_files({"work": "x"})])
        self.fable("run", "--isolate", code=1)
        self.worktree = Path(self.column("worktree")["a"])
        self.copy = self.lab.root / "copy"
        shutil.copytree(self.project, self.copy)

    def test_it_leaves_the_original_s_run_alone(self):
        self.assertIn("was copied from", self.fable("resume", "--retry-failed", cwd=self.copy, code=2))
        self.fable("clean", "--yes", cwd=self.copy)
        self.assertEqual(list(self.copy.glob(".fable/runs/*")), [])
        self.write("fix", "")
        self.fable("resume", "--retry-failed")
        self.assertEqual(self.read("work"), "x\n")

    def test_an_original_that_cannot_be_looked_at_is_not_taken_for_gone(self):
        self.project.rename(self.lab.root / "out-of-reach")
        self.project.symlink_to(self.project)  # an error that even root meets, unlike a closed folder
        self.fable("clean", "--yes", cwd=self.copy, code=1)
        self.assertTrue((self.worktree / "work").exists())

    def test_a_project_that_was_moved_keeps_its_run(self):
        shutil.rmtree(self.project)
        (self.copy / "fix").touch()
        self.fable("resume", "--retry-failed", cwd=self.copy)
        self.assertTrue((self.copy / "work").exists())


@needs_codex
@posix_only
class Links(RunnerCase):
    def setUp(self):
        super().setUp()
        self.outside = self.lab.root / "outside"
        self.ledger(card("a", "true"))

    def test_clean_follows_none(self):
        for depth in (0, 1):
            with self.subTest(depth):
                self.ledger(card("a", "true"))
                self.fable("run")
                moved = [self.run_folder(), self.run_folder().parent][depth]
                target = moved.rename(self.lab.root / f"outside-{depth}")
                moved.symlink_to(target)
                before = files_under(target)
                self.fable("clean", "--yes", "--all")
                self.assertEqual(files_under(target), before)
                moved.unlink()

    def test_a_run_does_not_start_behind_one(self):
        self.outside.mkdir()
        (self.project / ".fable/runs").symlink_to(self.outside)
        self.assertIn("behind a link", self.fable("run", code=1))
        self.assertEqual(list(self.outside.iterdir()), [])

    def test_the_runner_follows_none_that_a_worker_makes(self):
        self.outside.mkdir()
        for name in (".", "logs"):
            with self.subTest(name):
                target = f"$(realpath $(ls -d .fable/runs/* | tail -1)/{name})"
                self.ledger(card("a", "true"))
                self.cards(a=[shell(f't={target}; rm -r "$t"; ln -s {self.outside} "$t"')])
                self.lab.fable("run", "--keep-logs")
                self.assertEqual(list(self.outside.iterdir()), [])


if __name__ == "__main__":
    unittest.main()
