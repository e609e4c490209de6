"""We read the TOML that Codex reads."""

import unittest
from datetime import UTC, datetime, time

from support import ProjectCase, needs_codex
from test_config import install, uninstall

from fable_runner.codex.config import config_values
from fable_runner.errors import FableError

ACCEPTED = {
    r'a = "\e[0m"': "\x1b[0m",
    r'a = "\x41\xe9"': "Aé",
    r'a = """\x41\e"""': "A\x1b",
    r'a = "\\e \\x41 \\\x41"': r"\e \x41 \A",
    r"a = '\e \x41 07:32'": r"\e \x41 07:32",
    'a = "07:32 0000-01-01" # it\'s 07:32': "07:32 0000-01-01",
    r'a."\e\x41" = 1': {"\x1bA": 1},
    '[a."\\x41"]\nb = 1': {"A": {"b": 1}},
    "a = 07:32": time(7, 32),
    "a = [07:32,07:32:05.5]": [time(7, 32), time(7, 32, 5, 500000)],
    "a = 1979-05-27T07:32": datetime(1979, 5, 27, 7, 32),
    "a = 1979-05-27 07:32Z": datetime(1979, 5, 27, 7, 32, tzinfo=UTC),
    "a = 1979-05-27t07:32-01:00": datetime(1979, 5, 27, 8, 32, tzinfo=UTC),
    "a = 1979-05-27T07:32:05+01:00": datetime(1979, 5, 27, 6, 32, 5, tzinfo=UTC),
    "a = 23:59:60": time(23, 59, 59),
    "a = 0000-02-29T00:00": datetime(4, 2, 29),
    "a = [{\n  b = 07:32, # }\n  c = {\n  },\n},]": [{"b": time(7, 32), "c": {}}],
    "a = { b\n = 1\n, c =\n 2 }": {"b": 1, "c": 2},
}
REFUSED = (r'a = "\x4"', r'a = "\q"', "a = 07:32.5", "a = 7:32", "a = 24:00", "é = 1", "a = { b = 1,, }", 'a = "open')


class Reading(unittest.TestCase):
    def test_each_value_is_read_and_its_spelling_is_kept(self):
        for text, value in ACCEPTED.items():
            with self.subTest(text):
                self.assertEqual(config_values(text, "config.toml"), {"a": value})
                self.assertEqual(uninstall(install(text)).text, text)

    def test_a_refusal_names_the_line(self):
        for text in REFUSED:
            with self.subTest(text), self.assertRaisesRegex(FableError, "config.toml:3:"):
                install(f"z = {{\n}}\n{text}\n")

    def test_a_refusal_names_a_character_that_cannot_be_seen(self):
        for text, code in (("a\u00a0= 1\r\n", "00A0"), ("a = 1\rb = 2\r", "000D")):
            with self.subTest(text), self.assertRaisesRegex(FableError, f"invisible character U.{code}"):
                install(text)


@needs_codex
class WithCodex(ProjectCase):
    def test_codex_draws_the_same_line(self):
        for text in (*ACCEPTED, *REFUSED):
            with self.subTest(text):
                self.lab.config.write_bytes(text.encode())
                done = self.lab.run(self.lab.codex, "features", "list")
                self.assertEqual(done.returncode == 0, text in ACCEPTED, done.stderr)


if __name__ == "__main__":
    unittest.main()
