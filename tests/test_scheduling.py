import random
import tempfile
import unittest
from unittest import mock

import support  # noqa: F401

from fable_runner.errors import FableError
from fable_runner.plan.ready import ReadyQueue
from fable_runner.plan.tasks import Task, jobs_for
from fable_runner.run.events import Noted, RoundBroken, ThreadStarted
from fable_runner.run.recorder import Recorder
from fable_runner.run.state import Run, TaskState
from fable_runner.run.store import RunFolder
from fable_runner.workspace.checkout import WorktreeOpened


def task(name, role="explorer", after=(), tree="."):
    return Task(name, name, role, name, tree, list(after))


def queue_of(*tasks):
    return ReadyQueue(list(tasks), set(), {each.id for each in tasks}, lambda each: each.workspace)


def take_all(queue):
    return [each.id for each in iter(queue.take, None)]


class Order(unittest.TestCase):
    def test_the_longest_chain_starts_first(self):
        queue = queue_of(
            task("lone"),
            task("b"),
            task("b2", after=["b"]),
            task("c"),
            task("c2", after=["c"]),
            task("c3", after=["c2"]),
        )
        self.assertEqual(take_all(queue), ["c", "b", "lone"])

    def test_readers_share_and_writers_do_not(self):
        queue = queue_of(
            task("w", "worker"), task("r"), task("v", "verifier"), *(task(n, "worker", tree="b") for n in "xy")
        )
        self.assertEqual(take_all(queue), ["r", "v", "x"])

    def test_tiers(self):
        for cpus, jobs in ((None, 5), (2, 5), (12, 10), (64, 16)):
            with mock.patch("os.process_cpu_count", return_value=cpus):
                self.assertEqual((jobs_for("throughput"), jobs_for("conservative")), (jobs, 5))

    def test_random_graphs(self):
        for seed in range(200):
            chance, tasks = random.Random(seed), []
            for n in range(20):
                after = {each.id for each in chance.sample(tasks, min(n, chance.randrange(3)))}
                tasks.append(task(str(n), chance.choice(["worker", "explorer"]), after, chance.choice("abc")))
            queue, running, ended = queue_of(*tasks), [], {}
            while running := running + list(iter(queue.take, None)):
                for each in running:
                    self.assertTrue(all(ended.get(name) == "completed" for name in each.depends_on))
                    self.assertTrue(not each.writes or [o.workspace for o in running].count(each.workspace) == 1)
                done = running.pop(chance.randrange(len(running)))
                ended[done.id] = "completed" if chance.random() < 0.85 else "failed"
                queue.release(done, ended[done.id] == "completed")
                ended |= dict.fromkeys(queue.drop_downstream(done.id), "skipped")
            for each in tasks:
                self.assertEqual(ended[each.id] == "skipped", any(ended[n] != "completed" for n in each.depends_on))


class Journal(unittest.TestCase):
    def setUp(self):
        self.folder = RunFolder.new(self.enterContext(tempfile.TemporaryDirectory()))
        self.folder.path.mkdir(parents=True)

    def recorder(self):
        return Recorder(self.folder, Run("r", {"a": TaskState("a", "worker", [], "m")}, started=0))

    def test_cut_at_every_length(self):
        with self.recorder() as recorder:
            first = self.folder.snapshot.read_bytes()
            for note in "abc":
                recorder.emit("a", Noted(note))
            journal = self.folder.journal.read_bytes()
        self.folder.journal.write_bytes(journal)
        self.assertEqual(len(self.folder.load().tasks["a"].notes), 3, "what the snapshot has is not applied twice")
        self.folder.snapshot.write_bytes(first)
        for length in range(len(journal)):
            self.folder.journal.write_bytes(journal[:length])
            self.assertEqual(len(self.folder.load().tasks["a"].notes), journal[:length].count(b"]"))

    def test_an_event_of_the_whole_run_is_replayed_too(self):
        with self.recorder() as recorder:
            recorder.emit_for_run(RoundBroken("card 1 vanished"))
            recorder.emit("a", Noted("later"))
            run = self.folder.load()
        self.assertEqual(run.error, "card 1 vanished")
        self.assertEqual(list(run.tasks["a"].notes), ["later"])

    def test_state_cannot_smuggle_an_option_or_a_path(self):
        for event in (
            ThreadStarted("--dangerously-bypass-approvals-and-sandbox"),
            WorktreeOpened("../x", "0" * 40, {}),
            WorktreeOpened("fable-00000000", "--output=x", {}),
        ):
            with self.subTest(event), self.recorder() as recorder:
                recorder.emit("a", event)
                self.assertRaisesRegex(FableError, "damaged", self.folder.load)
                recorder.snapshot()
                self.assertRaisesRegex(FableError, "damaged", self.folder.load)


if __name__ == "__main__":
    unittest.main()
