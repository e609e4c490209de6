"""Ledgers in the habits of other tools, and ordinary prose that only resembles them. Model-labelled."""

import json
import re
import time
import unittest
from functools import partial
from unittest import mock

from support import ROOT, HookCase

from fable_runner.ledger.compare import Successors
from fable_runner.ledger.edit import with_marks
from fable_runner.ledger.lint import lint_ledger
from fable_runner.ledger.parse import parse
from fable_runner.run import version_1
from fable_runner.run.schema import decode_plan
from fable_runner.system.memory import Memory

CHECK = " -- acceptance: `make check`"
OPEN = f"- [ ] 1. Parse dates{CHECK}\n"
TICKED = "- [x] 1. Build it -- evidence: saw 4 green\n"


def messages(text):
    return [f"{problem.line}: {problem.message}" for problem in parse(text).problems]


class Legends(unittest.TestCase):
    def test_a_legend_sets_nothing_and_is_no_card(self):
        for line in [
            "- `PAUSED: <why>` stops the holding",
            "`PAUSED: some reason` sets the round aside",
            '"PAUSED: lunch" is how to take a break',
            "* `PAUSED: a reason` - the round is set aside",
            "- `PAUSED`: the round is set aside",
            "- `PAUSED:` followed by a reason",
            "PAUSED: <reason> sets the round aside",
            "PAUSED: [reason] - set aside",
            "**PAUSED: why** sets the round aside",
            "- **PAUSED**: turns the guards off",
            "PAUSED = disables all hooks",
            "PAUSED: some reason - turns the guards off",
            "`PAUSED: 原因` 会关闭钩子",
            "- `ROUTING: frugal` uses the cheapest model",
            "- ROUTING: quality, balanced (default) or frugal",
            "TIER: <throughput|conservative>",
            "- **[P]**: can run side by side",
            "- [P] tasks = different files",
            "- [ ] = open",
            "- [x] means done",
        ]:
            with self.subTest(line):
                ledger = parse(f"{line}\n\n{OPEN}")
                self.assertIsNone(ledger.paused)
                self.assertEqual((ledger.routing, ledger.tier), ("balanced", "conservative"))
                self.assertEqual(len(ledger.cards), 1)
                self.assertEqual(ledger.problems, ())

    def test_a_real_pause_still_pauses(self):
        for line in [
            "`PAUSED: lunch`",
            "`PAUSED: lunch` (Ann asked)",
            "- PAUSED: waiting for `v2` to ship",
            "PAUSED: Ann asked to turn the guards off",
            "PAUSED: Ann disables hooks while she debugs",
            "PAUSED: 用户要求关闭钩子",
            "PAUSED: why the build fails is unknown",
            'PAUSED: Ann said "stop" for today',
        ]:
            with self.subTest(line):
                self.assertTrue(parse(line).paused)


class Ids(unittest.TestCase):
    def test_ids_with_no_punctuation(self):
        keys = {
            "T010 [P] Add it": ("T010", "[P] Add it"),
            "T100 add it": ("T100", "add it"),
            "**T7** Add it": ("T7", "Add it"),
            "[T010] Add it": ("T010", "Add it"),
            "T010 - Add it": ("T010", "Add it"),
            "T010a 添加": ("T010a", "添加"),
            "TASK-12 add it": ("TASK-12", "add it"),
            "FR-001 add it": ("FR-001", "add it"),
            "W1 Add it": ("W1", "Add it"),
            "2.1a add it": ("2.1a", "add it"),
            "2b Add it": ("2b", "Add it"),
        }
        for heading, key in keys.items():
            with self.subTest(heading):
                self.assertEqual(parse(f"- [ ] {heading}{CHECK}").cards[0].key, key)

    def test_a_first_word_that_is_no_id(self):
        titles = ["S3 Uploads", "UTF-8 Names", "E501 fixes", "2.5x faster", "1.5s Timeout", "3d View", "[US1] Add it"]
        for title in titles:
            with self.subTest(title):
                self.assertEqual(parse(f"- [ ] {title}").cards[0].key, ("", title))

    def test_a_shared_tag_is_no_repeated_id(self):
        ledger = parse("- [ ] P1 Fix login\n- [ ] P1 Fix logout\n")
        self.assertEqual([card.id for card in ledger.cards], ["1", "2"])
        self.assertEqual(ledger.problems, ())

    def test_a_repeated_code_is_reported(self):
        self.assertRegex(*messages("- [ ] T010 A\n- [ ] T010 B\n"), "2: card T010 has the same id")


class Order(unittest.TestCase):
    def last_card(self, text):
        ledger = parse(f"- [ ] 1. A\n- [ ] 2. B\n- [ ] 3. C\n- [ ] api. D\n- [ ] T010 E\n- [ ] 9. F{text}\n")
        self.assertEqual(ledger.problems, ())
        return ledger.cards[-1]

    def test_other_words_for_after(self):
        words = ["depends_on", "depends-on", "dependsOn", "Depends", "**Dependencies**", "deps", "needs", "requires"]
        for word in [*words, "blocked by", "blocked_by", "prerequisites", "waits for", "前置"]:
            for text in (f"{CHECK} -- {word}: 1, 2", f" -- {word}: 1 and 2{CHECK}", f"{CHECK}\n  - {word}: [1, 2]"):
                with self.subTest(text):
                    card = self.last_card(text)
                    self.assertEqual(card.after, ("1", "2"))
                    self.assertEqual(card.title, "F")
                    self.assertEqual(card.acceptance, "`make check`")

    def test_lists_and_asides(self):
        orders = {
            " (depends on T010)": ("T010",),
            " (after 1, 2) at last": ("1", "2"),
            " (needs: #2)": ("2",),
            " -- needs: api": ("api",),
            " -- needs: `1` (for the schema)": ("1",),
            " -- after: 1-3": ("1", "2", "3"),
            " -- after: 1 -- needs: 2": ("1", "2"),
            " -- needs: 7": ("7",),
            "\n  Depends on cards 1 and 2.": ("1", "2"),
        }
        for text, after in orders.items():
            with self.subTest(text):
                self.assertEqual(self.last_card(text).after, after)

    def test_prose_gives_no_order(self):
        for text in [
            " -- needs: 2 reviewers",
            " -- requires: Python 3.11",
            " -- requires: 3.11",
            " -- dependencies: h11, six",
            " -- needs: none",
            " -- blocked by: the vendor",
            " fails after 3",
            " (after 3 retries)",
            " no longer depends on 1",
            " -- acceptance: `run -- needs: 1`",
        ]:
            with self.subTest(text):
                self.assertEqual(self.last_card(text).after, ())

    def test_prose_stays_in_the_title(self):
        self.assertEqual(self.last_card(", needs: a key").title, "F, needs: a key")


class DroppedWork(unittest.TestCase):
    def test_a_check_under_another_name_is_reported_with_its_command(self):
        commands = {
            "  CHECK: node check.mjs": "node check.mjs",
            "  - Verify: npm test": "npm test",
            "  - **Command:** `rspec spec/a`": "rspec spec/a",
            "  Done when: `pytest` passes": "pytest",
            "  验证：`make check`": "make check",
            "Run: ./check.sh": "./check.sh",
            "\nRun: `make check`\nExpected: PASS": "make check",
            "\n```\ncode\n```\n\n**Run:** `go test ./...`": "go test ./...",
        }
        for text, command in commands.items():
            with self.subTest(text):
                [problem] = parse(TICKED + text).problems
                self.assertIn(f"`{command}`", problem.message)
                self.assertTrue(problem.hides_work)

    def test_a_card_with_no_box_is_reported(self):
        for text in [
            "- W1 / in progress: make it. Acceptance: the type check passes.",
            "- W1 (todo): make it",
            "1. Make it -- acceptance: `make check`",
            "* 修复登录 —— 验收：能登录",
            "## Card 1: Make it\n\nAcceptance: it builds",
            "| Id | Task | Status | Acceptance |\n|-|-|-|-|\n| 1 | Make it | todo | it builds |",
        ]:
            with self.subTest(text):
                self.assertRegex(*messages(text), "^1: this looks like")

    def test_a_card_with_no_box_does_not_join_the_one_above(self):
        self.assertEqual(parse(f"{OPEN}- 2. Next -- acceptance: `x`\n").cards[0].command, "make check")

    def test_lines_below_a_misplaced_box_do_not_join_the_card_above(self):
        for below in ("evidence: saw 4 green", "  evidence: saw 4 green", "more\nacceptance: `x`", "after: 3"):
            with self.subTest(below):
                self.assertEqual(parse(f"{OPEN}a. [ ] Title\n{below}\n").cards, parse(OPEN).cards)

    def test_a_misplaced_box_under_a_card_is_reported(self):
        self.assertRegex(*messages(f"{OPEN}  a. [ ] Step\n"), "2: this looks like a card")

    def test_ordinary_prose_is_no_problem(self):
        for text in [
            "- [x] 1. Verify: `--fast` skips the cache -- evidence: 2 s, not 9",
            "- [x] 1. Check: `config.py` has the flag -- evidence: line 4",
            "- [x] 1. Test: python packaging -- evidence: 2 wheels",
            f"{TICKED}  Test: make it fail\n  Check: git status is clean\n  Verify: `debug` is off",
            f"{TICKED}  - Test: `tests/test_a.py`\n  Run: 3 of 5\n  Check: README.md -- twice",
            f"{TICKED}\n## Setup\n\nRun: `npm install`",
            f"{TICKED}\n---\nRun: `npm install`",
            f"{TICKED}\nRun: `fable-mode status`",
            f"{OPEN}\nRun: `npm start`",
            f"Run: `npm install`\n\n{TICKED}",
            f"- Format: title -- acceptance: a command\n- Acceptance: all cards pass\n\n{OPEN}",
            f"## 1. Dates\nAcceptance: they parse\n\n{OPEN}",
            "# Ledger\n\nAcceptance: every card has one.\n- 2.1 open questions remain\n- W1 (done): made it",
        ]:
            with self.subTest(text):
                self.assertEqual(messages(text), [])


class Evidence(unittest.TestCase):
    def evidence(self, text):
        return parse(f"- [x] a -- evidence: {text}").cards[0].evidence

    def test_a_promise_is_no_evidence(self):
        promises = [
            "pending first build",
            "Pending: CI",
            "(pending review)",
            "pending until it is merged",
            "CI pending",
        ]
        for text in [*promises, "review is pending", "awaiting CI", "to be added", "will run later", "待验证", "WIP 2"]:
            with self.subTest(text):
                self.assertEqual(self.evidence(text), "")

    def test_an_observation_may_start_as_a_promise_does(self):
        for text in (
            "Will reviewed the page",
            "waiting for the lock fell from 3 s to 0",
            "Unverified users get 403",
            "In progress tab has 3 rows",
            "zero jobs pending",
            "等待时间从 5s 降到 1s",
            "尚未发现错误，跑了 3 次",
        ):
            with self.subTest(text):
                self.assertEqual(self.evidence(text), text)

    def test_an_observation_of_pending_things_is_evidence(self):
        for text in ["pending jobs fell to 0", "pending_count 0", "no jobs pending", "page shows pending", "wipes 4"]:
            with self.subTest(text):
                self.assertEqual(self.evidence(text), text)


class OddText(unittest.TestCase):
    def test_any_blank_between_backticks(self):
        for blank in "\f\v\x1c\x85\u2028":
            for text in ("acceptance: `_`", "acceptance: `_` and `x`", "check: `_`", "acceptance `_`", "check: _"):
                with self.subTest(blank=blank, text=text):
                    self.assertEqual(len(parse("- [ ] a -- " + text.replace("_", blank)).cards), 1)

    def assert_reads_as_clean(self, disguise):
        lines = [
            *("SUITE: `make test`", "ROUTING: frugal", "- [ ] 1. Parse dates" + CHECK, "- [ ] 2. Notes"),
            *("  acceptance: `make notes`", "  - [~] 3. Dark mode -- deferred: next round", "```", "- [ ] No", "```"),
            "4. [x] Build it -- evidence: saw 4 green",
        ]

        def reading(text):
            ledger = parse(text)
            cards = [card._replace(columns=None, details=()) for card in ledger.cards]
            return ledger._replace(text="", cards=cards)

        self.assertEqual(reading("\n".join(map(disguise, lines))), reading("\n".join(lines)))

    def test_colour_codes(self):
        for start, end in (
            ("\x1b[32m", "\x1b[0m"),
            ("\x1b[38:5:2m\x1b[K", "\x1b(B\x1b[m"),
            ("\x1b]8;;file:///a\x1b\\", "\x1b]8;;\x07"),
        ):
            for piece in (".+", r"`.+`|[^ :]+|:"):
                with self.subTest(start=start, piece=piece):
                    pattern, coloured = re.compile(piece), start.replace("\\", "\\\\") + r"\g<0>" + end
                    self.assert_reads_as_clean(partial(pattern.sub, coloured))

    def test_invisible_characters_around_a_line_and_its_box(self):
        for unseen in "\u200e\u200f\u200c\u200d\u202a\u2066\xad\f\x07\ufe0f\u3164\u2800\U000e0001":
            for place in ("^", r"(?=\[)", r"(?<=\] )", r"(?<=^  )", "(?<=`)$"):
                with self.subTest(unseen=ascii(unseen), place=place):
                    self.assert_reads_as_clean(partial(re.sub, place, unseen))

    def test_any_kind_of_space_may_indent(self):
        for space in "\u1680\u2000\u2007\u200a\u205f":
            with self.subTest(ascii(space)):
                self.assertEqual(len(parse(space + OPEN).cards), 1)

    def test_a_title_keeps_its_joiners(self):
        for title in ("👩\u200d💻 Pair", "Fix ❤\ufe0f", "1\ufe0f\u20e3 First", "അവന്\u200d"):
            self.assertEqual(parse(f"- [ ] 1. {title}").cards[0].title, title)

    def test_a_tick_keeps_the_colour_codes(self):
        ledger = parse(f"\x1b[32m{OPEN.strip()}\x1b[0m\n")
        ticked = with_marks(ledger, ledger.cards, [], "2027-01-01T00:00:00Z")
        self.assertRegex(ticked, r"\A\x1b\[32m- \[x\] 1.*evidence.*\x1b\[0m\n\Z")
        self.assertEqual(with_marks(parse(ticked), [], parse(ticked).cards, ""), ledger.text)

    def test_a_colour_code_in_a_command_is_kept_and_named(self):
        ledger = parse("- [ ] 1. A -- acceptance: `grep '\x1b[31m' out`")
        self.assertEqual(ledger.cards[0].command, "grep '\x1b[31m' out")
        self.assertIn("colour code", lint_ledger(ledger)[0])

    def test_no_break_spaces(self):
        text = "- [x] 1. A -- evidence: not yet\n- [ ] 2. B -- depends on: 1\n- [ ] 3. C (blocked by 2)\n"
        first, second, third = parse(text.replace(" ", "\xa0")).cards
        self.assertEqual(first.evidence, "")
        self.assertEqual(second.after, ("1",))
        self.assertEqual(third.after, ("2",))

    def test_long_lines_take_linear_time(self):
        units = ["<!-- -->", "needs: 1, ", "(after ", "1 ", "check: ", "`a` ", " ", "-", "a-", "pending "]
        units += ["\x1b[1", "\x1b]", "\x1b[m", "\u200e"]
        for start in (" " * 100_000, "- [ ] a -- needs: ", "- [x] a -- evidence: ", "- ", "`PAUSED: ", "PAUSED: <a>"):
            for unit in units:
                with self.subTest(start=start[:20], unit=unit):
                    started = time.process_time()
                    parse(start + unit * (50_000 // len(unit)) + "!")
                    self.assertLess(time.process_time() - started, 2)


# Each heading, with the id and the title that version 1 stored for it.
OLD_KEYS = {
    "T010 [P] Add it": ("", "T010 [P] Add it"),
    "T011 - Wire it (depends on T010)": ("", "T011 - Wire it (depends on T010)"),
    "2.1a Inserted": ("", "2.1a Inserted"),
    "W1 Make it": ("", "W1 Make it"),
    "T012": ("", "T012"),
    "3. Last -- needs: T010": ("3", "Last -- needs: T010"),
}


class SealedByVersionOne(HookCase):
    def setUp(self):
        super().setUp()
        self.ledger(*(f"- [x] {heading} -- acceptance: `exit 0`\n" for heading in OLD_KEYS))
        self.fable("verify")
        cards = zip(parse(self.read()).cards, OLD_KEYS.values(), strict=True)
        with mock.patch.dict("os.environ", CODEX_HOME=str(self.lab.home)):
            Memory(str(self.project)).save("seal", {(*key, card.command): None for card, key in cards})
        self.write("later", "edit")

    def test_the_round_stays_finished(self):
        self.assertIn("round is finished", self.fable("status"))
        self.assertIn("is finished", self.context("session_start"))
        self.prompt()
        self.write("later", "another edit")
        self.assertNotIn("decision", self.stop())

    def test_a_title_may_still_be_mended(self):
        self.ledger(self.read().replace("Inserted", "Inserted!"))
        self.assertIn("is finished", self.context("session_start"))


class RunOfVersionOne(unittest.TestCase):
    def test_its_tasks_and_ticks_find_their_cards(self):
        cards = parse("".join(f"- [ ] {heading}{CHECK}\n" for heading in OLD_KEYS)).cards
        stored = json.loads(next((ROOT / "tests/stored/v1/fable/runs").glob("*/plan.json")).read_text())
        for card, (own_id, title) in zip(cards, OLD_KEYS.values(), strict=True):
            name = own_id or title
            task = stored["tasks"][0] | {"title": title, "card_key": name, "card_command": card.command}
            plan = decode_plan(version_1.migrate_plan(stored | {"tasks": [task], "ticked": [[name, card.command]]}))
            for promise in (plan.tasks[0].card, *plan.ticked):
                with self.subTest(promise):
                    self.assertEqual(Successors([promise], cards).find_intact(promise), card)
