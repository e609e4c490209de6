"""Limits, `--wait`, suspension, a lost network, and threads and children that are hard to reach."""

import os
import signal
import socket
import subprocess
import sys
import time
import unittest
from unittest import mock

from runner_support import MANIFEST, Gate, RunnerCase, code, task
from support import ROOT, ProjectCase, needs_codex, posix_only, wait_until

from fable_runner.codex.exec import Events
from fable_runner.codex.failure import Cause
from fable_runner.lab.model import HttpError, say, shell
from fable_runner.project import live_run
from fable_runner.run import limits
from fable_runner.run.state import Run, Status, TaskState
from fable_runner.system.lock import is_held
from fable_runner.system.process import Exit

HOUR = 3600
DAEMON = """
import fcntl, os, time
if not os.fork():
    os.setsid()
    fcntl.flock(held := open("held", "a"), fcntl.LOCK_EX)
time.sleep(60)
"""


def refusal(status, headers=None, **error):
    return lambda _: HttpError(status, error, headers or {})


def usage_limit(*windows, reached="rate_limit_reached", **error):
    """Each window is the percentage used, and when it resets."""
    headers = {"x-codex-rate-limit-reached-type": reached}
    for name, (percent, resets_at) in zip(("primary", "secondary"), windows, strict=False):
        headers[f"x-codex-{name}-used-percent"] = str(percent)
        headers[f"x-codex-{name}-reset-at"] = str(resets_at)
    return refusal(429, headers, type="usage_limit_reached", **error)


def ahead(seconds):
    return int(time.time()) + seconds


@needs_codex
class Kinds(ProjectCase):
    def setUp(self):
        super().setUp()
        self.enterContext(mock.patch.dict(os.environ, CODEX_HOME=str(self.lab.home)))
        self.thread_ids = []

    def failure(self, model, *args):
        self.lab.server.model = model
        done = self.lab.run(self.lab.codex, "exec", "--json", "--skip-git-repo-check", *args, "-", input="Go.")
        events = Events(self.thread_ids.append, len, tuple)
        events(done.stdout.encode())
        return events.failure(Exit(done.returncode, timed_out=False), done.stderr)

    def test_the_kind_decides_whatever_the_service_says(self):
        misleading = "usage limit, rate limit, overloaded, not logged in"
        cases = [
            (usage_limit(reached="workspace_owner_credits_depleted"), Cause.USAGE_LIMIT),
            (usage_limit(reached="workspace_member_usage_limit_reached"), Cause.USAGE_LIMIT),
            (refusal(429, type="usage_not_included"), Cause.USAGE_LIMIT),
            (refusal(429, message=misleading), Cause.RATE_LIMIT),
            (refusal(401, message=misleading), Cause.SIGN_IN),
            (refusal(400, message=misleading), Cause.OTHER),
            *((refusal(status, message=misleading), Cause.OVERLOAD) for status in (408, 504, 520, 529)),
        ]
        for number, (model, cause) in enumerate(cases):
            with self.subTest(number):
                failure = self.failure(model)
                self.assertIs(failure.cause, cause)
                self.assertIsNone(failure.resets_at)

    def test_the_reset_is_that_of_the_window_which_is_used_up(self):
        soon, late = ahead(HOUR), ahead(100 * HOUR)
        for first, second, resets_at in ((100, 40, soon), (40, 100, late), (100, 100, late), (40, 40, None)):
            with self.subTest((first, second)):
                self.assertEqual(self.failure(usage_limit((first, soon), (second, late))).resets_at, resets_at)

    def test_an_earlier_turn_s_reset_is_not_taken(self):
        self.failure(usage_limit((100, ahead(HOUR))))
        failure = self.failure(refusal(429, type="usage_not_included"), "resume", self.thread_ids[0])
        self.assertIs(failure.cause, Cause.USAGE_LIMIT)
        self.assertIsNone(failure.resets_at)

    def test_with_no_windows_the_message_gives_the_minute(self):
        for resets_at in (ahead(120), ahead(100 * HOUR)):
            self.assertEqual(self.failure(usage_limit(resets_at=resets_at)).resets_at, resets_at // 60 * 60 + 60)


class Deciding(unittest.TestCase):
    def test_stderr_gives_no_cause_once_the_model_could_have_written_to_it(self):
        events = Events(len, len, tuple)
        crash = Exit(1, timed_out=False)
        self.assertIs(events.failure(crash, "Not logged in").cause, Cause.SIGN_IN)
        events(b'{"type":"turn.started"}\n')
        self.assertIs(events.failure(crash, "apply_patch failed: Not logged in").cause, Cause.OTHER)

    def test_a_reset_that_stays_in_the_past_is_tried_ever_less_often(self):
        run = Run("r", {"a": TaskState("a", "worker", (), "m", Status.FAILED, resets_at=900)}, started=0)
        wake_times = [limits.wake_time(run, passes, now=1000) for passes in (0, 1, 3, 99)]
        self.assertEqual(wake_times, [None, 1001, 1030, 1600])

    def test_a_spent_budget_is_not_worth_waiting_for(self):
        run = Run("r", {"a": TaskState("a", "worker", (), "m", Status.FAILED, resets_at=900, tokens=5)}, started=0)
        run.status = Status.STOPPED
        self.assertTrue(limits.is_worth_waiting(run, most_tokens=6))
        self.assertFalse(limits.is_worth_waiting(run, most_tokens=5))


@needs_codex
class Waiting(RunnerCase):
    def setUp(self):
        super().setUp()
        self.manifest(task("a"))

    def sleeper(self, *args):
        runner = self.start(*args, "--wait")
        self.assertTrue(any("Sleeping until" in line for line in runner.stdout))
        return runner

    def test_it_sleeps_through_each_limit_and_asks_only_after_the_reset(self):
        resets, early = [], []

        def after_the_reset(then):
            return lambda request: (early.append(time.time() < resets[-1]), then(request))[1]

        def limited(request):
            resets.append(ahead(3))
            return usage_limit((100, resets[-1]))(request)

        self.cards(a=[limited, after_the_reset(usage_limit((100, ahead(-9)))), say("done")])
        short_sleeps = "from fable_runner.run import limits; limits._LEAST_SLEEP_SECONDS = (0, 0.3)"
        done = self.lab.run(*self.intercepted("os.mkdir", short_sleeps, "run", "--manifest", MANIFEST, "--wait"))
        self.assertEqual(done.returncode, 0, done.stdout + done.stderr)
        self.assertEqual(done.stdout.count("Sleeping until"), 2)
        self.assertEqual(early, [False])
        self.assertEqual(len(self.threads("a")), 1)
        self.assertEqual(self.column("attempts"), {"a": 1})

    def test_with_no_time_it_stops(self):
        self.cards(a=[usage_limit(reached="workspace_owner_credits_depleted")])
        self.assertIn("stopped", self.run_manifest("--wait", code=1))
        self.assertIsNone(self.latest()["resets_at"])

    @posix_only
    def test_a_sleeping_run_shows_as_that_and_outlasts_ctrl_c_and_a_kill(self):
        resets_at = ahead(HOUR)
        shown = time.strftime("%Y-%m-%d %H:%M:%S", time.localtime(resets_at))
        self.cards(a=[usage_limit((100, resets_at))])
        self.assertRegex(self.run_manifest(code=1), f"(?s)stopped.*resets at {shown}")

        runner = self.sleeper("resume")
        self.assertTrue(self.latest()["waiting"])
        self.assertTrue(live_run(str(self.project)))  # so Stop holds no session for its cards
        self.assertRegex(self.fable("status"), f"(?s)waiting: .*{shown}")
        self.assertRegex(self.fable("resume", code=2), f"is waiting.*{shown}")
        self.assertRegex(self.run_manifest(code=2), f"is waiting.*{shown}")
        runner.send_signal(signal.SIGINT)
        self.assertEqual(runner.wait(30), 1)
        run = self.latest()
        self.assertEqual(run["status"], "stopped")
        self.assertEqual(run["resets_at"], resets_at)

        runner = self.sleeper("resume")
        runner.kill()
        runner.wait()
        self.assertFalse(self.latest()["waiting"])
        runner = self.sleeper("resume")
        self.fable("cancel")
        self.assertEqual(runner.wait(30), 1)
        self.assertEqual(self.latest()["status"], "cancelled")
        self.assertEqual(len(self.asked["a"]), 1)


@needs_codex
class Mishaps(RunnerCase):
    @posix_only
    def test_time_spent_suspended_is_no_part_of_a_timeout(self):
        source = (
            "from fable_runner.system.process import Supervisor\n"
            "with Supervisor() as supervisor:\n"
            "    argv = ['sh', '-c', 'kill -STOP $PPID; sleep 2.5; kill -CONT $PPID; sleep 0.2']\n"
            "    print(supervisor.run(argv, '.', 2, print))"
        )
        printed = subprocess.check_output(code(source), cwd=ROOT, text=True)
        self.assertEqual(printed.strip(), "Exit(code=0, timed_out=False)")

    def test_a_lost_network_is_named_and_stops_the_run_without_blaming_the_card(self):
        closed = self.enterContext(socket.socket())
        closed.bind(("127.0.0.1", 0))
        config = self.lab.config.read_text()
        self.lab.config.write_text(config.replace(self.lab.server.url, f"http://127.0.0.1:{closed.getsockname()[1]}"))
        self.manifest(task("a"), timeout_seconds=4)
        self.assertRegex(
            self.run_manifest(code=1), "(?s)a: no network; Codex is waiting.*stopped.*a failed: no network"
        )
        self.lab.config.write_text(config)
        self.fable("resume")
        self.assertIn("Card a: do it", self.asked["a"][0].text)

    def stop_on_a_thread(self):
        self.manifest(task("a"))
        self.cards(a=[usage_limit()])
        self.run_manifest(code=1)
        return self.column("thread_id")["a"]

    def test_an_archived_thread_goes_on_in_a_new_one(self):
        self.lab.run(self.lab.codex, "archive", self.stop_on_a_thread(), check=True)
        self.fable("resume")
        self.assertEqual(len(self.threads("a")), 2)

    def test_a_busy_thread_goes_on_in_a_new_one(self):
        thread_id = self.stop_on_a_thread()
        self.cards(a=[gate := Gate()])
        self.addCleanup(gate.opened.set)
        self.spawn([self.lab.codex, "exec", "resume", thread_id, "Hello."])
        gate.wait()
        self.fable("resume")
        self.assertEqual(len(self.threads("a")), 2)


@needs_codex
@posix_only
class FilteredEnvironment(RunnerCase):
    def test_the_tag_reaches_the_model_s_commands_and_the_checks(self):
        config = self.lab.config.read_text()
        has_the_tag = "/usr/bin/env | /usr/bin/grep -E '^FABLE_STARTED_BY_[0-9a-f]+=child-[0-9a-f]{12}$'"
        self.manifest(task("a", check=["/bin/sh", "-c", f"test -s seen && {has_the_tag}"]))
        for policy in ('inherit = "core"', 'inherit = "none"', 'include_only = ["PATH", "HOME"]'):
            with self.subTest(policy):
                self.lab.config.write_text(f"{config}\n[shell_environment_policy]\n{policy}\n")
                self.write("seen", "")
                self.cards(a=[shell(f"{has_the_tag} > seen")])
                self.assertIn("1 completed", self.lab.fable("run", "--manifest", MANIFEST).stdout)

    def test_cancel_ends_a_daemon_after_a_kill(self):
        self.lab.config.write_text(f'{self.lab.config.read_text()}\n[shell_environment_policy]\ninherit = "core"\n')
        self.write("daemon.py", DAEMON)
        self.manifest(task("a"))
        self.cards(a=[shell(f"{sys.executable} daemon.py")])
        runner = self.start("run", "--manifest", MANIFEST)
        held = str(self.project / "held")
        wait_until(lambda: is_held(held))
        runner.kill()
        runner.wait()
        self.fable("cancel")
        wait_until(lambda: not is_held(held), seconds=10)


if __name__ == "__main__":
    unittest.main()
