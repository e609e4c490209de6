"""Goals in the real Codex. Only the app server reaches them, and the hooks' lines to the person."""

import json
import sys
import unittest

from support import (
    CODEX,
    FAIL,
    LEDGER,
    PASS,
    PYTHON,
    ROOT,
    HookCase,
    ProjectCase,
    card,
    exists,
    needs_codex,
    needs_git,
    posix_only,
    python,
)

from fable_runner.codex.client import Codex, list_hooks
from fable_runner.install import config
from fable_runner.install.hook_commands import HOOKS
from fable_runner.lab.model import add_files, say, script, shell, update_goal
from fable_runner.lab.thread import Thread
from fable_runner.system.shell import word

DONE = say("Done.")
COMPLETE = update_goal("complete")
GIVE_UP = update_goal("blocked")
DENIED = "The goal stays active."
UNPROVED = "the goal is marked complete, but its round is not proved"
RULES = "acceptance:"
THEIRS = '[[hooks.PreToolUse]]\n[[hooks.PreToolUse.hooks]]\ntype = "command"\ncommand = "echo {}"\n'


def write(name, text="x"):
    return shell(python(f"open('{name}','w').write('{text}')"))


def keep_first_line():
    return shell(python(f"first=open('{LEDGER}').readline();open('{LEDGER}','w').write(first)"))


@needs_codex
class GoalCase(ProjectCase):
    def setUp(self):
        super().setUp()
        self.fable("install", "--trust")
        self.tool = f"{PYTHON} {word(str(self.skill / 'scripts' / 'fable.py'))}"
        self.thread = None

    def start_thread(self):
        self.thread = self.thread or self.enterContext(Thread(self.lab))
        self.first = len(self.lab.server.requests)
        self.thread.notices.clear()

    def chat(self, text="What is this?"):
        """After it, no SessionStart comes."""
        self.start_thread()
        self.lab.server.model = script()
        self.thread.prompt(text)

    def pursue(self, *steps, objective="Finish."):
        """A goal that outlasts its steps is given up, so that no test loops."""
        self.start_thread()
        self.lab.server.model = script(*steps, *[GIVE_UP, DONE] * 9)
        status = self.thread.pursue(objective)
        self.asked = self.lab.server.requests[self.first :]
        self.said = self.asked[-1].texts[len(self.asked[0].texts) :]
        self.holds = [text for text in self.said if "<hook_prompt" in text]
        self.denials = [text for text in self.said if DENIED in text]
        self.told = "\n".join(self.thread.notices)
        self.assertNotIn("hook failed", self.told)
        return status

    def verify(self, *ids):
        return shell(f"{self.tool} verify {' '.join(ids)}")


class Watching(GoalCase):
    def test_a_first_command_that_deletes_a_card_is_caught(self):
        self.ledger(card(1), card(2, FAIL))
        self.pursue(keep_first_line(), self.verify("1"), COMPLETE)
        self.assertRegex("".join(self.denials), "Card 2 vanished")

    def test_so_is_one_in_the_middle_of_a_session(self):
        self.chat()
        self.ledger(card(1), card(2, FAIL))
        self.pursue(keep_first_line(), self.verify("1"), DONE)
        self.assertRegex("".join(self.holds), "Card 2 vanished")

    def test_so_is_a_later_turn_that_starts_by_weakening_a_check(self):
        self.ledger(card(1, FAIL))
        weaken = shell(python(f"text=open('{LEDGER}').read();open('{LEDGER}','w').write(text.replace('(3)','(0)'))"))
        self.pursue(DONE, DONE, weaken, self.verify("1"), DONE)
        self.assertRegex("".join(self.holds), "acceptance changed on 1")

    def test_a_ledger_that_was_deleted_denies_completion_once(self):
        self.chat()
        self.ledger(card(1))
        status = self.pursue(shell(python("import shutil;shutil.rmtree('.fable')")), COMPLETE, COMPLETE, DONE)
        self.assertEqual(status, "complete")
        self.assertEqual(["was deleted" in denial for denial in self.denials], [True])
        self.assertIn("is gone", self.told)

    @needs_git
    @posix_only
    def test_a_card_of_a_later_turn_is_compared_with_its_start(self):
        self.lab.init_git()
        self.ledger("")
        self.commit()
        self.pursue(DONE, add_files({LEDGER: card(1, exists("a"))}), write("a"), self.verify("1"), COMPLETE, DONE)
        verdict = next(text for text in self.said if "PASSED card 1" in text)
        self.assertIn("fails without", verdict)


class Limits(GoalCase):
    def test_a_proved_round_completes_with_no_extra_request(self):
        self.ledger(card(1, exists("a")))
        self.assertEqual(self.pursue(write("a"), self.verify("1"), COMPLETE, DONE), "complete")
        self.assertEqual(len(self.asked), 4)
        self.assertNotIn("goal", self.told)

    def test_denials_end_when_the_holds_would_and_the_person_is_told(self):
        self.ledger(card(1))
        self.assertEqual(self.pursue(write("a"), COMPLETE, COMPLETE, COMPLETE, DONE), "complete")
        self.assertEqual(["1 open card" in denial for denial in self.denials], [True, True])
        self.assertEqual(self.holds, [])
        self.assertIn(f"{UNPROVED}: 1 open; letting go, because nothing changed", self.told)

    def test_holds_do_not_restart_with_each_turn(self):
        self.ledger(card(1))
        steps = [step for number in range(8) for step in (write("a", number), DONE)]
        self.assertEqual(self.pursue(*steps, write("b"), COMPLETE, DONE), "complete")
        self.assertEqual(len(self.holds), 5)
        self.assertEqual(self.denials, [])
        self.assertIn("no card closed in 5 holds", self.told)

    def test_closing_a_card_earns_holds_again(self):
        self.ledger(card(1), card(2))
        self.pursue(DONE, DONE, DONE, self.verify("1"), COMPLETE, self.verify("2"), COMPLETE, DONE)
        self.assertEqual(len(self.holds), 1)
        self.assertEqual(len(self.denials), 1)
        self.assertNotIn(UNPROVED, self.told)

    def test_a_new_goal_has_new_holds(self):
        self.ledger(card(1))
        for objective in ("First.", "Second."):
            self.assertEqual(self.pursue(COMPLETE, COMPLETE, DONE, objective=objective), "complete")
            self.assertEqual(len(self.denials), 1)

    def test_completing_with_a_blocked_card_is_said(self):
        self.ledger(card(1, mark="?", more=" -- blocked: which region?"))
        self.assertEqual(self.pursue(COMPLETE, DONE), "complete")
        self.assertIn(f"{UNPROVED}: 1 blocked", self.told)

    def test_another_status_is_let_through(self):
        self.ledger(card(1))
        self.assertEqual(self.pursue(GIVE_UP, DONE, DONE), "blocked")
        self.assertEqual(self.denials, [])
        self.assertEqual(len(self.holds), 1)

    def test_the_persons_words_in_a_goal_excuse_that_turn_alone(self):
        self.ledger(card(1))

        def interrupted_by_the_person(request):
            steer = {"threadId": self.thread.id, "expectedTurnId": request.metadata["turn_id"]}
            self.thread.send("turn/steer", steer | {"input": [{"type": "text", "text": "Hold on a moment."}]})
            return shell(python("import time;time.sleep(0.5)"))(request)

        self.pursue(write("a"), interrupted_by_the_person, say('WAITING: "Hold on"'), COMPLETE)
        self.assertIn("Hold on", self.told)
        self.assertEqual(len(self.denials), 1)


class Unarmed(GoalCase):
    def test_a_goal_is_left_alone(self):
        self.assertEqual(self.pursue(write("a"), DONE, COMPLETE, DONE), "complete")
        self.assertEqual(len(self.asked), 4)
        self.assertEqual(self.told, "")
        self.assertNotIn(RULES, self.asked[-1].text)

    def test_an_objective_that_names_the_mode_brings_the_rules_once(self):
        self.pursue(shell(PASS), DONE, write("a"), COMPLETE, DONE, objective="In fable mode, write a.")
        self.assertIn(RULES, self.asked[0].text)
        self.assertEqual(self.asked[-1].text.count(RULES), self.asked[0].text.count(RULES))
        self.assertEqual(self.told, "fable: no cards were written")

    @needs_git
    @posix_only
    def test_in_the_middle_of_a_session_they_come_with_the_first_command(self):
        self.lab.init_git()
        self.commit()
        self.chat()
        steps = write("a"), add_files({LEDGER: card(1, exists("a"))}), COMPLETE, self.verify("1"), COMPLETE, DONE
        self.assertEqual(self.pursue(*steps, objective="In fable mode, write a."), "complete")
        self.assertIn(RULES, self.asked[1].text)
        self.assertEqual(len(self.denials), 1)
        self.assertIn("fails without", self.asked[-1].text)

    def test_a_first_patch_that_is_denied_brings_them_too(self):
        self.ledger("")
        self.chat()
        self.pursue(add_files({f"{n}.txt": "x" for n in range(6)}), objective="In fable mode, write files.")
        self.assertIn("a turn may patch", self.asked[1].text)
        self.assertGreater(self.asked[1].text.count(RULES), self.asked[0].text.count(RULES))
        self.assertFalse((self.project / "0.txt").exists())


class Upgrade(GoalCase):
    def setUp(self):
        """Six trusted hooks, as before there was a goal gate, between two of the person's."""
        super().setUp()
        self.fable("install", "--uninstall")
        self.original = self.lab.config.read_bytes().decode() + THEIRS.format(1)
        self.lab.config.write_bytes(self.original.encode())
        self.fable("install")
        text = self.lab.config.read_bytes().decode()
        six = text[: text.rindex("\n[[hooks.PreToolUse]]")] + config.END + "\n" + THEIRS.format(2)
        hashes = {hook["key"]: hook["currentHash"] for hook in self.listed(six)}
        self.lab.config.write_bytes(config.trust(six, "config.toml", hashes).encode())
        self.printed = self.fable("install")

    def listed(self, text=None):
        if text:
            self.lab.config.write_bytes(text.encode())
        with Codex(CODEX, self.lab.env).app_server() as ask:
            return list_hooks(ask, str(self.project))

    def test_only_the_new_hook_needs_trust(self):
        untrusted = [hook["statusMessage"] for hook in self.listed() if hook["trustStatus"] != "trusted"]
        self.assertEqual(untrusted, ["fable-mode: goal gate"])
        self.assertEqual(len(self.listed()), len(HOOKS) + 2)
        self.assertRegex(self.printed, '(?s)trust 1 new hook.*PreToolUse, "fable-mode: goal gate"')
        self.assertRegex(self.fable("doctor"), r"note +hook PreToolUse \(goal gate\): untrusted")

        self.fable("install", "--uninstall")
        self.assertEqual([hook["trustStatus"] for hook in self.listed()], ["trusted"] * 2)
        self.assertTrue(self.lab.config.read_bytes().decode().startswith(self.original + THEIRS.format(2)))

    def test_the_rest_works_without_it(self):
        self.ledger(card(1), card(2), card(3))
        steps = [step for number in range(8) for step in (write("a", number), DONE)]
        self.assertEqual(self.pursue(keep_first_line(), *steps, COMPLETE, DONE), "complete")
        self.assertIn("Card 2 vanished", self.holds[0])
        self.assertEqual(len(self.holds), 5)


class Cost(HookCase):
    def setUp(self):
        super().setUp()
        self.write(".fable/.gitignore", "*\n")

    def imported(self):
        payload = {"session_id": "one", "turn_id": "turn-1", "transcript_path": str(self.transcript)}
        payload |= {"hook_event_name": "PreToolUse", "tool_name": "Bash"}
        argv = sys.executable, "-ISX", "importtime", str(ROOT / "hooks/goal_gate.py")
        done = self.lab.run(*argv, input=json.dumps(payload))
        self.assertEqual(done.stdout, "")
        return {line.split("|")[-1].strip() for line in done.stderr.splitlines()}

    def test_a_command_outside_a_goal_opens_no_log(self):
        self.ledger(card(1))
        self.prompt()
        self.assertEqual(self.imported() & {"re", "json", "typing", "fable_runner.guards.event"}, set())

    def test_only_the_first_command_of_a_goals_turn_pays_for_its_start(self):
        self.ledger(card(1))
        self.log("event_msg", type="task_started", turn_attribution={"turn_id": "turn-1", "turn_trigger": "goal"})
        self.assertIn("fable_runner.guards.turn_start", self.imported())
        self.assertEqual(self.imported() & {"re", "json", "typing", "fable_runner.guards.log"}, set())


if __name__ == "__main__":
    unittest.main()
