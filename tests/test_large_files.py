"""Files too large to read, files that change while they are read, and looks that are cut short."""

import hashlib
import os
import shutil
import sys
import unittest
from unittest import mock

from fingerprint_support import FingerprintCase
from support import CODEX, ROOT, card, needs_codex, needs_git, posix_only, wait_until

from fable_runner.errors import FableError
from fable_runner.places import STAMPS
from fable_runner.proof import racy, sources
from fable_runner.proof.current import ProjectFiles
from fable_runner.proof.fingerprint import contents, fingerprint
from fable_runner.proof.large_files import MOST_BYTES_READ, size_limit
from fable_runner.system.deadline import Deadline

HUGE = 200 * 10**9


@posix_only
class LargeCase(FingerprintCase):
    def sparse(self, name, size=HUGE):
        path = self.write(name, "")
        os.truncate(path, size)
        return path

    def overwrite(self, path):
        """Keeps its size and its modification time."""
        before = path.stat()
        while path.stat().st_ctime_ns == before.st_ctime_ns:
            with path.open("r+b") as file:
                file.write(os.urandom(8))
            os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))


class WithoutGit(LargeCase):
    def test_a_change_of_the_same_size_counts(self):
        self.assertTrue(self.makes_stale(self.overwrite, self.sparse("data.bin")))

    def test_many_medium_files(self):
        paths = [self.sparse(f"data/{number}", MOST_BYTES_READ // 2) for number in range(1000)]
        self.assertTrue(self.makes_stale(self.overwrite, paths[500]))

    def test_small_files_beside_it_still_go_by_content(self):
        self.sparse("data.bin")
        self.assertFalse(self.makes_stale(os.utime, self.project / "src/a.py", (1, 1)))

    def test_behind_a_link(self):
        path = self.sparse("../elsewhere/data.bin")
        for target in (path, path.parent):
            (self.project / "link").symlink_to(target)
            self.assertTrue(self.makes_stale(self.overwrite, path))
            (self.project / "link").unlink()

    def test_a_damaged_list_of_stamps_does_no_harm(self):
        self.sparse("data.bin")
        for text in ("", "[1]", '{".": 1}', '{".": {"\\u0000": 1}}', '{".": {"\\ud800": 1}}', '{".": {"src/a.py": 1}}'):
            self.assertFalse(self.makes_stale(self.write, STAMPS, text), text)

    def test_a_hook_writes_no_list(self):
        self.sparse("data.bin")
        self.fingerprint()
        self.assertFalse((self.project / STAMPS).exists())

    def test_a_file_that_goes_just_before_it_is_read(self):
        self.write("z.py", "last\r\n")
        journal = self.project / "src/db-journal"
        expected = self.fingerprint()
        real_access = os.access
        for successor in (lambda path: None, os.mkdir, os.mkfifo):

            def access_then_replace(path, mode, successor=successor, **options):
                allowed = real_access(path, mode, **options)
                if path == bytes(journal):
                    journal.unlink()
                    successor(journal)
                return allowed

            journal.write_text("x")
            with self.subTest(successor), mock.patch("os.access", access_then_replace):
                self.assertEqual(self.fingerprint(), expected)
            shutil.rmtree(journal) if journal.is_dir() else journal.unlink(missing_ok=True)

    def test_a_hook_gives_up_at_its_deadline(self):
        with self.assertRaisesRegex(FableError, "took over 0 s"):
            _ = ProjectFiles(str(self.root), seconds=0).fingerprint


@needs_git
class WithGit(WithoutGit):
    def setUp(self):
        super().setUp()
        self.lab.init_git()
        self.git("config", "core.autocrlf", "true")
        self.git("config", "core.looseCompression", "0")
        self.commit()

    def test_a_tracked_file_that_grew(self):
        self.assertTrue(self.makes_stale(self.overwrite, self.sparse("src/a.py")))

    def test_in_a_submodule(self):
        self.write("lib/x", "1")
        self.make_repository("lib")
        self.commit()
        self.assertTrue(self.makes_stale(self.overwrite, self.sparse("lib/data.bin")))

    def test_behind_a_filter(self):
        self.git("config", "filter.lfs.clean", "echo pointer")
        self.write(".gitattributes", "*.bin filter=lfs\n")
        self.write("data.bin", "small")
        self.commit()
        self.assertTrue(self.makes_stale(self.overwrite, self.sparse("data.bin")))

    @mock.patch("fable_runner.proof.large_files.MOST_BYTES_READ", 1000)
    def test_committing_does_not_count(self):
        paths = [self.sparse("large", 5000), *(self.sparse(f"medium/{number}", 300) for number in range(10))]
        self.assertFalse(self.makes_stale(self.commit))
        self.assertFalse(self.makes_stale(self.commit))
        self.assertTrue(self.makes_stale(self.overwrite, paths[0]))
        self.assertTrue(self.makes_stale(self.git, "rm", "-qf", paths[1]))

    @mock.patch("fable_runner.proof.large_files.MOST_BYTES_READ", 1000)
    def test_a_committed_file_that_was_never_stamped_goes_by_its_hash(self):
        self.sparse("large", 5000)
        self.commit()
        self.assertIn(self.git("rev-parse", "HEAD:large").strip().encode(), self.look().listing[0])

    @mock.patch("fable_runner.proof.large_files.MOST_BYTES_READ", 1000)
    def test_a_protected_file_that_is_put_back_matches(self):
        self.sparse("large", 5000)
        self.look()
        before = contents(str(self.root), ["large"])
        self.sparse("large", 5000)
        self.assertEqual(contents(str(self.root), ["large"]), before)

    def test_git_is_not_left_to_read_a_file_as_new_as_its_index(self):
        # The index keeps a size's remainder, so it can be made to describe a huge file that Git never had to read.
        path = self.sparse("data.bin", 5)
        self.git("add", "data.bin")
        small = path.stat()
        os.truncate(path, 50 * 2**32 + 5)
        os.utime(path, ns=(small.st_mtime_ns, small.st_mtime_ns))
        self.describe_in_index(small, path.stat())
        self.assertTrue(self.makes_stale(self.overwrite, path))

    def describe_in_index(self, old, new):
        def times(status):
            parts = (*divmod(status.st_ctime_ns, 10**9), *divmod(status.st_mtime_ns, 10**9))
            return b"".join(part.to_bytes(4) for part in parts)

        index = self.project / ".git/index"
        body = index.read_bytes()[:-20].replace(times(old), times(new), 1)
        index.write_bytes(body + hashlib.sha1(body).digest())
        os.utime(index, ns=(new.st_mtime_ns, new.st_mtime_ns))

    def test_comparing_without_git_gives_the_same_fingerprint(self):
        for name in ("gone", "edited", "touched", "script", "to_folder", "moved/x", "tab\tand\nline"):
            self.write(name, name)
        (self.project / "link").symlink_to("edited")
        self.commit()
        self.write("edited", "EDITED")
        os.utime(self.project / "touched", (1, 1))
        (self.project / "script").chmod(0o755)
        for name in ("gone", "to_folder"):
            (self.project / name).unlink()
        self.write("to_folder/x", "x")
        (self.project / "moved").rename(self.project / "there")
        (self.project / "moved").symlink_to("there")

        def by_status(folder, comparing, file_count):
            entries = folder._git(*racy.LIST_ENTRIES)
            return racy.differences(folder.base, entries, folder._index_written_ns(), folder.trusts_executable_bit)

        for file_mode in ("true", "false"):
            self.git("config", "core.filemode", file_mode)
            expected = self.look().listing
            with self.subTest(file_mode), mock.patch.object(sources.TrackedFolder, "_differences", by_status):
                self.assertEqual(self.look().listing, expected)

    @needs_codex
    def test_the_sandbox_and_a_hook_agree(self):
        path = self.sparse("data.bin")
        self.ledger(card(1))
        sandbox = (CODEX, "sandbox", "-c", 'sandbox_mode="workspace-write"', "--")
        self.lab.run(*sandbox, *self.lab.fable_argv("verify", "1"), check=True)
        (self.project / STAMPS).unlink()
        self.assertEqual(self.standings(), ["verified"])
        self.overwrite(path)
        self.assertEqual(self.standings(), ["stale"])


@needs_git
@posix_only
class GitThatHangs(FingerprintCase):
    def setUp(self):
        super().setUp()
        self.lab.init_git()
        self.alive = self.lab.root / "alive"
        os.mkfifo(self.alive)
        self.pipe = os.open(self.alive, os.O_RDONLY | os.O_NONBLOCK)
        self.addCleanup(os.close, self.pipe)
        git = self.write("../bin/git", f"#!/bin/sh\nexec 3>{self.alive}\necho >&3\nsleep 100\n")
        git.chmod(0o755)
        self.lab.env["PATH"] = os.environ["PATH"] = f"{git.parent.resolve()}:{os.environ['PATH']}"

    def heard(self):
        """A line once Git has started, nothing once it and its child have ended, and None in between."""
        try:
            return os.read(self.pipe, 100)
        except BlockingIOError:
            return None

    def test_it_ends_at_the_deadline(self):
        deadline = Deadline()

        def pass_once_git_runs():
            if self.heard():
                raise FableError("too slow")

        with mock.patch.object(deadline, "check", pass_once_git_runs), self.assertRaisesRegex(FableError, "too slow"):
            fingerprint(str(self.root), deadline)
        wait_until(lambda: self.heard() == b"")

    def test_it_ends_when_we_are_killed(self):
        code = "import sys; from fable_runner.proof.fingerprint import fingerprint; fingerprint(sys.argv[1])"
        hook = self.spawn([sys.executable, "-c", code, str(self.root)], cwd=ROOT)
        wait_until(self.heard)
        hook.kill()
        wait_until(lambda: self.heard() == b"")


class SizeLimit(unittest.TestCase):
    def test_the_largest_files_go_first_and_files_of_a_size_go_together(self):
        for sizes, read in (
            ([], []),
            ([0, 1, 99], [0, 1, 99]),
            ([1, 100], [1]),
            ([0, 101], [0]),
            ([3, 40, 40, 40, 70], [3]),
        ):
            with self.subTest(sizes):
                self.assertEqual([size for size in sizes if size < size_limit(sizes, 100)], read)


if __name__ == "__main__":
    unittest.main()
