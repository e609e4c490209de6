"""How far a fingerprint reaches: sibling packages, other projects, and links."""

import hashlib
import os
import unittest
from unittest import mock

from fingerprint_support import FingerprintCase
from support import needs_git, posix_only


@needs_git
class InASubfolder(FingerprintCase):
    def setUp(self):
        super().setUp()
        self.lab.init_git()
        self.root = self.write("packages/web/.fable/LEDGER.md", "").parent.parent
        self.write("packages/web/app.py", "one")
        self.write("packages/core/api.py", "one")

    def test_a_sibling_counts_and_committing_does_not(self):
        self.assertTrue(self.makes_stale(self.write, "packages/core/api.py", "two"))
        self.assertFalse(self.makes_stale(self.commit))
        self.assertTrue(self.makes_stale(self.write, "packages/core/api.py", "three"))

    def test_names_start_at_the_project(self):
        self.assertEqual(self.changed_by(self.write, "packages/web/app.py", "two"), {"app.py"})
        self.assertEqual(self.changed_by(self.write, "packages/core/new.py", "two"), {"../core/new.py"})

    def test_no_project_s_ledger_or_notes_count(self):
        names = (".fable/LEDGER.md", "docs/SPEC.md", "docs/PROGRESS.md")
        for text in ("untracked", "tracked"):
            for path in (f"packages/{project}/{name}" for project in ("web", "core") for name in names):
                self.assertFalse(self.makes_stale(self.write, path, text), path)
            self.assertFalse(self.makes_stale(self.commit))
        self.assertTrue(self.makes_stale(self.write, "packages/other/docs/SPEC.md", "no project's"))

    @posix_only
    def test_a_ledger_that_is_a_link(self):
        (self.root / ".fable/LEDGER.md").unlink()
        (self.root / ".fable/LEDGER.md").symlink_to(self.write("TODO.md", "one"))
        self.assertFalse(self.makes_stale(self.write, "TODO.md", "two"))

    def test_a_repository_that_is_the_home_folder(self):
        os.environ.update(HOME=str(self.project), USERPROFILE=str(self.project))
        self.assertFalse(self.makes_stale(self.write, "packages/core/api.py", "two"))
        self.assertTrue(self.makes_stale(self.write, "packages/web/app.py", "two"))

    def test_a_project_whose_files_are_all_ignored(self):
        for pattern in ("packages/", "web/", "packages/web/*", "*"):
            self.write(".gitignore", pattern)
            self.assertTrue(self.makes_stale(self.write, "packages/web/app.py", pattern), pattern)


@needs_git
class StoredReceipts(FingerprintCase):
    """They hold the hash of Git's own listing of the project's folder."""

    def assert_digest_is_gits(self):
        actual = self.fingerprint()
        self.git("add", "-A")
        listing = self.git("ls-files", "-z", "--stage", "-v", cwd=self.root)
        self.assertEqual(actual, hashlib.sha256(listing.removesuffix("\0").encode()).hexdigest())

    def test_an_ordinary_project(self):
        self.lab.init_git()
        self.write("medium", "x" * 5_000_000)
        if os.name == "posix":
            for name, target in (("folder", "src"), ("file", "src/a.py"), ("dangling", "nowhere"), ("src/up", "..")):
                (self.project / name).symlink_to(target)
        self.assert_digest_is_gits()

    def test_a_subfolder_with_nothing_beside_it(self):
        self.lab.init_git()
        self.root = self.project / "src"
        self.assert_digest_is_gits()


@posix_only
class LinksWithoutGit(FingerprintCase):
    def link(self, name, target):
        (self.project / name).symlink_to(target)

    def test_a_folder_outside(self):
        self.link("lib", self.write("../shared/x.py", "one").parent)
        self.assertTrue(self.makes_stale(self.write, "../shared/x.py", "two"))
        self.assertEqual(self.changed_by(self.write, "../shared/new.py", "two"), {"lib/new.py"})
        self.assertFalse(self.makes_stale(self.write, "../shared/__pycache__/x.pyc", "two"))
        self.assertFalse(self.makes_stale(os.utime, self.project / "lib/x.py", (1, 1)))

    def test_a_file_outside(self):
        self.link("x.py", self.write("../shared/x.py", "one"))
        self.assertTrue(self.makes_stale(self.write, "../shared/x.py", "two"))
        self.assertEqual(self.changed_by(self.write, "../shared/x.py", "three"), {"x.py"})
        self.assertFalse(self.makes_stale(self.write, "../shared/other.py", "two"))

    def test_an_ignored_folder_inside(self):
        self.write(".gitignore", "vendor/\n")
        self.link("lib", self.write("vendor/lib/x.py", "one").parent)
        self.assertTrue(self.makes_stale(self.write, "vendor/lib/x.py", "two"))
        self.assertFalse(self.makes_stale(self.write, "vendor/other.py", "two"))

    def test_circles(self):
        self.link("self", "self")
        self.link("src/up", "..")
        self.link("one", self.write("../a/x.py", "one").parent)
        self.link("../a/next", self.write("../b/x.py", "one").parent)
        self.link("../b/next", "../a")
        self.link("../b/back", self.project)
        self.assertEqual(self.changed_by(self.write, "../b/x.py", "two"), {"one/next/x.py"})

    def test_a_folder_around_the_project(self):
        os.environ["HOME"] = str(self.lab.root / "home")
        self.root = self.write("../outer/example/app.py", "one").parent.resolve()
        (self.root / "lib").symlink_to("..")
        self.assertEqual(self.changed_by(self.write, "../outer/x.py", "two"), {"lib/x.py"})
        self.assertEqual(self.changed_by(self.write, "../outer/example/app.py", "two"), {"app.py"})

    def test_links_that_do_not_lead_to_sources(self):
        self.ledger("one")
        modules = self.write("../store/x.js", "one").parent
        targets = ("/", "/proc/self", "/dev/stdout", "/dev/zero", "/usr", "/tmp", self.lab.root, self.lab.home)
        for number, target in enumerate((*targets, ".fable", ".fable/LEDGER.md")):
            self.link(f"link{number}", target)
        self.link("node_modules", modules)
        self.assertEqual([path for path in self.look().versions if path != b"src/a.py"], [])

    @mock.patch("fable_runner.proof.look.MOST_LINKED_FILES", 5)
    def test_a_huge_folder_counts_as_its_link(self):
        for number in range(5):
            self.write(f"../huge/{number}", "one")
        self.assertTrue(self.makes_stale(self.link, "data", "../huge"))
        self.assertFalse(self.makes_stale(self.write, "../huge/0", "two"))


@needs_git
class LinksWithGit(LinksWithoutGit):
    def setUp(self):
        super().setUp()
        self.lab.init_git()
        self.commit()

    def test_committing_links_does_not_count(self):
        self.link("lib", self.write("../shared/x.py", "one").parent)
        self.link("y.py", self.write("../y.py", "one"))
        self.assertFalse(self.makes_stale(self.commit))
        self.assertTrue(self.makes_stale(self.write, "../shared/x.py", "two"))
        self.assertTrue(self.makes_stale(self.write, "../y.py", "two"))

    @mock.patch("fable_runner.proof.look.MOST_LINKED_FILES", 1)
    def test_a_folder_of_another_repository_has_no_limit_and_keeps_its_ignore_rules(self):
        self.write("../other/.gitignore", "*.log\n")
        self.link("lib", self.write("../other/lib/x.py", "one").parent)
        self.make_repository("../other")
        self.assertTrue(self.makes_stale(self.write, "../other/lib/x.py", "two"))
        self.assertFalse(self.makes_stale(self.write, "../other/lib/x.log", "two"))

    def test_a_folder_of_a_broken_repository(self):
        self.write("../other/.git", "gitdir: gone")
        self.link("lib", self.write("../other/x.py", "one").parent)
        self.assertTrue(self.makes_stale(self.write, "../other/x.py", "two"))

    def test_a_submodule_that_links_back_out(self):
        self.write("lib/x", "one")
        self.link("lib/up", "..")
        self.link("lib/new", self.write("new/x.py", "one").parent)
        self.make_repository("lib")
        self.assertFalse(self.makes_stale(self.commit))
        self.assertEqual(self.changed_by(self.write, "src/a.py", "two"), {"src/a.py"})


if __name__ == "__main__":
    unittest.main()
