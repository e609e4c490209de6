"""Runs of versions 3 and 4, and what the runs of earlier versions lack. See `test_stored` for the rules."""

import json
import unittest

from support import LEDGER, ROOT, needs_codex, posix_only
from test_stored import KilledRunCase

from fable_runner.lab.model import say, shell

STORED = ROOT / "tests" / "stored"


@needs_codex
@posix_only
class VersionFour(KilledRunCase):
    """Card `worker` was answering the second `fail` of card `verifier`. Only the first is in the snapshot."""

    waives_doubts = False

    def setUp(self):
        super().setUp()
        self.restore(STORED / "v4" / "run")

    def test_status_and_report_replay_the_journal(self):
        self.assertEqual(self.column(), {"worker": "running", "verifier": "pending"})
        self.assertIn("status --findings", self.fable("verify", "verifier", code=1))
        self.fable("report")

    def test_resume_reads_the_findings_and_has_no_round_left(self):
        _, lost = json.loads(self.fable("status", "--findings", "--json", code=1))["findings"]
        self.assertIsNone(lost["text"])
        failing = say(json.dumps({"verdict": "fail", "findings": "it crashes"}))
        [request] = self.lab.turn("Card verifier: do it", failing)
        journal = self.run_folder() / "journal.jsonl"
        journal.write_text(journal.read_text().replace(lost["thread_id"], request.metadata["thread_id"]))
        self.cards(verifier=[failing])
        self.fable("resume", code=1)
        self.assertIn("it crashes", self.asked["worker"][0].texts[-1])
        self.assertEqual(self.column(), {"worker": "completed", "verifier": "failed"})
        self.assertEqual(len(self.asked["verifier"]), 1)


@needs_codex
@posix_only
class VersionThree(KilledRunCase):
    """Card `asked` is blocked, `doubted` and `waived` have completed, and `challenged` was answering its doubt."""

    waives_doubts = False

    def setUp(self):
        super().setUp()
        self.restore(STORED / "v3" / "run")

    def test_status_and_report_replay_the_journal(self):
        expected = {"asked": "blocked", "doubted": "completed", "waived": "completed", "challenged": "running"}
        self.assertEqual(self.column(), expected)
        self.assertIn("(1 doubted, 1 waived)", self.fable("status"))
        self.fable("report")

    def test_resume_takes_up_the_question_and_the_doubt(self):
        self.write(LEDGER, self.read().replace("[?]", "[ ]"))
        self.cards(asked=[shell("touch answered")], challenged=[say("WAIVER: it was there already")])
        self.fable("resume", code=1)
        self.assertIn("Which name?", self.asked["asked"][0].texts[-1])
        self.assertIn("the card is doubted", self.asked["challenged"][0].texts[-1])
        # The sample has no snapshots, so the last card cannot be compared again.
        self.assertEqual(self.standings(), ["verified", "doubted", "waived", "verified"])


@needs_codex
@posix_only
class VersionTwo(KilledRunCase):
    def test_a_card_in_mid_flight_with_no_known_start_is_not_compared(self):
        self.restore(STORED / "v2")
        self.cards(asking=[shell("touch second-half")])
        self.fable("resume", code=1)
        self.assertIn("no snapshot of its start", self.column("comparison")["asking"])


if __name__ == "__main__":
    unittest.main()
