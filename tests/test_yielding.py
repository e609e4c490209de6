"""The guards yield to the person, and a round with blocked cards waits for them."""

import json
import shutil
import signal
import threading
import unittest

from support import FAIL, LEDGER, PASS, HookCase, card, exists, needs_git, posix_only, python, wait_until
from test_guards_in_codex import DONE, CodexCase

from fable_runner.codex.transcript import is_exec_turn
from fable_runner.guards.waiting import checksums, read_waiting
from fable_runner.lab.model import add_files, call, say, script, shell, spawn, wait_for_subagent
from fable_runner.lab.thread import Thread

BLOCKED = card(2, mark="?", more=" -- blocked: which region?")


class Quoting(unittest.TestCase):
    def test_the_persons_words_are_found_however_they_are_quoted(self):
        for message, answer, shown in (
            ("where are we", 'Two left.\nWAITING: "where are we"', "where are we"),
            ("where are we", "WAITING: where are we", "where are we"),
            ("Do card 1 only.", "**WAITING:** “do card 1 only”\n", "do card 1 only"),
            ("Do card 1 only", '`WAITING: "Do card 1 only"`', "Do card 1 only"),
            ("Do card 1 only", 'WAITING: "card 1 only" (card 2 is open)', "card 1 only"),
            ("Do card 1 only", 'WAITING: "Do card 1 only"\n\nShall I go on?', "Do card 1 only"),
            ("wait until\nI have read the diff", 'WAITING:\n"wait until I have\nread"', "wait until I have read"),
            ("wait until I have read the diff", 'WAITING: "wait … the diff"', "wait … the diff"),
            ("don’t touch `a.py` yet", 'WAITING: "don\'t touch a.py yet"', "don't touch a.py yet"),
            ("现在进度怎么样？", "还剩两张。\nWAITING：「进度怎么样」", "进度怎么样"),
            ("先只做card 1", 'WAITING: "只做 card 1"', "只做 card 1"),
            ("ちょっと待って", 'WAITING: "待って"', "待って"),
            ("Подожди, пожалуйста", "WAITING: «подожди»", "подожди"),
            ("cafe\u0301 first", 'WAITING: "café first"', "café first"),
            ("✋", 'WAITING: "✋"', "✋"),
        ):
            with self.subTest(answer):
                self.assertEqual(read_waiting(answer, checksums(message)), (shown, True))

    def test_other_words_are_not(self):
        for words in ('"its words"', '""', "", '"..."', '"“”"', '"ish"', '"the finish"', '"finish … later"'):
            with self.subTest(words):
                self.assertFalse(read_waiting(f"WAITING: {words}", checksums("Finish the round.")).are_theirs)

    def test_an_answer_without_the_mark(self):
        for answer in ("I am waiting: finish", "AWAITING: finish"):
            self.assertIsNone(read_waiting(answer, checksums("finish")))


class Waiting(HookCase):
    def setUp(self):
        super().setUp()
        self.ledger(card(1, exists("a")), card(2, FAIL))

    def test_the_line_is_given_only_while_cards_are_open(self):
        self.assertRegex(self.prompt(), r'\A.{,170}WAITING: "its words".{,20}\Z')
        for ledger in ("", card(1) + "PAUSED: lunch\n", card(1, mark="~", more=" -- deferred: later")):
            self.ledger(ledger)
            self.assertEqual(self.prompt(), "")

    def test_it_shows_the_words_and_what_is_open_and_lasts_one_turn(self):
        answer = {"last_assistant_message": 'WAITING: "Do card 1 only"'}
        self.prompt("Do card 1 only")
        self.write("a", "")
        self.fable("verify", "1")
        self.assert_lets_go('you said "Do card 1 only".*1 verified, 1 open.*2. Card 2', **answer)
        self.prompt("Now the rest.")
        self.assert_holds("1 open card.*did not quote", **answer)

    def test_the_hold_offers_it_and_not_a_pause(self):
        self.prompt("where are we")
        reason = self.stop()["reason"]
        self.assertIn("WAITING", reason)
        self.assertNotIn("PAUSED", reason)

    def test_a_message_typed_during_the_turn_counts(self):
        self.prompt("Finish it.")
        self.assertIn("WAITING", self.context("user_prompt", prompt="wait until I have read the diff"))
        self.assert_lets_go("you said", last_assistant_message="WAITING: until I have read the diff")

    def test_it_excuses_no_false_tick_and_still_stands_after_that_hold(self):
        self.prompt("Do card 1 only")
        self.ledger(card(1, exists("a"), "x"), card(2, FAIL))
        self.assert_holds("no check has passed.*1. Card 1", last_assistant_message='WAITING: "card 1 only"')
        self.write("a", "")
        self.fable("verify", "1")
        self.assert_lets_go("you said", last_assistant_message="Verified now.")

    def test_it_excuses_no_changed_card_and_no_tick_without_evidence(self):
        for ledger, reason in (
            (card(1, exists("a")) + card(2, PASS), "acceptance changed"),
            (card(1, exists("a")) + card(2, FAIL) + "- [x] 3. Notes\n", "needs `-- evidence"),
        ):
            self.ledger(card(1, exists("a")), card(2, FAIL))
            self.prompt("Do card 1 only")
            self.ledger(ledger)
            self.assert_holds(reason, last_assistant_message='WAITING: "card 1 only"')

    def test_this_turns_tick_must_hold_on_the_final_files_and_an_earlier_one_may_wait(self):
        answer = {"last_assistant_message": 'WAITING: "only"'}
        self.prompt("Do card 1 only")
        self.write("a", "")
        self.fable("verify", "1")
        self.write("a", "edited after its check")
        self.assert_holds("no check has passed", **answer)
        self.prompt("Fix the typo only")
        self.write("b", "")
        self.assert_lets_go("1 stale, 1 open", **answer)

    def test_the_message_is_never_written_down(self):
        def kept():
            return b"".join(path.read_bytes() for path in (self.lab.home / "fable-mode").rglob("*") if path.is_file())

        self.prompt("where are we, hunter2")
        self.assertNotIn(b"hunter2", kept())
        self.stop(last_assistant_message="WAITING: hunter2")
        self.assertNotIn(b"hunter2", kept())
        self.assertEqual(list(self.lab.home.rglob("*.heard")), [])

    def test_a_turn_that_changed_nothing_is_held_once(self):
        self.prompt("where are we")
        self.assert_holds("2 open cards")
        self.assert_lets_go("2 open; letting go, because this turn changed nothing")

    def test_a_side_chat_hears_nothing(self):
        meta = {"type": "session_meta", "payload": {"thread_source": "tui_side_chat"}}
        self.transcript.write_text(json.dumps(meta) + "\n")
        self.assertEqual(self.prompt("where are we"), "")
        self.write("a", "")
        self.assertEqual(self.stop(), {})


class Blocked(HookCase):
    def setUp(self):
        super().setUp()
        self.ledger(card(1), card(2))
        self.prompt()
        self.fable("verify", "1")
        self.ledger(self.read().replace(card(2), BLOCKED))
        self.assert_lets_go("1 verified, 1 blocked")

    def test_the_start_and_the_next_prompt_get_the_question(self):
        for text in (self.context("session_start", source="startup"), self.prompt("eu-west")):
            self.assertRegex(text, r"(?s)2\. Card 2 \(which region\?\).*Reopen")
            self.assertNotIn("finished", text)

    def test_a_turn_that_changes_files_is_held_once(self):
        self.prompt("eu-west")
        self.write("deploy.cfg", "eu-west")
        self.assert_holds(r"still blocked: 2\. Card 2 \(which region\?\).*Reopen")
        self.assert_lets_go("1 blocked")

    def test_a_turn_that_changes_nothing_is_not_held_for_the_persons_edits(self):
        self.write("notes", "by the person")
        self.prompt("Tell me about the regions.")
        self.assertEqual(self.stop(), {})

    def test_an_old_question_does_not_excuse_the_suite_after_the_last_open_card(self):
        self.ledger(f"SUITE: `{FAIL}`\n", self.read(), card(3, exists("c")))
        self.write("c", "")
        self.prompt()
        self.lab.run(*self.lab.fable_argv("verify", "3"))
        self.assert_holds("SUITE failed")

    def test_nor_a_suite_that_fails_after_the_turns_edit(self):
        self.ledger(f"SUITE: `{FAIL}`\n", self.read())
        self.prompt("Rename the helper.")
        self.write("helper", "")
        self.lab.run(*self.lab.fable_argv("verify"))
        self.assert_holds("SUITE failed")
        self.prompt("Tell me about the regions.")
        self.assertEqual(self.stop(), {})

    def test_an_answered_card_finishes_the_round(self):
        self.prompt("eu-west")
        self.write("deploy.cfg", "eu-west")
        self.ledger(self.read().replace(BLOCKED, card(2)))
        self.fable("verify", "2")
        self.assert_lets_go(r"\Afable: 2 verified\Z")


class WhoRunsTheTurn(HookCase):
    def test_the_turns_own_record_outranks_the_threads(self):
        self.log("session_meta", source="exec")
        self.log("event_msg", type="task_started", turn_id="as Codex 0.160 writes it")
        self.assertTrue(is_exec_turn(str(self.transcript)))
        self.log("event_msg", type="task_started", turn_attribution={"turn_trigger": None}, turn_id="resumed")
        self.assertFalse(is_exec_turn(str(self.transcript)))


class InCodex(CodexCase):
    def setUp(self):
        super().setUp()
        self.ledger(card(1, exists("a")), card(2, FAIL))

    def test_plain_requests_cost_no_further_request(self):
        for prompt in ("where are we", "现在进度怎么样", "wait until I have read the diff"):
            self.turn(say(f'Two cards are open.\nWAITING: "{prompt}"'), prompt=prompt)
            self.assertEqual(len(self.asked), 1)
            self.assertIn('WAITING: "its words"', self.asked[0].text)

    def test_one_card_only_in_an_ephemeral_session(self):
        steps = (add_files({"a": "x"}), self.verify("1"), say("WAITING: Do card 1 only"))
        self.assertEqual(self.holds(*steps, prompt="Do card 1 only", args=("--ephemeral",)), [])
        self.assertEqual(self.standings(), ["verified", "open"])

    def lead_requests(self):
        return [request for request in self.asked if request.metadata.get("agent_name", "/root") == "/root"]

    def lead_that_answers_early(self, *later):
        """Its subagent does card 1, but only once the lead is asked for the first of the `later` steps."""
        has_begun, self.may_work = threading.Event(), threading.Event()
        self.addCleanup(self.may_work.set)
        work = iter([add_files({"a": "x"})])

        def subagent(request):
            has_begun.set()
            self.may_work.wait(60)
            return next(work, DONE)(request)

        def ends_meanwhile(request):
            has_begun.wait(60)
            return say("It is on card 1.")(request)

        return script(spawn("Do card 1."), ends_meanwhile, *later, subagent=subagent)

    def test_a_lead_is_not_held_while_its_subagent_outlasts_the_turn(self):
        self.lab.server.model = self.lead_that_answers_early()
        with Thread(self.lab) as thread:
            thread.ask("turn/start", {"threadId": thread.id, "input": [{"type": "text", "text": "Go."}]})
            thread._wait_for_a_turn()  # `prompt` would wait for the subagent too
            self.asked = self.lab.server.requests
            self.assertEqual(len(self.lead_requests()), 2)
            self.assertIn("a subagent is still at work", thread.notices[-1])

    def test_under_exec_it_is_held_until_the_subagents_work_is_in(self):
        def waits(request):
            self.may_work.set()
            return call("wait_agent", {"timeout_ms": 60000})(request)

        self.ledger(card(1, exists("a")))
        self.asked = self.lab.turn("Go.", self.lead_that_answers_early(waits, self.verify("1")))
        self.assertEqual(self.standings(), ["verified"])
        self.assertIn("Wait for it", self.lead_requests()[2].texts[-1])

    def test_under_exec_a_lead_that_will_not_wait_is_let_go(self):
        self.asked = self.lab.turn("Go.", self.lead_that_answers_early())
        self.assertEqual(len(self.lead_requests()), 3)
        (reason,) = self.holds(args=("resume", "--last"))
        self.assertIn("Finish card 1", reason, "the subagent ended with its Codex")

    def test_a_lead_is_held_once_its_subagent_has_ended(self):
        self.turn(spawn("Look."), wait_for_subagent())
        self.assertIn("2 open cards", self.lead_requests()[-1].texts[-1])

    @needs_git
    def test_a_review_is_no_session_at_work(self):
        self.lab.init_git()
        self.commit()
        self.turn(shell(python("open('cache','w')")), say("{}"), prompt="Review it.", args=("review",))
        self.assertNotIn("WAITING", self.asked[0].text)
        self.assertEqual(len(self.holds()), 1)

    @posix_only
    def test_an_interrupted_turn_is_no_session_at_work(self):
        self.interrupt_another_session()

    @posix_only
    def test_nor_is_the_turn_that_wrote_the_ledger(self):
        ledger = self.read()
        shutil.rmtree(self.project / ".fable")
        self.interrupt_another_session(add_files({LEDGER: ledger}))

    def interrupt_another_session(self, *first):
        may_answer = threading.Event()
        self.addCleanup(may_answer.set)
        self.lab.server.model = script(
            *first, add_files({"half": "x"}), lambda request: may_answer.wait(60) and DONE(request)
        )
        other = self.spawn([self.lab.codex, "exec", "--skip-git-repo-check", "-s", "workspace-write", "Go."])
        wait_until(lambda: len(self.lab.server.requests) == len(first) + 2)
        self.assertEqual(self.holds(), [])
        other.send_signal(signal.SIGINT)
        other.wait(60)
        self.assertEqual(len(self.holds()), 1)
        self.assertEqual(self.read(LEDGER).count("[ ]"), 2)


if __name__ == "__main__":
    unittest.main()
