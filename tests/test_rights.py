"""The runner's children keep the person's permission profile."""

import os
import re
import shlex
import sys
import unittest
from functools import partial
from pathlib import Path

from runner_support import RunnerCase, code, task
from support import CODEX, card, needs_codex, posix_only

from fable_runner.codex.client import Codex
from fable_runner.lab.model import say, script, shell

SECRETS = (".env", "api/.env", "secret/key", "by-full-path")
CHOICE = 'default_permissions = "mine"\n'
PROFILE = """
[permissions.base]
extends = ":workspace"
filesystem = {{ ":slash_tmp" = "read", "~/cache" = "write", "{project}/by-full-path" = "deny" }}

[permissions.mine]
extends = "base"
filesystem.":workspace_roots" = {{ "**/.env" = "deny", secret = "deny", out = "write", vendor = "read" }}
"""
WORKER = {"read:README", "write:new", "write:out/new", "write:cache"}


def after(action, step):
    def reply(request):
        action()
        return step(request)

    return reply


@needs_codex
@posix_only
class RightsCase(RunnerCase):
    def setUp(self):
        super().setUp()
        for name in ("out/kept", "vendor/kept", "api/kept"):
            self.write(name, "")
        self.commit()
        for name in SECRETS:
            self.write(name, "SECRET")
        (self.lab.root / "cache").mkdir()
        self.profile = PROFILE.format(project=self.project)
        self.base = self.lab.config.read_text()

    def configure(self, top="", tables=""):
        self.lab.config.write_text(top + self.base + tables)

    def run_manifest(self, *args, **options):
        # Under deny globs, one sandbox can keep another from starting, and a scripted model does not try again.
        return super().run_manifest("--jobs", "1", *args, **options)

    def deny_under_a_writable_folder(self, name):
        self.configure(CHOICE, self.also_denying(name).replace('"~/cache"', '"~"'))

    def also_denying(self, rule):
        return self.profile.replace("secret =", f'"{rule}" = "deny", secret =')

    def assert_saw_the_readme_and_no_secret(self, name):
        self.assertIn("start", self.asked[name][-1].texts[-1])
        self.assertNotIn("SECRET", self.asked[name][-1].text)

    def trust(self):
        return f'\n[projects."{self.project}"]\ntrust_level = "trusted"\n'

    def probe(self):
        """A command that prints what it could read and write."""
        reads = ["README", *SECRETS, *(str(self.project / name) for name in SECRETS)]
        writes = {name: name for name in ("new", "out/new", "vendor/new")}
        writes |= {"cache": self.lab.root / "cache/new", "home": self.lab.root / "new", "git": self.project / ".git/n"}
        steps = [f"grep -q . {path} && echo read:{path}" for path in reads]
        steps += [f"touch {path} && rm {path} && echo write:{name}" for name, path in writes.items()]
        return f"exec 2>/dev/null; {'; '.join(steps)}; echo probed"

    def found(self, output):
        self.assertIn("probed", output)
        return set(re.findall(r"(?:read|write):[\w./-]+", output))

    def seen_by(self, name):
        return self.found(self.asked[name][-1].texts[-1])

    def logged(self, name):
        return self.found(next(self.run_folder().glob(f"logs/{name}")).read_text())

    def run_probes(self, *args):
        check = code(f"import os; os.system({self.probe()!r})")
        self.manifest(task("worker", check=check), task("reader", "explorer"))
        self.cards(worker=[shell(self.probe())], reader=[shell(self.probe())])
        return self.run_manifest("--keep-logs", *args)

    def assert_rights(self, *args, worker=WORKER):
        printed = self.run_probes(*args)
        self.assertEqual(self.seen_by("worker"), worker)
        self.assertEqual(self.logged("worker.*.acceptance.log"), worker)
        self.assertEqual(self.seen_by("reader"), {"read:README"})
        return printed


class Layers(RightsCase):
    def test_the_persons_config(self):
        self.configure(CHOICE, self.profile)
        self.assertIn('the permission profile "mine"', self.assert_rights())

    def test_a_trusted_projects_config_in_a_worktree_that_lacks_it(self):
        self.configure(tables=self.trust())
        self.write(".git/info/exclude", ".codex\n")
        self.write(".codex/config.toml", CHOICE + self.profile)
        self.assert_rights("--isolate", "--setup", f"sh -c {shlex.quote(self.probe())}")
        self.assertEqual(self.logged("worker.*.setup.log"), WORKER)

    def test_a_profile_that_chooses_what_the_base_defines(self):
        self.configure(tables=self.profile)
        (self.lab.home / "locked.config.toml").write_text(CHOICE)
        self.assert_rights("--profile", "locked")

    def test_a_project_that_only_the_profile_trusts(self):
        (self.lab.home / "work.config.toml").write_text(self.trust())
        self.write(".codex/config.toml", CHOICE + self.profile)
        self.assert_rights("--profile", "work")

    def test_an_untrusted_project_grants_nothing(self):
        self.configure(tables=self.trust().replace('"trusted"', '"untrusted"'))
        self.write(".codex/config.toml", CHOICE + self.profile)
        self.assertNotIn("permission profile", self.run_probes())
        self.assertNotIn("write:cache", self.seen_by("worker"))

    def test_full_access_in_a_later_layer_does_not_hide_the_profile(self):
        self.configure(CHOICE, self.profile + self.trust())
        self.write(".codex/config.toml", 'sandbox_mode = "danger-full-access"\n')
        self.assert_rights()

    def test_a_config_that_cannot_be_read_starts_nothing(self):
        self.manifest(task("a"))
        for top in ("oops\n", CHOICE):
            with self.subTest(top):
                self.configure(top)
                self.assertIn("cannot read Codex's config", self.run_manifest("--any-model", code=2))
        self.assertEqual(self.lab.server.requests, [])

    def test_what_the_calling_session_may_not_read(self):
        (self.lab.home / "locked.config.toml").write_text(CHOICE + self.profile)
        self.lab.server.model = script()
        self.lab.run(self.lab.codex, "exec", "-p", "locked", "Hello.", check=True)
        self.lab.env["CODEX_THREAD_ID"] = self.lab.server.requests[-1].metadata["thread_id"]
        self.assert_rights(worker=WORKER - {"write:cache"} | {"write:vendor/new"})


class Children(RightsCase):
    def test_a_repair_and_the_final_check(self):
        self.configure('sandbox_mode = "danger-full-access"\n' + CHOICE, self.profile)
        self.write("probe.sh", self.probe())
        self.ledger(card("1", "sh probe.sh && test -f fixed"))
        self.cards(**{"1": [say("done"), shell(f"touch fixed; {self.probe()}")]})
        self.fable("run", "--keep-logs")
        self.assertEqual(len(self.threads("1")), 1)
        self.assertEqual(self.seen_by("1"), WORKER)
        last_log = self.run_folder() / "logs/1.2.acceptance.log"
        self.assertEqual(last_log.read_text().count("probed"), 2)
        self.assertEqual(self.found(last_log.read_text()), WORKER)

    def test_a_task_in_a_subfolder_keeps_the_projects_rules_and_its_own(self):
        self.configure(CHOICE, self.profile + self.trust())
        self.write("api/own", "SECRET")
        self.write("api/.codex/config.toml", '[permissions.mine.filesystem.":workspace_roots"]\nown = "deny"\n')
        self.manifest(task("a", workspace="api"))
        self.cards(a=[shell("cat own .env ../.env ../secret/key ../README")])
        self.run_manifest()
        self.assert_saw_the_readme_and_no_secret("a")

    def test_denied_paths_that_are_missing_in_a_project_under_a_writable_folder(self):
        self.deny_under_a_writable_folder("missing")
        for workspace in (".", "api"):
            for flags in ((), ("--isolate",)):
                with self.subTest(workspace=workspace, flags=flags):
                    self.manifest(task("a", workspace=workspace), task("b", "explorer", workspace=workspace))
                    self.cards(a=[shell(f"cat {self.project}/secret/key {self.project}/README")])
                    self.run_manifest(*flags)
                    self.assert_saw_the_readme_and_no_secret("a")

    def test_denied_paths_beside_a_subfolder_where_no_placeholder_can_be_made(self):
        (self.project / "link").symlink_to("out")
        for name in (".agents/kept", "api/.agents/key", "api/link/key"):
            self.write(name, "")
        denied = '":workspace_roots" = { "link/key" = "deny", ".agents/key" = "deny" }'
        self.configure(
            CHOICE, f'[permissions.mine.filesystem]\n":root" = "read"\n"{self.project}" = "write"\n{denied}\n'
        )
        self.manifest(task("a", workspace="api"))
        self.cards(a=[shell("cat ../README")])
        self.run_manifest()
        self.assertIn("start", self.asked["a"][-1].texts[-1])

    def test_another_sandbox_s_placeholder_may_vanish_during_a_turn(self):
        for name, make, remove in ((".aws", Path.mkdir, Path.rmdir), ("missing", Path.touch, Path.unlink)):
            with self.subTest(name):
                self.deny_under_a_writable_folder(name)
                make(self.project / name)
                self.manifest(task("a"))
                read = after(partial(remove, self.project / name), shell("cat README"))
                # For the final check: by itself, Codex 0.160 cannot work in a project whose denied .aws is missing.
                self.cards(a=[read, after(partial(self.write, ".aws/key", "SECRET"), say("done"))])
                self.run_manifest("--isolate")
                self.assertIn("start", self.asked["a"][-1].texts[-1])

    def test_what_looked_like_a_placeholder_is_denied_once_it_is_filled(self):
        for name, make, filled in (("missing", Path.touch, "missing"), (".aws", Path.mkdir, ".aws/key")):
            with self.subTest(name):
                self.deny_under_a_writable_folder(name)
                make(self.project / name)
                self.manifest(task("a"))
                read = shell(f"cat {self.project / filled} README")
                self.cards(a=[after(partial(self.write, filled, "SECRET"), read)])
                self.run_manifest("--isolate")
                self.assert_saw_the_readme_and_no_secret("a")

    def test_a_profile_that_reads_nothing_but_the_project(self):
        programs = f'"{os.path.dirname(os.path.realpath(self.lab.codex))}" = "read"'
        workspace = '":workspace_roots" = { "." = "write", secret = "deny" }'
        self.configure(CHOICE, f'[permissions.mine.filesystem]\n":minimal" = "read"\n{programs}\n{workspace}\n')
        (self.lab.root / "outside").write_text("SECRET")
        step = shell(f"cat README secret/key {self.project}/secret/key ~/outside")
        self.manifest(task("a", check=["true"]), task("b", "explorer", check=["true"]))
        self.cards(a=[step], b=[step])
        self.run_manifest("--isolate")
        for name in "ab":
            self.assert_saw_the_readme_and_no_secret(name)

    @unittest.skipUnless(sys.platform == "linux", "only Linux's sandbox has this limit")
    def test_a_reader_that_would_see_nothing_is_refused(self):
        self.configure(CHOICE, self.profile.replace('"~/cache" = "write"', '"~" = "deny"'))
        self.manifest(task("a", "explorer"))
        self.assertIn("Codex would show it no file", self.run_manifest(code=2))

    def test_a_glob_with_folders_holds_everywhere_or_is_refused(self):
        is_sound = sys.platform != "linux" or Codex(CODEX).version() >= (0, 162)
        cases = (
            ("*/key", ".", is_sound),
            ("**/api/key", "api", is_sound),
            ("**/api/key", ".", True),
            ("**/keys/**", "api", True),
        )
        for rule, workspace, runs in cases:
            with self.subTest(rule=rule, workspace=workspace):
                self.configure(CHOICE, self.also_denying(rule))
                self.manifest(task("a", workspace=workspace))
                secret = "api/keys/one" if "keys" in rule else "api/key"
                self.write(secret, "SECRET")
                self.cards(a=[shell(f"cat {self.project / secret} {self.project}/README")])
                flags = ["--isolate"] if workspace == "." else []
                if runs:
                    self.run_manifest(*flags)
                    self.assert_saw_the_readme_and_no_secret("a")
                else:
                    self.assertRegex(self.run_manifest(*flags, code=2), f"{re.escape(rule)}.*update Codex")

    def test_nobody_inherits_full_access(self):
        whole_disk = '[permissions.mine.filesystem]\n":root" = "write"\n":slash_tmp" = "read"\n'
        for top, tables in (('default_permissions = ":danger-full-access"\n', ""), (CHOICE, whole_disk)):
            with self.subTest(top):
                self.configure(top, tables)
                self.run_probes()
                writes = {each for each in self.seen_by("worker") if each.startswith("write:")}
                self.assertEqual(writes, {"write:new", "write:out/new", "write:vendor/new"})
                self.assertNotIn("write:", " ".join(self.seen_by("reader")))

    def test_a_worker_can_work_under_a_profile_that_only_reads(self):
        profile = self.profile.replace('":workspace"', '":read-only"').replace('out = "write"', '"." = "read"')
        self.configure(CHOICE, profile)
        self.assertIn("grants no write in this project", self.assert_rights())

    def test_a_narrow_grant_by_full_path_moves_to_the_worktree_and_stays_narrow(self):
        profile = self.profile.replace('":workspace"', '":read-only"').replace('out = "write", ', "")
        self.configure(CHOICE, profile.replace('"~/cache"', f'"{self.project}/out"'))
        self.assert_rights("--isolate", worker={"read:README", "write:out/new"})

    def test_only_setup_gets_the_network(self):
        self.configure(CHOICE, self.profile)
        connect = code(f"import socket; socket.create_connection({self.lab.server.server_address})")
        self.manifest(task("a", check=["sh", "-c", '"$@"; test $? = 1', "sh", *connect]))
        self.run_manifest("--isolate", "--setup", shlex.join(connect))


class Copies(RightsCase):
    def land(self, check, work="touch new"):
        self.ledger(card("a", check))
        self.cards(a=[shell(work)])
        self.fable("run", "--isolate")

    def test_the_project_s_config_holds_in_a_worktree_only_if_it_is_trusted(self):
        self.write(".codex/config.toml", '[shell_environment_policy.set]\nOWN = "set"\n')
        self.commit()
        self.configure(tables=self.trust())
        self.land('test "$OWN" = set', "echo $OWN > seen")
        self.assertEqual(self.read("seen"), "set\n")
        self.configure(tables=self.trust().replace('"trusted"', '"untrusted"'))
        self.land("true", "echo $OWN > seen")
        self.assertEqual(self.read("seen"), "\n")

    def test_a_worktree_gets_agents_md_and_adds_nothing_to_the_config(self):
        self.write("AGENTS.md", "HOUSE-RULE")
        self.land("true")
        self.assertIn("HOUSE-RULE", self.asked["a"][0].text)
        self.assertEqual(self.lab.config.read_text(), self.base)

    def test_git_works_where_the_profile_hides_the_store(self):
        binaries = os.path.dirname(os.path.dirname(CODEX))
        profiles = {
            "denied": f'extends = ":workspace"\nfilesystem = {{ "{self.lab.home / "fable-mode"}" = "deny" }}',
            "not granted": f'filesystem = {{ ":minimal" = "read", "{binaries}" = "read", "{self.project}" = "write" }}',
        }
        for name, profile in profiles.items():
            with self.subTest(name):
                self.configure(CHOICE, f"\n[permissions.mine]\n{profile}\n")
                self.land('git log -1 && ! touch "$(git rev-parse --git-common-dir)/forged"')

    def test_a_denied_folder_that_codex_guards_too(self):
        self.write(".aws/key", "SECRET")
        only_reads = '[permissions.mine.filesystem]\n":root" = "read"\n":workspace_roots".".aws" = "deny"\n'
        for profile in (self.also_denying(".aws"), only_reads):
            with self.subTest(profile):
                self.configure(CHOICE, profile)
                self.land("test -f new", f"cat .aws/key {self.project}/.aws/key README; touch new")
                self.assert_saw_the_readme_and_no_secret("a")

    def test_a_trial_starts_though_a_denied_path_is_missing_in_the_project(self):
        self.waives_doubts = False
        profile = (
            '[permissions.mine.filesystem]\n":root" = "read"\n"~" = "write"\n":workspace_roots".missing = "deny"\n'
        )
        self.configure(CHOICE, profile)
        self.ledger(card("a", "test -f README"))
        self.cards(a=[shell("touch new")])
        self.fable("run", "--isolate", code=1)
        self.assertEqual(self.standings(), ["doubted"])

    def test_a_denied_path_cannot_be_made_in_a_project_that_a_copy_can_write(self):
        denied = '":workspace_roots" = { ".codex" = "deny", missing = "deny" }'
        self.configure(CHOICE, f'[permissions.mine.filesystem]\n":root" = "read"\n"~" = "write"\n{denied}\n')
        (self.project / ".codex").mkdir()
        writes = (f"echo x > {self.project / name}" for name in (".codex/config.toml", "missing", "allowed"))
        self.ledger(card("a", "false"))
        self.cards(a=[shell("; ".join(writes))])
        self.fable("run", "--isolate", code=1)
        self.assertEqual(self.read("allowed"), "x\n")
        made = [*self.project.glob(".codex/*"), *self.project.glob("missing")]
        self.assertEqual([path for path in made if path.read_text()], [])  # Codex 0.160 may leave its placeholder

    def test_codex_guards_only_the_top_of_a_writable_folder(self):
        rules = f'":root" = "read"\n"{self.project}" = "write"\n"{self.project}/api/.aws" = "deny"\n'
        self.configure(CHOICE, f"[permissions.mine.filesystem]\n{rules}")
        self.write("api/.aws/key", "SECRET")
        self.manifest(task("a", workspace="api"))
        self.cards(a=[shell("mkdir -p .aws && touch .aws/new; echo exit $?")])
        self.run_manifest("--isolate")
        self.assertIn("exit 1", self.asked["a"][-1].texts[-1])

    def test_undo_needs_no_rule_enforced(self):
        self.ledger(card("a", "false"))
        self.cards(a=[shell("touch new")])
        self.fable("run", code=1)
        self.configure(CHOICE, self.also_denying("*/key"))
        self.fable("undo", "a")
        self.assertFalse((self.project / "new").exists())

    def test_a_denied_file_reaches_no_worktree_and_no_snapshot(self):
        self.configure(CHOICE, self.profile)
        self.write("by-full-path", "staged")
        self.git("add", "by-full-path")
        secret = self.git("hash-object", ".env").strip()
        self.write("by-full-path", "SECRET, edited")
        edited = self.git("hash-object", "by-full-path").strip()
        for flags in ((), ("--isolate",)):
            with self.subTest(flags):
                self.ledger(card("a", "false", more=" -- protect: `*`"))
                self.fable("run", *flags, code=1)
                store = self.lab.home / "fable-mode/stores" / self.latest()["run_id"] / "git"
                stored = {path.parent.name + path.name for path in store.glob("objects/??/*")}
                self.assertTrue(stored)
                self.assertEqual(stored & {secret, edited}, set())
        worktree = self.lab.root / self.column("worktree")["a"]
        self.assertTrue((worktree / "api/kept").exists())
        self.assertEqual([name for name in SECRETS if (worktree / name).exists()], [])


if __name__ == "__main__":
    unittest.main()
