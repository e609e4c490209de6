import json
import os
import shutil
import sys
import unittest
from unittest import mock

from runner_support import MODELS, RunnerCase, meet, task
from support import ROOT, WINDOWS, ProjectCase, needs_codex, needs_git, posix_only

from fable_runner.install.hook_scripts import missing_script
from fable_runner.lab.model import say, script


def stop_hook(command, suffix=".toml"):
    if suffix == ".json":
        return json.dumps({"hooks": {"Stop": [{"hooks": [{"type": "command", "command": command}]}]}})
    return f'[[hooks.Stop]]\n[[hooks.Stop.hooks]]\ntype = "command"\ncommand = {json.dumps(command)}\n'


class DoctorCase(ProjectCase):
    def problems(self, *flags):
        done = self.lab.fable("doctor", "--json", *flags)
        found = [check for check in json.loads(done.stdout)["checks"] if check["status"] == "problem"]
        self.assertEqual(done.returncode, int(bool(found)))
        self.assertTrue(all(check["fix"] for check in found))
        return [f"{check['name']}: {check['detail']}" for check in found]

    def append(self, path, text):
        path.parent.mkdir(exist_ok=True)
        with path.open("a", encoding="utf-8", newline="") as file:
            file.write(text)

    def assert_names_a_missing_script_in_each_layer(self):
        personal = [self.lab.home / name for name in ("config.toml", "hooks.json", "work.config.toml")]
        files = personal + [self.project / ".codex" / name for name in ("config.toml", "hooks.json")]
        scripts = [self.lab.root / f"script {number}.py" for number in range(len(files))]
        for file, gone in zip(files, scripts, strict=True):
            self.append(file, stop_hook(f'python3 "{gone}"', file.suffix))
        self.assertCountEqual(self.problems(), [f"other hook Stop: its script is missing: {each}" for each in scripts])
        printed = self.fable("doctor", code=1)
        for file in files:
            self.assertIn(f"delete that hook from {file}", printed)
        self.assertEqual(self.fable("install").count("which is gone"), len(personal))
        for gone in scripts:
            gone.touch()
        self.assertEqual(self.problems(), [])

    def assert_one(self, pattern):
        (problem,) = self.problems()
        self.assertRegex(problem, pattern)


class WithoutCodex(DoctorCase):
    def setUp(self):
        super().setUp()
        self.lab.env |= {"PATH": "", "FABLE_CODEX_BIN": ""}
        self.fable("install", "--with-strict-runner")

    def test_it_checks_what_it_can_and_changes_nothing(self):
        files = {path: path.stat().st_mtime_ns for path in self.lab.root.rglob("*")}
        self.assertIn("FABLE_CODEX_BIN", self.fable("doctor"))
        self.assertEqual({path: path.stat().st_mtime_ns for path in self.lab.root.rglob("*")}, files)

    def test_a_missing_script_and_a_missing_interpreter(self):
        (self.skill / "hooks/stop.py").unlink()
        self.assertRegex("".join(self.problems()), "Stop: its script is missing")
        self.lab.config.write_text(self.lab.config.read_text().replace("python", "gone"))
        self.assertRegex("".join(self.problems()), "their interpreter.*is missing")
        self.fable("install")
        self.assertEqual(self.problems(), [])

    def test_anyones_missing_script(self):
        self.assert_names_a_missing_script_in_each_layer()

    def test_a_changed_matcher(self):
        self.lab.config.write_text(self.lab.config.read_text().replace("^Bash$", "^Shell$"))
        self.assert_one("PostToolUse: modified")

    def test_a_duplicate_skill(self):
        shutil.copytree(self.skill, self.lab.home / "skills" / "fable-mode.bak")
        self.assert_one("skill: duplicated")

    def test_the_profile_and_the_ledger(self):
        self.ledger("TIER: fast\n")
        profile = self.lab.home / "fable-strict.config.toml"
        profile.write_text(profile.read_text().replace("enabled = false", "enabled = true"))
        self.assertRegex("".join(self.problems()), "leaves native subagents on.*LEDGER.md:1: TIER")

    def test_the_probe_gives_null_with_a_reason(self):
        report = json.loads(self.fable("probe"))
        reasons = report.pop("reasons")
        self.assertEqual((set(report.values()), set(reasons)), ({None}, set(report)))


@needs_codex
class WithCodex(DoctorCase):
    def test_each_state_that_codex_reports(self):
        self.assertEqual(sum(problem.endswith(": missing") for problem in self.problems()), 6)
        self.fable("install")
        self.assertEqual(sum(problem.endswith(": untrusted") for problem in self.problems()), 6)
        self.fable("install", "--trust")
        self.assertEqual(self.problems(), [])
        good = self.lab.config.read_bytes().decode()
        for old, new, state in (
            ("check the round", "check it", "Stop: modified"),
            (':stop:0:0"]\n', ':stop:0:0"]\nenabled = false\n', "Stop: disabled"),
            ("[features]\n", "[features]\nhooks = false\n", "features.hooks is false"),
        ):
            self.lab.config.write_bytes(good.replace(old, new).encode())
            self.assert_one(state)
        self.lab.config.write_bytes(good.encode())
        (self.lab.home / "hooks.json").write_text(
            json.dumps({"hooks": {"Stop": [{"hooks": [self.registered()["Stop"]]}]}})
        )
        self.assert_one("Stop: duplicated")

    def test_anyones_missing_script(self):
        self.append(self.lab.config, f"[projects.'{self.project}']\ntrust_level = 'trusted'\n")
        self.fable("install", "--trust")
        self.assert_names_a_missing_script_in_each_layer()

    def test_a_missing_script_is_no_problem_once_its_hook_is_off(self):
        self.append(self.lab.config, stop_hook("python3 gone.py"))
        self.fable("install", "--trust")
        self.assert_one("gone.py")
        self.append(self.lab.config, f"[hooks.state.'{self.lab.config}:stop:0:0']\nenabled = false\n")
        self.assertEqual(self.problems(), [])

    def test_the_warning_about_hooks_json_is_explained_when_codex_gives_it(self):
        self.fable("install", "--trust")
        for text, warning in (
            (stop_hook("echo", ".json"), "loading hooks from both"),
            ("{broken", "failed to parse hooks config"),
            ('{"hooks": {"Stop": []}}', None),
        ):
            with self.subTest(text):
                (self.lab.home / "hooks.json").write_text(text)
                codex_said = self.lab.run(self.lab.codex, "exec", "--skip-git-repo-check", "Go.").stderr
                printed = self.fable("doctor")
                if warning:
                    self.assertIn(warning, codex_said)
                    self.assertRegex(printed, f"note .*{warning}.*hooks.json.*\n +fix: ")
                else:
                    self.assertNotIn("hooks.json", codex_said + printed)

    @needs_git
    def test_a_copy_in_the_project_is_named_when_it_keeps_the_skill_from_loading(self):
        self.lab.init_git()
        self.fable("install", "--trust")
        below = self.write("src/main.py", "").parent
        for name, loads in ((".agents/skills/a", False), ("src/.codex/skills/b", False), ("skills/c", True)):
            with self.subTest(name):
                copy = self.write(f"{name}/SKILL.md", (ROOT / "SKILL.md").read_text("utf-8"))
                asked = self.lab.turn("$fable-mode", script(), cwd=below)
                self.assertEqual("One card at a time" in asked[0].text, loads)
                printed = self.fable("doctor", code=int(not loads), cwd=below)
                self.assertEqual(f"second copy in {copy.parent}" in printed, not loads)
                copy.unlink()

    def test_live_passes_and_fails_for_each_broken_guard(self):
        self.fable("install")
        self.assertEqual(self.problems("--live"), [])
        guards = {"session_start": "SessionStart", "user_prompt": "UserPromptSubmit", "stop": "Stop"}
        guards |= {"failure_streak": "PostToolUse", "plan_gate": "PreToolUse", "subagent_start": "SubagentStart"}
        guards |= {"goal_gate": "goal"}
        for name in guards:
            (self.skill / "hooks" / f"{name}.py").write_text("")
        (self.skill / "fable_runner/run/closing.py").write_text("def FinalCheck(*_): return lambda: None")
        broken = {problem.partition(":")[0] for problem in self.problems("--live")}
        expected = {*guards.values(), "verify"}
        if shutil.which("git"):
            expected |= {"runner"} if WINDOWS else {"runner", "bent test"}
        self.assertEqual(broken, expected)
        self.assertEqual(self.lab.server.requests, [])


@posix_only
class Scripts(ProjectCase):
    def setUp(self):
        super().setUp()
        for name in ("here.py", "sub/there.sh", "a b.py", ".git/HEAD"):
            self.write(name, "")
        self.enterContext(mock.patch.dict(os.environ, HOME=str(self.project), TOOLS=str(self.project)))

    def test_the_ways_to_run_a_script_that_is_gone(self):
        for command in (
            "python3 gone.py",
            "./gone.py --flag",
            "A=1 /usr/bin/env python3.12 -X utf8 -u ~/gone.py here.py",
            'node "$HOME/gone.py" >log 2>&1',
            'bash -e "${UNSET_FOLDER:-$TOOLS}/gone.py"',
            'python3 "$(git rev-parse --show-toplevel)/gone.py"',
            "uv run --with rich gone.py",
            "& pwsh -NoProfile -ExecutionPolicy Bypass -File $env:TOOLS/gone.py",
            "cd sub && sh there.sh; cat | python3 ../gone.py || true",
        ):
            with self.subTest(command):
                self.assertEqual(missing_script(command, str(self.project)), str(self.project / "gone.py"))

    def test_no_false_alarm(self):
        for command in (
            "",
            "python3 here.py out/new.py",
            "python3 'a b.py' > out/new.log",
            "echo gone.py",
            "notify-send done",
            "python3 -m tool gone.py",
            "python3 -c 'open(1/2)'",
            "node -e 'console.log(1/2)'",
            "bash -lc 'ls a/b'",
            "python3 $UNSET_FOLDER/gone.py",
            "python3 $(dirname x)/gone.py",
            "[ -f gone.py ] && python3 gone.py",
            "cd sub && ./there.sh",
            "(cd sub; ./there.sh)",
            "deno run https://example.invalid/a.ts",
            "python3 'unclosed",
        ):
            with self.subTest(command):
                self.assertIsNone(missing_script(command, str(self.project)))


@needs_codex
@posix_only
class Probe(RunnerCase):
    def test_it_reports_the_codex_and_the_run(self):
        self.manifest(task("a", "explorer"), task("b", "explorer"), task("c", after=["a", "b"]))
        self.fable("install", "--trust")  # Codex 0.160 loses a thread's model if two starts race to make its database
        together = meet(2)
        self.cards(a=[together(say("x"))], b=[together(say("x"))])
        self.run_manifest()
        script = str(ROOT / "scripts/probe_codex_capabilities.py")
        report = json.loads(
            self.lab.run(sys.executable, script, "--run-state", str(self.run_folder() / "run.json")).stdout
        )
        self.assertEqual(report["models_used"], {"a": MODELS["fast"], "b": MODELS["fast"], "c": MODELS["lead"]})
        self.assertEqual((report["peak_concurrency"], report["features"]["hooks"], report["reasons"]), (2, True, {}))
        for key, value in (("models", MODELS["lead"]), ("exec_flags", "--json"), ("hook_events", "stop")):
            self.assertIn(value, report[key])
        self.assertEqual(len(self.lab.server.requests), 3)


if __name__ == "__main__":
    unittest.main()
