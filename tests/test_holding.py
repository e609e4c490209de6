"""Stop's decision and the following of cards, on values alone: no process and no file."""

import unittest
from typing import NamedTuple

import support  # noqa: F401

from fable_runner.guards.facts import Began, Changed, Ended, Found, Held, Modes, Patched, Prompted, Ran
from fable_runner.guards.findings import Findings, digest_of
from fable_runner.guards.holding import Hold, LetGo, judge, judge_unreadable
from fable_runner.guards.surroundings import Subagent, Surroundings
from fable_runner.guards.turn import Turn
from fable_runner.guards.versions import Watched, follow
from fable_runner.ledger.compare import Breach, breaches, promise_of
from fable_runner.ledger.model import CardKey
from fable_runner.ledger.parse import parse
from fable_runner.proof.seal import Seal, Sealed
from fable_runner.proof.standing import assess
from fable_runner.proof.store import Ground, Objection, Proofs, Receipt

NOW = 10_000.0
KEY = CardKey("1", "Parse")
OPEN = "- [ ] 1. Parse -- acceptance: `make check`\n"
TICKED = OPEN.replace("[ ]", "[x]")
DEFERRED = OPEN.replace("[ ]", "[~]").replace("\n", " -- deferred: next round\n")
PASSED = Proofs({"make check": Receipt("make check", 0, "then", 0, "first")})
FAILED = Proofs({"make check": Receipt("make check", 1, "then", 0, "first")})
SEALED = PASSED._replace(seal=Seal([Sealed(KEY, "make check")]))


class Files(NamedTuple):
    fingerprint: str

    def differing(self, objection):
        return list(objection.expected)


def began(text=OPEN, sealed=False):
    found = Found(digest_of(parse(text)), None if sealed else "first", False)
    return [Began("turn", NOW - 60, prompted=True), found]


def stop(facts, text=OPEN, proofs=None, files="first", broken=(), **around):
    turn = Turn(facts)
    current = assess(parse(text), proofs or Proofs(), Files(files) if files else None)
    return judge(turn, Findings(current, broken, turn.told), Surroundings(NOW, **around))


def stops(situation, facts=None):
    """How often the turn is held, and what is said in the end. `situation` gives each Stop's arguments."""
    facts = facts or began()
    for number in range(99):
        decision = stop(facts, **situation(number))
        if isinstance(decision, LetGo):
            return number, decision.notice
        facts.append(decision.fact)
    raise AssertionError("it never let go")


class Subagents(unittest.TestCase):
    def test_the_hold_that_says_to_wait_uses_up_no_finding(self):
        facts, text = began(), "```\n" + OPEN
        waiting = stop(facts, text, live_subagent=lambda: Subagent.IS_STOPPED)
        self.assertIn("Wait for it", waiting.reason)
        self.assertIn("never closed", stop([*facts, waiting.fact], text, files="edited").reason)

    def test_none_is_looked_for_when_the_round_is_proved(self):
        self.assertIsInstance(stop(began(), TICKED, PASSED, live_subagent=self.fail), LetGo)


class Reasons(unittest.TestCase):
    def test_each_need_has_its_words(self):
        for text, proofs, files, words in (
            (OPEN, None, "first", "Finish card 1, then run"),
            ("- [ ] 1. Notes\n", None, "first", "tick it with `-- evidence"),
            (TICKED, None, "first", "no check has passed"),
            (TICKED, FAILED, "first", "no check has passed"),
            (TICKED, PASSED, "edited", "no check has passed"),
            ("- [x] 1. Notes\n", None, "first", "1 needs `-- evidence"),
            ("- [?] 1. Notes\n", None, "first", "1 needs `-- blocked"),
            ("```\n" + OPEN, None, "first", "never closed"),
        ):
            with self.subTest(text=text, words=words):
                self.assertIn(words, stop(began(), text, proofs, files).reason)

    def test_an_objection_gets_its_remedy_and_not_the_usual_advice(self):
        remedies = {
            "verdict is fail.\nFix what it found": Objection(Ground.VERDICT, KEY, "make check"),
            "changed: test.py.\nPut them back": Objection(Ground.PROTECT, KEY, "make check", {"test.py": "x"}),
        }
        for words, objection in remedies.items():
            proofs = PASSED._replace(objections=(objection,))
            for text in (OPEN, TICKED):
                with self.subTest(words=words, text=text):
                    reason = stop(began(), text, proofs).reason
                    self.assertIn(words, reason)
                    self.assertRegex(reason, r"\[~\].*\[\?\]")
                    self.assertNotIn("Finish card", reason)
            self.assertEqual(stop(began(), DEFERRED, proofs).notice, "1 deferred")

    def test_a_breach_and_a_misread_line_hold_once_each(self):
        vanished = [Breach(promise_of(parse(OPEN).cards[0]), None)]
        self.assertEqual(
            stops(lambda _: {"text": "```\n", "broken": vanished}), (2, "1 removed, 1 unreadable (see lint)")
        )

    def test_an_unreadable_ledger_holds_once_unless_the_turn_only_looked(self):
        hold = judge_unreadable(Turn(began()), "not UTF-8")
        self.assertIsInstance(hold, Hold)
        for facts, expected in (
            ([hold.fact], LetGo),
            ([Prompted(question=True)], LetGo),
            ([Prompted(question=True), Patched(NOW)], Hold),
            ([Modes(plan=False, read_only=True)], LetGo),
        ):
            self.assertIsInstance(judge_unreadable(Turn(began() + facts), "not UTF-8"), expected)


class Limits(unittest.TestCase):
    def test_with_no_change(self):
        self.assertEqual(stops(lambda _: {}), (1, "1 open; letting go, because this turn changed nothing"))

    def test_with_no_further_change(self):
        letting_go = "1 open; letting go, because nothing changed after 2 holds"
        self.assertEqual(stops(lambda _: {"files": "edited"}), (2, letting_go))

    def test_with_no_card_closed(self):
        self.assertEqual(stops(lambda n: {"files": str(n + 1)})[0], 5)

    def test_a_closed_card_starts_the_five_afresh(self):
        self.assertEqual(stops(lambda n: {"files": str(n + 1), "text": "- [ ] 2. Notes\n" + TICKED * (n >= 3)})[0], 8)

    def test_in_a_turn(self):
        def closing(number):
            return {"text": OPEN + "".join(f"- [x] c{n}. Notes -- evidence: saw 4\n" for n in range(number))}

        self.assertEqual(stops(closing)[0], 50)


class LettingGo(unittest.TestCase):
    def test_a_proved_round_is_summed_up(self):
        self.assertEqual(stop(began(), TICKED, PASSED), LetGo("1 verified", made_a_change=True))

    def test_a_finished_round_is_silent_and_its_files_are_not_looked_at(self):
        self.assertEqual(stop(began(TICKED, sealed=True), TICKED, SEALED, files=None), LetGo())

    def test_a_question_unless_the_turn_made_a_change(self):
        facts = [*began(), Prompted(question=True)]
        self.assertEqual(stop(facts), LetGo())
        self.assertIsInstance(stop(facts, files="edited"), Hold)

    def test_a_live_run(self):
        self.assertIn("run r1 has the cards", stop(began(), live_run="r1").notice)

    def test_a_read_only_session_unless_it_once_made_a_change(self):
        facts = [*began(), Modes(plan=False, read_only=True)]
        self.assertIn("read-only", stop(facts, files="edited").notice)
        self.assertIsInstance(stop([Changed(1.0), *facts]), Hold)

    def test_a_bystander(self):
        wrote = Ran("", failed=False, may_write=True)
        for name, other, ours, expected in (
            ("a recent change", [Changed(NOW - 599), Ended()], [], LetGo),
            ("an old change", [Changed(NOW - 601), Ended()], [], Hold),
            ("a patch in mid-turn", [Patched(NOW - 1)], [], LetGo),
            ("a command in mid-turn", [wrote], [], LetGo),
            ("a command in a turn that changed nothing", [wrote, Ended()], [], Hold),
            ("a command in a held turn", [wrote, Ended(), Held(None, [], [])], [], LetGo),
            ("we patched too", [Patched(NOW - 1)], [Patched(NOW)], Hold),
            ("our command ran beside their patch", [Patched(NOW - 1)], [wrote], LetGo),
            ("our command ran after their change", [Changed(NOW - 61), Ended()], [wrote], Hold),
        ):
            with self.subTest(name):
                self.assertIsInstance(stop(began() + ours, files="edited", others=[Turn(began() + other)]), expected)


class Following(unittest.TestCase):
    def broken(self, *versions):
        """Each version comes with what `may_go` would answer at that moment."""
        watched = Watched()
        for text, answer in versions:
            cards = parse(text).cards
            watched = follow(watched, cards, lambda _, answer=answer: answer)
        return [str(breach) for breach in breaches(watched.promises, cards, lambda _: False)]

    def test_the_first_answer_stands(self):
        self.assertEqual(self.broken((TICKED, False), ("", True), ("", False)), [])
        self.assertEqual(self.broken((TICKED, True), ("", False), ("", True)), ["card 1. Parse vanished"])

    def test_a_card_that_is_put_back_is_judged_anew(self):
        self.assertEqual(self.broken((TICKED, False), ("", False), (TICKED, False), ("", True)), [])
        self.assertEqual(len(self.broken((TICKED, True), ("", True), (TICKED, True), ("", False))), 1)

    def test_an_open_card_may_never_go(self):
        self.assertEqual(len(self.broken((OPEN, True), ("", True))), 1)


if __name__ == "__main__":
    unittest.main()
