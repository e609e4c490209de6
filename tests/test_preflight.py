import json
import os
import shutil
import unittest

from runner_support import MANIFEST, MODELS, RunnerCase, task
from support import CODEX, ROOT, card, needs_codex, posix_only

from fable_runner.codex.client import Codex


@needs_codex
class Preflight(RunnerCase):
    def refusal(self, *args):
        printed = self.fable("run", *args, code=2)
        self.assertEqual((self.lab.server.requests, (self.project / ".fable/runs").exists()), ([], False))
        return printed

    def test_every_problem_is_reported_at_once_with_its_place(self):
        self.ledger("PAUSED: lunch\n")
        self.manifest(
            task("a", after=["b"], dependsOn=[]),
            task("b", after=["a", "bb"], role="boss"),
            task("A", workspace="nowhere", acceptance_argv="make check"),
            task("nul.txt", workspace="..", protect=["../x"]),
            task("e", workspace=".git", acceptance_argv=[]),
            models={"lead": "gpt-6-astro", "fast": ""},
            timeout_seconds=True,
            schema_version=2,
        )
        self.write(".fable/e.md", "x" * 1_048_577)
        (self.project / ".fable/a.md").write_bytes("é".encode("utf-16"))
        (self.project / ".fable/b.md").unlink()
        printed = self.refusal("--manifest", MANIFEST)
        for wanted in [
            "paused",
            "no open card",
            "schema_version: must be 1",
            "timeout_seconds: must be",
            "models.lead: .*did you mean gpt-6-astra.*--any-model",
            "models.fast: must be a non-empty",
            "models.economy: missing",
            r"tasks\[0\].dependsOn: unknown key; did you mean depends_on",
            r"tasks\[0\].prompt_file: .*not UTF-8",
            "cycle: (a -> b -> a|b -> a -> b)",
            r"tasks\[1\].role",
            r"tasks\[1\].prompt_file: .*does not exist",
            r'tasks\[1\].depends_on: .*"bb", which does not exist',
            r"tasks\[2\].id: .*duplicate",
            r"tasks\[2\].workspace: .*not a folder",
            r"tasks\[2\].acceptance_argv: must be a list",
            r"tasks\[3\].id: .*file name",
            r"tasks\[3\].workspace: .*not in a worktree",
            r"tasks\[3\].protect",
            r"tasks\[4\].workspace: .*not in a worktree",
            r"tasks\[4\].acceptance_argv",
            r"tasks\[4\].prompt_file: .*limit",
        ]:
            self.assertRegex(printed, wanted)

    def test_broken_json_and_limits(self):
        too_many = json.dumps({"schema_version": 1, "models": MODELS, "tasks": [{}] * 10_001})
        cases = {'{\n"a": 1,\n}': r"json:\d:\d+: not valid JSON", "[]": "must be an object", "[" * 99_999: "too deeply"}
        for text, cause in {
            **cases,
            '{"tasks": [], "tasks": []}': "appears twice",
            too_many: "limit of 10,000",
        }.items():
            self.write(MANIFEST, text)
            self.assertRegex(self.refusal("--manifest", MANIFEST), cause)
        self.assertIn("absent.json", self.refusal("--manifest", "absent.json"))

    @posix_only
    def test_a_prompt_that_links_out_of_the_repository(self):
        self.manifest(task("a"))
        os.remove(self.project / ".fable/a.md")
        os.symlink(self.lab.config, self.project / ".fable/a.md")
        self.assertIn("outside the repository", self.refusal("--manifest", MANIFEST))

    def test_a_dry_run_prints_order_and_models_from_anywhere(self):
        self.manifest(task("lone"), task("v", "verifier", ["w"]), task("w", after=["e"]), task("e", "explorer"))
        self.write(MANIFEST, "\ufeff" + self.read(MANIFEST))
        routes = {"quality": "lead lead", "balanced": "fast lead", "frugal": "economy fast"}
        for routing, classes in routes.items():
            self.ledger(f"ROUTING: {routing}\n", card("round"))
            printed = self.run_manifest("--dry-run", cwd=self.write("sub/x", "").parent)
            explorer, worker = (MODELS[name] for name in classes.split())
            self.assertRegex(
                printed, f"e +explorer +{explorer} .*\n +w +worker +{worker} .*\n +v +verifier +gpt-6-astra"
            )
        self.assertFalse((self.project / ".fable/runs").exists())

    def test_only_ledger_problems_that_bear_on_the_run_stop_it(self):
        self.manifest(task("a"))
        self.ledger("- [ ] b. x -- acceptance: make check\n- [~] c. y\n")
        self.run_manifest("--dry-run")
        self.ledger("- [ ] a. x -- acceptance: make check\nROUTING: cheap\n")
        self.assertRegex(self.refusal("--manifest", MANIFEST), ":1: .*backticks\n.*:2: ROUTING")

    def test_any_model(self):
        self.manifest(task("a"), models=dict.fromkeys(MODELS, "org/local:7b"))
        self.assertIn("org/local:7b", self.run_manifest("--dry-run", "--any-model"))

    def test_the_example_passes(self):
        if Codex(CODEX).version() < (0, 177):
            self.skipTest("the example names today's models")
        shutil.copy(ROOT / "templates/workflow.example.json", self.project / MANIFEST)
        for each in json.loads(self.read(MANIFEST))["tasks"]:
            self.write(each["prompt_file"], "Do it.")
        self.assertIn("valid", self.run_manifest("--dry-run"))

    def test_a_ledger_as_the_plan(self):
        deferred = card(4, mark="~", more=" -- deferred: later")
        self.ledger("- [ ] 1. No check\n", card(2, more=" -- after: 9, 4"), card(3, more=" -- after: 3"), deferred)
        printed = self.refusal("--setup", "x")
        for wanted in (":1: card 1 has no acceptance", ':2: .*"9"', ":2: .*deferred", ":3: .*cycle", "--isolate"):
            self.assertRegex(printed, wanted)

    def test_without_a_models_line_it_says_which_model(self):
        self.lab.config.write_text('model = "mine"\nwindows.sandbox = "unelevated"\n')
        self.assertIn("your configured model, mine", self.fable("run", "--dry-run"))


if __name__ == "__main__":
    unittest.main()
