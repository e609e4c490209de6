"""What becomes of a comparison and of the SUITE line: in the store, the judge, Stop and `status`."""

import os
import subprocess
import time
import unittest
from types import SimpleNamespace

from support import FAIL, PASS, HookCase, card, posix_only, python

from fable_runner.ledger.compare import note, promise_of
from fable_runner.ledger.model import CardKey
from fable_runner.ledger.parse import parse, read_ledger
from fable_runner.proof import objections
from fable_runner.proof.advice import Saved, put_back
from fable_runner.proof.check import Outcome, Result
from fable_runner.proof.comparison import NO_SNAPSHOT, Conclusion, Finding
from fable_runner.proof.comparisons import keep, with_conclusions, without_the_gone
from fable_runner.proof.current import ProjectFiles
from fable_runner.proof.keeper import Keeper
from fable_runner.proof.record import block, record, waive
from fable_runner.proof.standing import Need, Standing, assess
from fable_runner.proof.store import Basis, Comparison, Ground, Objection, Proofs, Receipt, read_proofs
from fable_runner.proof.sweep import Swept, Trial

TICKED = "- [x] 1. Parse dates -- acceptance: `check`"
WAIVER = " -- waiver: a pure refactor"
KEY = CardKey("1", "Parse dates")
SHOWN = Conclusion(Finding.SHOWN)
DOUBT = Conclusion(Finding.PASSES_WITHOUT)
SUITE = python("'suite'")


def proofs(conclusion=DOUBT, files="now", was_doubted=False):
    receipt = Receipt("check", 0, "", 0, files, needs_comparison=True)
    return Proofs({"check": receipt}, comparisons=(Comparison(KEY, "check", conclusion, Basis(), was_doubted),))


def judge(text, proofs):
    return assess(parse(text), proofs, SimpleNamespace(fingerprint="now", differing=lambda _: []))


def standings(text, proofs):
    current = judge(text, proofs)
    return [current.standing(each) for each in current.ledger.cards]


class Judging(unittest.TestCase):
    def test_each_finding_with_and_without_a_waiver(self):
        for finding in Finding:
            with self.subTest(finding):
                stored = proofs(Conclusion(finding))
                expected = ["doubted", "waived"] if finding.is_a_doubt else ["verified", "verified"]
                self.assertEqual(standings(TICKED, stored) + standings(TICKED + WAIVER, stored), expected)

    def test_explorers_and_verifiers_need_no_comparison_but_keep_a_doubt(self):
        for role in ("explorer", "verifier"):
            line = f"{TICKED} -- role: {role}"
            self.assertEqual(standings(line, proofs()._replace(comparisons=())), ["verified"])
            self.assertEqual(standings(line, proofs()), ["doubted"])

    def test_no_waiver_lifts_an_objection(self):
        refused = proofs()._replace(objections=(Objection(Ground.VERDICT, KEY, "check"),))
        self.assertEqual(standings(TICKED + WAIVER, refused), ["stale"])

    def test_a_doubted_round_is_proved(self):
        current = judge(TICKED, proofs())
        self.assertTrue(current.is_proved)
        self.assertTrue(current.checks_are_done)
        self.assertIs(current.next_action.need, Need.ANSWER_DOUBT)

    def test_a_card_ticked_by_hand_does_not_ride_on_anothers_receipt(self):
        for other in ("2. Parse dates", "2. Print dates", "Parse dates"):
            with self.subTest(other):
                text = f"- [x] {other} -- acceptance: `check`\n{TICKED}"
                self.assertEqual(standings(text, proofs(SHOWN)), ["stale", "verified"])

    def test_a_comparison_follows_its_card_but_no_other(self):
        for name, expected in (
            ("7. Parse dates", Standing.DOUBTED),
            ("1. Parse the dates", Standing.DOUBTED),
            ("1. Add dark mode", Standing.STALE),
        ):
            with self.subTest(name):
                self.assertEqual(standings(TICKED.replace("1. Parse dates", name), proofs()), [expected])

    def test_a_new_rounds_open_card_inherits_nothing(self):
        current = judge("- [ ] 1. Parse the dates -- acceptance: `check`", proofs())
        self.assertIsNone(current.comparison(current.ledger.cards[0]))

    def test_deleting_a_card_hides_neither_a_doubt_nor_a_tick_by_hand(self):
        promise = promise_of(parse(TICKED).cards[0])
        self.assertTrue(judge("", proofs(SHOWN)).may_go(promise))
        self.assertFalse(judge("", proofs(was_doubted=True)).may_go(promise))
        self.assertFalse(judge("", proofs()._replace(comparisons=())).may_go(promise))

    def test_the_suite_is_needed_once_no_card_is_open_and_one_is_ticked(self):
        for cards, is_needed in (
            (TICKED, True),
            ("- [x] 1. Notes -- evidence: notes.md lists all 4", True),
            (f"{TICKED}\n- [ ] 2. More", False),
            ("- [~] 1. Later -- deferred: next round", False),
        ):
            with self.subTest(cards):
                current = judge(f"SUITE: `all`\n{cards}", proofs(SHOWN))
                self.assertEqual(Need.RUN_SUITE in [action.need for action in current.actions], is_needed)


class Keeping(unittest.TestCase):
    def test_was_doubted_lasts_while_the_doubt_stands(self):
        stored = Proofs()
        for text, conclusion, expected in (
            (TICKED + WAIVER, DOUBT, False),
            (TICKED, DOUBT, True),
            (TICKED.replace("1.", "2.") + WAIVER, DOUBT, True),
            (TICKED + WAIVER, SHOWN, False),
        ):
            ledger = parse(text)
            stored = with_conclusions(stored, ledger, {ledger.cards[0]: (conclusion, Basis())})
            self.assertEqual([each.was_doubted for each in stored.comparisons], [expected])

    def test_a_gone_cards_comparison_is_dropped_only_when_that_is_safe(self):
        for text, files, left in (
            ("- [ ] 5. Other", "then", 0),
            ("- [ ] 5. Other", "now", 1),
            (TICKED, "then", 1),
            ("", "then", 1),
            (f"- [ ] 5. Other\n```\n{TICKED}", "then", 1),
        ):
            with self.subTest(text=text, files=files):
                self.assertEqual(len(without_the_gone(proofs(files=files), parse(text), "now").comparisons), left)


class RecordedCase(HookCase):
    def setUp(self):
        super().setUp()
        self.root = str(self.project)

    def keeper(self):
        keeper = Keeper(self.root)
        keeper.begin()
        return keeper

    def record(self, checks, command, code=0):
        trial = Trial(Result(Outcome.FAILED if code else Outcome.PASSED, code), time.time())
        swept = Swept({command: trial}, ProjectFiles(self.root).look, [])
        record(self.keeper(), read_ledger(self.root), checks, swept)

    def tick(self, conclusion=None):
        """Records what `verify` would for every card, with the conclusion that the test chooses."""
        cards = read_ledger(self.root).cards
        if conclusion:
            keep(self.root, dict.fromkeys(cards, (conclusion, Basis())))
        self.record(dict.fromkeys(cards, PASS), PASS)


class Writers(RecordedCase):
    def test_a_tick_with_no_comparison_has_no_snapshot(self):
        self.ledger(card(1))
        self.tick()
        self.assertIn(f"verified       1. Card 1 ({NO_SNAPSHOT})", self.fable("status"))

    def test_every_writer_keeps_the_comparisons(self):
        self.ledger(card(1, more=" -- protect: a"))
        promise = promise_of(read_ledger(self.root).cards[0])
        self.tick(SHOWN)
        objections.replace(self.root, Ground.PROTECT, promise, Objection(Ground.PROTECT, promise.key, PASS))
        self.tick()
        self.assertEqual(read_proofs(self.root).objections, ())
        self.assertIn("1. Card 1 (compared)", self.fable("status"))

    def test_waive_and_block_find_a_renumbered_card(self):
        self.ledger(card(1))
        promises = note([], read_ledger(self.root).cards)
        self.ledger(card(1).replace(" 1. ", " 4. "))
        waive(self.keeper(), promises, promises[0], "a pure refactor")
        block(self.keeper(), promises, promises[0], "which region?")
        self.assertRegex(self.read(), r"^- \[\?\] 4\. .* -- waiver: a pure refactor -- blocked: which region\?\n$")

    @posix_only
    def test_a_file_is_put_back_from_a_plain_copy(self):
        self.write("saved here/abc", "as it was\n")
        saved = Saved("", None, (os.path.join(self.root, "gone"), os.path.join(self.root, "saved here")))
        steps = put_back(saved, self.root, "tests/t.py", "100644 abc", self.root)
        subprocess.run(["sh", "-ec", "\n".join(steps)], cwd=self.root, check=True)
        self.assertEqual(self.read("tests/t.py"), "as it was\n")


class DoubtsInASession(RecordedCase):
    def setUp(self):
        super().setUp()
        self.ledger(card(1))
        self.prompt()
        self.tick(DOUBT)

    def add_waiver(self):
        self.ledger(self.read(), "  waiver: a pure refactor\n")

    def test_stop_holds_once_for_good(self):
        self.assert_holds("card 1 is doubted: its check passes without.*Add a test.*`-- waiver: why`")
        self.assert_lets_go("^fable: 1 doubted$")
        for session in ("one", "another"):
            self.prompt(session_id=session)
            self.assertEqual(self.stop(session_id=session), {})

    def test_another_doubt_holds_again(self):
        self.assert_holds("doubted")
        self.tick(Conclusion(Finding.BREAKS_EARLIER, paths=[f"tests/{'测' * 80}{n}.py" for n in range(99)]))
        self.assert_holds("with the tests as they were.*`-- waiver: why` to the card.$")

    def test_a_question_that_changed_nothing_is_not_held(self):
        self.prompt("What is left?")
        self.assertEqual(self.stop(), {})

    def test_a_waiver_needs_no_new_verify_and_is_shown_as_late(self):
        self.add_waiver()
        self.assert_lets_go("^fable: 1 waived$")
        self.assertIn("waiver, added only after the doubt: a pure refactor", self.fable("status"))
        self.assertTrue(self.status()["cards"][0]["waiver_after_doubt"])

    def test_the_counts_outlive_later_edits(self):
        self.assert_holds("doubted")
        self.stop()
        self.prompt()
        self.write("later.txt", "")
        self.ledger(self.read(), "\nA note.\n")
        self.assert_lets_go("^fable: 1 doubted$")
        self.assertIn("Round: 1 doubted.", self.fable("status"))
        self.assertEqual(self.status()["doubted"], ["1"])
        self.assertIn("1 doubted", self.context("session_start", source="startup"))


class SuiteInASession(RecordedCase):
    def setUp(self):
        super().setUp()
        self.ledger(f"SUITE: `{SUITE}`\n", card(1))
        self.prompt()
        self.tick(SHOWN)

    def finish(self):
        self.record({}, SUITE)
        self.assert_lets_go("^fable: 1 verified$")

    def test_the_round_waits_for_it(self):
        self.assert_holds(r"SUITE has not passed.*Run: .* verify$")
        self.assertIn("SUITE has not passed", self.context("session_start", source="startup"))
        self.assertIn("(not run yet)", self.fable("status"))
        self.record({}, SUITE, code=1)
        self.assert_holds("SUITE failed.*Fix what broke")
        self.assertEqual(self.status()["suite"], {"command": SUITE, "status": "failed"})
        self.finish()

    def test_later_edits_do_not_reopen_the_round(self):
        self.finish()
        self.write("later.txt", "")
        self.prompt()
        self.assertEqual(self.stop(), {})

    def test_removing_it_is_held_once_and_told(self):
        self.ledger(self.read().partition("\n")[2])
        self.assert_holds("in this turn, SUITE removed")
        self.assert_lets_go("^fable: 1 verified, SUITE removed$")

    def test_changing_it_is_held_once_and_told(self):
        self.ledger(self.read().replace(SUITE, PASS))
        self.assert_holds("in this turn, SUITE changed")
        self.assert_lets_go("^fable: 1 verified, SUITE changed$")

    def test_the_next_round_may_have_another(self):
        self.finish()
        self.write("later.txt", "")
        self.prompt()
        self.ledger(f"SUITE: `{FAIL}`\n", card(2))
        self.assert_holds("^fable-mode: 1 open card")

    def test_it_may_go_in_the_turn_in_which_it_passed(self):
        self.record({}, SUITE)
        self.command()
        self.ledger(card(2))
        self.assert_holds("^fable-mode: 1 open card")


if __name__ == "__main__":
    unittest.main()
