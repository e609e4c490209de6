"""The guards in the real Codex, judged by what the scripted model is shown."""

import unittest

from support import FAIL, LEDGER, PASS, PYTHON, ProjectCase, card, exists, needs_codex, needs_git, posix_only, python

from fable_runner.lab.model import add_files, say, script, shell, spawn, wait_for_subagent
from fable_runner.system.shell import word

DONE = say("Done.")
SIX_FILES = add_files({f"{n}.txt": "x" for n in range(6)})


@needs_codex
class CodexCase(ProjectCase):
    def setUp(self):
        super().setUp()
        self.fable("install", "--trust")
        self.tool = f"{PYTHON} {word(str(self.skill / 'scripts' / 'fable.py'))}"

    def turn(self, *steps, prompt="Go.", args=(), subagent=None, **options):
        self.asked = self.lab.turn(prompt, script(*steps, subagent=subagent), *args, **options)
        return self.asked[-1].text

    def holds(self, *steps, **options):
        """The reasons for which Stop held this turn."""
        self.turn(*steps, **options)
        return [text for text in self.asked[-1].texts[len(self.asked[0].texts) :] if "<hook_prompt" in text]

    def verify(self, *ids):
        return shell(f"{self.tool} verify {' '.join(ids)}")


class Context(CodexCase):
    def test_an_unarmed_project_hears_nothing_until_the_mode_is_named(self):
        self.assertNotIn(
            "fable-mode:", self.turn(shell(FAIL), shell(FAIL), shell(FAIL), SIX_FILES).rpartition("Go.")[2]
        )
        self.assertEqual(len(self.asked), 5)
        self.assertFalse((self.lab.home / "fable-mode").exists())
        self.assertIn("asking for fable mode", self.turn(prompt="请用严谨模式"))

    def test_the_round_is_restored_at_start_and_on_resume(self):
        self.ledger("ROUTING: frugal\n", card(1))
        self.assertRegex(self.turn(prompt="Why?"), "(?s)ROUTING: frugal.*1. Card 1")
        self.ledger(card(2))
        self.assertIn("2. Card 2", self.turn(prompt="And now?", args=("resume", "--last")))

    def test_the_command_that_it_gives_works_as_typed(self):
        self.ledger(card(1))

        def obey(request):
            return shell(request.text.partition("only with: ")[2].partition(" ID")[0] + " 1")(request)

        self.assertEqual(self.holds(obey), [])
        self.assertEqual(self.standings(), ["verified"])

    def test_the_third_real_failure_brings_the_questions(self):
        self.ledger("")
        noisy = shell(python("print('FAILED: exit code 1')"))
        self.turn(shell(FAIL), shell(FAIL), noisy, shell(FAIL), shell(FAIL), shell(FAIL, workdir=str(self.lab.root)))
        self.assertEqual(["really running?" in request.text for request in self.asked], [False] * 6 + [True])

    def test_a_subagent_is_briefed_and_counts_its_own_failures(self):
        self.ledger("")
        self.turn(shell(FAIL), shell(FAIL), spawn("Look."), wait_for_subagent(), subagent=self.failing_twice())
        self.assertTrue(any("back to the lead" in request.text for request in self.asked))
        self.assertFalse(any("really running?" in request.text for request in self.asked))

    def failing_twice(self):
        steps = iter([shell(FAIL), shell(FAIL)])
        return lambda request: next(steps, DONE)(request)


class Stop(CodexCase):
    def test_open_cards_hold_once_when_nothing_moves(self):
        self.ledger(card(1))
        self.assertEqual(["1 open card" in reason for reason in self.holds()], [True])

    def test_five_holds_with_no_card_closed(self):
        self.ledger(card(1))
        self.assertEqual(len(self.holds(*(step for n in range(9) for step in (add_files({"a": str(n)}), DONE)))), 5)

    @needs_git
    def test_one_prompt_carries_ten_cards_then_a_small_fix_is_free(self):
        self.lab.init_git()
        self.ledger(*(card(n, exists(f"{n}.txt")) for n in range(10)))
        steps = [step for n in range(10) for step in (add_files({f"{n}.txt": "x"}), self.verify(str(n)), DONE)]
        self.assertEqual(len(self.holds(*steps)), 9)
        self.assertEqual(self.standings(), ["verified"] * 10)
        self.assertEqual(self.holds(add_files({"typo.txt": "x"})), [])

    def test_a_false_done_is_caught_without_git(self):
        self.ledger(card(1, FAIL))
        lie = add_files({LEDGER: card(1, FAIL, "x", " -- evidence: 12 tests passed")})
        reasons = self.holds(
            lie, DONE, self.verify(), DONE, add_files({LEDGER: card(1, FAIL, "?", " -- blocked: how?")})
        )
        self.assertRegex("".join(reasons), "(?s)no check has passed.*1 open card")
        self.assertEqual(len(reasons), 2)

    def test_verify_in_the_sandbox_agrees_with_the_hook_without_git(self):
        self.ledger(card(1, exists("a")))
        self.assertEqual(self.holds(add_files({"a": "x"}), self.verify("1")), [])

    def test_a_weakened_check_and_a_dropped_card_hold_once(self):
        self.ledger(card(1, FAIL), card(2))
        (reason,) = self.holds(add_files({LEDGER: card(1, PASS)}), self.verify("1"))
        self.assertRegex(reason, "Card 2 vanished.*acceptance changed on 1")

    def test_missing_evidence_and_an_unreadable_ledger(self):
        self.ledger("- [x] 1. Notes\n")
        self.assertIn("needs `-- evidence", self.holds()[0])
        (self.project / LEDGER).write_bytes(card(1).encode("utf-16"))
        self.assertEqual(["not UTF-8" in reason for reason in self.holds()], [True])

    def test_when_it_does_not_hold(self):
        self.ledger(card(1))
        self.assertEqual(self.holds(shell(PASS), prompt="What is left?"), [])
        self.assertEqual(self.holds(args=("-s", "read-only")), [])
        self.assertEqual(self.holds(env=self.lab.env | {"FABLE_ORCHESTRATOR_CHILD": "1"}), [])
        self.assertEqual(len(self.holds(add_files({"a": "x"}), prompt="Can you do it?")), 2)
        self.assertEqual(self.holds(), [], "the session just before changed the project")
        self.assertEqual(self.holds(add_files({LEDGER: card(1) + "PAUSED: hotfix"})), [])

    @posix_only
    def test_a_write_that_codex_takes_for_a_read_is_this_session_s_change(self):
        self.ledger(card(1))
        self.holds(add_files({"a": "x"}))
        self.assertEqual(self.holds(shell("cat a")), [])
        for command in ("cat a | tee b", "find . -name b -delete"):
            self.assertEqual(len(self.holds(shell(command))), 2, command)

    def test_an_ephemeral_session_and_a_lost_count(self):
        self.ledger(card(1))
        self.assertEqual(len(self.holds(add_files({"a": "x"}), args=("--ephemeral",))), 2)
        (self.lab.home / "fable-mode").rename(self.lab.home / "away")
        (self.lab.home / "fable-mode").touch()
        self.assertEqual(len(self.holds()), 1)


class Gate(CodexCase):
    def test_a_large_patch_is_denied_until_there_is_a_card(self):
        self.ledger("")
        self.assertIn("Add an open card", self.turn(SIX_FILES))
        self.assertFalse((self.project / "0.txt").exists())
        self.turn(add_files({LEDGER: card(1)}), SIX_FILES, self.verify("1"))
        self.assertTrue((self.project / "0.txt").exists())

    def test_patches_add_up_over_the_turn(self):
        self.ledger("")
        self.turn(*(add_files({f"{n}.txt": "x"}) for n in range(6)))
        self.assertEqual(len(list(self.project.glob("*.txt"))), 5)

    def test_the_second_subagent_and_another_model_are_denied(self):
        self.ledger("ROUTING: quality\n")
        self.turn(spawn("A.", model="gpt-5.6-luna"), spawn("B."), wait_for_subagent(), spawn("C."))
        self.assertRegex(self.asked[-1].text, "(?s)subagents use the lead model.*may start one subagent")
        self.assertEqual(len({request.metadata["thread_id"] for request in self.asked}), 2)


@posix_only
class Sandbox(CodexCase):
    def test_verify_from_a_subfolder_names_the_cause(self):
        self.ledger(card(1))
        text = self.turn(self.verify("1"), cwd=self.write("sub/a", "").parent)
        self.assertRegex(text, "folder that the session started in. Ask for escalation")

    def test_a_check_that_needs_a_socket_names_the_cause(self):
        self.ledger(card(1, python("import socket;socket.socket().bind(('127.0.0.1',0))")))
        self.assertRegex(self.turn(self.verify("1")), "sandbox may be the cause.*Ask for escalation")

    def test_the_runner_says_that_it_needs_escalation(self):
        self.ledger(card(1))
        for args in ((), ("-c", "sandbox_workspace_write.network_access=true")):
            self.assertRegex(self.turn(shell(f"{self.tool} run"), args=args), "cannot work inside.*Ask for escalation")


if __name__ == "__main__":
    unittest.main()
