"""Scratch projects for tests. Importing this makes `fable_runner` importable."""

import compileall
import json
import os
import re
import shutil
import subprocess
import sys
import time
import tomllib
import unittest
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
sys.path.insert(0, str(ROOT))

from fable_runner.codex.client import Codex  # noqa: E402
from fable_runner.errors import FableError  # noqa: E402
from fable_runner.lab.scratch import Scratch  # noqa: E402
from fable_runner.system.shell import python_word  # noqa: E402

# As the installer does. Under PYTHONDONTWRITEBYTECODE, every command of every test would compile it again.
compileall.compile_dir(ROOT / "fable_runner", quiet=2)

WINDOWS = sys.platform == "win32"
LEDGER = ".fable/LEDGER.md"
PYTHON = python_word()
try:
    CODEX = Codex.find().program
except FableError:
    if os.environ.get("FABLE_TEST_REQUIRE_CODEX"):
        raise
    CODEX = None

needs_codex = unittest.skipUnless(CODEX, "needs the real Codex: npm install -g @openai/codex, or set FABLE_CODEX_BIN")
needs_git = unittest.skipUnless(shutil.which("git"), "needs Git")
posix_only = unittest.skipIf(WINDOWS, "needs POSIX signals, modes, links or Codex's POSIX sandbox")


def python(code):
    """A shell command for every platform. `code` must not use double quotes."""
    return f'{PYTHON} -c "{code}"'


def exists(name):
    return python(f"open('{name}')")


PASS, FAIL = python("pass"), python("raise SystemExit(3)")


def card(name, command=PASS, mark=" ", more=""):
    return f"- [{mark}] {name}. Card {name} -- acceptance: `{command}`{more}\n"


def wait_until(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        if time.monotonic() > deadline:
            raise AssertionError("waited in vain")
        time.sleep(0.01)
    return result


class ProjectCase(unittest.TestCase):
    home_name = "codex-home"

    def setUp(self):
        self.lab = self.enterContext(Scratch(CODEX, home_name=self.home_name))
        self.project, self.write = self.lab.project, self.lab.write
        self.skill = self.lab.home / "skills" / "fable-mode"

    def ledger(self, *lines):
        self.write(LEDGER, "".join(lines))

    def read(self, name=LEDGER):
        return (self.project / name).read_bytes().decode()

    def fable(self, *args, code=0, **options):
        """Its output, once the exit code is as expected."""
        done = self.lab.fable(*args, **options)
        printed = done.stdout + done.stderr
        self.assertEqual(done.returncode, code, printed)
        self.assertNotRegex(done.stderr, "Traceback")
        return printed

    def start(self, *args, **options):
        return self.spawn(self.lab.fable_argv(*args), **options)

    def spawn(self, argv, **options):
        pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
        options = {"cwd": self.project, "env": self.lab.env, "encoding": "utf-8", **pipes, **options}
        process = self.enterContext(subprocess.Popen(argv, **options))
        self.addCleanup(process.kill)
        return process

    def status(self):
        return json.loads(self.fable("status", "--json"))

    def standings(self):
        return [each["status"] for each in self.status()["cards"]]

    def git(self, *args, **options):
        return self.lab.run("git", *args, check=True, **options).stdout

    def fake_git(self, script):
        """Puts a shell script first on PATH as `git`, and returns its path."""
        fake = self.lab.root / "bin" / "git"
        fake.parent.mkdir(exist_ok=True)
        fake.write_text(f"#!/bin/sh\n{script}\n")
        fake.chmod(0o755)
        self.lab.env["PATH"] = f"{fake.parent}{os.pathsep}{self.lab.env['PATH']}"
        return fake

    def commit(self):
        self.git("add", "-A")
        self.git("commit", "-q", "--allow-empty", "-m", "Work")

    def registered(self):
        """Each event's last handler in config.toml."""
        hooks = tomllib.loads(self.lab.config.read_bytes().decode())["hooks"]
        return {event: groups[-1]["hooks"][0] for event, groups in hooks.items() if event != "state"}


class HookCase(ProjectCase):
    """Calls the hook scripts as Codex would, without Codex."""

    def setUp(self):
        super().setUp()
        self.turns = 0
        self.transcript = self.lab.root / "transcript.jsonl"
        self.transcript.touch()
        self.held = False

    def hook(self, script, cwd=None, raw=None, **fields):
        payload = {"session_id": "one", "turn_id": f"turn-{self.turns}", "transcript_path": str(self.transcript)}
        payload |= {"cwd": str(self.project), "model": "lead", **fields}
        argv = (sys.executable, "-I", "-S", str(ROOT / "hooks" / f"{script}.py"))
        text = json.dumps(payload, ensure_ascii=False) if raw is None else raw
        done = self.lab.run(*argv, input=text, cwd=cwd or self.project)
        self.assertEqual((done.returncode, done.stderr), (0, ""))
        reply = json.loads(done.stdout or "{}")
        if raw is None:
            self.assertNotIn("hook failed", done.stdout)
        return reply

    def context(self, script, **fields):
        return self.hook(script, **fields).get("hookSpecificOutput", {}).get("additionalContext", "")

    def log(self, kind, **payload):
        with self.transcript.open("a") as file:
            file.write(json.dumps({"type": kind, "payload": payload}, separators=(",", ":")) + "\n")

    def prompt(self, text="Go on.", mode="default", sandbox="workspace-write", denied=(), **fields):
        self.turns, self.held = self.turns + 1, False
        self.log("event_msg", type="task_started", turn_id=f"turn-{self.turns}", collaboration_mode_kind=mode)
        entries = [{"path": {"pattern": str(path)}, "access": "deny"} for path in denied]
        rights = {"sandbox_policy": {"type": sandbox}, "permission_profile": {"file_system": {"entries": entries}}}
        self.log("turn_context", turn_id=f"turn-{self.turns}", **rights)
        return self.context("user_prompt", prompt=text, **fields)

    def command(self, exit_code=0, **fields):
        name = os.urandom(6).hex()
        self.log("event_msg", type="item_completed", item={"id": name, "exit_code": exit_code})
        return self.context("failure_streak", tool_name="Bash", tool_use_id=name, **fields)

    def stop(self, **fields):
        reply = self.hook("stop", stop_hook_active=self.held, **fields)
        self.held = self.held or "decision" in reply
        self.assertLessEqual(len(reply.get("reason", "").encode()), 600)
        return reply

    def assert_holds(self, pattern, **fields):
        reply = self.stop(**fields)
        self.assertEqual(reply.get("decision"), "block", reply)
        self.assertRegex(reply["reason"], re.compile(pattern, re.DOTALL))

    def assert_lets_go(self, pattern, **fields):
        reply = self.stop(**fields)
        self.assertNotIn("decision", reply)
        self.assertRegex(reply.get("systemMessage", ""), pattern)
