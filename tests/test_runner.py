"""The runner on the real Codex."""

import json
import stat
import unittest

from runner_support import MANIFEST, MODELS, Gate, RunnerCase, code, has, meet, task
from support import FAIL, LEDGER, card, exists, needs_codex, posix_only

from fable_runner.lab.model import HttpError, add_files, say, script, shell

DONE = say("done")


def refusal(status, **error):
    return lambda _: HttpError(status, error)


@needs_codex
@posix_only
class OneCard(RunnerCase):
    def test_roles_sandboxes_models_and_hand_offs(self):
        self.fable("install", "--trust")
        self.manifest(task("e", "explorer"), task("w", after=["e"], check=has("out")), task("v", "verifier", ["w"]))
        verdict = say(json.dumps({"verdict": "pass", "findings": "SECRET"}))
        self.cards(
            e=[add_files({"no": "x"}), say("SECRET\u2028" + "x" * 50_000)], w=[add_files({"out": "x"})], v=[verdict]
        )
        self.assertRegex(self.run_manifest(), "completed: 3 completed; 550 tokens")
        first = [self.asked[name][0] for name in "ewv"]
        self.assertEqual([r.metadata["sandbox_mode"] for r in first], ["read-only", "workspace-write", "read-only"])
        self.assertEqual([r.body["model"] for r in first], [MODELS["fast"], MODELS["lead"], MODELS["lead"]])
        self.assertEqual(
            [("spawn_agent" in r.tools, "format" in r.body.get("text", {})) for r in first],
            [(False, False)] * 2 + [(False, True)],
        )
        self.assertIn("SECRET", first[1].texts[-1])
        self.assertLess(len(first[1].texts[-1]), 5000)
        self.assertFalse((self.project / "no").exists())
        self.assertNotIn("SECRET", self.stored())
        state = self.run_folder() / "run.json"
        self.assertEqual(stat.S_IMODE(state.stat().st_mode), 0o600)
        stored = json.loads(state.read_text())
        self.assertEqual((stored["version"], stored["tasks"]["w"]["event_types"]["turn.completed"]), (4, 1))
        self.assertEqual([each["to"] for each in stored["history"] if each["task"] == "w"], ["running", "completed"])

    def test_the_ladder_keeps_its_thread_and_its_sandbox(self):
        self.lab.config.write_text('sandbox_mode = "danger-full-access"\n' + self.lab.config.read_text())
        self.ledger("ROUTING: frugal\n", card("round"))
        check = code("print('SEC' + 'RET', 1); raise SystemExit(4)")
        self.manifest(task("a", check=check), task("b", after=["a"]), task("c", after=["b"]), task("d"))
        self.assertRegex(self.run_manifest(code=1), r"(?s)\| SECRET 1.*a failed: .*exit 4.*resume .*--retry-failed")
        self.assertEqual(self.column(), {"a": "failed", "b": "skipped", "c": "skipped", "d": "completed"})
        self.assertEqual([r.body["model"] for r in self.asked["a"]], [MODELS["fast"], MODELS["fast"], MODELS["lead"]])
        self.assertEqual({r.metadata["sandbox_mode"] for r in self.asked["a"]}, {"workspace-write"})
        self.assertEqual(self.threads("a"), {self.column("thread_id")["a"]})
        self.assertIn("SECRET 1", self.asked["a"][1].texts[-1])
        self.assertEqual((self.column("attempts")["a"], self.column("tokens")["a"]), (3, 330))
        self.assertNotIn("SECRET", self.stored())

    def test_retry_tries_the_acceptance_first(self):
        self.manifest(task("a", check=has("fix")), task("b", after=["a"]))
        self.run_manifest(code=1)
        self.fable("resume", code=1)
        self.write("fix", "")
        self.fable("resume", "--retry-failed")
        self.assertEqual((len(self.asked["a"]), len(self.asked["b"])), (2, 1))
        self.assertIn("a is done", self.asked["b"][0].texts[-1], "the hand-off comes back from Codex's thread")

    def test_a_failing_verdict_beats_a_passing_acceptance(self):
        self.manifest(task("v", "verifier"), task("mute", "verifier"))
        self.cards(v=[say(json.dumps({"verdict": "fail", "findings": "\x1b[2Jit crashes"}))])
        printed = self.run_manifest(code=1)
        self.assertEqual(("it crashes" in printed, "\x1b" in printed), (True, False))
        self.assertEqual((self.column(), len(self.asked["v"])), ({"v": "failed", "mute": "failed"}, 1))

    def test_a_missing_program_costs_no_repair(self):
        self.manifest(task("a", "explorer", check=["no-such-program"]), task("b", "explorer", check=["/etc/passwd"]))
        self.assertRegex(self.run_manifest(code=1), "(?s)not found: no-such-program.*cannot be started: /etc/passwd")
        self.ledger(card("c", "test -f new && no-such-program -q"))
        self.cards(c=[add_files({"new": "x"})])
        self.assertIn("not found: no-such-program", self.fable("run", code=1))
        self.assertEqual([len(self.asked[name]) for name in "abc"], [1, 1, 2])

    def test_acceptance_is_sandboxed_until_the_flag_is_given_again(self):
        outside = self.lab.root / "outside"
        self.manifest(task("a", check=code(f"open({str(outside)!r}, 'w'); open('fix')")))
        self.assertIn("--unsandboxed-acceptance", self.run_manifest(code=2))
        self.assertFalse(outside.exists())
        self.run_manifest("--unsandboxed-acceptance", code=1)
        outside.unlink()
        self.write("fix", "")
        self.fable("resume", "--retry-failed", code=1)
        self.assertFalse(outside.exists())
        self.fable("resume", "--retry-failed", "--unsandboxed-acceptance")

    def test_a_large_prompt_and_kept_logs(self):
        self.manifest(task("a", check=code("print('CHECK' + 'ED')")))
        self.write(".fable/a.md", "Card a: " + "é" * 900_000)
        self.run_manifest("--keep-logs")
        self.assertIn("é" * 900_000, self.asked["a"][0].text)
        self.assertTrue("a is done" in self.stored() and "CHECKED" in self.stored())

    def test_protected_files(self):
        self.write("tests/t.py", "strict\n")
        self.manifest(task("a", protect=["tests/**"]), task("b", protect=["tests/**"], after=["a"]))

        def put_back(request):
            return shell("rm tests/new.py; " + next(x for x in request.texts[-1].split("\n") if x.startswith("git ")))(
                request
            )

        self.cards(a=[add_files({"tests/t.py": "lax", "tests/new.py": ""}), DONE, put_back], b=[shell("rm tests/t.py")])
        self.assertIn("b failed: protected files changed: tests/t.py", self.run_manifest(code=1))
        self.assertIn("delete tests/new.py", self.asked["a"][2].texts[-1])
        self.assertEqual((self.column(), self.column("attempts")["a"]), ({"a": "completed", "b": "failed"}, 2))
        self.fable("resume", "--retry-failed", code=1)

    def test_the_persons_fix_to_a_protected_file_stands(self):
        self.write("tests/t.py", "raise SystemExit(1)")
        self.manifest(task("a", check=[code("")[0], "tests/t.py"], protect=["tests/**"]))
        self.run_manifest(code=1)
        self.write("tests/t.py", "pass")
        self.fable("resume", "--retry-failed")
        self.assertEqual(len(self.asked["a"]), 2)

    def test_protected_files_are_compared_after_the_check_too(self):
        self.manifest(task("a", check=code("open('README', 'w')"), protect=["README"]))
        self.assertIn("protected files changed: README", self.run_manifest(code=1))

    def test_a_checks_own_output_among_protected_files_is_no_violation(self):
        self.write("tests/t", "")
        self.manifest(task("a", check=code("open('tests/log', 'a').write('x'); open('a')"), protect=["tests/**"]))
        self.cards(a=[DONE, add_files({"a": "x"})])
        self.run_manifest()

    def test_editing_its_own_check_is_flagged(self):
        self.write("tests/check.py", "raise SystemExit(1)\n")
        self.manifest(task("a", check=[code("")[0], "-m", "tests.check"]))
        self.cards(a=[add_files({"tests/check.py": "pass"})])
        self.assertIn("a flagged: changed tests/check.py", self.run_manifest())


@needs_codex
@posix_only
class ServiceFailures(RunnerCase):
    def test_a_rate_limit_uses_up_no_attempt(self):
        self.manifest(task("a"))
        self.cards(a=[refusal(429, message="slow down")])
        self.assertIn("rate limit", self.run_manifest())
        self.assertEqual((self.column("attempts"), len(self.threads("a"))), ({"a": 1}, 1))

    def test_causes_are_named(self):
        self.manifest(task("busy", "explorer"), task("model", "explorer"))
        missing = refusal(404, message="The model does not exist or you do not have access to it.")
        self.cards(busy=[refusal(500, message="x")] * 9, model=[missing])
        self.run_manifest(code=1)
        self.assertRegex("|".join(self.column("error").values()), r"overloaded\|model unavailable: gpt-6-sol")
        self.assertEqual([len(self.asked[name]) for name in ("busy", "model")], [3, 1])

    def test_a_timeout_is_named_and_not_tried_again(self):
        self.manifest(task("a"), timeout_seconds=2)
        self.cards(a=[gate := Gate()])
        self.addCleanup(gate.opened.set)
        self.assertRegex(self.run_manifest(code=1), "a failed: timeout.* after 2 s")
        self.assertEqual(self.column("attempts"), {"a": 1})

    def test_no_card_starts_after_a_usage_limit_or_a_failed_sign_in(self):
        self.manifest(task("a"), task("b", after=["a"]), task("c"))
        for cause, step in (("usage limit", refusal(429, type="usage_limit_reached")), ("sign-in", refusal(401))):
            self.cards(a=[step])
            self.assertRegex(self.run_manifest(code=1), f"(?s)a failed: {cause}.*resume")
            self.assertEqual(self.column(), {"a": "failed", "b": "pending", "c": "pending"})
            self.fable("resume")

    def test_max_tokens_leaves_it_resumable(self):
        self.manifest(task("a"), task("b"), task("c"))
        self.assertIn("--max-tokens is 200", self.run_manifest("--max-tokens", "200", code=1))
        self.assertEqual(list(self.column().values()), ["completed", "completed", "pending"])
        self.assertIn("it can be resumed", self.fable("clean"))
        self.fable("resume")
        self.assertEqual(self.latest()["tokens"], 330)


@needs_codex
@posix_only
class Together(RunnerCase):
    def test_writers_in_different_worktrees_run_together(self):
        self.git("worktree", "add", "-q", "../second")
        self.manifest(task("a", check=has("a")), task("b", workspace="../second", check=has("b")))
        together = meet(2)
        self.cards(**{name: [together(add_files({name: "x"}))] for name in "ab"})
        self.run_manifest()
        self.assertTrue((self.lab.root / "second/b").exists())

    def test_a_second_run_is_refused_and_the_lead_is_not_pushed(self):
        self.fable("install", "--trust")
        self.manifest(task("a"))
        self.cards(a=[gate := Gate()])
        first = self.start("run", "--manifest", MANIFEST)
        gate.wait()
        self.assertIn("another run is using", self.run_manifest(code=2))
        self.assertIn("still running", self.fable("resume", code=2))
        self.assertIn("it is running", self.fable("clean", "--all"))
        asked = self.lab.turn("Go.", script(shell(" ".join(self.lab.fable_argv("status")))))
        self.assertEqual(len(asked), 2)
        self.assertIn("running: 1 running", asked[1].texts[-1], "the lock shows through the sandbox")
        gate.opened.set()
        self.assertEqual(first.wait(60), 0)


@needs_codex
@posix_only
class FromTheLedger(RunnerCase):
    def test_cards_are_ticked_so_that_stop_agrees(self):
        self.fable("install", "--trust")
        models = "MODELS: " + " ".join(f"{name}={slug}" for name, slug in MODELS.items()) + "\n"
        self.ledger(
            models,
            card("old"),
            card("b", exists("b"), more=" -- after: a, old\n  Use tabs."),
            card("a", more=" -- role: explorer"),
        )
        self.fable("verify", "old")
        self.cards(b=[add_files({"b": "x"})])
        self.fable("run", cwd=self.write("sub/x", "").parent)
        self.assertRegex(self.asked["b"][0].texts[-1], "(?s)Card b\nUse tabs.*docs/SPEC.md.*a is done")
        self.assertEqual(self.asked["a"][0].body["model"], MODELS["fast"])
        self.assertEqual(self.standings(), ["verified"] * 3)
        self.assertEqual(len(self.lab.turn("Go.", DONE)), 1)

    def test_a_card_that_a_later_one_broke_stays_open(self):
        self.ledger(card("old", exists("README")), card("a", exists("a")), card("b", more=" -- after: a"))
        self.fable("verify", "old")
        self.cards(a=[add_files({"a": "x"})], b=[shell("rm a README")])
        self.assertRegex(self.fable("run", code=1), "(?s)reopened card old.*a failed: broken by a later change")
        self.assertEqual(self.standings(), ["open", "open", "verified"])
        self.cards(a=[add_files({"a": "x"})])
        self.fable("resume", "--retry-failed", code=1)
        self.assertEqual(self.standings(), ["open", "verified", "verified"])
        self.write("README", "")
        self.fable("resume")
        self.assertEqual(self.standings(), ["verified"] * 3)

    def test_resume_skips_a_card_that_was_verified_meanwhile(self):
        self.ledger(card("a"), card("b"))
        self.fable("run", "--max-tokens", "1", code=1)
        self.fable("verify", "b")
        self.fable("resume")
        self.assertEqual(list(self.asked), ["a"])

    def test_a_card_that_was_set_aside_is_not_worked_on_or_ticked(self):
        aside = card("b", mark="~", more=" -- deferred: not now"), card("c", more=" -- after: b")
        self.ledger(card("a"), card("b", more=" -- after: a"), aside[1])
        self.cards(a=[add_files({LEDGER: "".join([card("a", mark="?", more=" -- blocked: who?"), *aside])})])
        self.assertIn("marked blocked during the run", self.fable("run", "--max-tokens", "1", code=1))
        self.assertIn("  b cancelled: its card is deferred; reopen it first", self.fable("resume", code=1))
        self.assertEqual((self.standings(), list(self.asked)), (["blocked", "deferred", "open"], ["a"]))
        self.ledger(card("a"), card("b"), aside[1])
        self.fable("resume", "--retry-failed")
        self.assertEqual(self.standings(), ["verified"] * 3)

    def test_a_worker_s_own_tick_does_not_override_its_failure(self):
        self.ledger(card("a", more=" -- protect: `README`"))
        self.cards(a=[shell(" ".join(self.lab.fable_argv("verify", "a")) + "; echo x >> README")])
        self.fable("run", code=1)
        self.assertIn("PASSED", self.asked["a"][1].text)
        self.assertEqual(self.standings(), ["open"])
        self.assertIn("protected files changed", self.fable("resume", "--retry-failed", code=1))

    def test_edits_to_protected_files_after_a_card_completed_are_not_its_own(self):
        self.ledger(card("a", exists("a"), more=" -- protect: `README`"), card("b", more=" -- after: a"))
        self.cards(a=[add_files({"a": "x"})], b=[shell("rm a")])
        self.fable("run", code=1)
        self.write("a", "")
        self.write("README", "the person's edit")
        self.asked.clear()
        self.fable("resume", "--retry-failed")
        self.assertEqual(self.asked, {})

    def test_a_worker_cannot_rewrite_its_card(self):
        self.ledger(card("a"))
        self.cards(a=[add_files({LEDGER: card("a", "touch ran")})])
        self.assertIn("acceptance changed", self.fable("run", code=1))
        self.assertEqual((self.standings(), (self.project / "ran").exists()), (["open"], False))

    def test_a_manifest_task_closes_the_card_with_its_id(self):
        self.ledger(card("a"), "- [ ] b. No command\n", card("c", FAIL), card("d"))
        self.manifest(task("a"), task("b"), task("c"))
        self.run_manifest(code=1)
        self.assertEqual(self.standings(), ["verified", "self-reported", "open", "open"])


if __name__ == "__main__":
    unittest.main()
