import unittest

from support import FAIL, LEDGER, PASS, HookCase, card, exists, needs_git, posix_only

from fable_runner.guards.facts import Changed, Ended
from fable_runner.guards.log import HEADER, decode, encode
from fable_runner.system.lock import Lock


class Holds(HookCase):
    def test_open_cards_with_the_next_command_and_the_ways_out(self):
        self.ledger(*(f"- [ ] {n}. {'标题' * 99} -- acceptance: `x`\n" for n in range(1, 999)))
        self.assert_holds(r"998 open cards.*fable.py.? verify 1.*deferred.*blocked")

    def test_typed_evidence_is_no_receipt(self):
        self.ledger(card(1, FAIL, "x", " -- evidence: 12 tests passed"))
        self.assert_holds(r"no check has passed.*fable.py.? verify$")

    def test_a_later_card_that_breaks_an_earlier_one(self):
        self.ledger(card(1, exists("a")), card(2))
        self.prompt()
        self.write("a", "")
        self.fable("verify", "1")
        (self.project / "a").unlink()
        self.assertIn("FAILED card 1", self.fable("verify", "2", code=1))
        self.assert_holds("1 open card")

    def test_a_card_held_as_stale_cannot_be_dropped_or_weakened_in_silence(self):
        for rewritten, said in (("", "1 removed"), (card(1).replace("Card", "New"), "1 acceptance changed")):
            self.ledger(card(1, exists("a")), card(2))
            self.prompt()
            self.write("a", "")
            self.fable("verify", "1")
            self.fable("verify", "2")
            (self.project / "a").unlink()
            self.assert_holds("no check has passed")
            self.ledger(rewritten.replace("[ ]", "[x]"), card(2, mark="x"))
            self.assert_holds("in this turn")
            self.fable("verify")
            self.assert_lets_go(said)

    def test_missing_evidence_and_reasons(self):
        self.ledger("- [x] 1. a -- evidence: ok\n- [~] 2. b\n- [?] 3. c\n")
        self.assert_holds("1 needs `-- evidence.*2 needs `-- deferred.*3 needs `-- blocked")

    def test_a_vanished_card_holds_once(self):
        self.ledger(card(1), card(2, FAIL))
        self.prompt()
        self.ledger(card(1))
        self.fable("verify", "1")
        self.assert_holds("card 2. Card 2 vanished")
        self.assert_lets_go("^fable: 1 verified, 1 removed$")

    def test_a_changed_acceptance_holds_once_even_if_the_card_was_written_in_this_turn(self):
        self.ledger("")
        self.prompt()
        self.ledger(card(1, "make check"))
        self.command()
        self.ledger(card(1, PASS))
        self.fable("verify", "1")
        self.assert_holds("acceptance changed on 1 .was `make check`")
        self.assert_lets_go("^fable: 1 verified, 1 acceptance changed$")

    def test_dropping_the_command_from_a_ticked_card(self):
        self.ledger(card(1, FAIL, "x"))
        self.prompt()
        self.ledger("- [x] 1. Card 1 -- evidence: 12 tests passed\n")
        self.assert_holds("acceptance changed")

    def test_renumbering_hides_nothing_and_alone_is_fine(self):
        self.ledger("- [ ] 1. A -- acceptance: `x`\n- [ ] 2. B -- acceptance: `x`\n")
        self.prompt()
        self.ledger(
            "- [~] 5. A -- acceptance: `x` -- deferred: later\n- [~] 6. B -- acceptance: `x` -- deferred: later"
        )
        self.assert_lets_go("^fable: 2 deferred$")
        self.ledger(self.read().replace("[~]", "[ ]"))
        self.prompt()
        self.ledger("- [~] 5. B -- acceptance: `x` -- deferred: later\n")
        self.assert_holds("5. A vanished")

    def test_a_twin_does_not_stand_in_but_a_longer_title_does(self):
        self.ledger("- [ ] 1. Add tests\n- [ ] 2. Add tests\n- [ ] Notes\n")
        self.prompt()
        self.ledger("- [x] 1. Add tests -- evidence: saw 4\n- [x] Notes (docs/a.md) -- evidence: saw 4\n")
        self.assert_holds("turn, card 2. Add tests vanished.\n")

    def test_a_weakened_prose_acceptance_even_after_the_person_types_mid_turn(self):
        self.ledger("- [ ] 1. A -- acceptance: all 4 formats show\n")
        self.prompt()
        self.ledger("- [x] 1. A -- acceptance: one format shows -- evidence: saw one\n")
        self.hook("user_prompt", prompt="Hurry.")
        self.assert_holds("acceptance changed on 1 .was all 4")

    def test_edits_between_turns_never_count(self):
        self.ledger(card(1, FAIL), card(2))
        self.prompt()
        self.ledger(card(1))
        self.prompt()
        self.fable("verify", "1")
        self.assert_lets_go("^fable: 1 verified$")

    def test_an_unreadable_or_misread_ledger_holds_once(self):
        self.ledger("")
        for data, cause in ((card(1).encode("utf-16"), "not UTF-8"), (b"```\n- [ ] a\n", "never closed")):
            (self.project / LEDGER).write_bytes(data)
            self.prompt()
            self.assert_holds(cause)
            self.assertNotIn("decision", self.stop())

    def test_an_unreadable_ledger_holds_no_turn_that_only_looked(self):
        self.ledger("\0")
        for options in ({"text": "Why?"}, {"sandbox": "read-only"}):
            self.prompt(**options)
            self.assert_lets_go("cannot be checked.*NUL")


class ClearedCards(HookCase):
    def setUp(self):
        super().setUp()
        self.ledger(card(1, exists("a")))
        self.prompt()
        self.write("a", "")
        self.fable("verify", "1")
        self.command()

    def test_one_that_was_verified_broken_and_deleted_holds_once(self):
        (self.project / "a").unlink()
        self.ledger("")
        self.command()
        self.assert_holds("card 1. Card 1 vanished")
        self.assert_lets_go("^fable: 1 removed$")

    def test_a_finished_round_may_be_overwritten_and_the_work_go_on(self):
        next_hooks = {"second": self.command, "third": lambda: self.hook("plan_gate", tool_name="apply_patch")}
        for name, next_hook in next_hooks.items():
            self.ledger(card(1, exists(name)).replace("Card 1", name))
            next_hook()
            self.write(name, "")
            self.fable("verify", "1")
            self.command()
        self.assert_lets_go("^fable: 1 verified$")

    def test_a_failed_receipt_and_a_hand_tick(self):
        (self.project / "a").unlink()
        self.fable("verify", code=1)
        self.ledger(card(1, exists("a"), "x"))
        self.assert_holds("no check has passed")
        self.ledger("")
        self.assert_holds("vanished")

    def test_a_sealed_round_may_go_after_later_edits_and_its_titles_be_used_again(self):
        self.stop()
        self.prompt()
        self.write("b", "")
        self.ledger(card(1))
        self.fable("verify", "1")
        self.assert_lets_go("^fable: 1 verified$")

    def test_a_sealed_round_may_go_in_a_turn_with_no_prompt(self):
        self.stop()
        self.turns += 1
        self.write("b", "")
        self.command()
        self.ledger("")
        self.assertEqual(self.stop(), {})

    def test_a_sealed_card_that_was_reopened_is_promised_again(self):
        self.stop()
        self.prompt()
        self.ledger(card(1, exists("a")))
        self.command()
        self.ledger("")
        self.assert_holds("vanished")


class ReusedNames(HookCase):
    def setUp(self):
        super().setUp()
        self.needed = self.write("needed", "")
        self.first = card(1, exists("needed"))
        self.ledger(self.first)
        self.prompt()

    def edit(self, *lines):
        self.ledger(*lines)
        self.command()

    def verify(self):
        self.fable("verify", "1")
        self.command()

    def test_a_renamed_card_may_go_once_it_is_verified(self):
        self.edit(self.first.replace("Card 1", "Better words"))
        self.verify()
        self.edit("")
        self.assertNotIn("decision", self.stop())

    def test_a_renamed_card_may_not_go_unproved(self):
        self.edit(self.first.replace("Card 1", "Better words"))
        self.edit("")
        self.assert_holds("card 1. Better words vanished")

    def test_a_rename_does_not_hide_a_weaker_check(self):
        self.edit(card(1).replace("Card 1", "Better words"))
        self.verify()
        self.edit("")
        self.assert_holds("vanished")

    def test_a_new_round_may_reuse_the_title_of_a_proved_card(self):
        self.verify()
        self.edit(card(2).replace("Card 2", "Card 1"))
        self.assert_holds("^fable-mode: 1 open card")

    def test_it_may_not_reuse_the_title_of_a_stale_card(self):
        self.verify()
        self.needed.unlink()
        self.edit(card(2).replace("Card 2", "Card 1"))
        self.assert_holds("acceptance changed on 2")

    def test_a_card_that_stays_ticked_is_no_new_round(self):
        self.verify()
        self.edit(card(2, mark="x").replace("Card 2", "Card 1"))
        self.assert_holds("acceptance changed on 2")


class Limits(HookCase):
    def blocks(self, work):
        self.prompt()
        for count in range(60):
            reply = self.stop()
            if "decision" not in reply:
                return count, reply["systemMessage"]
            work(count)
        raise AssertionError("it never let go")

    def test_one_with_no_change_and_a_new_turn_starts_afresh(self):
        self.ledger(card(1))
        for _ in range(2):
            self.assertEqual(self.blocks(str), (1, "fable: 1 open; letting go, because this turn changed nothing"))

    def test_five_with_no_card_closed(self):
        self.ledger(card(1))
        self.assertEqual(self.blocks(lambda n: self.write("a", str(n)))[0], 5)

    def test_fifty_in_a_turn(self):
        def close(last):
            self.ledger(*(f"- [{'x' if n <= last else ' '}] {n}. c{n} -- evidence: saw it work\n" for n in range(99)))

        close(-1)
        self.assertEqual(self.blocks(close)[0], 50)

    def test_reopening_and_ticking_the_same_card_is_no_progress(self):
        def flip(n):
            self.ledger(card(1), f"- [{' x'[n % 2]}] 2. b -- evidence: saw it work\n")

        flip(1)
        self.assertEqual(self.blocks(flip)[0], 5)

    def test_once_if_it_cannot_keep_count(self):
        self.ledger(card(1))
        (self.lab.home / "fable-mode").touch()
        self.assertEqual(self.blocks(lambda n: self.write("a", str(n)))[0], 1)

    def test_once_if_its_count_is_lost(self):
        self.ledger(card(1))
        self.assertEqual(
            self.blocks(lambda n: [p.write_bytes(b"?") for p in self.lab.home.glob("*/*/*/session-*")])[0], 1
        )


class LetsGo(HookCase):
    def setUp(self):
        super().setUp()
        self.ledger(card(1))

    def test_plan_mode(self):
        self.prompt(mode="plan")
        self.assertEqual(self.stop(), {})
        self.prompt()
        self.assert_holds("open")

    def test_a_question_unless_the_turn_changed_something(self):
        for question in ("Why?\n", "为什么？"):
            self.prompt(question)
            self.command()
            self.assertEqual(self.stop(), {})
        self.prompt("Can you do it?")
        self.write("a", "")
        self.assert_holds("open")

    def test_a_read_only_session_unless_it_changed_something(self):
        self.prompt(sandbox="read-only")
        self.assert_lets_go("1 open.*read-only")
        self.prompt(sandbox="read-only")
        self.write("a", "")
        self.command()
        self.assert_holds("open")

    def test_a_bystander_for_ten_minutes(self):
        self.prompt(session_id="worker")
        self.write("a", "")
        self.command(session_id="worker")
        self.prompt()
        self.write("b", "the worker is still at it")
        self.assert_lets_go("another Codex session")
        self.assert_holds("open", session_id="worker", turn_id="turn-1")
        for path in self.lab.home.glob("*/*/*/session-*.log"):
            facts, _ = decode(path.read_bytes())
            aged = [Changed(fact.at - 601) if isinstance(fact, Changed) else fact for fact in facts]
            path.write_bytes(HEADER + encode([*aged, Ended()]))
        self.prompt()
        self.assert_holds("open")

    def test_a_change_made_while_another_session_works_is_ours_only_if_we_patched(self):
        for session, patched in (("reader", False), ("writer", True)):
            self.prompt(session_id=session)
            self.command(session_id=session)
            if patched:
                self.hook("plan_gate", tool_name="apply_patch", session_id=session)
            self.hook("plan_gate", tool_name="apply_patch", session_id="other")
            self.write("a", session)
            self.assertEqual("decision" in self.stop(session_id=session), patched)

    def test_pausing_does_not_hide_a_dropped_card(self):
        self.prompt()
        self.ledger("PAUSED: lunch")
        self.assert_lets_go("1 removed or changed")

    def test_honest_exits_and_pausing_are_said(self):
        self.prompt()
        self.ledger(card(1, mark="~", more=" -- deferred: next round"), "- [?] 2. b -- blocked: which region?\n")
        self.assert_lets_go("^fable: 1 deferred, 1 blocked$")
        self.prompt()
        self.assertEqual(self.stop(), {})
        self.prompt()
        self.ledger(self.read().replace("[~]", "[ ]"), "PAUSED: hotfix\n")
        self.assert_lets_go("paused with 1 open card: hotfix")

    def test_a_live_run(self):
        with Lock(str(self.write(".fable/runs/r1/lock", "")), 0):
            self.assert_lets_go("run r1 has the cards")
        self.assert_holds("open")


class FinishedRound(HookCase):
    def finish(self):
        self.ledger(card(1))
        self.prompt()
        self.fable("verify", "1")
        self.assert_lets_go("^fable: 1 verified$")

    def test_a_small_fix_is_free_in_any_session(self):
        self.finish()
        for session in ("one", "another"):
            self.prompt("Fix the typo.", session_id=session)
            self.write("a", session)
            self.assertEqual(self.stop(session_id=session), {})

    def test_it_does_not_cover_the_next_round_with_the_same_id_and_command(self):
        self.finish()
        self.prompt()
        self.write("a", "")
        self.ledger(card(1, mark="x").replace("Card 1", "Another"))
        self.assert_holds("no check has passed")

    def test_the_person_may_mend_a_title_but_another_card_is_new(self):
        self.finish()
        self.write("a", "")
        self.ledger(self.read().replace("Card 1", "Cards 1"))
        self.prompt()
        self.assertEqual(self.stop(), {})
        self.ledger(self.read().replace("Cards 1", "Another"))
        self.prompt()
        self.assert_holds("no check has passed")

    def test_a_small_fix_may_be_written_down(self):
        self.finish()
        self.prompt()
        self.write("a", "")
        self.ledger(self.read(), "- [x] 2. Typo -- evidence: saw it gone\n")
        self.assertNotIn("decision", self.stop())

    def test_hidden_cards_below_it_hold_each_turn_once(self):
        self.finish()
        self.ledger(self.read(), "```\n", card(2))
        for _ in range(2):
            self.prompt()
            self.assert_holds("never closed")
            self.assert_lets_go("1 unreadable")

    def test_it_outlasts_its_receipts(self):
        self.finish()
        (self.project / ".fable/receipts.json").unlink()
        self.prompt()
        self.assertEqual(self.stop(), {})

    def test_its_cards_may_be_cleared_away(self):
        self.finish()
        self.prompt()
        self.ledger("")
        self.assertEqual(self.stop(), {})

    def test_a_round_that_was_let_go_stale_is_not_finished(self):
        self.ledger(card(1))
        self.prompt()
        self.fable("verify", "1")
        self.write("a", "")
        self.prompt()
        self.assert_holds("no check has passed")

    @needs_git
    @posix_only
    def test_only_its_prompt_pays_for_a_look(self):
        self.finish()
        self.lab.init_git()  # before, its card would be doubted for having no work
        self.prompt()
        spy = self.fake_git(': > "$0.called"')
        self.lab.env["PATH"] = str(spy.parent)
        self.assertIn("finished", self.context("session_start", source="startup"))
        self.assertEqual((self.stop(), spy.with_suffix(".called").exists()), ({}, False))
        self.ledger(card(2))
        self.stop()
        self.assertTrue(spy.with_suffix(".called").exists())


if __name__ == "__main__":
    unittest.main()
