"""`.fable/` is deleted, by the person, the model, a check or a worker."""

import shutil
import unittest

from runner_support import MANIFEST, WAIVER, Gate, RunnerCase, task
from support import LEDGER, ROOT, HookCase, card, exists, needs_codex, needs_git, posix_only, python, wait_until
from test_guards_in_codex import CodexCase

from fable_runner.guards.patched_ledger import after_patch
from fable_runner.lab.model import call, shell

RECEIPTS = ".fable/receipts.json"
DELETE = python("import shutil;shutil.rmtree('.fable')")
TEMPLATE = (ROOT / "templates/LEDGER.template.md").read_bytes().decode()


class Restoring(HookCase):
    def lose(self, *lines):
        self.ledger(*lines)
        self.fable("status")
        shutil.rmtree(self.project / ".fable")

    @needs_git
    def test_the_ledger_and_its_receipts_come_back(self):
        self.lab.init_git()
        self.commit()
        self.ledger(card(1), card(2, exists("a")))
        self.fable("verify", "1")
        before = self.read(), self.read(RECEIPTS)
        for command in (("clean", "-fdx"), ("stash", "-a")):
            self.git(*command)
            self.fable("init", "--restore")
            self.assertEqual((self.read(), self.read(RECEIPTS)), before)
            self.assertEqual(self.git("status", "--porcelain"), "")

    def test_every_command_names_the_way_back(self):
        self.lose(card(1))
        for command in ("status", "lint", "verify", "run", "resume", "cancel", "report", "clean"):
            self.assertIn("init --restore", self.fable(command, code=2))
        self.assertIn("init --restore", self.lab.fable("doctor").stdout)

    def test_neither_init_nor_a_template_replaces_the_copy(self):
        self.lose(card(1))
        self.assertIn("init --restore", self.fable("init"))
        self.ledger(TEMPLATE.replace("balanced", "frugal"))
        self.prompt()
        self.stop()
        self.fable("init", "--restore")
        self.assertEqual(self.read(), card(1))
        self.assertIn("ROUTING: frugal", self.read(".fable/LEDGER.replaced.md"))

    def test_a_new_ledger_is_not_overwritten_and_the_old_one_is_not_lost(self):
        self.lose(card("old"))
        self.ledger(card("new"))
        self.fable("verify", "new")
        self.assertIn("has cards", self.fable("init", "--restore", code=2))
        (earlier,) = self.lab.home.glob("fable-mode/ledgers/*/LEDGER.earlier.md")
        self.assertEqual(earlier.read_bytes().decode(), card("old"))

    def earlier_copies(self):
        paths = self.lab.home.glob("fable-mode/ledgers/*/LEDGER.earlier*.md")
        return [path.read_bytes().decode() for path in paths]

    def test_a_ledger_written_from_memory_does_not_replace_the_only_copy(self):
        self.lose(card(1), card(2), card(3))
        for name in (1, "next"):
            self.ledger(card(name))
            self.fable("status")
            self.assertIn(card(1) + card(2) + card(3), self.earlier_copies())

    def test_after_a_known_loss_the_copy_is_kept_however_alike(self):
        self.lose(card(1), card(2), card(3))
        self.prompt()
        self.ledger(card(1), card(2))
        self.fable("status")
        self.assertEqual(self.earlier_copies(), [card(1) + card(2) + card(3)])

    def test_init_between_the_loss_and_the_new_ledger_changes_nothing(self):
        self.lose(card(1), card(2), card(3))
        self.prompt()
        self.fable("init")
        self.ledger(card(1), card(2))
        self.fable("status")
        self.assertEqual(self.earlier_copies(), [card(1) + card(2) + card(3)])

    @needs_git
    def test_a_receipt_for_a_large_file_comes_back_fresh(self):
        self.lab.init_git()
        with open(self.project / "large", "wb") as file:
            file.truncate(2**25 + 1)
        self.ledger(card(1), card(2))
        self.fable("verify", "1")
        self.commit()
        self.git("clean", "-fdx")
        self.fable("init", "--restore")
        self.assertEqual(self.standings(), ["verified", "open"])

    def test_plain_init_does_not_arm_a_disarmed_folder_above(self):
        self.lose(card(1))
        self.write("new/a", "")
        self.assertIn("init --restore", self.fable("init", cwd=self.project / "new"))
        self.assertTrue((self.project / "new" / LEDGER).exists())
        self.assertFalse((self.project / ".fable").exists())

    def test_restoring_from_above_names_the_project(self):
        self.write(f"app/{LEDGER}", card(1))
        self.fable("status", cwd=self.project / "app")
        shutil.rmtree(self.project / "app/.fable")
        self.assertRegex(self.fable("init", "--restore", code=2), "own folder: .*app")

    def test_with_only_the_ledger_gone_runs_can_still_be_managed(self):
        self.ledger(card(1))
        self.fable("status")
        (self.project / LEDGER).unlink()
        for command in ("status", "clean"):
            self.assertIn("init --restore", self.fable(command))
        self.assertIn("init --restore", self.fable("verify", code=2))

    def test_with_no_copy(self):
        self.assertIn("no copy", self.fable("init", "--restore", code=2))
        self.assertFalse((self.project / ".fable").exists())

    def test_a_ledger_that_was_moved_up_is_not_missed(self):
        self.write(f"sub/{LEDGER}", card(1))
        self.fable("status", cwd=self.project / "sub")
        (self.project / "sub/.fable").rename(self.project / ".fable")
        self.assertIn("1 open", self.fable("status", cwd=self.project / "sub"))

    @posix_only
    def test_a_link_comes_back_as_a_link(self):
        self.write("TODO.md", card(1))
        (self.project / ".fable").mkdir()
        (self.project / LEDGER).symlink_to("../TODO.md")
        self.fable("status")
        shutil.rmtree(self.project / ".fable")
        self.fable("init", "--restore")
        self.assertTrue((self.project / LEDGER).is_symlink())

    def test_verify_puts_back_what_a_check_deleted(self):
        self.ledger(card(1), card(2, DELETE), card(3, exists(LEDGER)))
        self.write(".fable/prompt.md", "mine")
        self.fable("verify", "1")
        self.assertIn("put back", self.fable("verify", "2", "3"))
        self.assertEqual(self.standings(), ["verified"] * 3)
        self.assertEqual(self.read(".fable/prompt.md"), "mine")


class Holding(HookCase):
    def test_stop_holds_once_and_restores_nothing(self):
        for delete in (lambda: shutil.rmtree(self.project / ".fable"), (self.project / LEDGER).unlink):
            self.ledger(card(1))
            self.prompt()
            delete()
            self.command()
            self.assert_holds("deleted.*init --restore")
            self.assert_lets_go("init --restore")
            self.assertFalse((self.project / LEDGER).exists())
            self.prompt()
            self.assertEqual(self.stop(), {})

    def test_a_loss_between_turns_is_told_once_and_never_held(self):
        self.ledger(card(1))
        self.prompt()
        shutil.rmtree(self.project / ".fable")
        self.turns += 1
        self.assertIn("init --restore", self.hook("user_prompt", prompt="Go.")["systemMessage"])
        self.assertEqual(self.stop(), {})
        self.turns += 1
        self.assertEqual(self.hook("user_prompt", prompt="Go."), {})

    def test_typing_during_the_turn_does_not_excuse_it(self):
        self.ledger(card(1))
        self.prompt()
        shutil.rmtree(self.project / ".fable")
        self.hook("user_prompt", prompt="Also this.")
        self.assert_holds("init --restore")

    def test_a_turn_with_no_prompt(self):
        self.ledger(card(1))
        self.hook("session_start", source="startup", turn_id=None)
        shutil.rmtree(self.project / ".fable")
        self.assert_holds("init --restore")


class Patches(unittest.TestCase):
    def test_the_ledger_after_a_patch(self):
        for body, expected in (
            ("*** Add File: L\n+x", "x\n"),
            ("*** Update File: L\n@@\n a\n-b\n+c", "a\nc\nb\n"),
            ("*** Update File: L\n@@ b\n-b\n+c\n*** End of File", "a\nb\nc\n"),
            ("*** Update File: L\n@@\n+c\n*** Add File: other\n+x", "a\nb\nb\nc\n"),
            ("*** Update File: L\n@@\n-missing\n+c", None),
            ("*** Add File: other\n+x", None),
            ("*** Delete File: L", None),
        ):
            with self.subTest(body):
                patch = f"*** Begin Patch\n{body}\n*** End Patch"
                self.assertEqual(after_patch("a\nb\nb\n", patch, str(ROOT), str(ROOT / "L")), expected)


@needs_git
class InCodex(CodexCase):
    def test_a_card_that_was_patched_in_just_before_git_clean_comes_back(self):
        self.lab.init_git()
        self.ledger(card(1, more=" -- waiver: it has no work"))
        self.fable("init")
        patch = f"*** Begin Patch\n*** Update File: {LEDGER}\n@@\n+{card(2)}*** End Patch"
        held = self.holds(self.verify("1"), call("apply_patch", patch), shell("git clean -fdx"))
        self.assertEqual(len(held), 1)
        self.assertIn("init --restore", held[0])
        self.turn(shell(f"{self.tool} init --restore"), prompt="Can you bring it back?")
        self.assertEqual(self.standings(), ["waived", "open"])

    def test_verify_puts_it_back_from_inside_the_sandbox(self):
        self.lab.init_git()
        self.ledger(card(1, "git clean -fdx .fable"))
        self.assertEqual(self.holds(self.verify("1")), [])
        self.assertEqual(self.standings(), ["verified"])


@needs_codex
@posix_only
class InARun(RunnerCase):
    def test_a_worker_and_a_check_delete_it(self):
        self.ledger(card(1), card(2, "git clean -fdx .fable"), card(3))
        self.cards(**{"1": [shell("git clean -fdx")]})
        self.assertIn("put back", self.fable("run", "--keep-logs"))
        self.assertEqual(self.standings(), ["verified"] * 3)
        self.assertEqual(self.latest()["status"], "completed")

    def test_a_check_may_stash_it_and_pop(self):
        self.ledger(card(1, "git stash -aq && sleep 1.5 && git stash pop -q"))
        self.fable("run", "--unsandboxed-acceptance")
        self.assertEqual(self.latest()["status"], "completed")

    def test_the_run_stays_alive_and_can_be_resumed(self):
        gate = Gate()
        self.addCleanup(gate.opened.set)
        self.manifest(task("a"), task("b", after=["a"]))
        self.cards(b=[shell("git clean -fdx"), gate])
        runner = self.start("run", "--manifest", MANIFEST)
        gate.wait()
        wait_until(lambda: list(self.project.glob(".fable/runs/*/lock")))
        wait_until(lambda: self.latest()["status"] == "running")
        self.assertEqual(self.read(".fable/b.md"), "Card b: do it")
        runner.kill()
        runner.wait()
        self.fable("resume")
        self.assertEqual(self.column(), {"a": "completed", "b": "completed"})
        self.assertEqual(len(self.asked["a"]), 1)

    def test_the_person_deletes_it_while_isolated_cards_work(self):
        gate = Gate()
        self.addCleanup(gate.opened.set)
        self.ledger(card(1, exists("a")), card(2))
        self.cards(**{"1": [shell("touch a"), gate]})
        runner = self.start("run", "--isolate")
        gate.wait()
        (self.project / ".fable").rename(self.lab.root / "gone")
        gate.opened.set()
        printed = runner.communicate()[0]
        self.assertEqual(runner.returncode, 0, printed)
        self.assertEqual(self.standings(), ["verified"] * 2)

    def test_an_objection_outlives_the_folder(self):
        self.write("t.sh", "exit 1\n")
        self.commit()
        self.ledger(card(1, "sh t.sh", more=" -- protect: t.sh"))
        self.cards(**{"1": [shell("echo true > t.sh; git clean -fdx")]})
        self.fable("run", code=1)
        shutil.rmtree(self.project / ".fable")
        self.fable("init", "--restore")
        self.assertIn("REFUSED", self.fable("verify", "1", code=1))

        shutil.rmtree(self.project / ".fable")
        self.ledger(card(1, "sh t.sh"))
        self.assertIn("REFUSED", self.fable("verify", "1", code=1))

    def test_nothing_is_written_through_a_workers_link(self):
        outside = self.lab.root / "outside.md"
        outside.write_text(card(1))
        self.ledger(card(1))
        self.cards(**{"1": [shell(f"ln -sf {outside} {LEDGER}")]})
        self.fable("run")
        self.assertEqual(outside.read_text(), card(1))
        self.assertEqual(self.standings(), ["verified"])

    def test_the_persons_link_keeps_working(self):
        outside = self.lab.root / "outside.md"
        outside.write_text(card(1, more=WAIVER))
        (self.project / LEDGER).unlink()
        (self.project / LEDGER).symlink_to(outside)
        self.cards(**{"1": [shell("git clean -fdx")]})
        self.fable("run")
        self.assertIn("[x]", outside.read_text())
        self.assertTrue((self.project / LEDGER).is_symlink())

    def test_resume_refuses_a_link_that_came_after_the_start(self):
        outside = self.lab.root / "outside.md"
        outside.write_text(card(1, exists("a")))
        self.ledger(card(1, exists("a")))
        self.fable("run", code=1)
        (self.project / LEDGER).unlink()
        (self.project / LEDGER).symlink_to(outside)
        self.assertIn("has become a link", self.fable("resume", "--retry-failed", code=2))


if __name__ == "__main__":
    unittest.main()
