"""A repository, a manifest and a model for the runner's tests."""

import json
import re
import sys
import threading
from collections import defaultdict

from support import ROOT, ProjectCase, card, needs_git, wait_until

from fable_runner.lab.model import say
from fable_runner.run.store import RunFolder

MANIFEST = ".fable/workflow.json"
MODELS = {"lead": "gpt-6-astra", "fast": "gpt-6-sol", "economy": "gpt-6-luna"}
WAIVER = " -- waiver: its check is a stand-in"
_UNWAIVED = re.compile(r"^(?!.*waiver)- \[.\] \S+ Card \S+(?= -- acceptance)", re.MULTILINE)
# The command line, which runs a statement just before the first audit event that matches a pattern.
INTERCEPTED = """
import os, re, sys, time
root, pattern, statement, *arguments = sys.argv[1:]
sys.path.insert(0, root)
from fable_runner import cli
matches, due = re.compile(pattern).match, [statement]
sys.addaudithook(lambda event, args: due and matches(f"{event} {args[:2]}") and exec(due.pop()))
sys.exit(cli.main(arguments))
"""


def code(source):
    return [sys.executable, "-c", source]


def has(name):
    return code(f"open({name!r})")


def task(name, role="worker", after=(), check=None, **more):
    paths = {"prompt_file": f".fable/{name}.md", "workspace": "."}
    return {
        "id": name,
        "role": role,
        **paths,
        "depends_on": list(after),
        "acceptance_argv": check or code("pass"),
        **more,
    }


class Gate:
    """A model step that waits until the test opens it."""

    def __init__(self, then=None):
        self.reached, self.opened, self.then = threading.Event(), threading.Event(), then or say("done")

    def __call__(self, request):
        self.reached.set()
        self.opened.wait(60)
        return self.then(request)

    def wait(self):
        wait_until(self.reached.is_set)


def meet(count):
    """Makes steps that go on only once `count` cards are at one, which shows that they run together."""
    barrier = threading.Barrier(count, timeout=30)
    return lambda step: lambda request: (barrier.wait(), step(request))[1]


@needs_git
class RunnerCase(ProjectCase):
    # Most tests' checks pass with no work. So each `card()` gets a waiver, and a waived card counts as verified.
    waives_doubts = True

    def setUp(self):
        super().setUp()
        self.lab.init_git()
        self.write("README", "start\n")
        self.commit()
        self.ledger(card("round"))
        self.asked = defaultdict(list)
        self.cards()

    def ledger(self, *lines):
        text = "".join(lines)
        super().ledger(_UNWAIVED.sub(rf"\g<0>{WAIVER}", text) if self.waives_doubts else text)

    def standings(self):
        return ["verified" if self.waives_doubts and each == "waived" else each for each in super().standings()]

    def cards(self, **steps):
        """Gives each card's model its own steps, and then "done"."""
        remaining = {name: iter(each) for name, each in steps.items()}

        def model(request):
            name = re.search(r"^Card (\S+):", request.text, re.MULTILINE)[1]
            self.asked[name].append(request)
            return next(remaining.get(name, iter(())), say(f"{name} is done"))(request)

        self.lab.server.model = model

    def manifest(self, *tasks, **top):
        for each in tasks:
            self.write(each["prompt_file"], f"Card {each['id']}: do it")
        self.write(MANIFEST, json.dumps({"schema_version": 1, "models": MODELS, "tasks": tasks, **top}))

    def run_manifest(self, *args, **options):
        return self.fable("run", "--manifest", MANIFEST, *args, **options)

    def intercepted(self, pattern, statement, *args):
        return [sys.executable, "-c", INTERCEPTED, str(ROOT), pattern, statement, *args]

    def killed_at(self, pattern, *args):
        done = self.lab.run(*self.intercepted(pattern, "os.kill(os.getpid(), 9)", *args))
        self.assertEqual(done.returncode, -9, done.stdout + done.stderr)

    def assert_tidy(self):
        self.assertEqual([len(self.git(*args).splitlines()) for args in (("worktree", "list"), ("branch",))], [1, 1])
        self.assertEqual([*self.lab.home.glob("fable-mode/worktrees/*"), *self.project.glob(".git/worktrees/*")], [])

    def latest(self):
        return self.status()["run"]

    def column(self, key="status"):
        return {name: each[key] for name, each in self.latest()["tasks"].items()}

    def phases(self):
        run = RunFolder.find(str(self.project), None).view()
        return {name: task.phase for name, task in run.tasks.items()}

    def run_folder(self):
        return self.project / ".fable" / "runs" / self.latest()["run_id"]

    def threads(self, name):
        return {request.metadata["thread_id"] for request in self.asked[name]}

    def stored(self):
        """Everything that we wrote for the run."""
        files = [*self.run_folder().rglob("*"), *(self.lab.home / "fable-mode").rglob("*")]
        return b"".join(path.read_bytes() for path in files if path.is_file()).decode(errors="replace")
