"""A card that was blocked or deferred stops saying so once it is ticked."""

import unittest

from support import ProjectCase

from fable_runner.ledger.edit import with_marks
from fable_runner.ledger.model import STAMP_END, STAMP_START
from fable_runner.ledger.parse import parse

TIME = "2027-01-04T10:00:00Z"
CARD = "1. Deploy -- acceptance: `true`"
TICKED = f"- [x] {CARD}{STAMP_START}{TIME}{STAMP_END}\n"


def ticked(text):
    ledger = parse(text)
    return with_marks(ledger, ledger.cards, [], TIME)


class Ticking(unittest.TestCase):
    def test_a_question_goes(self):
        for text in (
            f"- [?] {CARD} -- blocked: which region?\n",
            f"- [ ] {CARD} -- 阻塞：用哪个区域？\n",
            f"- [?] {CARD}\n  blocked: which region?\n",
            "- [?] 1. Deploy -- blocked: which region? -- acceptance: `true`\n",
        ):
            with self.subTest(text):
                self.assertEqual(ticked(text), TICKED)

    def test_other_words_move_below_the_card(self):
        for label, words in (("blocked", "which region? Answer: eu"), ("deferred", "next round")):
            with self.subTest(label):
                self.assertEqual(ticked(f"- [ ] {CARD} -- {label}: {words}\n"), f"{TICKED}  Earlier: {words}\n")

    def test_a_moved_line_does_not_misplace_the_next_card(self):
        second = f"- [?] {CARD} -- blocked: when?\n".replace("1.", "2.")
        text = ticked(f"- [~] {CARD} -- deferred: next round\n{second}")
        self.assertEqual(text, f"{TICKED}  Earlier: next round\n{TICKED.replace('1.', '2.')}")


class Failing(ProjectCase):
    def test_it_is_not_said_to_be_open(self):
        self.ledger("- [?] 1. Deploy -- acceptance: `exit 1` -- blocked: which region?")
        self.assertIn("It stays blocked.", self.lab.fable("verify", "1").stdout)


if __name__ == "__main__":
    unittest.main()
