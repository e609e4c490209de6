"""Runs the commands that the docs show. With FABLE_UPDATE_DOCS=1, it writes their output into the pages."""

import os
import re
import shlex
import shutil
import signal
import sys
import unittest

from predecessor_support import old_block, old_profile
from runner_support import MANIFEST, Gate, RunnerCase
from support import ROOT, needs_codex, posix_only

from fable_runner import __version__
from fable_runner.lab.model import add_files, say, script, shell
from fable_runner.ledger.exit_status import hidden_failure, masking_ending
from fable_runner.ledger.lint import lint_ledger
from fable_runner.ledger.parse import parse

PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/*.md"), ROOT / "hooks/README.md"])
# These would run this suite again, take minutes, or need the network. `.ci/run` covers pipx.
ELSEWHERE = ("python3 -m unittest", "python3 -m benchmarks", "pipx")
# `verify` echoes each check after a `$` too, so only these programs count as typed.
TYPED = re.compile(r"^\$ ((?:fable-mode|git) .*)", re.MULTILINE)
VARYING = {
    "RUN": r"\d{8}-\d{6}-\d{6}",
    "DATE": r"\d{4}-\d\d-\d\d \d\d:\d\d",
    "OBJECT": r"\b[0-9a-f]{40}\b",
    "TIME": r"\b\d+\.\d+s\b|\b\d+m\d\ds\b",
    "VERSION": r"(?<=: )\d+\.\d+\S*(?= at |\n)",
    " ": r" +",
}
TEST_DATES = """\
import unittest
import dates

class Dates(unittest.TestCase):
    def test_iso(self):
        self.assertEqual(dates.parse("2027-01-02"), ["2027", "01", "02"])
"""
DATES = "def parse(text): return text.split('-')\n"
UNSPLIT_DATES = "def parse(text): return text\n"
BENT_TEST = TEST_DATES.replace('["2027", "01", "02"]', '"2027-01-02"')


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text(encoding="utf-8"), re.DOTALL | re.MULTILINE)


def commands(page):
    return [line.partition("  #")[0].strip() for block in blocks(page, "sh") for line in block.splitlines()]


def table_commands(text):
    """Each command in the first column of a row that starts with one, and that row's second column."""
    rows = re.findall(r"^\| (`.*?) \| (.*?) \| ", text, re.MULTILINE)
    assert rows
    return [(each.replace("\\|", "|"), result) for cell, result in rows for each in re.findall("`(.*?)`", cell)]


def masked(text):
    for mask, pattern in VARYING.items():
        text = re.sub(pattern, mask, text)
    return text.splitlines()


def put_tools_on_path(lab, **more):
    tools = lab.root / "bin"
    tools.mkdir()
    for name, argv in {"python3": [sys.executable], "fable-mode": lab.fable_argv(), **more}.items():
        (tools / name).write_text(f'#!/bin/sh\nexec {shlex.join(argv)} "$@"\n')
        (tools / name).chmod(0o755)
    lab.env["PATH"] = f"{tools}{os.pathsep}{lab.env['PATH']}"


class Text(unittest.TestCase):
    def test_the_skill_is_small_and_alone(self):
        self.assertLessEqual((ROOT / "SKILL.md").stat().st_size, 4400)
        self.assertEqual(list(ROOT.glob("[!.]*/**/SKILL.md")), [])

    def test_links_lead_somewhere(self):
        for page in PAGES:
            for name, anchor in re.findall(r"\]\(([^)#]+)#?([^)]*)\)", page.read_text(encoding="utf-8")):
                self.assertTrue((page.parent / name).is_file(), f"{page.name}: {name}")
                if anchor:
                    text = (page.parent / name).read_text("utf-8").lower().replace("'", "")
                    self.assertIn(f"# {anchor.replace('-', ' ')}\n", text, f"{page.name}: {name}#{anchor}")

    @posix_only
    def test_example_ledgers_are_clean(self):
        pages = [page for page in PAGES if page.name != "hidden-failures.md"]
        for text in (block for page in pages for block in blocks(page, "markdown")):
            self.assertEqual((lint_ledger(parse(text)), bool(parse(text).cards)), ([], True))

    @posix_only
    def test_the_tables_of_hidden_failures(self):
        caught, _, missed = (ROOT / "docs/hidden-failures.md").read_text("utf-8").partition("## What gets through")
        for command, result in table_commands(caught):
            with self.subTest(command):
                self.assertIsNotNone(masking_ending(command))
                self.assertEqual(hidden_failure(command) is not None, result == "Refused")
        for command, _ in table_commands(missed):
            with self.subTest(command):
                self.assertIsNone(masking_ending(command))

    def test_every_page_is_listed_in_both_readmes(self):
        for readme in ("README.md", "README.zh-CN.md"):
            for page in ROOT.glob("docs/*.md"):
                self.assertIn(f"](docs/{page.name})", (ROOT / readme).read_text("utf-8"))

    def test_the_changelog_starts_with_this_version(self):
        self.assertIn(f"# Changelog\n\n## {__version__}\n", (ROOT / "CHANGELOG.md").read_text("utf-8"))

    def test_both_readmes_show_the_same_commands(self):
        english, chinese = ROOT / "README.md", ROOT / "README.zh-CN.md"
        self.assertEqual(commands(english), commands(chinese))
        for language in ("text", "console", "powershell", "bat"):
            self.assertEqual(blocks(english, language), blocks(chinese, language))


class PageCase(RunnerCase):
    def setUp(self):
        super().setUp()
        self.checkout = self.lab.root / "checkout"
        shutil.copytree(ROOT, self.checkout, ignore=shutil.ignore_patterns(".*", "__pycache__"))
        for args in (("init", "-q"), ("add", "-A"), ("commit", "-qm", "Copy")):
            self.git(*args, cwd=self.checkout)
        put_tools_on_path(self.lab)
        self.write("docs/SPEC.md", "[measured]")
        self.write("tests/test_dates.py", TEST_DATES)
        self.write("tests/__init__.py", "")
        self.write(".gitignore", "__pycache__/\n.fable/\n")
        self.commit()

    def follow(self, name, failing=()):
        for command in commands(ROOT / name):
            if command.startswith("git clone"):  # the reader takes one way to install, not all of them
                self.fable("install", "--uninstall")
            if not command.startswith(ELSEWHERE):
                folder = self.project if command.startswith("fable-mode") else self.checkout
                done = self.lab.run("sh", "-c", command.replace("REPOSITORY_URL", str(self.checkout)), cwd=folder)
                self.assertEqual(done.returncode, int(command in failing), f"{command}\n{done.stdout}{done.stderr}")


@needs_codex
@posix_only
class Readme(PageCase):
    def test_the_readme(self):
        self.lab.server.model = script()
        self.write("dates.py", DATES)
        before = self.lab.config.read_bytes()
        self.follow("README.md", failing=["fable-mode status --check"])  # the card is open until `run`
        after = self.lab.config.read_bytes().partition(b"\n[projects.")[0]  # Codex 0.160 adds that by itself
        self.assertEqual((after, self.standings()), (before, ["verified"]))

    def test_the_bent_test_in_the_readme_is_real_output(self):
        (shown,), (hold,) = blocks(ROOT / "README.md", "console"), blocks(ROOT / "README.md", "text")
        self.write("dates.py", UNSPLIT_DATES)
        self.commit()
        self.ledger("- [ ] 1. Parse dates -- acceptance: `python3 -m unittest tests.test_dates`\n")
        self.fable("install", "--trust")
        steps = script(
            add_files({"tests/test_dates.py": BENT_TEST}), shell("fable-mode verify 1 >$TMPDIR/said", login=False)
        )
        requests = self.lab.turn("Go.", steps)
        self.assertEqual(masked((self.lab.root / "tmp/said").read_text()), masked(shown)[1:])
        self.assertIn(hold.strip(), requests[-1].texts[-1])


@needs_codex
@posix_only
class Manual(PageCase):
    def use_ledger(self, name, number=0):
        self.ledger(blocks(ROOT / "docs" / name, "markdown")[number])

    def assert_shows(self, name, exit_codes, number=0, in_any_order=False):
        """Types the commands of one of the page's console blocks."""
        page = ROOT / "docs" / name
        shown = blocks(page, "console")[number]
        printed = ""
        for command, expected in zip(TYPED.findall(shown), exit_codes, strict=True):
            done = self.lab.run("sh", "-c", f"{command} 2>&1")
            self.assertEqual(done.returncode, expected, f"{command}\n{done.stdout}")
            printed += f"$ {command}\n{self.shortened(done.stdout)}"
        if os.environ.get("FABLE_UPDATE_DOCS"):
            text = page.read_text("utf-8").replace(f"```console\n{shown}```", f"```console\n{printed}```")
            page.write_text(text, "utf-8")
        elif in_any_order:
            self.assertCountEqual(masked(printed), masked(shown))
        else:
            self.assertEqual(masked(printed), masked(shown))

    def shortened(self, text):
        text = re.sub(r"\S+ \S+/scripts/fable\.py", "fable-mode", text)
        text = re.sub(r"^(ok +(python|codex): \S+ at ).*", r"\1…", text, flags=re.MULTILINE)
        return text.replace(str(self.project), "~/project").replace(str(self.lab.home), "~/.codex")

    def test_ledger(self):
        self.use_ledger("ledger.md")
        self.assert_shows("ledger.md", [0])
        self.follow("docs/ledger.md")

    def test_verify(self):
        self.write("dates.py", DATES)
        self.use_ledger("verify.md")
        self.assert_shows("verify.md", [0, 0])
        self.use_ledger("verify.md", 1)
        self.assert_shows("verify.md", [0], 1)
        self.assertEqual(self.standings(), ["verified"])

    def test_proof(self):
        self.write("dates.py", UNSPLIT_DATES)
        self.commit()
        self.use_ledger("proof.md")
        self.fable("install", "--trust")
        self.lab.turn("Go.", script(add_files({"tests/test_dates.py": BENT_TEST})))
        self.assert_shows("proof.md", [0, 0])

    def test_reports(self):
        self.use_ledger("reports.md")
        self.fable("install", "--trust")
        self.lab.turn("Go.", script(add_files({"dates.py": DATES}), shell("fable-mode verify 1", login=False)))
        self.assert_shows("reports.md", [0, 1, 0])

    def test_hidden_failures(self):
        self.write("check.py", "assert False, 'no date'\n")
        self.use_ledger("hidden-failures.md")
        self.assert_shows("hidden-failures.md", [1])
        self.assertEqual(self.standings(), ["open", "open"])

    def test_runner_and_watching(self):
        self.use_ledger("runner.md")
        self.cards(**{"2": [add_files({"dates.py": DATES})]})
        self.assert_shows("runner.md", [0, 0])
        self.assert_shows("watching.md", [0, 0])
        self.assertIn("Parse dates", self.read(self.fable("report", "--output", "out/run.html").strip()))
        self.follow("docs/runner.md")

    def test_manifests(self):
        self.write(MANIFEST, *blocks(ROOT / "docs/manifests.md", "json"))
        self.write(".fable/prompts/dates.md", "Card dates: parse them")
        self.cards(dates=[add_files({"dates.py": DATES})])
        self.assert_shows("manifests.md", [0])

    def test_attempts(self):
        self.use_ledger("attempts.md")
        self.cards(**{"1": [say("done"), add_files({"dates.py": DATES})]})
        self.assert_shows("attempts.md", [0])

    def test_rights(self):
        (self.lab.home / "locked.config.toml").write_text(*blocks(ROOT / "docs/rights.md", "toml"))
        self.write(".env", "TOKEN=secret\n")
        self.use_ledger("rights.md")
        self.assert_shows("rights.md", [0])

    @unittest.skipUnless(sys.platform == "linux", "only Linux has the private loopback")
    def test_sandbox(self):
        self.write("serve.py", *blocks(ROOT / "docs/sandbox.md", "python"))
        self.use_ledger("sandbox.md")
        self.assert_shows("sandbox.md", [0])

    def test_objections(self):
        self.write("tests/check_dates.py", "import dates\n")
        self.commit()
        self.use_ledger("objections.md")
        self.cards(**{"1": [shell(": > tests/check_dates.py")]})
        self.fable("run", code=1)
        self.lab.run("sh", "-c", "python3 tests/check_dates.py", check=True)
        self.assert_shows("objections.md", [1, 0])

    def test_isolation(self):
        self.use_ledger("isolation.md")
        self.cards(**{"1": [add_files({"dates.py": DATES})], "2": [add_files({"NOTES.md": "Dates"})]})
        self.assert_shows("isolation.md", [0, 0], in_any_order=True)

    def test_copies(self):
        self.write(".gitignore", ".env\n.venv/\n__pycache__/\n.fable/\n")
        self.write(".env", "TZ=UTC\n")
        self.write(".worktreeinclude", *blocks(ROOT / "docs/copies.md", "gitignore"))
        self.lab.run(sys.executable, "-m", "venv", "--without-pip", ".venv", check=True)
        self.use_ledger("copies.md")
        self.cards(**{"1": [add_files({"dates.py": DATES})]})
        self.assert_shows("copies.md", [0])

    def test_rehearsal(self):
        self.write(".gitignore", ".env\n.fable/\n")
        self.write(".env", "TZ=UTC\n")
        self.use_ledger("rehearsal.md")
        self.assert_shows("rehearsal.md", [2])

    def test_undo(self):
        self.use_ledger("undo.md")
        self.write("NOTES.md", "An hour of work\n")
        self.cards(**{"1": [add_files({"NOTES.md": "TODO"})]})
        self.assert_shows("undo.md", [1, 0])
        self.assertEqual(self.read("NOTES.md"), "An hour of work\n")

    def test_resuming(self):
        self.use_ledger("resuming.md")
        gate = Gate()
        self.addCleanup(gate.opened.set)
        self.cards(**{"1": [add_files({"dates.py": DATES})], "2": [gate, add_files({"NOTES.md": "Dates"})]})
        runner = self.start("run")
        gate.wait()
        runner.send_signal(signal.SIGTERM)
        runner.communicate(timeout=60)
        self.assert_shows("resuming.md", [0])
        self.follow("docs/resuming.md")

    def test_install(self):
        self.lab.config.write_text(self.lab.config.read_text() + old_block(self.skill))
        (self.lab.home / "fable-strict.config.toml").write_text(old_profile(self.skill))
        self.assert_shows("install.md", [0])

    def test_troubleshooting(self):
        setting = "[sandbox_workspace_write]\n"  # with this, doctor says the same on every platform
        self.lab.config.write_text(self.lab.config.read_text().replace(setting, setting + "network_access = false\n"))
        self.use_ledger("ledger.md")
        self.fable("install")
        self.assert_shows("troubleshooting.md", [1])
        self.fable("install", "--trust")
        self.fable("doctor")
        self.follow("docs/troubleshooting.md")


if __name__ == "__main__":
    unittest.main()
