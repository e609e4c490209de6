"""A verifier's `fail` goes to its workers, and a fresh verifier looks."""

import json
import unittest
from types import SimpleNamespace

from runner_support import Gate, RunnerCase, meet, task
from support import LEDGER, card, needs_codex, posix_only

from fable_runner.lab.model import HttpError, say, shell
from fable_runner.plan.ready import ReadyQueue
from fable_runner.plan.tasks import Task
from fable_runner.run import events as e
from fable_runner.run import policy
from fable_runner.run.recalls import Recalls
from fable_runner.run.state import Run, Status, TaskState
from fable_runner.run.transitions import apply_to_task

PASS = say(json.dumps({"verdict": "pass", "findings": ""}))
REFUSED = "verdict is fail"


def fail(findings):
    return say(json.dumps({"verdict": "fail", "findings": findings}))


class Order(unittest.TestCase):
    """A task's name gives its role: v is a verifier, e an explorer, and any other letter a worker."""

    def plan(self, **after):
        roles = {name: {"v": "verifier", "e": "explorer"}.get(name[0], "worker") for name in after}
        self.tasks = [Task(name, "", roles[name], "", ".", after[name].split()) for name in after]
        self.state = Run("run", {each.id: TaskState("", each.role, each.depends_on, "") for each in self.tasks}, 0)
        self.resume()

    def resume(self):
        completed = set(self.state.with_status(Status.COMPLETED))
        pending = set(self.state.with_status(Status.PENDING))
        self.queue = ReadyQueue(self.tasks, completed, pending, lambda _: None)
        self.recalls = Recalls(self.queue, SimpleNamespace(run=self.state, emit=self.emit))
        self.recalls.follow()

    def emit(self, name, event):
        apply_to_task(self.state, name, event, 1)

    def assert_start(self, *names):
        self.assertEqual(sorted(each.id for each in iter(self.queue.take, None)), sorted(names))
        for name in names:
            self.emit(name, e.Started())

    def end(self, name, event=None):
        self.emit(name, e.Completed() if event is None else event)
        self.queue.release(next(each for each in self.tasks if each.id == name), completed=event is None)
        self.recalls.follow(name)

    def assert_one_by_one(self, *names):
        for name in names:
            self.assert_start(name)
            self.end(name)

    def test_workers_keep_their_order_past_cards_that_are_not_recalled(self):
        self.plan(a="", b="a", c="b", e="c", v="a e")
        self.assert_one_by_one("a", "b", "c", "e")
        self.assert_start("v")
        self.end("v", e.SentFindings())
        self.assert_one_by_one("a", "c", "v")
        self.assertTrue(self.state.is_all_completed)

    def test_a_kill_before_the_recall_loses_none_and_repeats_none(self):
        self.plan(a="", v="a")
        self.assert_one_by_one("a")
        self.emit("v", e.SentFindings())
        self.resume()
        self.assert_one_by_one("a")
        self.resume()
        self.assert_one_by_one("v")

    def test_a_verifier_that_had_passed_the_work_looks_again(self):
        self.plan(a="", v1="a", v2="v1")
        self.assert_one_by_one("a", "v1")
        self.assert_start("v2")
        self.end("v2", e.SentFindings())
        self.assert_one_by_one("a", "v1", "v2")

    def test_findings_that_come_during_a_rework_get_a_turn_of_their_own(self):
        self.plan(a="", v1="a", v2="a")
        self.assert_one_by_one("a")
        self.assert_start("v1", "v2")
        self.end("v1", e.SentFindings())
        self.assert_start("a")
        self.end("v2", e.SentFindings())
        self.assert_start()
        self.end("a")
        self.assertEqual(policy.findings_due(self.state.tasks["a"]), ("v2",))
        self.assert_one_by_one("a")
        self.assert_start("v1", "v2")

    def test_a_running_dependent_goes_on_and_a_pending_one_waits(self):
        self.plan(a="", v="a", running="a", pending="running")
        self.assert_one_by_one("a")
        self.assert_start("v", "running")
        self.end("v", e.SentFindings())
        self.end("running")
        self.assert_one_by_one("a")
        self.assert_start("v", "pending")


@needs_codex
@posix_only
class Rounds(RunnerCase):
    waives_doubts = False

    def setUp(self):
        super().setUp()
        self.ledger(card("a", "test -f a"), card("v", more=" -- role: verifier -- after: a"))

    def test_after_two_rounds_the_card_fails_and_a_retry_gets_two_more(self):
        self.cards(
            a=[shell("touch a"), say("done"), say("rebuttal one"), say("rebuttal two")],
            v=[fail("flaw one"), fail("flaw two"), fail("\x1b[2Jflaw three")],
        )
        printed = self.fable("run", code=1)
        self.assertIn("flaw three", printed)
        self.assertIn("status --findings", printed)
        self.assertEqual(self.column(), {"a": "completed", "v": "failed"})
        self.assertIn("flaw one", self.asked["a"][2].texts[-1])
        self.assertIn("flaw two", self.asked["a"][3].texts[-1])
        self.assertEqual(len(self.threads("a")), 1)
        self.assertNotRegex(self.stored() + self.read(), "flaw|rebuttal")
        self.assertIn("status --findings", self.fable("verify", "v", code=1))
        findings = self.fable("status", "--findings")
        self.assertRegex(findings, r"(?s)flaw one.*flaw two.*flaw three")
        self.assertNotIn("\x1b", findings)

        self.cards(v=[fail("flaw four"), PASS])
        self.fable("resume", "--retry-failed")
        self.assertEqual(self.standings(), ["verified", "verified"])
        self.assertEqual(len(self.threads("v")), 5)
        for request in self.asked["v"]:
            self.assertNotRegex(request.text, "flaw (one|two|three|four)|rebuttal")

    def test_isolated_workers_land_again_and_keep_their_earlier_work(self):
        self.ledger(card("a", "test -f a"), card("b", "test -f b"), card("v", more=" -- role: verifier -- after: a, b"))
        self.cards(
            a=[shell("touch a"), say("done"), shell("test -f b && echo fixed > a")],
            b=[shell("touch b")],
            v=[fail("a is empty"), PASS],
        )
        self.assertNotIn("its own acceptance", self.fable("run", "--isolate"))
        self.assertEqual(self.read("a"), "fixed\n")
        self.assertEqual(self.standings(), ["verified"] * 3)
        self.assertEqual(len(self.threads("b")), 1)
        self.assert_tidy()
        self.fable("undo", "a")
        self.assertFalse((self.project / "a").exists())

    def test_findings_outlast_a_kill_a_usage_limit_and_a_question(self):
        gate = Gate()
        self.cards(a=[shell("touch a"), say("done"), gate], v=[fail("flaw one")])
        runner = self.start("run")
        gate.wait()
        runner.kill()
        runner.wait()
        self.assertIn(REFUSED, self.fable("verify", "v", code=1))
        limit = HttpError(429, {"type": "usage_limit_reached"})
        self.cards(a=[lambda _: limit, say("BLOCKED: Which way?")], v=[PASS])
        self.fable("resume", code=1)
        gate.opened.set()
        self.fable("resume", code=1)
        self.assertEqual(self.column(), {"a": "blocked", "v": "pending"})
        self.write(LEDGER, self.read().replace("[?]", "[ ]"))
        self.fable("resume")
        self.assertRegex(self.asked["a"][-1].texts[-1], r"(?s)flaw one.*Which way")
        self.assertEqual(self.standings(), ["verified", "verified"])

    def test_a_worker_that_fails_its_rework_leaves_the_objection_standing(self):
        self.cards(a=[shell("touch a"), say("done"), shell("rm a")], v=[fail("flaw one"), PASS])
        self.assertIn("status --findings", self.fable("run", code=1))
        self.assertEqual(self.column(), {"a": "failed", "v": "skipped"})
        self.assertIn(REFUSED, self.fable("verify", "v", code=1))
        self.write("a", "")
        self.fable("resume", "--retry-failed")

    def test_a_round_that_max_tokens_stopped_can_be_cancelled_and_retried(self):
        self.cards(a=[shell("touch a")], v=[fail("flaw one"), PASS])
        self.fable("run", "--max-tokens", "300", code=1)
        self.assertEqual(self.column(), {"a": "pending", "v": "pending"})
        self.fable("cancel")
        self.fable("resume", "--retry-failed")
        self.assertIn("flaw one", self.asked["a"][-1].texts[-1])

    def test_one_verifiers_pass_does_not_lift_anothers_objection(self):
        self.ledger(card("a", "test -f a"))
        self.manifest(task("a"), task("v1", "verifier", ["a"]), task("v2", "verifier", ["a"]))
        together = meet(2)
        self.cards(a=[shell("touch a")], v1=[together(fail("flaw"))] * 3, v2=[together(PASS)] * 3)
        self.run_manifest(code=1)
        self.assertEqual(self.column(), {"a": "completed", "v1": "failed", "v2": "completed"})
        self.assertIn(REFUSED, self.fable("verify", "a", code=1))


if __name__ == "__main__":
    unittest.main()
