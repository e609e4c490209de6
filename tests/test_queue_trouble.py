"""The merge queue beside the person's edits, usage limits, slots, and what a worker leaves in its worktree."""

import threading
import time
import unittest
from concurrent.futures import ThreadPoolExecutor
from unittest import mock

from runner_support import RunnerCase
from support import card, needs_codex, posix_only, wait_until
from test_keeps_going import usage_limit
from test_merge_queue import Files, Worktree

from fable_runner.lab.model import add_files, say, shell
from fable_runner.run import events as e
from fable_runner.run.candidate import Candidate
from fable_runner.run.copy_checks import Job
from fable_runner.run.merge_queue import MergeQueue
from fable_runner.run.schema import decode_run, encode_run
from fable_runner.run.slots import Slots
from fable_runner.run.state import Run, TaskState
from fable_runner.run.transitions import apply_to_task
from fable_runner.setback import Setback
from fable_runner.workspace.land import InTheWay

DONE = say("done")


class Blame(unittest.TestCase):
    def setUp(self):
        self.files = Files(lambda tree, check: True)
        self.queue = MergeQueue(self.files, self.files, lambda: None)
        self.queue.last_landed = "an earlier card"
        self.pool = self.enterContext(ThreadPoolExecutor())

    def candidate(self, name):
        return Candidate(Job(name, ".", name), Worktree(name, self.files), self.files, lambda: None)

    def land(self, card, recheck=None):
        def check():
            results = self.files.run([(card.workspace.tree, job) for job in (card.job, *card.broken)])
            return None if all(result.passed for result in results) else Setback("it failed")

        return self.pool.submit(self.queue.land, card, recheck or check, lambda: None)

    def test_no_card_must_pass_the_check_of_one_that_did_not_land(self):
        def refuse(*_trees):
            raise InTheWay("a")

        self.files.passes = lambda tree, check: check == "b" or tree == "-a"
        a, b = self.candidate("a"), self.candidate("b")
        a.workspace.write = refuse
        self.files.length = 600
        self.queue.expect(b, time.monotonic() - a.seconds)
        self.queue.expect(a, time.monotonic() - a.seconds)
        self.land(a)
        wait_until(lambda: self.queue._ready)
        self.assertIsNone(self.land(b).result())
        self.assertEqual(self.files.tree, "-b")

    def test_a_suspect_does_not_overtake_the_card_that_it_clashes_with(self):
        a, b, in_conflict = (self.candidate(name) for name in "abc")
        a.workspace.changed_paths = in_conflict.workspace.changed_paths = lambda: frozenset({"shared"})
        b.workspace.changed_paths = lambda: frozenset({"other"})

        def passes(tree, check):
            if "a" not in tree or check != "b":
                return True
            self.queue._reserve(in_conflict)  # so that `a` must wait
            return False

        def end_the_conflict():
            self.queue.forget(in_conflict)

        self.files.passes = passes
        b.give_up_slot = end_the_conflict  # it does that when it waits
        self.addCleanup(end_the_conflict)
        self.queue.expect(b, time.monotonic() - 600)
        with mock.patch.object(self.queue, "_gathers", lambda _: b in self.queue._approaching):
            self.land(a)
            wait_until(lambda: self.queue._ready)
            self.assertIsNotNone(self.land(b).result())
        self.assertEqual(self.files.tree, "-a")

    def test_a_card_that_began_from_the_persons_edit_is_not_merged_without_it(self):
        a, b = self.candidate("a"), self.candidate("b")
        b.workspace.base_tree = "-+"
        a.workspace.write = lambda _before, after: setattr(self.files, "tree", f"{after}+")  # + is the person's
        checking = threading.Event()

        def until_b_is_behind():
            checking.set()
            wait_until(lambda: self.queue._train.last()[1] == "-ab")

        self.land(a, until_b_is_behind)
        checking.wait()
        self.assertIsNone(self.land(b).result())
        self.assertEqual(self.files.tree, "-a+b")


class AtOnce(unittest.TestCase):
    def test_a_card_that_is_sent_back_cannot_take_the_slot_of_one_that_is_starting(self):
        slots = Slots(1, lambda: None)
        returning = threading.Thread(target=slots.take, args=["old"])

        def start():
            returning.start()
            returning.join(0.1)
            return "new"

        self.assertTrue(slots.offer(start))
        self.assertTrue(returning.is_alive())
        slots.give_up("new")
        returning.join()

    def test_the_peak_leaves_out_cards_that_wait(self):
        run = Run("r", {name: TaskState(name, "worker", (), "m") for name in "abc"}, 0)

        def emit(name, *events):
            for event in events:
                apply_to_task(run, name, event, 1)

        emit("a", e.Started(), e.CheckPassed())
        emit("b", e.Started(), e.Postponed(9))
        emit("c", e.Started())
        emit("a", e.SentBack())
        self.assertEqual(run.most_at_work, 1)
        emit("a", e.ProcessStarted(1, ""))
        self.assertEqual(decode_run(encode_run(run)).most_at_work, 2)


@needs_codex
@posix_only
class Leftovers(RunnerCase):
    def assert_not_done(self, work, check):
        """`b` passes on the final files in its own worktree, and `a` is the control."""
        self.write(".gitignore", "target/\n.env\n")
        self.commit()
        self.ledger(card("a", "test -f a"), card("b", check, more=" -- after: a"))
        self.cards(a=[add_files({"a": ""})], b=[shell(f"touch b; {work}")])
        self.fable("run", "--isolate", code=1)
        self.assertEqual(self.column(), {"a": "completed", "b": "failed"})

    def test_a_pass_that_needs_an_empty_folder_does_not_stand(self):
        self.assert_not_done("mkdir out", "test -d out")

    def test_a_pass_that_needs_a_cache_does_not_stand(self):
        self.assert_not_done("mkdir target; touch target/CACHEDIR.TAG target/app", "test -f target/app")

    def test_a_pass_that_needs_a_supplied_file_gone_does_not_stand(self):
        self.write(".env", "A=1\n")
        self.write(".worktreeinclude", ".env\n")
        self.assert_not_done("rm .env", "test ! -e .env")


@needs_codex
@posix_only
class Limits(RunnerCase):
    def test_a_conflict_with_what_changed_during_a_limit_gets_its_own_repair(self):
        self.ledger(card("a", "true"))

        def beside_the_person(text):
            return lambda request: (self.write("README", f"{text}\n"), shell("echo a > README")(request))[1]

        first = [beside_the_person("one"), DONE, usage_limit()]
        self.cards(a=[*first, beside_the_person("two"), DONE, shell("echo both > README")])
        self.fable("run", "--isolate", code=1)
        self.fable("resume")
        self.assertEqual(self.read("README"), "both\n")


if __name__ == "__main__":
    unittest.main()
