"""Which ignored files a copy of the project gets, and how a reused copy is repaired."""

import json
import os
import shutil
from pathlib import Path
from unittest import mock

from fable_runner.errors import FableError
from fable_runner.supplies import mirror, supplies
from fable_runner.system.files import stamp
from fable_runner.toolchains import used_in
from tests.supplies_support import SuppliesCase, link, posix_only, write


class WhatIsBrought(SuppliesCase):
    def test_a_copy_of_an_older_release_has_nothing(self):
        self.assertEqual(self.supplies.paths, [])
        self.assertEqual(self.supplies.changed(), [])
        self.assertEqual(self.supplies.variables(self.env), {})

    def test_no_ignored_files_need_no_process(self):
        self.bring()
        with mock.patch("subprocess.Popen", side_effect=AssertionError):
            self.supplies.bring([], lambda path: False, self.env)
        self.assertEqual(self.supplies.paths, [])

    def test_dependency_folders_come_and_other_ignored_files_stay(self):
        self.ignore("any-name/", ".tox", ".env")
        wanted = ["any-name/pyvenv.cfg", "node_modules/a/index.js", "web/app/node_modules/b/index.js"]
        unwanted = [".tox/py/pyvenv.cfg", ".env", "build/out", "node_modules/.cache/x"]
        for path in wanted + unwanted:
            write(self.project / path)
        self.bring()
        self.assertEqual([path for path in wanted + unwanted if (self.copy / path).exists()], wanted)
        self.assertCountEqual(self.supplies.dependency_folders, ["any-name/", "node_modules/", "web/app/node_modules/"])

    def test_an_environment_that_ignores_itself(self):
        write(self.project / "env/.gitignore", "*")
        write(self.project / "env/pyvenv.cfg")
        write(self.project / "env/lib/a.py")
        self.bring()
        self.assertEqual(self.supplies.paths, ["env/"])

    def test_a_source_folder_with_an_environment_mixed_in_is_no_dependency_folder(self):
        self.ignore("pyvenv.cfg")
        write(self.project / "src/pyvenv.cfg")
        self.bring()
        self.assertEqual(self.supplies.paths, [])

    @posix_only
    def test_files_are_real_copies_with_their_modes_and_times(self):
        tool = write(self.project / "node_modules/a/tool", "x" * 3_000_000, 0o750)
        os.utime(tool, (1000, 1000))
        os.mkfifo(self.project / "node_modules/pipe")
        self.bring()
        found = (self.copy / "node_modules/a/tool").stat()
        self.assertEqual(found.st_size, 3_000_000)
        self.assertEqual(found.st_mode & 0o777, 0o750)
        self.assertEqual(found.st_mtime, 1000)
        self.assertEqual(found.st_nlink, 1)
        self.assertFalse((self.copy / "node_modules/pipe").exists())

    @posix_only
    def test_links_lead_to_the_copy_or_to_what_is_outside(self):
        write(self.root / "sibling/index.js")
        targets = {
            "relative": ("../src", self.copy / "src"),
            "absolute": (self.project / "src", self.copy / "src"),
            "round-about": ("../../proj/src", self.copy / "src"),
            "outside": ("../../sibling", self.root / "sibling"),
        }
        for name, (target, _) in targets.items():
            link(self.project / "node_modules" / name, target)
        self.bring()
        for name, (_, reached) in targets.items():
            with self.subTest(name):
                self.assertEqual((self.copy / "node_modules" / name).resolve(), reached)
        self.assertEqual(os.readlink(self.copy / "node_modules/relative"), "../src")

    @posix_only
    def test_a_link_does_not_get_just_any_folder_copied(self):
        write(self.root / "private/key")
        link(self.project / "node_modules", self.root / "private")
        self.bring()
        self.assertTrue((self.copy / "node_modules").is_symlink())

    def test_the_list_may_have_a_bom_and_crlf_and_reach_into_ignored_folders(self):
        self.ignore(".env*", "data/", "certs/")
        write(self.project / ".worktreeinclude", "\ufeff.env*\r\n!.env.prod\r\ndata/**/*.db\r\ncerts/\r\n")
        for path in (".env", ".env.prod", "data/a/x.db", "data/a/y.csv", "certs/a/b.pem", "certs/c.pem"):
            write(self.project / path)
        self.bring()
        self.assertCountEqual(self.supplies.paths, [".env", "data/a/x.db", "certs/"])
        self.assertTrue((self.copy / "certs/a/b.pem").exists())

    def test_the_rules_for_codex_always_come(self):
        self.ignore("AGENTS*.md", ".codex/", "notes/", ".tox")
        write(self.project / ".worktreeinclude", "!AGENTS.md\n")
        rules = ["AGENTS.md", "src/AGENTS.override.md", "notes/AGENTS.md"]
        others = ["notes/private.txt", ".tox/py/pyvenv.cfg", ".tox/py/lib/AGENTS.md"]
        for path in (*rules, ".codex/rules/default.rules", *others):
            write(self.project / path)
        self.bring()
        self.assertCountEqual(self.supplies.paths, [*rules, ".codex/"])

    @posix_only
    def test_a_link_brings_the_ignored_file_behind_it(self):
        self.ignore("*.md")
        write(self.project / "RULES.md", "rules")
        link(self.project / "AGENTS.md", "RULES.md")
        self.bring()
        self.assertEqual((self.copy / "AGENTS.md").read_text(), "rules")

    def test_what_never_comes_though_it_is_listed(self):
        self.ignore("out/", ".env", "secret/", ".fable")
        write(self.project / ".worktreeinclude", "*\n")
        never = ["build/CMakeCache.txt", "build/app", "out/rust/.rustc_info.json", "out/rust/app", "out/.fable/x"]
        denied = [".env", "secret/key", "node_modules/a/key.pem"]
        for path in (*never, *denied, "out/kept", "node_modules/a/index.js"):
            write(self.project / path)
        self.bring(lambda path: path in (".env", "secret") or path.endswith(".pem"))
        self.assertEqual([path for path in never + denied if (self.copy / path).exists()], [])
        self.assertTrue((self.copy / "out/kept").exists())

    def test_a_copy_inside_the_project_is_not_copied_into_itself(self):
        self.ignore("tmp/")
        self.copy = self.project / "tmp/run/fable-1"
        write(self.project / ".worktreeinclude", "tmp/\n")
        write(self.project / "tmp/data")
        self.bring()
        self.bring()
        self.assertEqual(os.listdir(self.copy / "tmp"), ["data"])

    def test_past_a_limit_nothing_is_copied(self):
        write(self.project / ".venv/pyvenv.cfg")
        for name in "abc":
            write(self.project / "node_modules" / name, "12345")
        for limit, value in (("MOST_BYTES", 12), ("MOST_FILES", 3)):
            with self.subTest(limit), mock.patch.object(supplies, limit, value):
                with self.assertRaisesRegex(supplies.TooLarge, "limit of .* node_modules/"):
                    self.bring()
                self.assertFalse((self.copy / ".venv").exists())


class AReusedCopy(SuppliesCase):
    def setUp(self):
        super().setUp()
        for name in ("a", "b", "c"):
            write(self.project / f"node_modules/{name}/index.js", name)
        self.bring()
        self.modules = self.copy / "node_modules"

    def contents(self):
        files = (path for path in self.modules.rglob("*") if path.is_file())
        return {path.relative_to(self.modules).as_posix(): path.read_text() for path in files}

    def assert_is_repaired(self):
        self.bring()
        self.assertEqual(self.contents(), {f"{name}/index.js": name for name in "abc"})
        self.assertEqual(self.supplies.changed(), [])

    def test_only_what_the_original_changed_is_written(self):
        before = stamp(str(self.modules / "c/index.js"))
        write(self.project / "node_modules/a/index.js", "newer")
        shutil.rmtree(self.project / "node_modules/b")
        self.bring()
        self.assertEqual(self.contents(), {"a/index.js": "newer", "c/index.js": "c"})
        self.assertEqual(stamp(str(self.modules / "c/index.js")), before)

    def test_each_change_by_a_worker_is_seen_and_repaired(self):
        file = self.modules / "a/index.js"
        changes = {
            "edited": lambda: write(file, "edited"),
            "added": lambda: write(self.modules / "new/index.js"),
            "deleted": file.unlink,
            "a folder for a file": lambda: (file.unlink(), write(file / "inner")),
            "a file for a folder": lambda: (shutil.rmtree(file.parent), write(file.parent)),
            "all deleted": lambda: shutil.rmtree(self.modules),
        }
        for name, change in changes.items():
            with self.subTest(name):
                change()
                self.assertEqual(self.supplies.changed(), ["node_modules/"])
                self.assert_is_repaired()

    def test_caches_are_no_change_but_are_cleared(self):
        for path in (".vite/x", ".cache/y", "a/__pycache__/z.pyc", ".pnpm-workspace-state-v1.json"):
            write(self.modules / path)
        self.assertEqual(self.supplies.changed(), [])
        self.assert_is_repaired()

    def test_what_setup_did_is_no_change_but_is_repaired(self):
        write(self.modules / "a/index.js", "patched")
        self.supplies.settle()
        self.assertEqual(self.supplies.changed(), [])
        self.assert_is_repaired()

    def test_a_folder_that_the_original_lost_is_removed(self):
        shutil.rmtree(self.project / "node_modules")
        self.bring()
        self.assertFalse(self.modules.exists())
        self.assertEqual(self.supplies.paths, [])

    def test_a_file_that_is_no_longer_ignored_is_left_to_git(self):
        self.ignore("AGENTS.md")
        write(self.project / "AGENTS.md")
        self.bring()
        self.ignore("!AGENTS.md")
        self.bring()
        self.assertTrue((self.copy / "AGENTS.md").exists())

    def test_a_copy_that_was_cut_short_is_finished(self):
        def cut_short(source, destination, *_):
            write(Path(destination), "half")
            raise OSError(28, "No space left on device")

        shutil.rmtree(self.modules)
        with mock.patch.object(mirror, "copy_entry", cut_short), self.assertRaisesRegex(FableError, "No space left"):
            self.bring()
        self.assert_is_repaired()

    @posix_only
    def test_no_link_in_the_copy_is_followed(self):
        write(self.project / "src/node_modules/d/index.js")
        theirs = write(self.root / "theirs/node_modules/index.js", "theirs")
        links = {
            "node_modules/a/index.js": theirs,
            "node_modules/b": theirs.parent,
            "node_modules": theirs.parent,
            "src": theirs.parent.parent,
        }
        for path, target in links.items():
            with self.subTest(path):
                mirror.delete_any(str(self.copy / path))
                link(self.copy / path, target)
                self.assert_is_repaired()
                self.assertEqual(os.listdir(theirs.parent), ["index.js"])
                self.assertEqual(theirs.read_text(), "theirs")

    def test_a_damaged_record_deletes_nothing_outside(self):
        theirs = write(self.copy.parent / "theirs")
        write(Path(f"{self.copy}.supplies"), json.dumps({"paths": ["../theirs", str(theirs)]}))
        self.assert_is_repaired()
        self.assertTrue(theirs.exists())


class Variables(SuppliesCase):
    def variables(self, **env):
        return self.supplies.variables(self.env | {name: str(value) for name, value in env.items()})

    def test_only_paths_into_the_original_are_changed(self):
        self.bring()
        others = [f"{self.project}2", "src", ""]
        changed = self.variables(PYTHONPATH=os.pathsep.join([str(self.project / "src"), *others]), GOWORK="off")
        self.assertEqual(changed, {"PYTHONPATH": os.pathsep.join([str(self.copy / "src"), *others])})

    def test_tools_that_were_not_brought_stay_on_the_path_unless_they_were_built(self):
        self.ignore("tools/")
        for path in ("tools/bin/lint", "build/CMakeCache.txt", "build/bin/app"):
            write(self.project / path)
        self.bring()
        path = os.pathsep.join(str(self.project / each) for each in ("tools/bin", "build/bin"))
        expected = [self.copy / "tools/bin", self.project / "tools/bin", self.copy / "build/bin"]
        self.assertEqual(self.variables(PATH=path)["PATH"].split(os.pathsep), list(map(str, expected)))

    def test_uv_does_not_sync_only_where_its_environment_was_brought(self):
        write(self.project / "uv.lock")
        self.bring()
        self.assertEqual(self.variables(), {})
        write(self.project / ".venv/pyvenv.cfg")
        self.bring()
        self.assertEqual(self.variables(), {"UV_NO_SYNC": "1"})

    def test_cargo_gets_its_own_target_only_in_place_of_a_shared_one(self):
        write(self.project / "Cargo.toml")
        self.bring()
        own = {"CARGO_TARGET_DIR": str(self.copy / "target")}
        self.assertEqual(self.variables(), {})
        self.assertEqual(self.variables(CARGO_TARGET_DIR="out"), {})
        self.assertEqual(self.variables(CARGO_TARGET_DIR=self.root / "shared"), own)
        self.assertEqual(self.variables(CARGO_BUILD_TARGET_DIR=self.project / "target"), own)
        write(self.root / "home/.cargo/config.toml", '[build]\ntarget-dir = "shared"\n')
        self.assertEqual(self.variables(), own)

    def test_a_crate_in_a_subfolder_builds_where_the_command_runs(self):
        write(self.project / "crate/Cargo.toml")
        self.bring()
        self.assertEqual(self.variables(CARGO_TARGET_DIR=self.root / "shared"), {"CARGO_TARGET_DIR": "target"})

    def test_toolchains_are_known_by_signs_up_to_the_top(self):
        for path in ("go.mod", "proj/pnpm-lock.yaml", "proj/web/package.json", "proj/other/Cargo.toml"):
            write(self.root / path)
        found = used_in(str(self.project / "web"), str(self.project))
        self.assertEqual([toolchain.name for toolchain in found], ["pnpm", "npm"])
