"""Private caches: the person's stay as they are."""

import os
import shutil
import tempfile
import unittest
from pathlib import Path
from unittest import mock

from runner_support import Gate, RunnerCase, task
from support import CODEX, ProjectCase, card, needs_codex, posix_only

from fable_runner.codex.path_rules import DENY, READ, WRITE
from fable_runner.errors import FableError
from fable_runner.lab.model import shell
from fable_runner.system.temp import private_temp, temp_path
from fable_runner.workspace import caches

NAMES = ("GOCACHE", "UV_CACHE_DIR", "PIP_CACHE_DIR", "npm_config_cache")
FILL = " && ".join(f'mkdir -p "${name}" && echo x > "${name}/new"' for name in NAMES)


def without_caches(env):
    return {name: value for name, value in env.items() if "CACHE" not in name.upper()}


@posix_only
class Folders(ProjectCase):
    def setUp(self):
        super().setUp()
        self.persons = self.lab.root / ".cache/go-build"
        (self.persons / "ab").mkdir(parents=True)
        (self.persons / "ab/entry").write_text("built")
        self.install_go(self.lab.root / "bin")
        self.enterContext(mock.patch.dict(os.environ, self.lab.env, clear=True))
        self.enterContext(mock.patch.object(tempfile, "tempdir", self.lab.env["TMPDIR"]))

    def install_go(self, folder):
        folder.mkdir()
        (folder / "go").write_text(f'#!/bin/sh\ntouch "$0.ran"\necho {self.persons}\n[ -z "$3" ] || echo off\n')
        (folder / "go").chmod(0o755)
        self.lab.env["PATH"] = f"{folder}:{self.lab.env['PATH']}"

    def provide(self, *commands, access=READ, can_download=False):
        return caches.for_a_run(caches.Needs(str(self.project), commands, {}, lambda _: access, can_download))

    def seeded(self, *commands, **options):
        folder = Path(self.provide(*commands, **options).variables["GOCACHE"])
        return sorted(path.name for path in folder.glob("ab/*"))

    def test_only_a_project_that_uses_go_is_seeded(self):
        self.assertEqual(self.seeded("cargo test"), [])
        self.assertEqual(self.seeded("go test ./..."), ["entry"])
        self.assertEqual((self.persons / "ab/entry").stat().st_nlink, 1)

    @unittest.skipUnless(shutil.which("git"), "needs Git")
    def test_a_module_in_a_subfolder_counts(self):
        self.lab.init_git()
        self.write("services/api/go.mod", "")
        self.commit()
        self.assertEqual(self.seeded("make test"), ["entry"])

    def test_the_seed_is_the_newest_that_fits(self):
        (self.persons / "ab/old").write_text("built")
        os.utime(self.persons / "ab/old", (0, 0))
        with mock.patch.object(caches, "MOST_SEED_BYTES", 7):
            self.assertEqual(self.seeded("go test"), ["entry"])

    def test_a_denied_cache_is_no_seed(self):
        self.assertEqual(self.seeded("go test", access=DENY), [])

    def test_a_writable_cache_is_left_be(self):
        self.assertNotIn("GOCACHE", self.provide("go test", access=WRITE).variables)

    def test_no_program_of_the_project_is_run(self):
        self.install_go(self.project / "bin")
        (self.lab.root / "linked").symlink_to(self.project / "bin")
        for folder in (self.project / "bin", self.lab.root / "linked"):
            os.environ["PATH"] = str(folder)
            self.provide("go test", can_download=True)
        self.assertFalse((self.project / "bin/go.ran").exists())

    def test_no_link_is_followed(self):
        victim = self.lab.root / "victim"
        victim.mkdir()
        Path(self.provide().variables["GOCACHE"]).symlink_to(victim)
        self.provide("go test")
        self.assertEqual(list(victim.iterdir()), [])

    def test_downloads_are_private_only_in_copies_that_can_fetch(self):
        self.assertEqual(self.provide("go test", "pnpm test").in_a_copy, {})
        provided = self.provide("go test", "pnpm test", can_download=True)
        self.assertEqual(provided.in_a_copy["GOPROXY"], f"{self.persons.as_uri()}/cache/download,off")
        self.assertIn("npm_config_store_dir", provided.in_a_copy)
        self.assertNotIn("npm_config_store_dir", provided.variables)

    def test_full_caches_and_those_long_unused_are_removed(self):
        self.seeded("go test")
        (folder,) = caches.folders_of(str(self.project))
        shutil.copytree(folder, folder.with_name("unused"))
        for stamp in folder.parent.glob("*/measured"):
            os.utime(stamp, (0, 0))
        with mock.patch.object(caches, "MOST_BYTES", 1):
            self.assertEqual(self.seeded(), [])
        self.assertEqual(list(folder.parent.iterdir()), [folder])

    def test_a_temp_folder_that_others_can_use_is_refused(self):
        folder = private_temp("a")
        folder.parent.chmod(0o755)
        self.assertRaises(FableError, private_temp, "a")
        self.assertEqual(caches.for_verify(str(self.project), []).variables, {})
        folder.parent.chmod(0o700)
        temp_path("b").symlink_to(folder)
        self.assertRaises(FableError, private_temp, "b")


@needs_codex
@posix_only
class InTheSandbox(RunnerCase):
    def setUp(self):
        super().setUp()
        self.lab.env = without_caches(self.lab.env)
        self.base = self.lab.config.read_text()

    def written(self):
        return list(self.lab.root.glob("*/fable-mode*/caches/*/writable/*/new"))

    def test_workers_checks_and_setup_write_them_and_readers_do_not(self):
        own, persons = self.lab.root / "own", self.lab.root / ".npm"
        own.mkdir()
        persons.mkdir()
        plain = self.base.replace("exclude_slash", f'writable_roots = ["{own}"]\nexclude_slash')
        profile = f'default_permissions = "mine"\n{self.base}[permissions.mine]\nextends = ":workspace"\n'
        profile += f'filesystem = {{ ":slash_tmp" = "read", "{own}" = "write" }}\n'
        work = f"{FILL} && touch {own}/new && if touch {persons}/new; then false; fi"
        intrude = f"for each in {self.lab.home}/fable-mode/caches/*/writable; do touch $each/reader; done"
        for config in (plain, profile):
            with self.subTest(config):
                self.lab.config.write_text(config)
                self.manifest(task("a", check=["sh", "-c", work]), task("b", "explorer"))
                self.cards(a=[shell(f"{work} && echo wrote $((2+2))")], b=[shell(intrude)])
                self.run_manifest("--isolate", "--setup", work)
                self.assertIn("wrote 4", self.asked["a"][-1].texts[-1])
                self.assertEqual(len(self.written()), len(NAMES))
                self.assertEqual(list(self.lab.home.rglob("reader")), [])

    def test_a_cache_that_the_person_made_writable_is_used(self):
        self.lab.env["UV_CACHE_DIR"] = f"{self.lab.env['TMPDIR']}/uv"
        self.ledger(card("a", 'test "$UV_CACHE_DIR" = "$TMPDIR/uv"'))
        self.fable("run")

    def test_verify_has_them_only_inside_and_clean_removes_them(self):
        self.ledger(card("a", FILL))
        self.fable("verify", "a", code=1)
        inside = (CODEX, "sandbox", "-c", "sandbox_mode=workspace-write", "--")
        self.lab.run(*inside, *self.lab.fable_argv("verify", "a"), check=True)
        self.assertIn("private caches in", self.fable("clean", "--dry-run"))
        self.assertEqual(len(self.written()), len(NAMES))
        self.fable("clean")
        self.assertEqual(self.written(), [])

    def test_clean_waits_for_a_live_run(self):
        gate = Gate()
        self.addCleanup(gate.opened.set)
        self.cards(round=[shell(FILL), gate])
        runner = self.start("run")
        gate.wait()
        self.assertIn("Keeping the private caches", self.fable("clean"))
        gate.opened.set()
        runner.communicate(timeout=60)
        self.fable("clean")
        self.assertEqual(self.written(), [])


if __name__ == "__main__":
    unittest.main()
