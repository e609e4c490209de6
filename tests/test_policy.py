"""A task's states and what follows from each. No process is involved."""

import json
import typing
import unittest

import support  # noqa: F401

from fable_runner.codex.failure import Cause
from fable_runner.proof.comparison import Conclusion, Finding
from fable_runner.run import events as e
from fable_runner.run import limits, policy, schema
from fable_runner.run.policy import Step
from fable_runner.run.state import Doubt, Question, Run, Status, TaskState, Trouble
from fable_runner.run.transitions import apply
from fable_runner.workspace.checkout import LandingBegan, MergeBegan, MergeEnded, WorktreeOpened

LADDER = ["fast", "fast", "lead"]
TREE = "a" * 40
OPENED = WorktreeOpened("fable-00000000", TREE, {})
READY = [e.Started(), e.Prepared()]
TURN = [e.ThreadStarted("t"), e.TurnEnded(0, 100, {}, prompt_arrived=True), e.Answered(None)]
ATTEMPT = [e.AttemptBegan("fast"), *TURN]
REPAIRABLE = e.MetTrouble(Trouble.REPAIRABLE)
CANNOT_LAND = [*READY, *ATTEMPT, e.CheckPassed(), REPAIRABLE]
FAILED = [*READY, *ATTEMPT, e.MetTrouble(Trouble.FINAL), e.Failed("why")]
BENT = Conclusion(Finding.BREAKS_EARLIER, paths=("test_a.py",))
DOUBTED = [e.Compared(BENT, "digest"), e.Judged(Doubt.STANDS), e.CheckPassed()]
CHALLENGED = [*READY, *ATTEMPT, *DOUBTED, e.Challenged()]
ASKED = [*READY, e.AttemptBegan("fast"), e.Questioned()]


def after(events, role="worker"):
    state = TaskState("title", role, (), "fast")
    for at, event in enumerate(events, 1):
        state = apply(state, event, at)
    return state


class NextStep(unittest.TestCase):
    def test_every_way_through(self):
        cases = {
            "new": ([], None),
            "started": ([e.Started()], Step.PREPARE),
            "prepared": (READY, Step.BEGIN_ATTEMPT),
            "in an attempt": ([*READY, e.AttemptBegan("fast")], Step.ASK),
            "backing off": ([*READY, e.AttemptBegan("fast"), e.Postponed(until=101)], None),
            "after backing off": ([*READY, e.AttemptBegan("fast"), e.Postponed(until=99)], Step.ASK),
            "answered": ([*READY, *ATTEMPT], Step.CHECK),
            "checked": ([*READY, *ATTEMPT, e.CheckPassed()], Step.LAND),
            "doubted": ([*READY, *ATTEMPT, *DOUBTED], Step.CHALLENGE),
            "waived": ([*READY, *ATTEMPT, e.Judged(Doubt.WAIVED), e.CheckPassed()], Step.LAND),
            "doubted again": ([*CHALLENGED, *TURN, *DOUBTED], Step.LAND),
            "a doubt uses no repair": ([*CHALLENGED, *TURN, REPAIRABLE, *ATTEMPT, REPAIRABLE], Step.BEGIN_ATTEMPT),
            "doubted in a retry": ([*FAILED, e.Retried(), *READY, *DOUBTED, e.Challenged()], Step.ASK),
            "it never got the doubt": ([*CHALLENGED, e.Failed("why"), e.Retried(), *READY, *DOUBTED], Step.CHALLENGE),
            "it asked": (ASKED, Step.BLOCK),
            "it has its answer": ([*ASKED, e.Blocked(Question.ON_ITS_CARD), e.Requeued(), *READY], Step.ASK),
            "a check failed": ([*READY, *[*ATTEMPT, REPAIRABLE] * 2], Step.BEGIN_ATTEMPT),
            "the last check failed": ([*READY, *[*ATTEMPT, REPAIRABLE] * 3], Step.FAIL),
            "no model can mend it": ([*READY, *ATTEMPT, e.MetTrouble(Trouble.FINAL)], Step.FAIL),
            "it cannot land": (CANNOT_LAND, Step.SEND_BACK),
            "its repair fails the check": ([*CANNOT_LAND, e.SentBack(), *TURN, REPAIRABLE], Step.FAIL),
            "its repair cannot land": ([*CANNOT_LAND, e.SentBack(), *TURN, e.CheckPassed(), REPAIRABLE], Step.FAIL),
            "its repair backed off, and cannot land": (
                [*CANNOT_LAND, e.SentBack(), e.Postponed(until=99), *TURN, e.CheckPassed(), REPAIRABLE],
                Step.SEND_BACK,
            ),
            "resumed in mid-turn": ([*READY, e.AttemptBegan("fast"), e.Paused(9), *READY], Step.ASK),
            "resumed after trouble": ([*CANNOT_LAND, e.Paused(9), *READY], Step.CHECK),
            "retried": ([*FAILED, e.Retried(), *READY], Step.CHECK),
            "retried in vain": ([*FAILED, e.Retried(), *READY, REPAIRABLE], Step.BEGIN_ATTEMPT),
            "its worktree was lost": (
                [OPENED, *READY, *ATTEMPT, e.Started(), OPENED, e.Prepared()],
                Step.BEGIN_ATTEMPT,
            ),
        }
        for name, (events, step) in cases.items():
            with self.subTest(name):
                self.assertIs(policy.next_step(after(events), LADDER, now=100), step)

    def test_a_retried_verifier_is_asked_afresh(self):
        state = after([*FAILED, e.Retried(), *READY], role="verifier")
        self.assertIs(policy.next_step(state, LADDER, now=100), Step.BEGIN_ATTEMPT)
        self.assertFalse(state.thread.briefed)

    def test_the_model_comes_from_the_plan(self):
        self.assertEqual(policy.present_model(after([*READY, e.AttemptBegan("forged")]), LADDER), "fast")

    def test_only_a_conclusion_with_no_doubt_and_the_same_tests_spares_a_trial(self):
        shown = after([e.Compared(Conclusion(Finding.SHOWN), "digest")])
        self.assertEqual(policy.conclusion_that_holds(shown, "digest"), Conclusion(Finding.SHOWN))
        self.assertIsNone(policy.conclusion_that_holds(shown, "another"))
        self.assertIsNone(policy.conclusion_that_holds(after([e.Compared(BENT, "digest")]), "digest"))

    def test_each_attempt_has_two_back_offs(self):
        spent = [*READY, e.AttemptBegan("fast"), e.Postponed(1), e.Postponed(2)]
        self.assertIsNone(limits.back_off_seconds(after(spent), Cause.RATE_LIMIT))
        self.assertEqual(limits.back_off_seconds(after([*spent, e.AttemptBegan("fast")]), Cause.RATE_LIMIT), 3)
        self.assertIsNone(limits.back_off_seconds(after(READY), Cause.USAGE_LIMIT))


class Resuming(unittest.TestCase):
    def test_which_tasks_are_taken_up(self):
        nothing = type(None)
        cases = [
            (e.Halted("usage limit"), e.Requeued, e.Requeued),
            (e.Failed("why"), nothing, e.Retried),
            (e.Skipped("why"), nothing, e.Requeued),
            (e.Cancelled(None), nothing, e.Requeued),
            (e.Blocked(Question.ON_ITS_CARD), nothing, nothing),
            (e.Blocked(Question.PRINTED), nothing, e.Requeued),
            (e.Completed(), nothing, nothing),
        ]
        for end, plainly, with_the_flag in cases:
            with self.subTest(type(end).__name__):
                self.assertIsInstance(limits.on_resume(after([*READY, end]), retry_failed=False), plainly)
                self.assertIsInstance(limits.on_resume(after([*READY, end]), retry_failed=True), with_the_flag)

    def test_a_run_with_a_broken_round_has_failed_though_every_task_completed(self):
        run = Run("r", {"a": after([*READY, e.Completed()])}, started=0)
        self.assertIs(limits.end_of(run, halted=None).status, Status.COMPLETED)
        run.error = "card 1 vanished"
        self.assertIs(limits.end_of(run, halted=None).status, Status.FAILED)


class Accounts(unittest.TestCase):
    def test_a_thread_s_tokens_are_counted_once(self):
        state = after([*READY, *ATTEMPT, e.AttemptBegan("lead"), e.TurnEnded(0, 250, {}, prompt_arrived=True)])
        self.assertEqual(state.tokens, 250)
        self.assertEqual([(span.model, span.tokens) for span in state.spans], [("fast", 100), ("lead", 150)])

    def test_a_merge_drops_the_baseline(self):
        merging = [OPENED, e.BaselineTaken(TREE, {}), MergeBegan(TREE, TREE, [])]
        self.assertIsNotNone(after(merging).baseline)
        self.assertIsNone(after([*merging, MergeEnded({})]).baseline)


class Schema(unittest.TestCase):
    def test_every_event_has_a_stored_name(self):
        stored = {record.kind for record in schema.EVENTS.values()}
        self.assertEqual(stored, set(typing.get_args(e.TaskEvent | e.RunEvent)))

    def test_a_state_comes_back_as_it_was(self):
        facts = [e.ProcessStarted(7, "x"), e.BaselineTaken(TREE, {"a": "b"}), LandingBegan(TREE, "b" * 40)]
        facts += [*DOUBTED, e.Challenged(), e.Blocked(Question.PRINTED)]
        state = after([OPENED, *CANNOT_LAND, *facts])._replace(depends_on=["z"], notes=["n"], check_outputs=["log"])
        stored = json.dumps(schema.encode_run(Run("r", {"a": state}, started=0)))
        self.assertEqual(schema.decode_run(json.loads(stored)).tasks["a"], state)


if __name__ == "__main__":
    unittest.main()
