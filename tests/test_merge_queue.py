"""Cards that are ready together are checked together, and no check or repair keeps the others back."""

import shlex
import unittest
from collections import Counter

from runner_support import Gate, RunnerCase, meet
from support import card, needs_codex, posix_only, wait_until

from fable_runner.lab.model import add_files, say, shell
from fable_runner.run.train import Batch, Train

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


@needs_codex
@posix_only
class Queue(RunnerCase):
    def setUp(self):
        super().setUp()
        self.shared = self.lab.root / "tmp"  # every sandbox can write it

    def noting(self, name, command):
        """A check that notes the cards' files that it saw."""
        return f"echo {name} $(ls | grep '^[a-z]$') >> {shlex.quote(str(self.shared))}/runs && {command}"

    def runs(self):
        return Counter((self.shared / "runs").read_text().splitlines())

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

    def test_a_shared_check_runs_once_for_each_set_of_files(self):
        self.ledger(*(card(name, self.noting("shared", "sleep 1")) for name in "abcd"))
        self.in_one_batch(*"abcd")
        merged = {files: times for files, times in self.runs().items() if len(files.split()) > 2}
        self.assertEqual(merged.pop("shared a b c d"), 2, "once for the batch, and once as the project's control")
        self.assertLessEqual(set(merged.values()), {1})
        self.assertEqual(set(self.column("attempts").values()), {1})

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

    def test_of_two_cards_that_do_not_go_together_one_is_sent_back(self):
        checks = {"a": "test -f a", "b": "test -f b && test ! -f c -o -f fixed", "c": "test -f c"}
        self.ledger(*(card(name, f"sleep 2; {check}") for name, check in checks.items()))
        repair = [add_files({"fixed": ""})]
        printed = self.in_one_batch(*"abc", b=repair, c=repair)
        self.assertRegex(printed, "b: after the merge|c: after the merge.*breaks the check of card b")
        self.assertEqual(sorted(self.column("attempts").values()), [1, 1, 1, 2])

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
        hangs_once_merged = (
            f"if test -f a -a -f theirs; then touch {hanging}; until test -f {go}; do sleep 0.1; done; fi"
        )
        self.write("hangs.sh", hangs_once_merged)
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
