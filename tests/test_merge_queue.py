"""Cards that are ready together are checked together, and no check or repair keeps the others back."""

import random
import shlex
import time
import unittest
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

from runner_support import Gate, RunnerCase, meet
from support import card, needs_codex, posix_only, wait_until

from fable_runner.lab.model import add_files, say, shell
from fable_runner.run.candidate import Candidate
from fable_runner.run.copy_checks import Job
from fable_runner.run.merge_queue import MergeQueue
from fable_runner.run.train import Batch, Train
from fable_runner.setback import Setback

DONE = say("done")


class Order(unittest.TestCase):
    def setUp(self):
        self.train = Train(lambda: None)
        self.first, self.second = Batch(["0", "1"], 0), Batch(["1", "2"], 0)
        self.train.add(self.first, None)
        self.train.add(self.second, self.first)

    def test_a_batch_has_its_turn_once_the_one_ahead_has_landed(self):
        self.assertFalse(self.train.is_first(self.second))
        self.train.remove(self.first, has_landed=True)
        self.assertTrue(self.train.wait_to_write(self.second))

    def test_nothing_lands_on_top_of_a_batch_that_failed(self):
        self.train.void(self.first)
        self.assertFalse(self.train.wait_to_write(self.second))
        late = Batch(["1", "3"], 0)
        self.train.add(late, self.first)
        self.assertTrue(late.is_dropped)
        self.assertEqual(self.train.last(), (self.first, "0"))

    def test_an_overdue_batch_is_overtaken_and_cannot_land_as_it_is(self):
        self.first.patience = 0
        self.assertFalse(self.train.wait_for_turn(self.second))
        self.assertFalse(self.train.wait_to_write(self.first))
        self.assertIsNone(self.train.last())


class Files:
    """The project, its copies and its checks. A tree is the letters of the cards in it."""

    def __init__(self, passes):
        self.tree, self.passes, self.runs, self.known = "-", passes, Counter(), set()
        self.length = 0

    def seconds(self, job):
        return self.length

    def is_slow(self, job):
        return self.length >= 1

    def snapshot(self):
        return self.tree

    def check(self, tree, job):
        if (tree, job.check) not in self.known:
            self.runs[tree, job.check] += 1
            time.sleep(random.random() / 500)
        result = SimpleNamespace(passed=self.passes(tree, job.check), seconds=0)
        self.note(tree, job, result)
        return result

    def run(self, wanted):
        return [self.check(tree, job) for tree, job in wanted]

    def note(self, tree, job, result):
        if result.passed:
            self.known.add((tree, job.check))

    def passed(self, tree, job):
        return (tree, job.check) in self.known or None


class Worktree:
    is_faithful, is_half_landed, base_tree = True, False, "-"

    def __init__(self, name, files):
        self.name, self.files, self.tree = name, files, name

    def merged_onto(self, theirs):
        return theirs + self.name

    def take_in(self, theirs):
        assert theirs == self.files.tree, "it took in work that had not landed"
        self.tree = theirs + self.name

    def write(self, before, after):
        assert before == self.files.tree, "it was checked on other files"
        self.files.tree = after


class Batches(unittest.TestCase):
    def land(self, checks, passes, together=True):
        """Gives the names of the cards that were sent back. With `together`, they are ready in the order given."""
        self.files = files = Files(passes)
        queue = MergeQueue(files, files, lambda: None)
        queue.last_landed = "an earlier card"
        self.cards = {
            name: Candidate(Job(check, ".", name), Worktree(name, files), files, lambda: None)
            for name, check in checks.items()
        }

        def land(each):
            def recheck():
                results = [files.check(each.workspace.tree, job) for job in (each.job, *each.broken)]
                return None if all(result.passed for result in results) else Setback("it failed")

            time.sleep(0 if together else random.random() / 50)
            return queue.land(each, recheck, lambda: None)

        for each in self.cards.values() if together else ():
            files.length = 600
            queue.expect(each, time.monotonic() - each.seconds)
        with ThreadPoolExecutor(len(checks)) as pool:
            outcomes = {}
            for name, each in self.cards.items():
                outcomes[name] = pool.submit(land, each)
                wait_until(lambda each=each: each not in queue._approaching)
        return [name for name, outcome in outcomes.items() if outcome.result()]

    def test_a_shared_check_runs_once_for_the_batch(self):
        self.assertEqual(self.land(dict.fromkeys("abcd", "suite"), lambda tree, check: True), [])
        self.assertEqual(self.files.runs, {("-abcd", "suite"): 1})

    def test_the_card_that_breaks_a_shared_check_is_found(self):
        for culprit in "abcd":
            with self.subTest(culprit):
                sent_back = self.land(dict.fromkeys("abcd", "suite"), lambda tree, _, bad=culprit: bad not in tree)
                self.assertEqual(sent_back, [culprit])
                self.assertEqual(self.files.tree, "-abcd".replace(culprit, ""))

    def test_a_card_that_breaks_anothers_check_must_pass_that_too(self):
        sent_back = self.land({name: name for name in "abcd"}, lambda tree, check: not (check == "a" and "c" in tree))
        self.assertEqual(sent_back, ["c"])
        self.assertEqual([job.task_id for job in self.cards["c"].broken], ["a"])
        self.assertEqual(self.files.tree, "-abd")

    def test_a_check_that_fails_only_once_sends_nobody_back(self):
        answers = iter([False])
        self.assertEqual(self.land({name: name for name in "abc"}, lambda *_: next(answers, True)), [])
        self.assertEqual(sorted(self.files.tree), sorted("-abc"))

    def test_in_any_order_of_arrival_only_the_faulty_stay_out(self):
        for _ in range(20):
            sent_back = self.land(dict.fromkeys("abcdefgh", "suite"), lambda tree, _: not {"c", "f"} & {*tree}, False)
            self.assertEqual(sent_back, ["c", "f"])
            self.assertEqual(sorted(self.files.tree), sorted("-abdegh"))


@needs_codex
@posix_only
class Queue(RunnerCase):
    def setUp(self):
        super().setUp()
        self.shared = self.lab.root / "tmp"  # every sandbox can write it

    def in_one_batch(self, first, *others, **later):
        """While a reader keeps `first` from landing, the others become ready behind it."""
        together = meet(len(others) + 2)

        def read(request):
            wait_until(lambda: [self.phases()[name] for name in (first, *others)] == ["landing"] * (len(others) + 1))
            return DONE(request)

        def after_the_first(request):
            wait_until(lambda: self.phases()[first] == "landing")
            return DONE(request)

        steps = {name: [together(add_files({name: ""})), after_the_first, *later.get(name, ())] for name in others}
        self.cards(**{first: [together(add_files({first: ""}))]}, **steps, reader=[together(read)])
        self.ledger(self.read(), card("reader", "true", more=" -- role: explorer"))
        return self.fable("run", "--isolate", "--jobs", "8")

    def test_the_card_at_fault_goes_back_and_the_others_land(self):
        checks = {"a": "test -f a", "b": "test -f b", "c": "test -f c && test ! -f a -o -f fixed", "d": "test -f d"}
        self.ledger(*(card(name, f"sleep 1; {check}") for name, check in checks.items()))

        def repair(request):
            wait_until(lambda: all((self.project / name).exists() for name in "abd"))
            self.assertFalse((self.project / "c").exists())
            return add_files({"fixed": ""})(request)

        printed = self.in_one_batch(*"abcd", c=[repair])
        self.assertIn("c: after the merge with what landed meanwhile", printed)
        self.assertEqual(self.column("attempts"), {"a": 1, "b": 1, "c": 2, "d": 1, "reader": 1})

    def test_a_repair_keeps_no_unrelated_card_back(self):
        self.ledger(card("a", "true"), card("b", "true"))
        repairing = Gate(shell("echo both > README"))
        self.addCleanup(repairing.opened.set)

        def conflict(request):
            self.write("README", "the person\n")
            return shell("echo a > README")(request)

        def once_it_repairs(request):
            repairing.wait()
            return add_files({"b": ""})(request)

        self.cards(a=[conflict, DONE, repairing], b=[once_it_repairs])
        runner = self.start("run", "--isolate")
        wait_until((self.project / "b").exists)
        repairing.opened.set()
        self.assertEqual(runner.wait(60), 0, runner.stdout.read())

    def test_a_check_that_hangs_after_a_merge_is_overtaken(self):
        hanging, go = (shlex.quote(str(self.shared / name)) for name in ("hanging", "go"))
        hang = f"touch {hanging}; until test -f {go}; do sleep 0.1; done"
        self.write("hangs.sh", f"if test -f a -a -f theirs; then {hang}; fi")
        self.ledger(card("a", "sh hangs.sh"), card("b", "true"))
        self.addCleanup((self.shared / "go").touch)

        def beside_the_person(request):
            self.write("theirs", "")
            return add_files({"a": ""})(request)

        def once_it_hangs(request):
            wait_until((self.shared / "hanging").exists)
            return add_files({"b": ""})(request)

        self.cards(a=[beside_the_person], b=[once_it_hangs])
        runner = self.start("run", "--isolate")
        wait_until((self.project / "b").exists)
        self.assertFalse((self.project / "a").exists())
        (self.shared / "go").touch()
        self.assertEqual(runner.wait(60), 0, runner.stdout.read())
        self.assertEqual(self.column("attempts"), {"a": 1, "b": 1})


if __name__ == "__main__":
    unittest.main()
