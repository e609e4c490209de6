"""`run --profile`, the calling session's provider, and the default model."""

import json
import shlex
import unittest

from runner_support import RunnerCase, has, task
from support import card, needs_codex, posix_only

from fable_runner.lab.model import ModelServer, say, script, shell

LOCAL = """\
model = "local-model"
model_provider = "local"
[model_providers.local]
name = "local"
base_url = "{url}/v1"
experimental_bearer_token = "TOKEN"
"""


@needs_codex
@posix_only
class Profiles(RunnerCase):
    def setUp(self):
        super().setUp()
        self.local = ModelServer(script())
        self.addCleanup(self.local.close)
        self.profile = self.lab.home / "local.config.toml"
        self.profile.write_text(LOCAL.format(url=self.local.url))

    def enter_session(self, server, *flags):
        server.model = script()
        self.lab.run(self.lab.codex, "exec", *flags, "Hello.", check=True)
        self.lab.env["CODEX_THREAD_ID"] = server.requests.pop().metadata["thread_id"]

    def test_every_prompt_goes_to_the_profiles_provider_and_model(self):
        self.assertIn("your configured model, local-model", self.fable("run", "--profile", "local"))
        self.assertEqual([request.body["model"] for request in self.local.requests], ["local-model"])
        self.assertEqual(self.lab.server.requests, [])

    def test_resume_keeps_the_profile_and_the_hand_off(self):
        self.local.model = script(say("THE ANSWER"))
        self.manifest(task("a"), task("b", after=["a"]))
        self.run_manifest("--profile", "local", "--max-tokens", "1", code=1)
        self.assertIn("started with --profile local", self.fable("resume", "--profile", "other", code=2))
        self.fable("resume")
        self.assertIn("THE ANSWER", self.local.requests[-1].text)
        self.assertEqual(self.lab.server.requests, [])

    def test_a_session_with_another_provider_is_refused(self):
        typed = shlex.join(self.lab.fable_argv("run"))
        self.local.model = script(shell(typed))
        self.lab.run(self.lab.codex, "exec", "-p", "local", "-s", "danger-full-access", "Go.", check=True)
        self.assertIn("start a new run with --profile local", self.local.requests[-1].texts[-1])
        self.assertEqual(self.lab.server.requests, [])

    def test_the_flag_that_it_names_works(self):
        self.enter_session(self.local, "-p", "local")
        self.fable("run", "--profile", "local")

    def test_resume_from_a_session_with_another_provider_is_refused(self):
        self.manifest(task("a", check=has("missing")))
        self.run_manifest(code=1)
        asked = len(self.lab.server.requests)
        self.enter_session(self.local, "-p", "local")
        self.assertIn("--profile local", self.fable("resume", "--retry-failed", code=2))
        self.assertEqual(len(self.lab.server.requests), asked)

    def test_the_strict_profile_needs_no_flag(self):
        self.fable("install", "--with-strict-runner")
        self.enter_session(self.lab.server, "-p", "fable-strict")
        self.cards()
        self.fable("run")
        self.ledger(card("next"))
        self.fable("run", "--profile", "fable-strict")

    def test_a_profile_that_is_missing_is_not_ignored(self):
        for name, said in (("locl", "did you mean local?"), ("../local", "not a profile name"), ("", "not a profile")):
            with self.subTest(name):
                self.assertIn(said, self.fable("run", "--profile", name, code=2))
        self.manifest(task("a", check=has("missing")))
        self.run_manifest("--profile", "local", code=1)
        self.profile.unlink()
        self.assertIn("does not exist", self.fable("resume", "--retry-failed", code=2))
        self.assertEqual(self.lab.server.requests, [])

    def test_the_catalog_is_the_profiles(self):
        model = json.loads(self.lab.run(self.lab.codex, "debug", "models", "--bundled").stdout)["models"][0]
        (self.lab.home / "models.json").write_text(json.dumps({"models": [model | {"slug": "own"}]}))
        self.profile.write_text('model_catalog_json = "models.json"\n' + self.profile.read_text())
        self.ledger("MODELS: lead=own fast=own economy=own\n", card("1"))
        self.assertIn("not in Codex's catalog", self.fable("run", "--dry-run", code=2))
        self.fable("run", "--dry-run", "--profile", "local")

    def test_no_token_reaches_a_command_line(self):
        wrapper, typed = self.lab.root / "codex", self.lab.root / "typed"
        wrapper.write_text(f'#!/bin/sh\necho "$@" >> {typed}\nexec {self.lab.codex} "$@"\n')
        wrapper.chmod(0o755)
        self.lab.env["FABLE_CODEX_BIN"] = str(wrapper)
        self.fable("run", "--profile", "local")
        self.assertIn("app-server", typed.read_text())
        self.assertNotIn("TOKEN", typed.read_text())

    def test_a_trusted_projects_model_comes_before_the_profiles(self):
        self.write(".codex/config.toml", 'model = "of-the-project"\n')
        self.assertNotIn("of-the-project", self.fable("run", "--dry-run"))
        with self.lab.config.open("a") as config:
            config.write(f'[projects."{self.project}"]\ntrust_level = "trusted"\n')
        self.assertIn("of-the-project", self.fable("run", "--dry-run"))
        dry_run = self.lab.fable_argv("run", "--dry-run", "--profile", "local")
        self.assertIn("of-the-project", self.lab.run(*dry_run).stdout)
        self.assertIn("of-the-project", self.lab.run(self.lab.codex, "sandbox", "--", *dry_run).stdout)


if __name__ == "__main__":
    unittest.main()
