import json
import shutil
import sys
import unittest

from runner_support import MODELS, RunnerCase, meet, task
from support import ROOT, ProjectCase, needs_codex, posix_only

from fable_runner.lab.model import say


class DoctorCase(ProjectCase):
    def problems(self, *flags):
        done = self.lab.fable("doctor", "--json", *flags)
        found = [check for check in json.loads(done.stdout)["checks"] if check["status"] == "problem"]
        self.assertEqual(done.returncode, int(bool(found)))
        self.assertTrue(all(check["fix"] for check in found))
        return [f"{check['name']}: {check['detail']}" for check in found]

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

    def test_live_passes_and_fails_for_each_broken_guard(self):
        self.fable("install")
        self.assertEqual(self.problems("--live"), [])
        guards = {"session_start": "SessionStart", "user_prompt": "UserPromptSubmit", "stop": "Stop"}
        guards |= {"failure_streak": "PostToolUse", "plan_gate": "PreToolUse", "subagent_start": "SubagentStart"}
        for name in guards:
            (self.skill / "hooks" / f"{name}.py").write_text("")
        (self.skill / "fable_runner/run/closing.py").write_text("def FinalCheck(*_): return lambda: None")
        broken = {problem.partition(":")[0] for problem in self.problems("--live")}
        self.assertEqual(broken, {*guards.values(), "verify", *["runner"] * bool(shutil.which("git"))})
        self.assertEqual(self.lab.server.requests, [])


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
