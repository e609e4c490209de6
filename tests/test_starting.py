"""Beginning a round: the rules, the first ledger, and a request that no card answers."""

import json
import os
import sys
import unittest
from unittest import mock

from support import FAIL, LEDGER, ROOT, HookCase, card, exists, needs_codex, needs_git, posix_only
from test_guards_in_codex import CodexCase

from benchmarks import round_trips
from fable_runner import places
from fable_runner.guards import naming
from fable_runner.guards.rules import rules
from fable_runner.lab.model import add_files, call, shell

RULES = "only if the person is asking for fable mode"
NO_CARDS = {"systemMessage": "fable: no cards were written"}
PLAN = "# Add b\nWrite `b.py`, with 严.\n"


class Words(unittest.TestCase):
    def test_requests(self):
        for text in (
            "Don't stop until it works, in fable mode",
            "why don't you use fable mode",
            "$fable-mode go",
            "要不要用严谨模式",
            "分别用严谨模式做",
        ):
            with self.subTest(text):
                self.assertTrue(naming.asks(text))
                self.assertFalse(naming.refuses(text))

    def test_refusals(self):
        for text in ("Don\u2019t use fable mode.", "fix it without fable-mode", "no $fable-mode", "不要用严谨模式"):
            with self.subTest(text):
                self.assertFalse(naming.asks(text))
                self.assertTrue(naming.refuses(text))

    def test_the_rules_fit_and_are_whole_with_any_install_path(self):
        folder = os.path.abspath("project")
        for length in (1, 60, 90, 1000):
            skill = os.path.abspath("长" * length)
            with self.subTest(length), mock.patch.object(places, "bundle", return_value=skill):
                with mock.patch.object(places, "package", return_value=os.path.join(skill, "fable_runner")):
                    text = rules(folder, os.path.join(folder, "a", "b"))
                self.assertLessEqual(len(text.encode()), 1500)
                self.assertRegex(text, r"(?s)\.\./\.\./\.fable/LEDGER.md.*SUITE.*waiver.*verify ID.*blocked.*SKILL.md")
                self.assertEqual(skill in text, length < 1000)


class Rules(HookCase):
    def test_they_are_given_once_in_a_context(self):
        self.assertIn(RULES, self.prompt("What is fable mode?"))
        self.assertEqual(self.prompt("Then do it in fable mode."), "")
        self.assertIn(RULES, self.prompt("In fable mode.", session_id="two"))

    def test_a_compaction_brings_them_back_while_there_is_no_card(self):
        self.prompt("In fable mode.")
        self.assertIn(RULES, self.context("session_start", source="compact"))
        self.ledger(card(1))
        self.assertNotIn(RULES, self.context("session_start", source="compact"))

    def test_they_say_how_to_wait_since_no_card_is_open_yet(self):
        self.assertIn("WAITING", self.prompt("Write the cards in fable mode, and wait."))

    def test_the_skill_and_a_refusal_need_none(self):
        self.assertEqual(self.prompt("Don't use fable mode."), "")
        self.assertEqual(self.prompt("$fable-mode go"), "")


class NoCards(HookCase):
    def change(self):
        self.write("a.py", os.urandom(self.turns + 1).hex())

    def assert_said_once(self):
        self.prompt("Do it in fable mode.")
        self.change()
        self.assertEqual(self.stop(), NO_CARDS)
        self.prompt("And this.")
        self.change()
        self.assertEqual(self.stop(), {})

    def test_outside_git(self):
        self.assert_said_once()

    @needs_git
    def test_in_git(self):
        self.lab.init_git()
        self.assert_said_once()

    def test_with_an_empty_ledger(self):
        self.fable("init")
        self.assert_said_once()

    def test_with_a_finished_round(self):
        self.ledger(card(1))
        self.fable("verify", "1")
        self.assert_said_once()

    def test_the_turn_that_writes_them_after_all_may_wait(self):
        self.assert_said_once()
        self.prompt("Write the cards, and wait.")
        self.ledger(card(1))
        self.assert_lets_go("you said", last_assistant_message='WAITING: "and wait"')

    def test_a_card_answers_the_request(self):
        self.prompt("Do it in fable mode.")
        self.change()
        self.ledger(card(1))
        self.fable("verify", "1")
        self.assertNotIn("no cards", str(self.stop()))

    def test_the_request_waits_for_the_work_and_ignores_the_persons_edits(self):
        self.prompt("Do it in fable mode.")
        self.assertEqual(self.stop(), {})
        self.change()
        self.prompt("The second way.")
        self.assertEqual(self.stop(), {})
        self.prompt("Go ahead.")
        self.change()
        self.assertEqual(self.stop(), NO_CARDS)

    def test_a_mention_does_not_last(self):
        for prompts in (["What is fable mode?"], ["Use fable mode.", "No, don't use fable mode."]):
            for prompt in prompts:
                self.prompt(prompt)
                self.assertEqual(self.stop(), {})
            self.prompt("Fix the typo.")
            self.change()
            self.assertEqual(self.stop(), {})

    def plan(self):
        self.prompt("Can you plan b in fable mode?", mode="plan")
        self.log("event_msg", type="item_completed", item={"type": "Plan", "text": PLAN})
        self.assertEqual(self.stop(), {})

    def approval(self, plan):
        path = self.lab.home / "approved-plan.md"
        path.write_bytes(plan.encode())
        return f"Read the approved plan at {path} and implement it."

    def test_it_survives_plan_mode(self):
        self.plan()
        self.prompt("Implement the plan.")
        self.change()
        self.assertEqual(self.stop(), NO_CARDS)

    def test_it_follows_its_plan_to_one_new_session(self):
        earlier_form = f"A previous agent produced the plan below to accomplish the user's task.\n\n{PLAN}"
        for number, prompt in enumerate((self.approval(PLAN), earlier_form)):
            self.plan()
            self.assertIn(RULES, self.prompt(prompt, session_id=f"new-{number}"))
            self.change()
            self.assertEqual(self.stop(session_id=f"new-{number}"), NO_CARDS)
            self.assertEqual(self.prompt(prompt, session_id="later"), "")

    def test_another_plan_does_not_inherit_it(self):
        self.plan()
        self.assertEqual(self.prompt(self.approval("# Something else\n"), session_id="two"), "")
        self.change()
        self.assertEqual(self.stop(session_id="two"), {})

    def test_the_stop_of_someone_who_never_asked_imports_no_guard(self):
        payload = json.dumps({"session_id": "one"})
        done = self.lab.run(sys.executable, "-ISX", "importtime", str(ROOT / "hooks/stop.py"), input=payload)
        imported = {line.split("|")[-1].strip() for line in done.stderr.splitlines()}
        self.assertEqual({name for name in imported if ".guards." in name}, {"fable_runner.guards.wire"})


class Hiding(HookCase):
    @posix_only
    def test_nothing_is_written_through_a_link(self):
        elsewhere = self.lab.root / "elsewhere"
        elsewhere.mkdir()
        (self.project / ".fable").symlink_to(elsewhere)
        self.ledger(card(1))
        self.command()
        self.assertEqual(os.listdir(elsewhere), ["LEDGER.md"])

    def is_denied(self, command=f"cp plan {LEDGER}; git -C . add ."):
        return "deny" in str(self.hook("goal_gate", tool_name="Bash", tool_input={"command": command}))

    @needs_git
    def test_adding_a_first_ledger_is_denied_once_and_leaves_nothing(self):
        self.lab.init_git()
        self.assertTrue(self.is_denied())
        self.assertFalse(self.is_denied())
        self.assertEqual(os.listdir(self.project), [".git"])

    @needs_git
    def test_each_way_to_add_everything_is_denied(self):
        self.lab.init_git()
        for number, add in enumerate(("--all", "-Av >log 2>&1", "src .", "'*'", ":/", '"$PWD"', str(self.project))):
            command = {"command": f"cat >{LEDGER} <<EOF\nplan\nEOF\ngit add {add}"}
            reply = self.hook("goal_gate", tool_name="Bash", tool_input=command, session_id=f"session-{number}")
            self.assertIn("deny", str(reply), add)

    @needs_git
    def test_nothing_is_denied_that_would_not_add_it_by_mistake(self):
        self.assertFalse(self.is_denied(), "no repository")
        self.lab.init_git()
        for command in (
            f"git add -A; git commit -m 'Explain {LEDGER}'",
            f"echo '- [ ] 1. Make git hooks add a line' >{LEDGER}",
            f"cp plan {LEDGER}; echo '*' >.fable/.gitignore; git add -A",
            f"cp plan {LEDGER}; git add {LEDGER}",
            f"cp plan {LEDGER}; git add -A src 'docs/a b.md' && git commit -m .",
            f"cp plan {LEDGER}; git add -u",
            f"cat >{LEDGER} <<'EOF'\n- [ ] 1. Explain git add . -- acceptance: `git add -A && git diff --check`\nEOF",
        ):
            self.assertFalse(self.is_denied(command), command)
        self.write(".gitignore", ".fable/\n")
        self.assertFalse(self.is_denied(), "ignored")
        self.write(".gitignore", "")
        self.ledger(card(1))
        self.assertFalse(self.is_denied(), "not the first")


@needs_git
@posix_only
class FirstLedger(CodexCase):
    def setUp(self):
        super().setUp()
        self.lab.init_git()
        self.write("sub/README", "x")
        self.commit()

    def test_a_patch_is_linted_once_in_the_next_request(self):
        self.turn(add_files({LEDGER: "- [ ] 1. Vague\n"}), shell("true"), shell(f"echo '{card(2, 'true')}' >>{LEDGER}"))
        self.assertEqual([request.text.count("has no acceptance") for request in self.asked[:4]], [0, 1, 1, 1])

    def test_a_shell_write_is_linted_hidden_and_copied(self):
        self.turn(shell(f"mkdir .fable && echo '- [ ] 1. Vague' >{LEDGER}"))
        self.assertIn("has no acceptance", self.asked[1].text)
        self.assertEqual(self.git("status", "--porcelain"), "")
        self.assertEqual(len(list(self.lab.home.glob("fable-mode/ledgers/*/LEDGER.md"))), 1)

    def test_a_good_ledger_that_ends_the_turn_is_hidden_in_silence(self):
        text = self.turn(add_files({LEDGER: card(1, mark="~", more=" -- deferred: later")}))
        self.assertNotIn("mend this", text)
        self.assertEqual(self.git("status", "--porcelain"), "")

    def test_the_very_next_command_cannot_drop_a_card(self):
        self.write("shorter", card(1))
        first = add_files({LEDGER: card(1) + card(2, FAIL)})
        (reason,) = self.holds(first, shell(f"cp shorter {LEDGER}"), self.verify("1"))
        self.assertIn("Card 2 vanished", reason)

    def test_a_patch_that_failed_promises_nothing(self):
        self.ledger(card(1, exists("b")))
        added = "".join(f"+{line}" for line in (card(1, exists("b")), card(2, FAIL)))
        patch = f"*** Begin Patch\n*** Add File: {LEDGER}\n{added}*** Update File: none\n@@\n-a\n+b\n*** End Patch"
        tick = shell(f"touch b; {self.tool} verify 1")
        self.assertEqual(self.holds(call("apply_patch", patch), tick), [])

    def test_a_first_patch_that_failed_is_no_lost_ledger(self):
        patch = f"*** Begin Patch\n*** Add File: {LEDGER}\n+{card(1)}*** Update File: none\n@@\n-a\n+b\n*** End Patch"
        self.assertEqual(self.holds(call("apply_patch", patch)), [])
        self.assertNotIn("is gone", self.fable("status", code=2))
        self.assertEqual(list(self.lab.home.glob("fable-mode/ledgers/*/LEDGER.md")), [])

    def test_git_does_not_see_it_in_the_very_next_command(self):
        self.turn(add_files({LEDGER: card(1), "seen": "x"}), shell("git status --porcelain"))
        self.assertIn("?? seen", self.asked[2].texts[-1])
        self.assertNotIn(".fable", self.asked[2].texts[-1])

    def test_the_command_that_writes_it_cannot_add_it_to_git(self):
        write = f"mkdir .fable && echo '- [~] 1. A -- deferred: later' >{LEDGER} && touch a"
        as_told = shell(f"{write} && echo '*' >.fable/.gitignore && git add -A")
        self.turn(shell(f"{write} && git add -A"), as_told, args=("-s", "danger-full-access"))
        self.assertEqual(self.git("status", "--porcelain"), "A  a\n")
        self.assertIn(".fable/.gitignore", self.asked[1].texts[-1])

    def assert_a_clean_is_caught(self):
        (reason,) = self.holds(add_files({LEDGER: card(1)}), shell("git clean -fdxq"))
        self.assertIn("was deleted in this turn", reason)
        self.fable("init", "--restore")
        self.assertEqual(self.read(), card(1))

    def test_the_very_next_command_cannot_lose_it(self):
        self.assert_a_clean_is_caught()

    def test_nor_can_it_without_the_goal_gate(self):
        self.lab.config.write_text(self.lab.config.read_text().replace("|.*update_goal", "|untrusted"))
        self.assert_a_clean_is_caught()

    def test_the_next_round_overwrites_a_finished_one(self):
        for name in ("a", "b"):
            ledger = add_files({LEDGER: f"- [ ] 1. Write {name} -- acceptance: `test -f {name}`\n"})
            self.assertEqual(self.holds(ledger, add_files({name: "x"}), self.verify("1"), prompt="In fable mode."), [])
            self.assertEqual(self.standings(), ["verified"])

    def test_a_subfolder_has_its_snapshot(self):
        steps = add_files({LEDGER: card(1, "true")}), add_files({"a": "x"}), self.verify("1")
        text = self.turn(*steps, prompt="In fable mode.", cwd=self.project / "sub")
        self.assertIn("in this session's folder", text)
        (found,) = json.loads(self.fable("status", "--json", cwd=self.project / "sub"))["cards"]
        self.assertEqual(found["status"], "doubted")


@needs_codex
@needs_git
@posix_only
class Cost(unittest.TestCase):
    def test_a_round_takes_one_request_more_than_bare_codex(self):
        bare = round_trips.measure(round_trips.bare)
        ours = round_trips.measure(round_trips.by_the_rules)
        self.assertEqual(ours.holds, 0)
        self.assertEqual(ours.requests, bare.requests + 1)
        self.assertLessEqual(ours.sent, 1.2 * bare.sent)


if __name__ == "__main__":
    unittest.main()
