"""The judge of "done", and what decides a tick. No process is involved."""

import unittest
from types import SimpleNamespace

import support  # noqa: F401

from fable_runner.ledger.compare import breaches, note, promise_of
from fable_runner.ledger.model import CardKey
from fable_runner.ledger.parse import parse
from fable_runner.proof.check import Launcher, Outcome, Result, run_check
from fable_runner.proof.look import Look
from fable_runner.proof.record import Ending, ending, with_receipts
from fable_runner.proof.seal import MOST_ABSENT, Seal, Sealed, as_seen
from fable_runner.proof.standing import Need, Standing, assess
from fable_runner.proof.store import Ground, Objection, Proofs, Receipt
from fable_runner.proof.sweep import Swept, Trial, sweep
from fable_runner.system.process import Exit

TICKED = "- [x] 1. Parse dates -- acceptance: `check`\n"
OPEN = TICKED.replace("[x]", "[ ]")
KEY = CardKey("1", "Parse dates")
SEAL = Seal([Sealed(KEY, "check", stamp="")])
PASSED = Result(Outcome.PASSED, 0)
FAILED = Result(Outcome.FAILED, 1)


def receipts(exit_code=0, files="now", started=0):
    return {"check": Receipt("check", exit_code, "", started, files)}


def judge(text, proofs, differing=()):
    return assess(parse(text), proofs, SimpleNamespace(fingerprint="now", differing=lambda _: list(differing)))


def first_card(text):
    return parse(text).cards[0]


class Standings(unittest.TestCase):
    def test_only_a_pass_on_the_present_files_verifies(self):
        cases = {
            "a fresh pass": (receipts(), Standing.VERIFIED),
            "a pass on other files": (receipts(files="then"), Standing.STALE),
            "a failure": (receipts(exit_code=1), Standing.STALE),
            "no receipt": ({}, Standing.STALE),
        }
        for name, (stored, standing) in cases.items():
            with self.subTest(name):
                current = judge(TICKED, Proofs(stored))
                self.assertIs(current.standing(first_card(TICKED)), standing)
                self.assertEqual(current.is_proved, standing is Standing.VERIFIED)
                self.assertEqual(current.may_go(promise_of(first_card(TICKED))), standing is Standing.VERIFIED)

    def test_an_open_card_may_not_go_though_its_command_passes(self):
        self.assertFalse(judge("", Proofs(receipts())).may_go(promise_of(first_card(OPEN))))

    def test_the_next_action(self):
        cases = {
            "```\n" + OPEN: Need.MEND_LEDGER,
            TICKED + "- [ ] 2. More\n": Need.FINISH_CARD,
            TICKED + "- [~] 2. More\n": Need.VERIFY,
            "- [~] 2. More\n": Need.EXPLAIN,
            "- [x] 2. More -- evidence: done\n": Need.EXPLAIN,
        }
        for text, need in cases.items():
            with self.subTest(text):
                self.assertIs(judge(text, Proofs()).next_action.need, need)
                self.assertFalse(judge(text, Proofs()).is_proved)


class Seals(unittest.TestCase):
    def test_a_finished_round_is_proved_without_a_look_at_the_files(self):
        self.assertTrue(assess(parse(TICKED), Proofs(receipts(files="then"), seal=SEAL), files=None).is_proved)

    def test_what_it_does_not_cover(self):
        cases = {
            "an open card": TICKED + "- [ ] 2. More\n",
            "another ticked card": TICKED + TICKED.replace("1. Parse", "2. Print"),
            "another mark": OPEN,
            "another command": TICKED.replace("`check`", "`true`"),
            "a later tick": TICKED.replace("\n", " -- evidence: exit 0 at 2027-01-02T03:04:05Z (fable verify)\n"),
        }
        for name, text in cases.items():
            with self.subTest(name):
                self.assertFalse(judge(text, Proofs(receipts(files="then"), seal=SEAL)).is_proved)

    def test_a_finished_round_holds_now_only_with_a_fresh_pass(self):
        self.assertTrue(judge(TICKED, Proofs(receipts(), seal=SEAL)).holds_now)
        for stored in (receipts(files="then"), receipts(exit_code=1), {}):
            current = judge(TICKED, Proofs(stored, seal=SEAL))
            self.assertTrue(current.is_proved)
            self.assertFalse(current.holds_now)

    def test_it_forgets_only_the_oldest_of_the_cards_that_are_gone(self):
        gone = [Sealed(CardKey(str(number), "Gone"), None, stamp="", at=number) for number in range(MOST_ABSENT + 5)]
        kept = as_seen(Seal([*SEAL.cards, *gone]), parse(TICKED).cards, "").cards
        self.assertEqual(kept, [*SEAL.cards, *gone[5:]])

    def test_a_mended_title_keeps_it_and_a_new_one_does_not(self):
        for title, is_proved in {"Parse date": True, "Add a login page": False}.items():
            text = TICKED.replace("Parse dates", title)
            proofs = Proofs(receipts(files="then"), seal=SEAL)
            self.assertEqual(judge(text, proofs).is_proved, is_proved, title)


class Objections(unittest.TestCase):
    def proofs(self, ground):
        return Proofs(receipts(), (Objection(ground, KEY, "check"),))

    def test_one_outweighs_a_fresh_pass(self):
        for ground in Ground:
            with self.subTest(ground):
                current = judge(TICKED, self.proofs(ground), differing=["t.py"])
                self.assertIs(current.standing(first_card(TICKED)), Standing.STALE)
                self.assertIs(current.next_action.need, Need.ANSWER_OBJECTION)
                self.assertFalse(current.may_go(promise_of(first_card(TICKED))))

    def test_files_that_are_put_back_lift_it(self):
        self.assertTrue(judge(TICKED, self.proofs(Ground.PROTECT)).is_proved)

    def test_setting_the_card_aside_is_a_way_out(self):
        self.assertTrue(judge("- [?] 1. Parse dates -- blocked: which?\n", self.proofs(Ground.VERDICT)).is_proved)

    def test_which_cards_it_follows(self):
        cases = {
            "7. Parse dates -- acceptance: `check`": True,
            "1. Parse dates -- acceptance: `true`": True,
            "1. Review -- acceptance: `check` -- role: verifier": True,
            "1. Parse dates. Fixed -- acceptance: `check`": True,
            "1. A later round's card -- acceptance: `check`": False,
            "2. Review -- acceptance: `check` -- role: verifier": False,
        }
        for line, follows in cases.items():
            with self.subTest(line):
                self.assertEqual(bool(judge(f"- [ ] {line}", self.proofs(Ground.VERDICT)).refused), follows)

    def test_rewording_the_card_and_taking_protect_off_does_not_shed_it(self):
        text = OPEN.replace("dates", "dates (done)")
        self.assertTrue(judge(text, self.proofs(Ground.PROTECT), differing=["t.py"]).refused)

    def refuses_another(self, owner, fields):
        text = f"{owner}- [ ] 2. Other work -- acceptance: {fields}\n"
        current = judge(text, self.proofs(Ground.PROTECT), differing=["app/tests/t.py"])
        return bool(current.refusal(current.ledger.cards[1]))

    def test_which_other_cards_a_changed_file_counts_against(self):
        cases = {
            "`check`": True,
            "`other` -- protect: `tests/**`": True,
            "`other` -- protect: `./tests/`": True,
            "`other` -- protect: `**/*.py`": True,
            "`other` -- protect: `docs/**`": False,
            "`other`": False,
        }
        for fields, is_refused in cases.items():
            with self.subTest(fields):
                self.assertEqual(self.refuses_another(OPEN, fields), is_refused)

    def test_setting_the_card_aside_frees_the_others(self):
        self.assertFalse(self.refuses_another(OPEN.replace("[ ]", "[~]"), "`check`"))


class Comparing(unittest.TestCase):
    def breaches(self, before, after, may_go=False):
        return list(map(str, breaches(note([], parse(before).cards), parse(after).cards, lambda _: may_go)))

    def test_what_is_a_breach(self):
        second = "- [ ] 2. Print dates -- acceptance: `check`\n"
        cases = [
            (OPEN, OPEN.replace("1.", "9."), []),
            (OPEN, OPEN.replace("Parse", "Read"), []),
            (OPEN.replace("check", "check | tail"), OPEN, []),
            (OPEN, "", ["card 1. Parse dates vanished"]),
            (OPEN, OPEN.replace("check", "true"), ["acceptance changed on 1 (was `check`)"]),
            (OPEN, OPEN.replace("check", "check | tail"), ["acceptance changed on 1 (was `check`)"]),
            (OPEN + second, second.replace("2.", "1."), ["card 1. Parse dates vanished"]),
        ]
        for before, after, found in cases:
            with self.subTest(after):
                self.assertEqual(self.breaches(before, after), found)

    def test_namesakes_are_told_apart(self):
        text = "- [ ] Test it -- acceptance: `one`\n- [ ] Test it -- acceptance: `two`\n"
        self.assertEqual(self.breaches(text, text), [])

    def test_a_proved_card_may_go_but_not_be_weakened(self):
        self.assertEqual(self.breaches(TICKED, "- [ ] 1. New work -- acceptance: `other`", may_go=True), [])
        self.assertEqual(len(self.breaches(TICKED, TICKED.replace("check", "true"), may_go=True)), 1)


class Sweeping(unittest.TestCase):
    def sweep(self, *writes, result=PASSED):
        """Each of `writes` names the files that change during one run. Returns the runs, and the edits unseen."""
        files, runs = {}, []

        def run(name):
            files.update(dict.fromkeys(writes[len(runs)].split(), len(runs)))
            runs.append(name)
            return result

        def look():
            return Look([f"H 100644 {version} 0\t{path}".encode() for path, version in files.items()], {})

        unseen = sweep(["check"], run, look, look()).unseen
        return len(runs), unseen

    def test_when_a_pass_counts(self):
        cases = {
            ("",): (1, []),
            ("edit", ""): (2, []),
            ("log", "log"): (2, []),
            ("log edit", "log"): (2, []),
            ("log", "log edit", "log"): (3, []),
            ("out/1/a", "out/2/b", "out/3/c"): (3, []),
            ("src/a", "README", "src/a"): (3, ["src/a"]),
            ("src/a", "lib/b", "app/c"): (3, ["app/c"]),
        }
        for writes, expected in cases.items():
            with self.subTest(writes):
                self.assertEqual(self.sweep(*writes), expected)

    def test_a_failure_is_not_run_again(self):
        self.assertEqual(self.sweep("log", result=FAILED), (1, []))


class Recording(unittest.TestCase):
    def test_the_run_that_started_later_counts(self):
        swept = Swept({"check": Trial(PASSED, started=5)}, Look([], {}), [])
        for failure_started, exit_code in {4: 0, 6: 1, 99: 0}.items():  # 99 is from a clock that was put back
            stored = Proofs(receipts(exit_code=1, started=failure_started))
            self.assertEqual(with_receipts(stored, swept, now=10).receipts["check"].exit_code, exit_code)

    def test_a_pass_on_moving_files_gets_no_receipt(self):
        swept = Swept({"check": Trial(PASSED, started=5)}, Look([], {}), ["edit"])
        self.assertEqual(with_receipts(Proofs(), swept, now=10).receipts, {})

    def test_no_outcome_but_a_pass_ticks(self):
        card = first_card(OPEN)
        for outcome in Outcome:
            with self.subTest(outcome):
                found = ending(card, card, Trial(Result(outcome, 0), 0), False, judge(OPEN, Proofs(receipts())))
                self.assertEqual(found is Ending.TICKED, outcome is Outcome.PASSED)

    def test_what_else_keeps_a_pass_from_ticking(self):
        card = first_card(OPEN)
        blocked = first_card(OPEN.replace("[ ]", "[?]"))
        refused = Proofs(receipts(), (Objection(Ground.VERDICT, KEY, "check"),))
        cases = {
            Ending.CARD_CHANGED: (None, False, Proofs(receipts())),
            Ending.SET_ASIDE: (blocked, False, Proofs(receipts())),
            Ending.FILES_MOVED: (card, True, Proofs(receipts())),
            Ending.OVERTAKEN: (card, False, Proofs(receipts(exit_code=1))),
            Ending.REFUSED: (card, False, refused),
        }
        for expected, (now, files_moved, proofs) in cases.items():
            self.assertIs(ending(card, now, Trial(PASSED, 0), files_moved, judge(OPEN, proofs)), expected)

    def test_a_timeout_fails_even_with_exit_0(self):
        result = run_check("check", ".", Launcher(lambda *_: Exit(0, timed_out=True), 9, sandboxed=False))
        self.assertIs(result.outcome, Outcome.TIMED_OUT)
        self.assertNotEqual(result.exit_code, 0)


if __name__ == "__main__":
    unittest.main()
