"""How a worker's answer may end."""

import unittest

import support  # noqa: F401

from fable_runner.run.endings import MOST_BYTES, Ending, read_ending


class Endings(unittest.TestCase):
    def test_questions_as_models_type_them(self):
        cases = {
            "BLOCKED: Which zone?": "Which zone?",
            "I looked.\n\n**BLOCKED:** Which zone?\n": "Which zone?",
            "**BLOCKED**: Which zone?": "Which zone?",
            "**BLOCKED: Which zone?**": "Which zone?",
            "`BLOCKED: Which zone?`": "Which zone?",
            "- BLOCKED: Use `a` or `b`": "Use `a` or `b`",
            "## BLOCKED:\nWhich zone?": "Which zone?",
            "Blocked: Which zone?": "Which zone?",
            "I found two. BLOCKED: Which zone?": "Which zone?",
            "BLOCKED：用哪个时区？": "用哪个时区？",
            "BLOCKED: Two zones fit.\n\n1. UTC\n2. Local\n\nWhich?": "Two zones fit. 1. UTC 2. Local Which?",
            "BLOCKED: No key is set. Where is it?": "No key is set. Where is it?",
            "BLOCKED: None of the keys works": "None of the keys works",
        }
        for answer, question in cases.items():
            with self.subTest(answer):
                self.assertEqual(read_ending(answer), Ending(question=question))

    def test_what_is_neither(self):
        for answer in (
            "",
            "Done.\nBLOCKED: none",
            "**BLOCKED:** None.\n**WAIVER:** not needed",
            "BLOCKED: N/A - all done",
            "BLOCKED：无",
            "BLOCKED:",
            "I need not end with BLOCKED: question, as it is done.",
            'It now prints "BLOCKED: busy".',
            "It prints:\n```\nBLOCKED: busy\n```",
            "BLOCKED: the lock was held\n\nSo I waited, and it is done now.",
            "Requests that are blocked: 3",
        ):
            with self.subTest(answer):
                self.assertEqual(read_ending(answer), Ending())

    def test_a_waiver_alone_or_with_a_question(self):
        self.assertEqual(read_ending("Done.\n**WAIVER:** a refactor"), Ending(waiver="a refactor"))
        self.assertEqual(read_ending("WAIVER: a refactor\nBLOCKED: none"), Ending(waiver="a refactor"))
        self.assertEqual(read_ending("WAIVER: a refactor\n\nBLOCKED: May I?"), Ending("May I?", "a refactor"))

    def test_it_is_one_short_line(self):
        question = read_ending("BLOCKED: \x1b[2J" + "why\n" * 5000).question
        self.assertTrue(question.isprintable())
        self.assertLessEqual(len(question), MOST_BYTES)


if __name__ == "__main__":
    unittest.main()
