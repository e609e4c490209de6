import random
import unittest
from collections import Counter

from ledger_cases import CASES
from support import LEDGER, ROOT, ProjectCase, posix_only

from fable_runner.ledger.lint import lint_ledger
from fable_runner.ledger.markdown import split_lines
from fable_runner.ledger.model import STAMP_END, STAMP_START
from fable_runner.ledger.parse import parse


class Readings(unittest.TestCase):
    def test_every_case(self):
        for name, (text, right) in CASES.items():
            with self.subTest(name):
                ledger, right = parse(text), dict(right)
                if problem := right.pop("problem", None):
                    self.assertRegex(str(ledger.problems[0]), problem)
                else:
                    self.assertEqual(list(map(str, ledger.problems)), [])
                if "acceptance" in right:
                    self.assertEqual(ledger.cards[0].command, right.pop("acceptance"))
                kinds = Counter("unproven" if c.mark == "done" and not c.evidence else c.mark for c in ledger.cards)
                read = {**kinds, "paused": bool(ledger.paused), "routing": ledger.routing, "tier": ledger.tier}
                self.assertEqual(read, {"paused": False, "routing": "balanced", "tier": "conservative", **right})

    def test_the_evidence_of_verify_changes_no_command(self):
        for name, (text, _) in CASES.items():
            ledger, lines = parse(text), split_lines(text)
            for card in ledger.cards:
                line, end = lines[card.line - 1], card.columns.text_end
                lines[card.line - 1] = f"{line[:end]}{STAMP_START}2027-01-02T03:04:05Z{STAMP_END}{line[end:]}"
            with self.subTest(name):
                self.assertEqual(
                    [(c.title, c.command, c.faults, bool(c.evidence)) for c in parse("".join(lines)).cards],
                    [(c.title, c.command, c.faults, True) for c in ledger.cards],
                )

    def test_commands_with_no_backticks_are_reported(self):
        typed = ["cd web && x", "PYTHONPATH=src pytest a", ".venv/bin/pytest a", "scripts/check.sh", "run pytest -q a/"]
        for command in [*typed, "bundle exec rspec spec/a_spec.rb -fd"]:
            self.assertRegex(str(*parse(f"- [x] a -- acceptance: {command}").problems), "backticks", command)

    @posix_only
    def test_lint_names_an_acceptance_that_hides_its_failure(self):
        hiding = ["x 2>&1 | tail -5", "x | tee log", "x || true", "x || cat log", "x &", "x | tail` and `y"]
        for command in [
            *hiding,
            "x | grep -q ok",
            "x | head -1 | grep a",
            "set -o pipefail; x | tail",
            "y 'a | cat'",
            "test $(x | head -1)",
        ]:
            found = lint_ledger(parse(f"- [ ] a -- acceptance: `{command}`"))
            self.assertEqual(["hides its failure" in each for each in found], [True] * (command in hiding), command)

    def test_a_line_below_a_misplaced_box_with_no_card_above(self):
        ledger = parse("a. [ ] Parse dates\nand times\n")
        self.assertEqual(ledger.cards, ())
        self.assertRegex(str(*ledger.problems), ":1: this looks like a card")

    def test_a_form_feed_between_backticks(self):
        ledger = parse("- [ ] a -- acceptance: `\f` and `make`")
        self.assertEqual(len(ledger.cards), 1)

    def test_the_template_has_no_live_card(self):
        ledger = parse((ROOT / "templates" / "LEDGER.template.md").read_text())
        self.assertEqual((ledger.cards, ledger.problems, ledger.paused), ((), (), None))

    def test_ids(self):
        titles = [
            "7. a",
            "2.3 b",
            "T4: c",
            "api. d",
            "**9.** e",
            "10、f",
            "11.修",
            "Fix: g",
            "3 tests",
            "app.py breaks",
        ]
        ledger = parse("".join(f"- [ ] {title}\n" for title in titles))
        self.assertEqual(
            [c.id for c in ledger.cards], ["7", "2.3", "T4", "api", "9", "10", "11", "8", "line-9", "line-10"]
        )
        self.assertEqual([c.title for c in ledger.cards], [*"abcdef修", *titles[7:]])

    def test_runner_fields(self):
        text = "MODELS: lead = a, fast=b economy=`c`\n- [ ] 3. x -- after: 1, #2 and 4. -- role: Explorer"
        ledger = parse(text + " -- protect: `tests/**`, `a b.txt`\n  more\n  ```\n  code\n  ```\n")
        (card,) = ledger.cards
        self.assertEqual(ledger.models, {"lead": "a", "fast": "b", "economy": "c"})
        self.assertEqual((card.after, card.role, card.protect), (("1", "2", "4"), "explorer", ("tests/**", "a b.txt")))
        self.assertEqual(card.details, ("  more", "  ```", "  code", "  ```"))


class Properties(unittest.TestCase):
    def test_styling_never_changes_the_reading(self):
        for seed in range(300):
            pick = random.Random(seed).choice
            wanted, text, end = [], pick(["", "\ufeff"]), pick(["\n", "\r\n"])
            for number in range(pick(range(8))):
                mark, state = pick([(" ", "open"), ("", "open"), ("x", "done"), ("X", "done")])
                command = pick(["make", "a -- b", "echo evidence: 1", "测试 <!--", "x - [ ] y"])
                title = pick(["Plain", "`code: x`", "修复", "a - b", "See http://x"])
                text += pick(["", end, f"# Title{end}", f"<!-- - [ ] no -->{end}", f"```{end}- [ ] no{end}```{end}"])
                text += pick(["- ", "* ", "-", "1. ", "+\xa0"]) + f"[{mark}] {number}. {title}"
                text += pick([" -- ", " — ", "——", f"{end}  - ", " | "]) + pick(
                    ["acceptance", "**Acceptance**", "验收"]
                )
                text += f"{pick([': ', '：', ':'])}`{command}`{pick(['', '  ', '.'])}{end}"
                wanted.append((str(number), title, state, command))
            ledger = parse(text)
            self.assertEqual([(c.id, c.title, c.mark, c.command) for c in ledger.cards], wanted, text)
            self.assertEqual(list(map(str, ledger.problems)), [], text)

    def test_any_text_parses(self):
        pieces = [*"\n\n\n\r`[]:：->*\t 1.x(\ufeff", "- [ ] ", "- [x] ", "```", "~~~", "<!--", "-->", " -- ", "PAUSED"]
        pieces += ["acceptance:", "evidence:", "after:", "MODELS:", "ROUTING", "=", "İ", "\u2028"]
        for seed in range(4000):
            text = "".join(random.Random(seed).choices(pieces, k=25))
            with self.subTest(text):
                self.assertEqual(parse(text).text, text)


class Unreadable(ProjectCase):
    def test_the_cause_is_named(self):
        self.ledger("")
        text = "- [ ] 1. 修复登录\n"
        cases = [(text.encode(name), "UTF-8") for name in ("utf-16", "utf-16-le", "gbk")]
        for data, cause in [*cases, ("- [ ] a".encode("utf-16-le"), "NUL"), (b"x" * (2**20 + 1), "1 MiB")]:
            with self.subTest(data[:8]):
                (self.project / LEDGER).write_bytes(data)
                self.assertRegex(self.fable("status", code=2), f"LEDGER.md.*{cause}")


if __name__ == "__main__":
    unittest.main()
