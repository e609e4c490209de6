"""Follows the tutorial in the real Codex. With FABLE_UPDATE_DOCS=1, it writes the output into the pages."""

import os
import re
import unittest

from support import CODEX, LEDGER, ROOT, needs_codex, needs_git, posix_only
from test_docs import TYPED, blocks, masked, put_tools_on_path

from fable_runner.lab.model import add_files, say, script, shell
from fable_runner.lab.scratch import Scratch
from fable_runner.lab.thread import Thread

WITH_HOURS = """\
import re

UNITS = {"s": 1, "m": 60, "h": 3600}

def seconds(text):
    parts = [part for part in re.split("(?<=[hms])", text) if part]
    return sum(int(part[:-1]) * UNITS[part[-1]] for part in parts)
"""
WITH_ERRORS = WITH_HOURS.replace(
    "    parts =",
    """\
    if not re.fullmatch("([0-9]+[hms])+", text):
        raise ValueError(f"not a duration: {text!r}")
    parts =""",
)
HEADER = "import unittest\nfrom duration import seconds\n\nclass Seconds(unittest.TestCase):\n"
TEST_HOURS = HEADER + "    def test_hours(self):\n        self.assertEqual(seconds('1h30m'), 5400)\n"


def rejects(**inputs):
    test = "    def test_{}(self):\n        self.assertRaises(ValueError, seconds, {!r})\n"
    return HEADER + "\n".join(test.format(name, text) for name, text in inputs.items())


def verify(card, log):
    return shell(f"fable-mode verify {card} >$TMPDIR/{log} 2>&1", login=False)


@needs_codex
@needs_git
@posix_only
class Tutorial(unittest.TestCase):
    maxDiff = None

    def setUp(self):
        self.lab = self.enterContext(Scratch(CODEX))
        self.lab.init_git()
        put_tools_on_path(self.lab, gh=["sh", "-c", 'cat >"$HOME/description"'])
        self.lab.fable("install", "--trust", check=True)

    def test_in_english(self):
        self.follow(ROOT / "docs/tutorial.md", "Do card 1 only")

    def test_in_chinese(self):
        self.follow(ROOT / "docs/tutorial.zh-CN.md", "只做第 1 张卡")

    def follow(self, page, words):
        make_project, open_pull_request = blocks(page, "sh")
        request, _, go_on, _ = blocks(page, "text")
        (ledger,) = blocks(page, "markdown")
        self.type(make_project)
        self.lab.server.model = script(
            add_files({LEDGER: ledger}),
            add_files({"duration.py": WITH_HOURS, "test_hours.py": TEST_HOURS}),
            verify(1, "first"),
            say(f'WAITING: "{words}"'),
            add_files({"duration.py": WITH_ERRORS, "test_errors.py": rejects(word="soon")}),
            verify(2, "doubted"),
            add_files({"test_errors.py": rejects(word="soon", unit="5x", empty="")}),
            verify(2, "last"),
        )
        with Thread(self.lab) as thread:
            thread.prompt(request.strip())
            thread.prompt(go_on.strip())
        self.assertEqual(len(self.lab.server.requests), 9, "the page shows no hold")

        waiting, closing = thread.notices
        self.assert_shows(page, "text", [request, f"{waiting}\n", go_on, f"{closing}\n"])
        verified = [self.verified(1, "first"), self.verified(2, "doubted"), self.verified(2, "last")]
        typed = [self.transcript(block) for block in blocks(page, "console")[len(verified) :]]
        self.assert_shows(page, "console", verified + typed)

        self.type("git init -q --bare ../origin.git; git remote add origin ../origin.git")
        self.type(open_pull_request)
        self.assertEqual((self.lab.root / "description").read_text("utf-8"), typed[-1].partition("\n")[2])
        self.assertNotIn(".fable", self.type("git ls-tree origin/hours"))

        self.type("echo >> duration.py")
        self.assertEqual(self.lab.fable("status", "--check").returncode, 1)
        self.type("fable-mode verify; fable-mode status --check")

    def type(self, commands):
        done = self.lab.run("sh", "-ec", f"exec 2>&1\n{commands}")
        self.assertEqual(done.returncode, 0, f"{commands}\n{done.stdout}")
        return done.stdout

    def transcript(self, block):
        return "".join(f"$ {command}\n{self.type(command)}" for command in TYPED.findall(block))

    def verified(self, card, log):
        return f"$ fable-mode verify {card}\n" + (self.lab.root / "tmp" / log).read_text("utf-8")

    def assert_shows(self, page, language, printed):
        if os.environ.get("FABLE_UPDATE_DOCS"):
            remaining = iter(printed)
            pattern = re.compile(rf"(?<=^```{language}\n).*?(?=^```)", re.DOTALL | re.MULTILINE)
            page.write_text(pattern.sub(lambda _: next(remaining), page.read_text("utf-8")), "utf-8")
        for real, shown in zip(printed, blocks(page, language), strict=True):
            self.assertEqual(masked(real), masked(shown))


if __name__ == "__main__":
    unittest.main()
