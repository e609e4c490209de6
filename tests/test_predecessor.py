"""Taking over from SeireiA/fable-mode, which lives in the same folder."""

import json
import os
import shutil
import tomllib
import unittest

from predecessor_support import POSIX_FORM, SCRIPTS, old_block, old_profile
from support import CODEX, PYTHON, ROOT, ProjectCase, card, needs_codex, needs_git
from test_config import handlers, install, uninstall, without_comments

from fable_runner.codex.client import Codex, list_hooks
from fable_runner.install import config
from fable_runner.lab import model

FORMS = (
    POSIX_FORM,
    "/usr/bin/python3 {folder}/hooks/{script}",
    "python3 '{folder} (a&b)/hooks/{script}'",
    r'py -3 "C:\Users\Zoë K\.codex\skills\fable-mode\hooks\{script}"',
    r'& "C:\Program Files\Python\python.exe" "C:\\skill\\hooks\\{script}"',
)


def handler(event, command):
    return f'[[hooks.{event}.hooks]]\ntype = "command"\ncommand = "{command}"\n'


def group(event, command):
    return f"[[hooks.{event}]]\n" + handler(event, command)


def commands(text, event):
    return [each["command"] for name, _, _, each in config.registered(tomllib.loads(text)) if name == event]


class Text(unittest.TestCase):
    def test_every_form_gives_what_a_fresh_install_would(self):
        for form in FORMS:
            marked = "a = 1\n\n" + old_block("/skill", form)
            for text in (marked, marked.replace("\n", "\r\n"), without_comments(marked)):
                with self.subTest(text):
                    taken = install(text)
                    self.assertEqual(tomllib.loads(taken), tomllib.loads(install("a = 1\n")))
                    self.assertNotIn("Codex hooks", taken)
                    self.assertEqual(install(taken), taken)
                    self.assertEqual(uninstall(taken).text.strip(), "a = 1")
                    self.assertEqual(uninstall(text).text.strip(), "a = 1")

    def test_nobody_moves(self):
        taken = install(group("Stop", "before") + old_block("/skill") + group("Stop", "after"))
        (stop,) = [entry for hook, entry in handlers().items() if hook.event == "Stop"]
        self.assertEqual(commands(taken, "Stop"), ["before", stop["command"], "after"])

    def test_a_hook_of_the_persons_own_is_kept(self):
        for command in ("python3 /x/my_fable_close_guard.py", "lint && python3 /x/hooks/fable_close_guard.py"):
            with self.subTest(command):
                self.assertEqual(uninstall(install(group("Stop", command))).text, group("Stop", command))

    def test_hooks_that_it_turned_on_go_off_again(self):
        text = "[features]\nhooks = true\n\n" + old_block("/skill", switch="false")
        for left in (uninstall(text), uninstall(install(text))):
            self.assertEqual(tomllib.loads(left.text), {"features": {"hooks": False}})


class Files(ProjectCase):
    def setUp(self):
        super().setUp()
        self.before = self.lab.config.read_text()
        self.profile = self.lab.home / "fable-strict.config.toml"
        self.lab.config.write_text(self.before + old_block(self.skill))
        self.profile.write_text(old_profile(f"{self.skill}{os.pathsep}mine"))

    def test_a_plain_install_takes_over_the_profile(self):
        marked = self.profile.read_text().replace(" }", ', MINE = "1" }')
        for text in (marked, without_comments(marked)):
            with self.subTest(text):
                self.profile.write_text(text)
                self.fable("install")
                data = tomllib.loads(self.profile.read_text())
                self.assertIs(data["agents"]["enabled"], False)
                variables = {"PYTHONPATH": f"{self.skill}{os.pathsep}mine", "MINE": "1"}
                self.assertEqual(data["shell_environment_policy"]["set"], variables)
                self.assertIn("your additions are in", self.fable("install", "--uninstall"))

    def test_uninstall_removes_both(self):
        self.assertNotIn("your additions", self.fable("install", "--uninstall"))
        self.assertEqual(self.lab.config.read_text().strip(), self.before.strip())
        self.assertFalse(self.profile.exists())

    def test_a_dry_run_shows_both_and_changes_neither(self):
        before = self.lab.config.read_bytes(), self.profile.read_bytes()
        for flags in ((), ("--uninstall",)):
            printed = self.fable("install", "--dry-run", *flags)
            self.assertRegex(printed, r"\n-command = .*fable_close_guard")
            self.assertIn("\n-# fable-mode managed strict runner profile", printed)
        self.assertEqual((self.lab.config.read_bytes(), self.profile.read_bytes()), before)


@needs_codex
class WithCodex(ProjectCase):
    def add(self, text):
        self.lab.config.write_text(self.lab.config.read_text() + text)

    def hooks(self):
        with Codex(CODEX, self.lab.env).app_server() as ask:
            return list_hooks(ask, str(self.project))

    def trust_all(self, **more):
        state = {hook["key"]: {"trusted_hash": hook["currentHash"], **more} for hook in self.hooks()}
        with Codex(CODEX, self.lab.env).app_server() as ask:
            ask("config/batchWrite", {"edits": [{"keyPath": "hooks.state", "value": state, "mergeStrategy": "upsert"}]})

    def states(self):
        return [hook["trustStatus"] if hook["enabled"] else "off" for hook in self.hooks()]

    def test_after_the_folder_is_swapped_a_turn_ends(self):
        shutil.copytree(ROOT, self.skill, ignore=shutil.ignore_patterns(".*", "tests", "__pycache__"))
        self.add(old_block(self.skill) + group("Stop", "echo"))
        (self.lab.home / "fable-strict.config.toml").write_text(old_profile(self.skill))
        self.trust_all()
        self.assertEqual(self.fable("doctor", code=1).count("left by SeireiA/fable-mode, and its script"), len(SCRIPTS))
        self.assertIn("They replace 4 hooks", self.fable("install"))
        self.assertCountEqual(self.states(), ["untrusted"] * 7 + ["trusted"])
        self.assertEqual(len(self.lab.turn("Go.", model.script(), timeout=30)), 1)
        self.fable("install", "--trust")
        self.assertIn("No problems", self.fable("doctor"))
        steps = model.script(model.shell(f"{PYTHON} -m fable_runner --version"))
        first, last = self.lab.turn("Go.", steps, "-p", "fable-strict", timeout=30)
        self.assertNotIn("spawn_agent", first.tools)
        self.assertIn("fable-mode 0.", last.texts[-1])

    def test_all_stay_trusted_where_ours_were_installed_beside_it(self):
        self.fable("install")
        ours = self.lab.config.read_text()
        self.lab.config.write_text(ours.replace(config.BEGIN, old_block(self.skill) + config.BEGIN))
        self.add(group("Stop", "echo one") + group("Stop", "echo two"))
        self.trust_all()
        self.fable("install")
        self.assertEqual(self.states(), ["trusted"] * 9)
        self.assertEqual(len(tomllib.loads(self.lab.config.read_text())["hooks"]["state"]), 9)
        self.fable("install", "--uninstall")
        self.assertEqual(self.states(), ["trusted"] * 2)

    def test_hooks_that_share_its_groups_stay_trusted(self):
        block = old_block(self.skill) + handler("Stop", "echo")
        next_group = "[[hooks.SubagentStart]]"
        self.add(block.replace(next_group, handler("SessionStart", "echo") + next_group))
        self.trust_all()
        self.fable("install", "--trust")
        self.assertEqual(self.states(), ["trusted"] * 9)
        self.assertIn("No problems", self.fable("doctor"))

    def test_ours_are_on_though_the_person_had_turned_its_hooks_off(self):
        self.add(old_block(self.skill))
        self.trust_all(enabled=False)
        self.fable("install", "--trust")
        self.assertEqual(self.states(), ["trusted"] * 7)


class StoredRuns(ProjectCase):
    def setUp(self):
        super().setUp()
        self.ledger(card(1))
        records = {
            "29990101T000000Z-0a1b2c3d": {"schema_version": 1, "status": "completed", "tasks": {}},
            "29990101-000000-000000": {"run_id": "x", "status": "running", "version": 1},
            "versioned": {"version": 1, "status": "failed", "tasks": []},
            "a-list": [],
        }
        self.theirs = [self.write(f".fable/runs/{name}/run.json", json.dumps(each)) for name, each in records.items()]
        self.theirs.append(self.write(".fable/runs/cut-short/run.json", '{\n  "sch'))

    def test_no_command_sees_them(self):
        self.assertIsNone(self.status()["run"])
        for command in ("resume", "cancel"):
            self.assertIn("there is no run", self.fable(command, code=2))
        self.assertNotIn("Run ", self.fable("report", "--markdown"))
        self.assertIn("Nothing was removed", self.fable("clean", "--all", "--yes"))

    @needs_git
    def test_ours_is_found_among_them_and_cleaned_even_when_damaged(self):
        self.lab.init_git()
        (sample,) = (ROOT / "tests/stored/v1/fable/runs").iterdir()
        ours = shutil.copytree(sample, self.project / ".fable/runs" / sample.name)
        self.assertEqual(self.status()["run"]["run_id"], ours.name)
        (ours / "run.json").write_text("")
        self.assertIn("Removed 1 run", self.fable("clean", "--all", "--yes"))
        self.assertCountEqual(self.project.glob(".fable/runs/*/run.json"), self.theirs)


if __name__ == "__main__":
    unittest.main()
