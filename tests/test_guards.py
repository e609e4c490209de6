import json
import os
import random
import sys
import unittest

from support import LEDGER, PASS, ROOT, HookCase, card, posix_only

from fable_runner.guards.wire import to_json
from fable_runner.ledger.model import CardKey
from fable_runner.proof.store import Ground, Objection, Proofs, Receipt, write_proofs
from fable_runner.system.peek import peek

SCRIPTS = sorted(path.stem for path in (ROOT / "hooks").glob("*.py"))
MANY = [f"- [ ] {n}. {'很长的标题' * 40} -- acceptance: `{'x' * 300}`\n" for n in range(400)]


class Wire(HookCase):
    def test_an_unarmed_project_hears_nothing_and_nothing_is_written(self):
        before = sorted(self.lab.root.rglob("*"))
        self.assertEqual([self.hook(script, prompt="Fix it.") for script in SCRIPTS], [{}] * len(SCRIPTS))
        self.assertEqual(sorted(self.lab.root.rglob("*")), before)

    def test_a_bad_payload_gives_one_line_and_blocks_nothing(self):
        self.ledger(card(1))
        for script in SCRIPTS:
            for raw in ("", "[1]", "not json", '{"session_id": "cut'):
                # The goal gate reads no further unless the tool is named.
                self.assertEqual(list(self.hook(script, raw=f"{raw} update_goal")), ["systemMessage"])

    def test_the_runners_children_are_left_alone(self):
        self.ledger(card(1))
        self.lab.env["FABLE_ORCHESTRATOR_CHILD"] = "1"
        self.assertEqual([self.hook(script) for script in SCRIPTS], [{}] * len(SCRIPTS))

    def test_the_per_command_hooks_import_nothing_costly(self):
        self.ledger(card(1, mark="x"))
        self.prompt()
        request = {"command": "*** Add File: 严\n+x\n"}
        for script, tool in [("failure_streak", "Bash"), ("plan_gate", "apply_patch")] * 2:
            payload = json.dumps({"session_id": "one", "turn_id": "turn-1", "tool_name": tool, "tool_input": request})
            done = self.lab.run(sys.executable, "-ISX", "importtime", str(ROOT / f"hooks/{script}.py"), input=payload)
            imported = {line.split("|")[-1].strip() for line in done.stderr.splitlines()}
            self.assertIn("fable_runner.guards.log", imported)
            self.assertEqual(imported & {"re", "json", "typing", "subprocess", "collections"}, set())
            self.ledger(self.read(), "A note, which is logged and not parsed.\n")

    def test_peek_agrees_with_json(self):
        for seed in range(500):
            chance = random.Random(seed)
            noise, value = (
                "".join(chance.choices(['"key":"x"', *'"\\:,} é严😀\n\t\0/x', "key", "u00"], k=6)) for _ in range(2)
            )
            record = json.dumps({"a": noise, "b": "key", "key": value}, ensure_ascii=seed % 2, indent=seed % 3 or None)
            record = record.replace("/", "\\/") if seed % 5 else record
            self.assertEqual(peek(record.encode(), b"key"), value, record)

    def test_replies_are_written_as_json_would_write_them(self):
        for text in ("", "plain: 1. Is it?", 'a "b"', "a\\b", "a\nb", "\x7f", "严😀", "\udc80"):
            reply = {"outer": {"text": text, "flag": True}, "text": text}
            self.assertEqual(to_json(reply), json.dumps(reply))

    def test_old_state_expires(self):
        self.ledger(card(1))
        self.prompt()
        old = list(self.lab.home.glob("fable-mode/projects/*/session-*"))
        for path in old:
            os.utime(path, (0, 0))
        self.hook("session_start")
        self.assertTrue(old)
        self.assertEqual([path for path in old if path.exists()], [])


class SessionStart(HookCase):
    def test_it_restores_the_round_within_its_budget(self):
        self.ledger("ROUTING: frugal\nTIER: throughput\n", *MANY)
        text = self.context("session_start")
        self.assertRegex(text, r"(?s)400 open.*frugal.*throughput.*fable.py.? verify.*0\. 很长")
        self.assertLessEqual(len(text.encode()), 1200)

    def test_one_line_when_finished_or_paused(self):
        for ledger, word in (
            ("- [x] a -- evidence: saw 4 formats\n", "finished"),
            (card(1) + "PAUSED: lunch", "paused"),
        ):
            self.ledger(ledger)
            self.assertRegex(self.context("session_start"), rf"\A.*{word}.*\Z")

    def test_a_tick_with_no_receipt_is_not_finished(self):
        self.ledger(card(1, mark="x"))
        self.assertIn("lack proof", self.context("session_start"))

    def test_a_stale_round_that_was_never_sealed_is_not_finished(self):
        self.ledger(card(1, mark="x"))
        write_proofs(str(self.project), Proofs({PASS: Receipt(PASS, 0, "then", 0, "other files")}))
        self.assertIn("lack proof", self.context("session_start"))

    def finish(self):
        self.ledger(card(1))
        self.prompt()
        self.fable("verify", "1")
        self.stop()
        self.write("a", "a later fix")

    def test_a_title_may_be_mended_but_not_replaced(self):
        self.finish()
        self.ledger(self.read().replace("Card 1", "Cards 1"))
        self.assertIn("round is finished", self.context("session_start", source="resume"))
        self.prompt()
        self.assertIn("round is finished", self.context("session_start", source="compact"))
        self.ledger(self.read().replace("Cards 1", "Another"))
        self.assertIn("lack proof", self.context("session_start", source="compact"))
        self.assert_holds("no check has passed")

    def test_after_compaction_it_names_a_card_that_the_turn_dropped(self):
        self.ledger(card(1), "- [x] 2. Notes -- evidence: saw 4\n")
        self.prompt()
        self.ledger("- [x] 2. Notes -- evidence: saw 4\n")
        self.assertIn("1. Card 1 vanished", self.context("session_start", source="compact"))

    def test_it_and_stop_name_an_objection(self):
        self.ledger(card(1))
        write_proofs(str(self.project), Proofs({}, (Objection(Ground.VERDICT, CardKey("1", "Card 1"), PASS),)))
        said = r"card 1 was refused: the verifier's verdict is fail.\n.*look again.*\n.*\[~\].*\[\?\]"
        self.assertRegex(self.context("session_start"), said)
        self.assert_holds(said)


class Naming(HookCase):
    def test_the_name_brings_the_rules_even_unarmed(self):
        for prompt in ("Use Fable Mode.", "rigorous mode, please", "请用严谨模式", "用fable mode做", "a\nfable-mode"):
            self.assertIn("SKILL.md", self.prompt(prompt, session_id=prompt))
        for prompt in ("a fable", "affable mode", "rigorous models", "$fable-mode", "see skills/fable-mode/x"):
            self.assertEqual(self.prompt(prompt), "")
        self.assertEqual(list(self.project.iterdir()), [])


class Subagents(HookCase):
    def test_only_with_no_open_card(self):
        for ledger, told in (("", True), (card(1), False), ("PAUSED: lunch", False)):
            self.ledger(ledger)
            self.assertEqual("back to the lead" in self.context("subagent_start", agent_id="a"), told)


class Streak(HookCase):
    def spoke(self, *codes, **fields):
        return [index for index, code in enumerate(codes) if self.command(code, **fields)]

    def test_every_third_failure_and_a_success_resets(self):
        self.ledger(card(1))
        self.assertEqual(self.spoke(1, 1, 0, 1, -9, 2, 1, 1, 1), [5, 8])

    def test_words_in_the_output_mean_nothing(self):
        self.ledger(card(1))
        self.assertEqual(self.spoke(0, 0, 0, tool_response='FAILED "exit_code": 1'), [])

    def test_each_subagent_has_its_own_count(self):
        self.ledger(card(1))
        self.assertEqual(self.spoke(1, 1) + self.spoke(1, 1, agent_id="a") + self.spoke(0, agent_id="b"), [])
        self.assertEqual(self.spoke(1) + self.spoke(1, agent_id="a"), [0, 0])

    def test_silent_while_paused_or_with_no_transcript(self):
        self.ledger("PAUSED: lunch")
        self.assertEqual(self.spoke(1, 1, 1), [])
        self.ledger(card(1))
        self.assertEqual(self.spoke(1, 1, 1, transcript_path=None), [])


class PlanGate(HookCase):
    def denial(self, tool, request, **fields):
        reply = self.hook("plan_gate", tool_name=tool, tool_input=request, **fields)
        return reply.get("hookSpecificOutput", {}).get("permissionDecisionReason", "")

    def patch(self, *names, lines=1, **fields):
        text = "".join(f"*** Add File: {name}\n" + "+x\n" * lines for name in names)
        return self.denial("apply_patch", {"command": f"*** Begin Patch\n{text}*** End Patch"}, **fields)

    def setUp(self):
        super().setUp()
        self.ledger("")
        self.prompt()

    def test_five_files_a_turn(self):
        self.assertEqual(self.patch(*"abc") + self.patch(*"cde"), "")
        self.assertIn("- [ ] ID.", self.patch("f"))
        self.assertIn("6 files", self.patch("f", agent_id="sub", turn_id="its own"))
        self.prompt()
        self.assertEqual(self.patch("f"), "")

    def test_three_hundred_lines_and_a_denied_patch_costs_nothing(self):
        self.assertIn("301", self.patch("a", lines=301))
        self.assertEqual(self.patch("a", lines=300), "")
        self.assertIn("301", self.patch("a"))

    def test_an_indented_header_counts_as_it_does_for_codex(self):
        self.assertIn("301", self.denial("apply_patch", {"command": "  *** Add File: a\n" + "+x\n" * 301}))

    def test_a_patch_that_did_not_apply_costs_nothing(self):
        self.patch("a", lines=200)
        self.log("response_item", type="custom_tool_call_output")
        self.assertEqual(self.patch("a", lines=200), "")

    def test_the_plan_is_never_gated(self):
        plan = (".fable/LEDGER.md", "docs/SPEC.md", str(self.project / "docs" / "PROGRESS.md"))
        self.assertEqual(self.patch(*plan, lines=999), "")
        self.assertEqual(self.patch("SPEC.md", lines=999, workspace_cwd=str(self.project / "docs")), "")

    def test_it_is_off_with_an_open_card_while_paused_and_in_plan_mode(self):
        for ledger, mode in ((card(1), "default"), ("PAUSED: lunch", "default"), ("", "plan")):
            self.ledger(ledger)
            self.prompt(mode=mode)
            self.assertEqual(
                self.patch(*"abcdef") + self.denial("spawn_agent", {}) + self.denial("spawn_agent", {}), ""
            )

    def test_patches_made_while_a_card_was_open_stay_free(self):
        self.ledger(card(1))
        self.assertEqual(self.patch(*"abcd"), "")
        self.ledger(card(1, mark="x"))
        self.assertEqual(self.patch(*"efghi"), "")
        self.assertIn("6 files", self.patch("j"))

    @posix_only
    def test_it_sees_a_change_to_a_linked_ledger(self):
        target = self.write("plan.md", "")
        (self.project / LEDGER).unlink()
        (self.project / LEDGER).symlink_to(target)
        self.assertIn("6 files", self.patch(*"abcdef"))
        target.write_text(card(1))
        self.assertEqual(self.patch(*"abcdef"), "")

    def test_one_subagent(self):
        self.assertEqual(self.denial("spawn_agent", {}), "")
        self.assertIn("one subagent", self.denial("collaborationspawn_agent", {}))

    def test_quality_keeps_subagents_on_the_lead_model(self):
        self.ledger("ROUTING: quality\n", card(1))
        self.assertIn("quality", self.denial("spawn_agent", {"model": "cheap"}))
        self.assertEqual(self.denial("spawn_agent", {"model": "lead"}) + self.denial("spawn_agent", {}), "")


if __name__ == "__main__":
    unittest.main()
