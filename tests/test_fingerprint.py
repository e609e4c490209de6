import os
import unittest
from unittest import mock

from support import ProjectCase, needs_git, posix_only

from fable_runner.proof.fingerprint import fingerprint


class WithoutGit(ProjectCase):
    def setUp(self):
        super().setUp()
        self.enterContext(mock.patch.dict(os.environ, self.lab.env, clear=True))
        self.root = self.project
        self.write("src/a.py", "one\n")
        self.write(".gitignore", "*.log\n!keep.log\n/build/\n")

    def changes(self, action, *args):
        before = fingerprint(str(self.root))
        action(*args)
        return fingerprint(str(self.root)) != before

    def test_content_counts(self):
        for name in ("src/a.py", "new 文件.txt", "keep.log", "src/build/x", "src/docs/SPEC.md"):
            self.assertTrue(self.changes(self.write, name, "two\n"), name)
        self.assertTrue(self.changes(os.rename, self.project / "src/a.py", self.project / "src/b.py"))
        self.assertTrue(self.changes(os.remove, self.project / "src/b.py"))

    def test_notes_ignored_files_and_touches_do_not(self):
        for name in ("src/x.log", "build/x", ".fable/x", "docs/SPEC.md", "docs/PROGRESS.md", "src/__pycache__/a.pyc"):
            self.assertFalse(self.changes(self.write, name, "x"), name)
        self.assertFalse(self.changes(os.utime, self.project / "src/a.py", (1, 1)))

    def test_a_large_file_rewritten_with_its_old_size_and_time(self):
        path = self.write("big", "a" * 5_000_000)
        os.utime(path, (1, 1))
        with mock.patch("fable_runner.proof.describe._SETTLED_NS", 0):
            self.assertTrue(
                self.changes(
                    lambda: (path.write_text("b" * 5_000_000), os.utime(path, (1, 1) if os.name == "posix" else None))
                )
            )
            self.assertEqual(len(list(self.lab.home.glob("fable-mode/projects/*/hashes"))), 1)

    @posix_only
    def test_links_modes_and_odd_files(self):
        self.assertTrue(self.changes(os.symlink, "nowhere", self.project / "link"))
        self.assertTrue(self.changes(os.chmod, self.project / "src/a.py", 0o755))
        self.assertTrue(self.changes(self.write, '"a\n\\b\r', "x"))
        self.assertFalse(self.changes(os.mkfifo, self.project / "pipe"))


@needs_git
class BeforeTheFirstCommit(WithoutGit):
    def setUp(self):
        super().setUp()
        self.lab.init_git()


@needs_git
class WithGit(WithoutGit):
    def setUp(self):
        super().setUp()
        self.lab.init_git()
        self.write("gone", "x")
        self.commit()

    def test_committing_a_cache_does_not_count(self):
        for name in ("src/__pycache__/a.pyc", ".DS_Store", "not__pycache__"):
            self.write(name, "x")
        self.assertFalse(self.changes(self.commit))
        self.assertFalse(self.changes(self.write, "src/__pycache__/a.pyc", "y"))
        self.assertTrue(self.changes(self.write, "not__pycache__", "y"))

    @posix_only
    def test_committing_a_folder_that_became_a_link_does_not_count(self):
        os.rename(self.project / "src", self.project / "lib")
        os.symlink("lib", self.project / "src")
        self.assertFalse(self.changes(self.commit))

    def test_staging_and_committing_do_not_count(self):
        self.git("config", "core.autocrlf", "true")
        for name in ("src/a.py", "src.txt", "src0", "é", "docs/SPEC.md", ".fable/LEDGER.md"):
            self.write(name, "two\r\n")
        os.remove(self.project / "gone")
        if os.name == "posix":
            os.symlink("src", self.project / "link")
            os.chmod(self.project / "src0", 0o755)
        self.assertFalse(self.changes(self.git, "add", "-N", "src0"))
        self.assertFalse(self.changes(self.commit))

    @posix_only
    def test_filtered_files_as_with_git_lfs(self):
        self.git("config", "filter.upper.clean", "tr a-z A-Z")
        self.write(".gitattributes", "*.bin filter=upper\n")
        self.write("x.bin", "one")
        self.assertFalse(self.changes(self.commit))
        self.assertFalse(self.changes(os.utime, self.project / "x.bin", (1, 1)))
        self.assertTrue(self.changes(self.write, "x.bin", "two"))
        self.assertFalse(self.changes(self.commit))

    def test_it_writes_nothing_in_git(self):
        self.write("src/a.py", "two\n")
        files = {path: path.stat().st_mtime_ns for path in (self.project / ".git").rglob("*")}
        fingerprint(str(self.project))
        self.assertEqual({path: path.stat().st_mtime_ns for path in (self.project / ".git").rglob("*")}, files)

    def test_files_that_git_was_told_to_overlook(self):
        for flag, name in (("--assume-unchanged", "src/a.py"), ("--skip-worktree", "gone")):
            self.assertFalse(self.changes(self.git, "update-index", flag, name))
            self.assertTrue(self.changes(self.write, name, "two\n"))

    def test_every_edit_inside_a_nested_repository(self):
        self.write("lib/x", "1")
        for args in (("init", "-q"), ("add", "x"), ("commit", "-qm", "x")):
            self.git("-C", "lib", *args)
        self.assertTrue(self.changes(self.write, "lib/x", "2"))
        self.assertFalse(self.changes(self.commit))
        self.assertTrue(self.changes(self.write, "lib/x", "3"))

    def test_a_project_inside_a_larger_repository(self):
        for folder in ("src", "build"):  # the repository ignores the second
            self.root = self.write(f"{folder}/a.py", "one\n").parent
            self.assertTrue(self.changes(self.write, f"{folder}/a.py", "two\n"))
            self.assertEqual(self.changes(self.write, "outside", folder), folder == "src")

    @posix_only
    def test_no_command_from_the_project_is_run(self):
        ran = self.lab.root / "ran"
        self.write(".gitattributes", "* filter=a=b\n*.py filter=c\n")
        for key in ("core.fsmonitor", "filter.a=b.clean", "filter.a=b.required", "filter.c.clean"):
            self.git("config", key, "true" if "required" in key else f"touch {ran}; cat")
        self.write("bin/git", f"#!/bin/sh\ntouch {ran}\n").chmod(0o755)
        os.environ["PATH"] = f"{self.project / 'bin'}:bin:{os.environ['PATH']}"
        self.assertTrue(self.changes(self.write, "src/a.py", "two\n"))
        self.assertFalse(ran.exists())


if __name__ == "__main__":
    unittest.main()
