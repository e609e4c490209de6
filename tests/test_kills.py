"""A few seeds of `benchmarks.kills`."""

import sys
import unittest

from support import needs_git

from benchmarks.kills import one_run


@needs_git
@unittest.skipIf(sys.platform == "win32", "the fake Codex is a shell script")
class Kills(unittest.TestCase):
    def test_kills_at_random_steps_lose_nothing_and_double_nothing(self):
        for seed in (1, 2):
            with self.subTest(seed=seed):
                outcome = one_run(seed)
                self.assertTrue(outcome.kills)  # how many depends on the threads
                self.assertEqual(outcome.faults, [], "\n".join(outcome.kills))


if __name__ == "__main__":
    unittest.main()
