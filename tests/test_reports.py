"""A round's record, and what `status` and `report` make of it."""

import json
import os
import re
import shlex
import shutil
import unittest
from html.parser import HTMLParser
from unittest import mock

from runner_support import RunnerCase
from support import CODEX, FAIL, LEDGER, PASS, ROOT, HookCase, card, exists, needs_codex, needs_git, posix_only, python

from fable_runner.history.keeping import note
from fable_runner.history.record import Entry, FileList, Kind, Pass, Record, Remark
from fable_runner.history.showing import Shown
from fable_runner.lab.model import shell
from fable_runner.ledger.compare import Breach, Promise, SuiteBreach
from fable_runner.ledger.model import CardKey
from fable_runner.proof.comparison import Conclusion, Finding
from fable_runner.proof.current import current_round
from fable_runner.proof.own_files import MOST_NAMES
from fable_runner.proof.standing import Standing
from fable_runner.text import plain
from fable_runner.views import markdown, report
from fable_runner.views.round_page import round_html

AWKWARD = (
    "a | b \\| c `x` ``y`` <img src=x> <!-- [link](https://example.com) ![i](i.png) www.example.com @octocat fixes #1 "
    "GH-2 a@example.com **bold** _it_ ~~no~~ :smile: $x$ &amp; deadbeef1 [^1]\n# heading \x1b[31m \u202eflip\\"
)
THREE_TESTS = python("print('Ran 3 tests in 0.001s'); print(); print('OK')")


@needs_git
class RoundCase(HookCase):
    def setUp(self):
        super().setUp()
        self.lab.init_git()
        self.write(".gitignore", ".fable/\nignored\n")
        self.commit()
        self.ledger("")

    def verify(self, *ids, code=0):
        return self.fable("verify", *ids, code=code, env=self.lab.env | {"CODEX_SESSION_ID": "one"})

    def markdown(self, *args):
        return self.fable("report", "--markdown", *args)

    def edit(self, old, new):
        self.assertIn(old, self.read())
        self.write(LEDGER, self.read().replace(old, new))

    def finish(self, name):
        """A whole round, under the ledger's earlier ones."""
        self.prompt()
        self.ledger(self.read(), card(name, exists(name)))
        self.write(name, "work\n")
        self.verify(name)
        self.assertNotIn("decision", self.stop())
        self.status()

    def files(self):
        return [each["files"] and each["files"]["names"] for each in self.status()["cards"]]

    def records(self):
        return sorted(self.lab.home.glob("fable-mode/ledgers/*/rounds/*.json"))


class OwnFiles(RoundCase):
    def setUp(self):
        super().setUp()
        self.prompt()
        self.ledger(card(1, exists("one")), card(2, exists("two")))
        self.write("one", "1\n")

    def test_a_card_gets_what_changed_since_the_one_before_and_keeps_it(self):
        self.write("both", "1\n")
        self.write("ignored", "secret\n")
        self.verify("1")
        self.write("two", "2\n")
        self.write("both", "2\n")
        self.verify("2")
        self.write("later", "3\n")
        self.verify()
        self.assertEqual(self.files(), [["both", "one"], ["both", "two"]])

    def test_a_long_list_is_cut_and_the_next_card_does_not_inherit_the_rest(self):
        for number in range(MOST_NAMES + 50):
            self.write(f"many/{number}", "x")
        self.verify("1")
        self.write("two", "2\n")
        self.verify("2")
        first, second = self.files()
        self.assertEqual(len(first), MOST_NAMES)
        self.assertEqual(second, ["two"])
        self.assertIn(" and 121 more", self.markdown())

    @needs_codex
    @posix_only
    def test_the_sandbox_carries_a_doubt_that_no_hook_saw(self):
        def inside(*args):
            argv = [CODEX, "sandbox", "-c", "sandbox_mode=workspace-write", "--", *self.lab.fable_argv(*args)]
            return self.lab.run(*argv, env=self.lab.env | {"CODEX_SESSION_ID": "one"}, check=True).stdout

        self.ledger(card(1, "sh tests/test_one.sh"))
        self.write("tests/test_one.sh", "true\n")
        self.assertIn("DOUBTED", inside("verify", "1"))
        self.write("tests/test_one.sh", "test -f one\n")
        self.write("tests/test_more.sh", "true\n")
        self.assertNotIn("DOUBTED", inside("verify", "1"))
        printed = inside("report", "--markdown")
        self.assertEqual(self.records(), [])
        self.assertIn("Without it: fails, as it should", printed)
        self.assertIn("Files: `one`, `tests/test_more.sh`, `tests/test_one.sh`", printed)
        self.assertIn("**Doubted** 1. Card 1 (its check passes without the work too)", printed)
        self.assertEqual(self.markdown(), printed)


class WithNoHooks(RoundCase):
    def test_a_round_outlives_its_ledger(self):
        self.ledger(f"SUITE: `{PASS}`\n", card(1, THREE_TESTS))
        self.verify("1")
        self.ledger("")
        printed = self.markdown()
        self.assertRegex(printed, r"With the work: passed on \d{4}-\d\d-\d\d \d\d:\d\d UTC, 3 tests")
        self.assertIn("Files: not known", printed)
        self.assertRegex(printed, r"\*\*SUITE\*\* .* passed on")
        self.assertIn("Nothing was waived", printed)
        self.ledger("- [ ] 1. Something else -- acceptance: `true`\n")
        self.assertRegex(self.markdown(), r"(?s)^## Round 2: 1 open.*Nothing was waived")
        self.assertEqual(self.markdown("--round", "1"), printed)
        self.assertIn("1 other round on record", self.fable("status"))
        self.assertRegex(self.fable("report", "--list"), r"(?s)Round 2.*Something else.*Round 1")
        self.assertIn("there is no round 3", self.fable("report", "--round", "3", code=2))

    def test_what_was_undone_is_still_listed(self):
        self.ledger("SUITE: `make all`\n", card(1, "make one"), card(2), card(3), card(4, "make four"))
        self.status()
        set_aside = card(2, mark="~", more=" -- deferred: no time"), card(3, mark="?", more=" -- blocked: which zone?")
        self.ledger("PAUSED: out to lunch\n", card(1, "make less"), *set_aside)
        self.status()
        self.ledger(card(1, "make less"), card(2), card(3))
        self.assertCountEqual(
            self.markdown().partition("For the reviewer\n\n")[2].splitlines(),
            [
                "- **Removed** 4. Card 4 (while it was open), was `make four`",
                "- **Acceptance changed** 1. Card 1, was `make one`, now `make less`",
                "- **Deferred** 2. Card 2 (no time)",
                "- **Blocked** 3. Card 3 (which zone?)",
                "- **Paused** the round (out to lunch)",
                "- **Removed** SUITE, was `make all`",
            ],
        )

    def test_replacing_every_card_hides_nothing(self):
        self.ledger(card(1, "make hard"))
        self.status()
        self.ledger("- [ ] 1. Easy -- acceptance: `true`\n")
        self.assertIn("**Removed** 1. Card 1 (while it was open), was `make hard`", self.markdown())
        self.assertIn("Left unfinished", self.markdown("--round", "1"))

    def test_new_numbers_and_a_ledger_that_was_lost_are_no_removal(self):
        self.ledger(card(1), card(2))
        self.status()
        self.edit("2. Card 2", "7. Card 2")
        self.status()
        (self.project / LEDGER).unlink()
        self.fable("status")
        self.fable("init", "--restore")
        self.assertRegex(self.markdown(), r"(?s)Round 1: 2 open.*Nothing was waived")

    def test_a_breach_that_only_the_turn_saw_is_kept_once(self):
        self.ledger(card(1))
        breach = Breach(Promise(CardKey("2", "Brief"), "make two"), None)
        with mock.patch.dict(os.environ, CODEX_HOME=str(self.lab.home)):
            for _ in range(2):
                note(str(self.project), current_round(str(self.project)), [breach], SuiteBreach("make all", "true"))
        printed = self.markdown()
        self.assertEqual(printed.count("**Removed** 2. Brief"), 1)
        self.assertIn("SUITE, was `make all`, now `true`", printed)

    def test_callers_at_one_time_make_one_record(self):
        self.ledger(card(1))
        for process in [self.start("status") for _ in range(4)]:
            process.communicate(timeout=60)
        self.assertEqual([path.name for path in self.records()], ["1.json"])

    def test_a_damaged_or_newer_record_is_left_alone(self):
        self.ledger(card(1))
        self.status()
        for text, complaint in (("{", "is damaged"), ('{"version": 99}', "newer fable-mode")):
            self.records()[0].write_text(text)
            self.assertIn("Round 2: 1 open", self.markdown())
            self.assertIn(complaint, self.fable("report", "--round", "1", code=2))

    def test_the_page_needs_no_run_but_needs_a_round(self):
        self.assertIn("nothing to report", self.fable("report", code=2))
        self.ledger(card(1))
        self.assertIn("1. Card 1", self.read(self.fable("report").strip()))
        self.assertIn("1. Card 1", self.read(self.fable("report", "--markdown", "-o", "out/body.md").strip()))


class Finished(RoundCase):
    def test_later_edits_and_rounds_take_nothing_from_it(self):
        self.finish("a")
        before = self.markdown()
        self.assertIn("Proved on", before)
        self.write("a", "edited\n")
        printed = self.fable("status")
        self.assertRegex(printed, r"proved on \d{4}-.*, and files have changed since")
        self.assertNotIn("stale", printed)
        self.assertIn("Files have changed since", self.markdown())
        self.finish("b")
        printed = self.fable("status")
        self.assertIn("Finished in earlier rounds: 1 card (a)", printed)
        self.assertNotIn("Card a", printed + self.markdown())
        self.assertEqual([each["in_round"] for each in self.status()["cards"]], [False, True])
        self.assertEqual(self.markdown("--round", "1"), before)

    def test_a_new_card_with_the_same_words_does_not_get_its_comparison(self):
        self.finish("a")
        self.commit()
        self.prompt()
        self.ledger(card("a", exists("a")))
        self.command()
        self.assertIn("DOUBTED card a", self.verify("a"))

    def test_nor_does_a_hand_tick_get_its_proof(self):
        self.finish("a")
        self.commit()
        self.prompt()
        self.ledger(card("a", exists("a"), "x").replace("Card a", "Card b"))
        self.fable("status", "--check", code=1)
        self.assertIn("Round 2: 1 stale", self.fable("report", "--list"))
        self.assertIn("DOUBTED card a", self.verify())

    def test_checking_it_again_makes_no_new_round(self):
        self.finish("a")
        self.write("a", "edited\n")
        self.edit("Card a", "Card a.")
        self.verify()
        self.prompt()
        self.assertIn("Round 1: 1 verified", self.markdown())
        self.assertEqual(len(self.records()), 1)

    def test_rounds_of_two_branches_stay_apart(self):
        self.git("checkout", "-qb", "first")
        self.prompt()
        self.ledger(card("waits", FAIL))
        self.write("half", "done\n")
        self.commit()
        self.prompt()
        self.status()
        self.git("checkout", "-qb", "second", "HEAD~")
        self.assertIn("Waiting on branch first: card waits.", self.fable("status"))
        self.assertIn("Waiting on branch first", self.fable("status", "--check", code=1))
        self.finish("b")
        self.fable("status", "--check")
        self.commit()
        self.assertNotIn("waits", self.markdown())
        self.git("checkout", "-q", "first")
        self.assertRegex(self.markdown(), r"(?s)Round 1: 1 open.*Nothing was waived")
        self.assertEqual(len(self.records()), 2)


@needs_codex
@posix_only
class AfterARun(RunnerCase):
    def test_each_card_has_its_workers_files(self):
        self.ledger(card("a", exists("a")), card("b", exists("b")))
        self.cards(a=[shell("touch a")], b=[shell("touch b")])
        self.fable("run", "--isolate")
        printed = self.fable("report", "--markdown")
        self.assertEqual(re.findall("Files: (.*)", printed), ["`a`", "`b`"])
        self.assertRegex(printed, r"Run `[\d-]+`: 2 completed")
        self.assertRegex(self.read(self.fable("report").strip()), r"(?s)Round 1: 2 verified.*Timeline")


class Check(RoundCase):
    def assert_fails(self, why):
        printed = self.fable("status", "--check", code=1)
        self.assertIn(why, printed)
        self.assertEqual(len(printed.splitlines()), 1)

    def test_each_reason(self):
        self.assert_fails("there is no round")
        self.prompt()
        self.ledger("PAUSED: out to lunch\n", card(1))
        self.assert_fails("open: card 1")
        self.ledger(card(1, mark="?", more=" -- blocked: which zone?"))
        self.assert_fails("blocked: card 1")
        self.assertIn("Round: waiting; 1 blocked", self.fable("status"))
        self.ledger("")
        self.assert_fails("removed unfinished: card 1")
        self.ledger(card(1))
        self.verify("1")
        self.assert_fails("doubted: card 1")
        self.edit("Card 1", "Card 1 -- waiver: only a refactor")
        self.assertEqual(json.loads(self.fable("status", "--check", "--json"))["ok"], True)
        self.assertIn("**Waived** 1. Card 1 (only a refactor)", self.markdown())
        self.write("later", "edit\n")
        self.assert_fails("have not passed on the current files")

    def test_a_doubt_is_not_called_proved_and_outlasts_the_next_round(self):
        self.prompt()
        self.ledger(card(1))
        self.verify("1")
        while "decision" in self.stop():
            pass
        self.assertIn("Ended with a doubt", self.markdown())
        self.assertIn("ended with a doubt", self.fable("status"))
        self.finish("b")
        self.assert_fails("doubted: card 1")
        self.edit("Card 1", "Card 1 -- waiver: only a refactor")
        self.fable("status", "--check")

    def test_a_round_with_no_check_is_not_called_proved(self):
        self.prompt()
        self.ledger(card(1, mark="~", more=" -- deferred: needs a server"))
        self.stop()
        self.assertIn("with no check run", self.markdown())

    def test_no_ledger_proves_nothing(self):
        shutil.rmtree(self.project / ".fable")
        self.assert_fails("not armed")
        self.ledger(card(1))
        self.status()
        shutil.rmtree(self.project / ".fable")
        self.assert_fails("is gone")

    @posix_only
    def test_the_pre_push_hook_of_the_manual(self):
        [script] = re.findall(r"```bash\n(.*?)```", (ROOT / "docs/reports.md").read_text("utf-8"), re.DOTALL)
        self.write(".git/hooks/pre-push", script.replace("fable-mode", shlex.join(self.lab.fable_argv())))
        (self.project / ".git/hooks/pre-push").chmod(0o755)
        remote, linked = self.lab.root / "remote.git", self.lab.root / "linked"
        self.git("init", "-q", "--bare", str(remote))
        self.git("worktree", "add", "-q", str(linked))
        for folder in (self.project, linked):  # Git sets GIT_DIR for a linked worktree's hooks
            push = ("git", "push", str(remote), "HEAD")
            (folder / ".fable").mkdir(exist_ok=True)
            (folder / LEDGER).write_text(card(1, exists("work")))
            (folder / "work").write_text("done\n")
            refused = self.lab.run(*push, cwd=folder)
            self.assertEqual(refused.returncode, 1)
            self.assertIn("open: card 1", refused.stdout)
            self.fable("verify", "1", cwd=folder)
            self.git("add", "-A", cwd=folder)
            self.git("commit", "-qm", "Work", cwd=folder)
            self.assertIn("proved on the current files", self.lab.run(*push, cwd=folder, check=True).stdout)


def sample(text, cards=1):
    key = CardKey("1", text)
    passed = Pass("2027-01-04T16:45:00Z", 3)
    conclusion = Conclusion(Finding.BREAKS_EARLIER, paths=(text,))
    checked = Entry("1", key, Standing.WAIVED, text, "", "", passed, conclusion, FileList((text,) * 100, 50_000))
    entries = (checked, Entry("2", key, Standing.SELF_REPORTED, None, text, text)) * cards
    remarks = tuple(Remark(kind, key, text, text, text) for kind in Kind) * cards
    return Shown(Record(1, 0, entries=entries, suite=text, remarks=remarks))


class Text(unittest.TestCase):
    def test_markdown_has_nothing_meaningful_outside_code(self):
        printed = markdown.render(sample(AWKWARD), None)
        self.assertTrue(printed.replace("\n", "").isprintable())
        prose = re.sub(r"(?<!`)(`+)(?!`).*?(?<!`)\1(?!`)", "", printed)
        prose = re.sub(r"(?m)^#+ |^- \*\*[\w -]+\*\*|^\*\*SUITE\*\*", "", prose)
        self.assertNotRegex(prose, r"[\\`*_~\[\]<>&|#@$]|www|GH-|deadbeef|:smile:")

    def test_text_with_joiners_and_new_emoji_stays_text(self):
        scotland = "\U0001f3f4\U000e0067\U000e0062\U000e0073\U000e0063\U000e0074\U000e007f"
        emoji = ("👩\u200d💻", "❤\ufe0f\u200d🔥", "\U0001fa77", scotland)
        for text in (*emoji, "می\u200cخواهم", "PDF\u200cها", "क्\u200dष", "അവന്\u200d", "ภาษา\u200bไทย"):
            with self.subTest(text):
                self.assertEqual(plain(text), text)
                for printed in (markdown.render(sample(text), None), round_html(sample(text))):
                    self.assertIn(text, printed)
                    self.assertNotIn("?", printed)

    def test_what_could_hide_or_reorder_text_does_not(self):
        for text, shown in (
            ("r\u200dm", "r?m"),
            ("a\u200c\u200db", "a??b"),
            ("é\u202eé\u2066é\u200fé\x1bé\x9b", "é?é?é?é?é?"),
            ("\U0001f3f4" + "\U000e0061" * 9 + "\U000e007f", "\U0001f3f4" + "?" * 10),
            ("é\U000e0061\ud800", "é??"),
        ):
            with self.subTest(ascii(text)):
                self.assertEqual(plain(text), shown)

    def test_markdown_fits_a_pull_request(self):
        printed = markdown.render(sample("等待 " * 2000, cards=500), None)
        self.assertLess(len(printed.encode()), 65_536)
        self.assertEqual(printed.count("more, which the HTML report has"), 2)

    def test_the_page_has_only_our_tags(self):
        def tags(text):
            found, parser = [], HTMLParser()
            parser.handle_starttag = lambda tag, _attributes: found.append(tag)
            parser.feed(report.render(sample(text), None))
            return found

        self.assertEqual(tags(AWKWARD), tags("plain"))


if __name__ == "__main__":
    unittest.main()
