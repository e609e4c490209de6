import json
import os
import shutil
import stat
import subprocess
import sys
import tomllib
import unittest

from support import CODEX, PYTHON, ROOT, WINDOWS, ProjectCase, card, needs_codex, posix_only

from fable_runner.codex.client import Codex, list_hooks
from fable_runner.lab import model

THEIRS = '\n[[hooks.Stop]]\n[[hooks.Stop.hooks]]\ntype = "command"\ncommand = "echo"\n'


class Files(ProjectCase):
    def setUp(self):
        super().setUp()
        self.before = self.lab.config.read_bytes()
        self.backup = self.lab.home / "config.toml.fable-mode.bak"
        self.profile = self.lab.home / "fable-strict.config.toml"

    def test_the_cycle_needs_no_codex(self):
        env = self.lab.env | {"PATH": "", "FABLE_CODEX_BIN": ""}
        self.assertRegex(self.fable("install", env=env), "restart Codex.*/hooks")
        installed = self.lab.config.read_bytes()
        self.assertIn("No change", self.fable("install", env=env))
        self.assertEqual((self.lab.config.read_bytes(), self.backup.read_bytes()), (installed, self.before))
        self.fable("install", "--uninstall", env=env)
        self.assertEqual((self.lab.config.read_bytes(), self.backup.read_bytes()), (self.before, installed))
        self.assertFalse(self.skill.exists())

    def test_a_dry_run_and_a_refusal_write_nothing(self):
        files = sorted(self.lab.home.iterdir())
        self.assertIn("+[[hooks.Stop]]", self.fable("install", "--dry-run", "--with-strict-runner"))
        self.assertEqual(self.lab.config.read_bytes(), self.before)
        self.lab.config.write_text("model = \n")
        self.assertIn("config.toml:1:", self.fable("install", code=2))
        self.assertEqual(sorted(self.lab.home.iterdir()), files)

    @posix_only
    def test_mode_and_symlink_are_kept(self):
        target = self.lab.config.rename(self.lab.root / "dotfile.toml")
        target.chmod(0o640)
        self.lab.config.symlink_to(target)
        self.fable("install")
        self.assertTrue(self.lab.config.is_symlink())
        self.assertIn("hooks.Stop", target.read_text())
        self.assertEqual([stat.S_IMODE(path.stat().st_mode) for path in (target, self.backup)], [0o640, 0o640])

    def test_a_clone_in_skills_is_used_in_place_and_never_removed(self):
        clone = self.lab.home / "skills" / "other-name"
        shutil.copytree(ROOT, clone, ignore=shutil.ignore_patterns(".*", "tests", "__pycache__"))
        self.lab.run(sys.executable, str(clone / "install_codex.py"), check=True)
        self.assertIn("other-name/hooks/stop.py", self.registered()["Stop"]["command"])
        self.assertIn("No change", self.fable("install"))
        self.fable("install", "--uninstall")
        self.assertEqual(list(self.lab.home.glob("skills/**/SKILL.md")), [clone / "SKILL.md"])

    def test_someone_elses_folder_is_left_alone(self):
        self.skill.mkdir(parents=True)
        (self.skill / "notes.txt").touch()
        self.assertIn("holds something else", self.fable("install", code=2))

    def test_the_strict_profile(self):
        env = self.lab.env | {"PYTHONPATH": "mine"}
        self.fable("install", "--with-strict-runner", env=env)
        text = self.profile.read_text()
        data = tomllib.loads(text)
        self.assertEqual(data["shell_environment_policy"]["set"]["PYTHONPATH"], f"{self.skill}{os.pathsep}mine")
        self.assertIs(data["features"]["multi_agent"], False)
        self.profile.write_text(text + "[tui]\nanimations = false\n")
        self.fable("install", "--with-strict-runner", env=env)
        self.assertEqual(self.profile.read_text(), text + "[tui]\nanimations = false\n")
        self.assertIn("your additions are in", self.fable("install", "--uninstall"))
        self.assertFalse(self.profile.exists())

    def test_a_profile_that_another_tool_rewrote_is_still_ours(self):
        self.profile.write_text(
            "features.multi_agent = false\nagents = { enabled = true, max_depth = 2 }\n"
            f"shell_environment_policy.set.PYTHONPATH = '{self.skill}'\n"
        )
        self.fable("install", "--with-strict-runner")
        data = tomllib.loads(self.profile.read_text())
        self.assertEqual(data["features"], {"multi_agent": False, "multi_agent_v2": False})
        self.assertEqual(data["agents"], {"enabled": False, "max_depth": 2})

    def test_a_profile_that_is_not_ours_is_never_touched(self):
        self.profile.write_text("model = 'mine'\n")
        self.fable("install", "--with-strict-runner", code=2)
        self.fable("install", "--uninstall")
        self.assertEqual(self.profile.read_text(), "model = 'mine'\n")


class AwkwardPath(ProjectCase):
    home_name = "it's $HOME 严谨 100%PATH% `x` (a&b)" + ("" if WINDOWS else ' "q"')

    def replies(self, event):
        entry = self.registered()[event]
        payload = json.dumps({"session_id": "s", "stop_hook_active": False})
        powershells = [[name, "-NoProfile", "-Command"] for name in ("pwsh", "powershell")]
        shells = powershells if WINDOWS else [[name, "-c"] for name in ("bash", "zsh", "fish")]
        options = {"input": payload, "env": self.lab.env | {"LC_ALL": "C"}, "check": True}
        command = entry["command_windows" if WINDOWS else "command"]
        yield subprocess.run(command, shell=True, cwd=self.project, capture_output=True, encoding="utf-8", **options)
        yield from (self.lab.run(*shell, command, **options) for shell in shells if shutil.which(shell[0]))

    def test_every_shell_runs_the_hooks(self):
        self.fable("install")
        self.ledger("- [ ] 1. 修复登录\n")
        for done in self.replies("SessionStart"):
            self.assertIn("修复登录", json.loads(done.stdout)["hookSpecificOutput"]["additionalContext"], done.args)

    def test_a_deleted_skill_folder_blocks_nothing_and_says_so_once(self):
        self.fable("install")
        self.ledger(card(1))
        shutil.rmtree(self.skill)
        for done in self.replies("Stop"):
            self.assertEqual(done.stdout, "")
        for done in self.replies("SessionStart"):
            self.assertIn("the guards are off", json.loads(done.stdout)["systemMessage"])

    @needs_codex
    def test_the_real_codex_runs_them_and_survives_a_move(self):
        self.fable("install", "--trust")
        self.ledger(card(1))
        self.assertEqual(len(self.lab.turn("Go.", model.script())), 2)
        self.skill.rename(self.lab.root / "moved")
        self.assertEqual(len(self.lab.turn("Go.", model.script())), 1)


@needs_codex
class WithCodex(ProjectCase):
    def ask(self):
        return Codex(CODEX, self.lab.env).app_server()

    def trust(self):
        with self.ask() as ask:
            return sorted(
                (hook["command"] == "echo", hook["trustStatus"]) for hook in list_hooks(ask, str(self.project))
            )

    def test_trust_is_recorded_for_ours_alone(self):
        before = self.lab.config.read_bytes() + THEIRS.encode()
        self.lab.config.write_bytes(before)
        self.assertIn("hooks/stop.py", self.fable("install", "--trust"))
        self.assertEqual(self.trust(), [(False, "trusted")] * 7 + [(True, "untrusted")])
        self.assertEqual((self.lab.home / "config.toml.fable-mode.bak").read_bytes(), before)
        self.fable("install", "--uninstall")
        self.assertEqual(self.lab.config.read_bytes(), before)

    def test_trust_given_in_codex_survives_an_upgrade(self):
        self.fable("install")
        self.lab.config.write_bytes(self.lab.config.read_bytes() + THEIRS.encode())
        with self.ask() as ask:
            state = {hook["key"]: {"trusted_hash": hook["currentHash"]} for hook in list_hooks(ask, str(self.project))}
            ask("config/batchWrite", {"edits": [{"keyPath": "hooks.state", "value": state, "mergeStrategy": "upsert"}]})
        (self.skill / "SKILL.md").write_text("---\nname: fable-mode\n---\nan older one")
        self.assertIn("Copied the skill", self.fable("install"))
        self.assertEqual(self.trust(), [(False, "trusted")] * 7 + [(True, "trusted")])
        self.fable("install", "--uninstall")
        self.assertEqual(self.trust(), [(True, "trusted")])

    def test_the_older_switch_is_turned_on_and_a_raised_timeout_is_kept(self):
        self.lab.config.write_text(self.lab.config.read_text().replace("[features]", "[features]\ncodex_hooks = false"))
        self.fable("install")
        self.lab.config.write_text(self.lab.config.read_text().replace("timeout = 30", "timeout = 120"))
        self.fable("install", "--trust")
        self.assertEqual((self.trust(), self.registered()["Stop"]["timeout"]), ([(False, "trusted")] * 7, 120))

    def test_a_config_with_an_inline_table_on_several_lines(self):
        with self.lab.config.open("a") as file:
            file.write('[shell_environment_policy]\nset = {\n  A = "1", # mine\n}\n')
        self.fable("install", "--trust")
        self.assertIn("No problems", self.fable("doctor"))

    def test_the_skill_loads_by_name(self):
        self.fable("install")
        self.assertIn("One card at a time", self.lab.turn("$fable-mode", model.script())[0].text)

    def test_the_strict_profile_removes_the_spawn_tool_and_exposes_the_runner(self):
        self.fable("install", "--with-strict-runner")
        self.assertIn("spawn_agent", self.lab.turn("Go.", model.script())[0].tools)
        asked = self.lab.turn(
            "Go.", model.script(model.shell(f"{PYTHON} -m fable_runner --version")), "-p", "fable-strict"
        )
        self.assertNotIn("spawn_agent", asked[0].tools)
        self.assertIn("fable-mode 0.", asked[1].texts[-1])


if __name__ == "__main__":
    unittest.main()
