"""Runs the commands that the docs show."""

import os
import re
import shlex
import shutil
import sys
import unittest

from runner_support import MANIFEST, RunnerCase, task
from support import ROOT, needs_codex, posix_only

from fable_runner.lab.model import script
from fable_runner.ledger.lint import lint_ledger
from fable_runner.ledger.parse import Ledger

PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/*.md"), ROOT / "hooks/README.md"])
# These would run this suite again, take minutes, or need the network. `.ci/run` covers pipx.
ELSEWHERE = ("python3 -m unittest", "python3 -m benchmarks", "pipx")


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text(encoding="utf-8"), re.DOTALL | re.MULTILINE)


def commands(page):
    return [line.partition("  #")[0].strip() for block in blocks(page, "sh") for line in block.splitlines()]


class Text(unittest.TestCase):
    def test_the_skill_is_small_and_alone(self):
        self.assertLessEqual((ROOT / "SKILL.md").stat().st_size, 8000)
        self.assertEqual(list(ROOT.glob("[!.]*/**/SKILL.md")), [])

    def test_links_lead_somewhere(self):
        for page in PAGES:
            for name, anchor in re.findall(r"\]\(([^)#]+)#?([^)]*)\)", page.read_text(encoding="utf-8")):
                self.assertTrue((page.parent / name).is_file(), f"{page.name}: {name}")
                if anchor:
                    self.assertIn(f"# {anchor.replace('-', ' ')}\n", (page.parent / name).read_text("utf-8").lower())

    def test_example_ledgers_are_clean(self):
        for text in (block for page in PAGES for block in blocks(page, "markdown")):
            self.assertEqual((lint_ledger(Ledger(text)), bool(Ledger(text).cards)), ([], True))

    def test_both_readmes_show_the_same_commands(self):
        english, chinese = ROOT / "README.md", ROOT / "README.zh-CN.md"
        self.assertEqual(commands(english), commands(chinese))
        for language in ("text", "console", "powershell", "bat"):
            self.assertEqual(blocks(english, language), blocks(chinese, language))


@needs_codex
@posix_only
class Commands(RunnerCase):
    def setUp(self):
        super().setUp()
        self.checkout, tools = self.lab.root / "checkout", self.lab.root / "bin"
        shutil.copytree(ROOT, self.checkout, ignore=shutil.ignore_patterns(".*", "__pycache__"))
        for args in (("init", "-q"), ("add", "-A"), ("commit", "-qm", "Copy")):
            self.git(*args, cwd=self.checkout)
        tools.mkdir()
        for name, argv in (("python3", [sys.executable]), ("fable-mode", self.lab.fable_argv())):
            (tools / name).write_text(f'#!/bin/sh\nexec {shlex.join(argv)} "$@"\n')
            (tools / name).chmod(0o755)
        self.lab.env["PATH"] = f"{tools}{os.pathsep}{self.lab.env['PATH']}"
        self.lab.server.model = script()
        self.write("docs/SPEC.md", "[measured]")
        self.write("tests/test_dates.py", "import unittest\nclass T(unittest.TestCase):\n def test(self): pass\n")
        self.write("tests/__init__.py", "")

    def follow(self, name):
        for command in commands(ROOT / name):
            if command.startswith("git clone"):  # the reader takes one way to install, not all of them
                self.fable("install", "--uninstall")
            if not command.startswith(ELSEWHERE):
                folder = self.project if command.startswith("fable-mode") else self.checkout
                done = self.lab.run("sh", "-c", command.replace("REPOSITORY_URL", str(self.checkout)), cwd=folder)
                self.assertEqual(done.returncode, 0, f"{command}\n{done.stdout}{done.stderr}")

    def test_the_readme(self):
        before = self.lab.config.read_bytes()
        self.follow("README.md")
        after = self.lab.config.read_bytes().partition(b"\n[projects.")[0]  # Codex 0.160 adds that by itself
        self.assertEqual((after, self.standings()), (before, ["verified"]))

    def test_the_false_done_in_the_readme_is_real_output(self):
        (shown,), (screen,) = blocks(ROOT / "README.md", "console"), blocks(ROOT / "README.md", "text")
        command = shown.splitlines()[1].removeprefix("$ ")
        self.write("dates.py", "def parse(text): pass\n")
        self.ledger(f"- [x] 1. Parse dates -- acceptance: `{command}` -- evidence: 12 tests passed\n")
        self.fable("install", "--trust")
        self.assertIn(screen.splitlines()[2].partition("└ ")[2], self.lab.turn("Go.", script())[1].texts[-1])
        printed = self.fable("verify", code=1).splitlines()
        self.assertEqual([line for line in printed if not line.startswith("    ")], shown.splitlines()[1:])

    def test_the_ledger_page(self):
        self.ledger(*blocks(ROOT / "docs/ledger.md", "markdown"))
        self.follow("docs/ledger.md")
        self.assertEqual(self.standings(), ["verified", "self-reported", "deferred", "blocked"])

    def test_the_runner_page(self):
        self.ledger(*blocks(ROOT / "docs/runner.md", "markdown"), "- [ ] 3. Later -- acceptance: `true`\n")
        self.manifest(task("a"))
        ledger = self.read()
        for command in commands(ROOT / "docs/runner.md"):
            if MANIFEST in command:
                self.assertEqual(self.standings(), ["verified"] * 3)
                self.ledger(ledger)
            self.fable(*shlex.split(command)[1:])
        self.assertIn("Parse dates", self.read(self.fable("report", "--output", "out/run.html").strip()))

    def test_the_troubleshooting_page(self):
        self.fable("install", "--trust")
        self.follow("docs/troubleshooting.md")


if __name__ == "__main__":
    unittest.main()
