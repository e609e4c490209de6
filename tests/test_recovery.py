"""Kills, signals and cancelling, on the real Codex."""

import json
import random
import shutil
import signal
import subprocess
import time
import unittest

from runner_support import MANIFEST, Gate, RunnerCase, code, has, task
from support import card, needs_codex, posix_only, wait_until

from fable_runner.commands.cancel import PATIENCE_SECONDS
from fable_runner.lab.model import add_files, say, shell
from fable_runner.run.store import RunFolder
from fable_runner.system.lock import is_held

# Ignores polite signals, and holds a lock for as long as it lives. With `fix`, it passes unless an earlier one lives.
STUBBORN = code(
    "import fcntl, os, signal, time; signal.signal(15, signal.SIG_IGN); f = open('alive', 'w');"
    "fixed = os.path.exists('fix'); fcntl.flock(f, fcntl.LOCK_EX | fcntl.LOCK_NB * fixed); fixed or time.sleep(60)"
)
REMOVING_A_WORKTREE = "shutil.rmtree .*fable-[0-9a-f]{8}'"


@needs_codex
@posix_only
class Recovery(RunnerCase):
    def is_alive(self):
        return is_held(str(self.project / "alive"))

    def start_stuck(self, *flags):
        self.manifest(task("first"), task("a", after=["first"], check=STUBBORN), task("b", after=["a"]))
        runner = self.start("run", "--manifest", MANIFEST, *flags)
        wait_until(self.is_alive)
        return runner

    def test_signals_stop_every_child_and_leave_it_resumable(self):
        for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
            with self.subTest(number.name):
                self.asked.clear()
                runner = self.start_stuck(*["--unsandboxed-acceptance"] * (number == signal.SIGTERM))
                runner.send_signal(number)
                self.assertEqual((runner.wait(30), self.is_alive()), (1, False))
                self.assertIn("resume", runner.stdout.read())
                self.assertEqual(self.latest()["status"], "interrupted")
                fix = self.write("fix", "")
                self.fable("resume")
                self.assertEqual([len(self.asked[name]) for name in ("first", "a", "b")], [1, 1, 1])
                fix.unlink()
                self.assertEqual(sorted(path.name for path in self.project.glob(".*")), [".fable", ".git"])

    def test_resume_ends_what_a_killed_runner_left(self):
        runner = self.start_stuck()
        runner.kill()
        runner.wait()
        self.assertEqual((self.latest()["status"], self.is_alive()), ("interrupted", True))
        self.write("fix", "")
        self.fable("resume")
        self.assertFalse(self.is_alive())

    def kill_in_mid_turn(self, **more):
        self.manifest(task("a", check=has("a"), **more), task("b", after=["a"]))
        self.cards(a=[shell("true"), gate := Gate(), add_files({"a": "x"})])
        self.addCleanup(gate.opened.set)
        runner = self.start("run", "--manifest", MANIFEST)
        gate.wait()
        wait_until(lambda: RunFolder(self.run_folder()).load().tasks["a"].worked)
        runner.kill()
        runner.wait()

    def test_a_card_continues_on_its_own_thread_with_the_plan_as_it_was(self):
        self.kill_in_mid_turn()
        self.write(".fable/b.md", "Card b: something else")
        self.fable("resume")
        self.assertEqual((len(self.threads("a")), self.column("attempts")["a"]), (1, 1))
        self.assertIn("Card b: do it", self.asked["b"][0].text)

    def test_a_lost_thread_starts_again(self):
        self.kill_in_mid_turn()
        shutil.rmtree(self.lab.home / "sessions")
        self.assertIn("its thread was gone", self.fable("resume"))

    def test_a_changed_plan_is_refused(self):
        self.kill_in_mid_turn()
        plan = self.run_folder() / "plan.json"
        plan.write_text(plan.read_text().replace("do it", "do harm"))
        self.assertIn("changed after the run started", self.fable("resume", code=2))
        self.fable("cancel")

    def test_cancel_a_live_run_and_a_dead_one(self):
        for dead in (False, True):
            runner = self.start_stuck()
            if dead:
                runner.kill()
                runner.wait()
            self.fable("cancel")
            runner.wait(30)
            self.assertEqual((self.latest()["status"], self.is_alive()), ("cancelled", False))
            self.assertEqual(self.column(), {"first": "completed", "a": "cancelled", "b": "cancelled"})
            state = (self.run_folder() / "run.json").read_bytes()
            self.assertIn("already finished", self.fable("cancel"))
            self.assertEqual((self.run_folder() / "run.json").read_bytes(), state)

    def test_a_run_id_that_does_not_exist_is_refused_with_those_that_do(self):
        self.ledger(card("a"))
        self.fable("run")
        for verb in ("resume", "cancel"):
            with self.subTest(verb):
                printed = self.fable(verb, "--run-id", "mistyped", code=2)
                self.assertRegex(printed, f"no run mistyped .*{self.latest()['run_id']}")

    def test_cancel_spares_a_process_that_took_over_the_id(self):
        self.kill_in_mid_turn()
        bystander = self.enterContext(subprocess.Popen(["sleep", "60"], start_new_session=True))
        self.addCleanup(bystander.kill)
        path = self.run_folder() / "run.json"
        state = json.loads(path.read_text())
        state["tasks"]["b"]["process"] = [bystander.pid, "an earlier start"]
        path.write_text(json.dumps(state))
        self.fable("cancel")
        self.assertIsNone(bystander.poll())

    def test_cancel_says_what_it_could_not_stop(self):
        runner = self.start_stuck()
        runner.send_signal(signal.SIGSTOP)
        self.assertIn("Could not stop the runner", self.fable("cancel", code=1))
        runner.send_signal(signal.SIGCONT)
        runner.wait(30)
        self.assertEqual(self.latest()["status"], "cancelled")

    def test_a_run_is_not_finished_until_its_worktrees_are_gone(self):
        for verb, status in (("resume", "completed"), ("cancel", "cancelled")):
            self.ledger(card(verb, "true"))
            self.killed_at(REMOVING_A_WORKTREE, "run", "--isolate")
            self.assertEqual(self.latest()["status"], "interrupted")
            self.assertNotRegex(self.fable(verb), r"resume --run-id \S+\n", "that would do nothing")
            self.assertEqual((self.latest()["status"], len(self.asked[verb])), (status, 1))
            self.assert_tidy()

    def test_a_worktree_that_git_left_half_made_is_cleared(self):
        for name, command in (("a", ["resume"]), ("b", ["run", "--isolate"])):
            self.ledger(card(name, "true"))
            self.killed_at("os.remove .*fable-mode/worktrees/.*stamps", "run", "--isolate")
            [pointer] = self.lab.home.glob("fable-mode/stores/*/git/worktrees/*/commondir")
            pointer.write_bytes(b"")  # Git now refuses to add or list any worktree
            if name == "b":
                pointer.with_name("gitdir").unlink()  # and now it does not say whose it is
            self.fable(*command)
            self.assert_tidy()

    def test_cancel_waits_for_a_runner_that_is_slow_to_remove_its_worktrees(self):
        self.ledger(card("a", "true"), card("b", "true", more=" -- role: explorer -- after: a"))
        self.cards(b=[gate := Gate()])
        self.addCleanup(gate.opened.set)
        self.spawn(self.intercepted(REMOVING_A_WORKTREE, f"time.sleep({PATIENCE_SECONDS})", "run", "--isolate"))
        gate.wait()
        self.fable("cancel")
        self.assertEqual(self.latest()["status"], "cancelled")
        self.assert_tidy()

    def test_a_cancel_that_comes_while_a_stopped_run_tidies_is_not_lost(self):
        self.ledger(card("a", "true"), card("b", "true", more=" -- after: a"))
        ask = "import glob; open(glob.glob('.fable/runs/*')[0] + '/cancel', 'w').close()"
        self.lab.run(*self.intercepted(REMOVING_A_WORKTREE, ask, "run", "--isolate", "--max-tokens", "1"))
        self.assertEqual(self.column(), {"a": "completed", "b": "cancelled"})

    def test_a_worktree_that_cannot_be_removed_is_named_and_stops_nothing(self):
        self.ledger(card("a", "true"))
        refuse = "raise OSError(16, 'Busy')"
        for command, exit_code in ((("run", "--isolate"), 0), (("clean", "--yes"), 1)):
            done = self.lab.run(*self.intercepted(REMOVING_A_WORKTREE, refuse, *command))
            self.assertRegex(
                f"{done.returncode} {done.stdout}", rf"(?s)^{exit_code} .*Could not remove \S+fable-\w+: Busy"
            )
            self.assertEqual(self.latest()["status"], "completed")
        self.fable("clean", "--yes")
        self.assert_tidy()

    def test_a_protected_file_edited_around_a_kill_is_neither_undone_nor_accepted(self):
        self.kill_in_mid_turn(protect=["README"])
        self.write("README", "the person's edit")
        self.assertIn("README, by the card before its runner died or by you", self.fable("resume", code=1))
        self.fable("resume", "--retry-failed")
        self.assertEqual(self.read("README"), "the person's edit")
        self.assertNotIn("put them back", self.asked["a"][-1].text)

    def test_a_finished_card_s_workspace_may_be_gone(self):
        self.write("sub/x", "")
        self.manifest(task("a", workspace="sub"), task("b", after=["a"]))
        self.run_manifest("--max-tokens", "1", code=1)
        shutil.rmtree(self.project / "sub")
        self.fable("resume")

    def test_kills_at_random_moments(self):
        def work(name):  # from what the thread shows, as a model would
            def step(request):
                time.sleep(0.2)
                wrote = any(
                    item.get("type", "").endswith("call_output") and "aborted" not in str(item)
                    for item in request.body["input"]
                )
                repairing = "is not done" in request.texts[-1]
                return (say("done") if wrote and not repairing else add_files({name: name}))(request)

            return [step] * 99

        for seed, flags in ((1, ()), (2, ("--isolate",)), (3, ("--isolate",))):
            chance, names = random.Random(seed), [f"s{seed}c{n}" for n in range(6)]
            self.ledger(*(card(n, f"test -f {n}", more=f" -- after: {names[0]}" * (n > names[2])) for n in names))
            self.cards(**{name: work(name) for name in names})
            runner, finished, threads = self.start("run", *flags), {}, {}
            wait_until(lambda names=names: names[0] in (self.latest() or {"tasks": {}})["tasks"])
            for kills in range(12):
                time.sleep(chance.uniform(0.1, 1.0 if kills else 0.3))  # the first comes before any machine is done
                if runner.poll() is not None:
                    self.assertGreater(kills, 0)
                    break
                runner.kill()
                runner.wait()
                for name, state in self.latest()["tasks"].items():
                    if state["status"] == "completed":
                        finished.setdefault(name, len(self.asked[name]))
                    if state["thread_id"] in self.threads(name):
                        threads.setdefault(name, state["thread_id"])
                runner = self.start("resume")
            self.assertEqual(runner.wait(120), 0, runner.stdout.read())
            self.assertEqual(self.standings(), ["verified"] * 6)
            self.assertEqual({name: len(self.asked[name]) for name in finished}, finished)
            self.assertEqual({name: self.column("thread_id")[name] for name in threads}, threads)
            self.assert_tidy()


if __name__ == "__main__":
    unittest.main()
