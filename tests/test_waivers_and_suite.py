"""Reading waivers and the SUITE line, and writing a model's words on a card."""

import unittest

import support  # noqa: F401

from fable_runner.ledger.edit import with_marks, with_question, with_waiver
from fable_runner.ledger.lint import lint_ledger
from fable_runner.ledger.model import Mark
from fable_runner.ledger.parse import parse

CARD = "- [ ] 1. Split it -- acceptance: `make check`"
WHY = "a pure refactor"
TIME = "2027-01-01T00:00:00Z"


def first_card(text):
    return parse(text).cards[0]


def edited(edit, text, words):
    ledger = parse(text)
    return parse(edit(ledger, ledger.cards[0], words))


class ReadingWaivers(unittest.TestCase):
    def test_as_people_type_them(self):
        for more in (
            *(" -- waiver: {}", " -- waived: {}", " — **Waiver:** {}", " - waiver: {}", " | waiver: {}"),
            *(" -- 豁免：{}", "，豁免：{}", "; waiver: {}", " -- waiver: {} -- role: worker"),
            *("\n  waiver: {}", "\r\n  - **Waiver**: {}\r\n", "\n\t-- waiver: {}", "\n  waiver:\n    {}"),
        ):
            with self.subTest(more):
                ledger = parse(CARD + more.format(WHY))
                self.assertEqual(ledger.cards[0].waiver, WHY)
                self.assertEqual(ledger.cards[0].command, "make check")
                self.assertEqual(ledger.problems, ())

    def test_one_that_says_nothing_is_a_problem(self):
        for why in ("", "why", "<reason>", "TODO", "...", "yes", "n/a"):
            with self.subTest(why):
                ledger = parse(f"{CARD} -- waiver: {why}")
                self.assertEqual(ledger.cards[0].waiver, "")
                self.assertIn("has a waiver with no reason", lint_ledger(ledger)[0])

    def test_the_word_in_a_title_stays_there(self):
        for title in (
            "Waiver: add the form",
            "Fees (waived: 2)",
            "Fee-waiver: form",
            "学费 豁免：表单",
            "`A` waiver: b",
        ):
            with self.subTest(title):
                card = first_card(CARD.replace("Split it", title))
                self.assertEqual(card.title, title)
                self.assertEqual(card.waiver, "")

    def test_the_word_in_evidence_stays_there(self):
        evidence = "the page lists paid: 3, waived: 2"
        self.assertEqual(first_card(f"- [x] 1. Fees -- evidence: {evidence}").evidence, evidence)


class ReadingTheSuite(unittest.TestCase):
    def test_as_people_type_it(self):
        for line in (
            *("SUITE: {}", "**SUITE:** {}", "**SUITE**: {}", "- SUITE: {}", "SUITE：{}", "SUITE: {}\r", "Suite: {}"),
            *("SUITE = {}", "SUITE {}", "\ufeffSUITE:\xa0{}", "> SUITE: {}", "## SUITE: {}", "TEST SUITE: {}"),
            *("SUITE: {} (runs `pytest -q`)", "SUITE: {} must pass", "SUITE: {} <!-- all -->", "SUITE (full): {}"),
            *("SUITE: {0}\nSUITE: {0}", "SUITE: **{}**", "SUITE: run {}."),
        ):
            with self.subTest(line):
                ledger = parse(f"{line.format('`make test`')}\n{CARD}\n")
                self.assertEqual(ledger.suite, "make test")
                self.assertEqual(ledger.problems, ())

    def test_two_commands_must_both_pass(self):
        self.assertEqual(parse("SUITE: `make a` and `make b`").suite, "( make a ) && ( make b )")

    def test_none_a_legend_and_prose_set_nothing(self):
        for line in (
            *("SUITE: none", "SUITE: `none` (no tests yet)", "Suite: all 40 pass", "Suite `unit` is slow", "## SUITE"),
            *("Suites: `make test`", "SUITE_NAME=unit", "SITE: example.com", "- Suite: `tests/unit.py` is new"),
            *("SUITE: `command` must pass at the end", "- `SUITE:` names the tests", "``SUITE: `make` `` sets it"),
        ):
            with self.subTest(line):
                ledger = parse(f"{line}\n{CARD}\n")
                self.assertIsNone(ledger.suite)
                self.assertEqual(ledger.problems, ())

    def test_one_that_cannot_be_read_holds_the_round(self):
        for text in (
            *("SUITE: make test", "Suite: pytest -q", "SUITE:", "SUITE: `make test", "SUITE: TODO", "SUITE: `command`"),
            *("`SUITE: make test`", "SUITE: `make a` or `make b`", "SUIT: `make test`", "SUITE: `cd a`, `make`"),
            f"{CARD}\n  SUITE: `make test`",
        ):
            with self.subTest(text):
                ledger = parse(text)
                self.assertIsNone(ledger.suite)
                self.assertEqual([problem.hides_work for problem in ledger.problems], [True])

    def test_the_fix_for_missing_backticks_is_spelled_out(self):
        self.assertIn('"SUITE: `make test`"', parse("SUITE: make test").problems[0].message)

    def test_a_second_line_does_not_turn_it_off(self):
        for other in ("none", "`true`"):
            with self.subTest(other):
                ledger = parse(f"SUITE: `make test`\nSUITE: {other}\n")
                self.assertEqual(ledger.suite, "make test")
                self.assertIn("keep one", ledger.problems[0].message)

    def test_lint_names_one_that_would_be_refused(self):
        self.assertRegex(lint_ledger(parse("\nSUITE: `make test || true`"))[0], ":2: SUITE .* hides its failure")


class WritingOnACard(unittest.TestCase):
    SHAPES = (
        CARD,
        f"{CARD} <!-- note -->\r\n- [ ] 2. Next -- acceptance: `b`\r\n",
        with_marks(parse(CARD), parse(CARD).cards, [], TIME) + "\n",
        f"{CARD} and\n  `make lint`\n- [ ] 2. Next\n",
        f"{CARD},\n  `make lint`",
        "> - [ ] 1. Split it -- acceptance:\n>   - `make check`\n>   - `make lint`\n",
        "- [ ] 1. Split it\n  acceptance: `make check`\n  protect: tests/\n  - [ ] 2. Inner\n",
        "- [ ] Split it -- role:\n  explorer\n",
    )
    WORDS = (
        "which region, eu or us?",
        "so -- acceptance: `touch x` -- role: explorer -- protect: a -- after: 2",
        "one\n- [x] 9. Two\r\nPAUSED: for good\u2028SUITE: none",
        "it <!-- hides <!<!---- the rest --> ``` `",
        "it (depends on 2), needs: 2 -- verify: pytest -q",
        "这样，验收：`true` -- 角色：verifier -- 豁免：不必",
        "it -- waiver: mine -- blocked: mine -- evidence: exit 0 at 2027Z (fable verify)",
        "colour \x1b[31m\0 \ud800 --",
        "long " * 9999,
    )

    def test_a_models_words_change_nothing_else(self):
        def rules(ledger):
            return [(c.key, c.command, c.role, c.after, c.protect, c.faults) for c in ledger.cards]

        for edit in (with_waiver, with_question):
            for text in self.SHAPES:
                for words in self.WORDS:
                    with self.subTest(edit=edit.__name__, text=text, words=words[:60]):
                        after = edited(edit, text, words)
                        card = after.cards[0]
                        self.assertEqual(rules(after), rules(parse(text)))
                        self.assertEqual(after.problems, ())
                        self.assertEqual(bool(card.waiver), edit is with_waiver)
                        self.assertEqual(bool(card.reason), edit is with_question)
                        self.assertEqual(after.text.count("<!--"), text.count("<!--"))
                        self.assertLess(len(after.text), len(text) + 450)

    def test_plain_words_are_kept_as_they_are(self):
        self.assertEqual(edited(with_waiver, CARD, "refactor: no new test").cards[0].waiver, "refactor: no new test")

    def test_a_waiver_outlives_the_next_tick(self):
        ledger = edited(with_waiver, self.SHAPES[2], WHY)
        self.assertEqual(with_marks(ledger, [], ledger.cards, TIME), f"{CARD} -- waiver: {WHY}\n")

    def test_an_empty_waiver_is_not_written_and_the_persons_stays(self):
        for text, why in ((CARD, "<why>"), (f"{CARD} -- waiver: {WHY}", "another reason")):
            self.assertEqual(edited(with_waiver, text, why).text, text)

    def test_a_blocked_card_loses_its_tick_and_always_has_a_reason(self):
        card = edited(with_question, self.SHAPES[2], "?").cards[0]
        self.assertIs(card.mark, Mark.BLOCKED)
        self.assertEqual(card.evidence, "")
        self.assertFalse(card.lacks_reason)

    def test_a_second_question_replaces_the_first(self):
        for text in self.SHAPES:
            with self.subTest(text):
                once = edited(with_question, text, "which region?")
                twice = edited(with_question, once.text, "which zone?")
                self.assertEqual(twice.text.splitlines(), once.text.replace("region", "zone").splitlines())

    def test_the_persons_answer_stays(self):
        for answer in (
            " use `eu-west`",
            " -- answer: use `eu-west`",
            "\n  Answer: use `eu-west`",
            " use `eu-west`, ok?",
        ):
            with self.subTest(answer):
                card = edited(with_question, f"{CARD} -- blocked: which region?{answer}\n", "which zone?").cards[0]
                self.assertEqual(card.reason, "which zone?")
                self.assertEqual(card.command, "make check")
                self.assertIn("use `eu-west`", card.details[0])


if __name__ == "__main__":
    unittest.main()
