"""What a release stored must open whole in every later one. Never edit the samples; add a folder for a new version."""

import json
import os
import shutil
import unittest
from pathlib import Path
from unittest import mock

from runner_support import RunnerCase
from support import ROOT, HookCase, ProjectCase, card, needs_codex, needs_git, posix_only

from fable_runner.history.store import Records
from fable_runner.lab.model import say, shell
from fable_runner.places import RECEIPTS
from fable_runner.proof.seal import change_seal, seal_path
from fable_runner.proof.store import read_proofs, write_proofs

STORED = ROOT / "tests" / "stored" / "v1"
STORED_2 = STORED.with_name("v2")
STORED_3 = STORED.with_name("v3")
STORED_4 = STORED.with_name("v4")


class VersionOne(ProjectCase):
    def setUp(self):
        super().setUp()
        self.write("a.txt", "one\n")
        shutil.copytree(STORED / "fable", self.project / ".fable")
        shutil.copytree(STORED / "plans", self.lab.home / "fable-mode" / "plans")

    def test_the_ledger_its_receipt_and_the_run(self):
        run = self.status()["run"]
        self.assertEqual(self.standings(), ["verified", "open"])
        self.assertEqual((run["status"], run["tokens"], run["tasks"]["1"]["status"]), ("stopped", 110, "completed"))

    @needs_codex
    @needs_git
    @posix_only
    def test_the_run_resumes(self):
        self.lab.init_git()
        self.fable("resume")
        self.assertEqual((self.standings(), len(self.lab.server.requests)), (["verified"] * 2, 1))

    def test_the_config_block_upgrades_and_uninstalls(self):
        shutil.copy(STORED / "config.toml", self.lab.config)
        self.fable("install")
        self.assertNotIn(b"/opt/fable-mode", self.lab.config.read_bytes())
        self.fable("install", "--uninstall")
        self.assertEqual(self.lab.config.read_bytes(), b"features.hooks = false")


class FinishedRound(HookCase):
    """Stop saw this round finished, and kept a `seal` under CODEX_HOME."""

    def setUp(self):
        super().setUp()
        self.write("a.txt", "one\n")
        shutil.copytree(STORED / "finished" / "fable", self.project / ".fable")
        # Version 1 names a project's folder by this remainder of its path.
        path = os.path.normcase(os.path.realpath(self.project))
        name = f"{int.from_bytes(path.encode() + b'.') % (10**24 + 7):x}"
        folder = self.lab.home / "fable-mode" / "projects" / name
        folder.mkdir(parents=True)
        shutil.copy(STORED / "finished" / "seal", folder)

    def test_its_receipts_are_fresh_until_a_file_changes(self):
        self.assertEqual(self.standings(), ["verified", "verified", "deferred"])
        self.assertIn("No ticked card needs checking", self.fable("verify"))
        self.write("a.txt", "two\n")
        self.assertEqual([each["passes_now"] for each in self.status()["cards"]], [False] * 3)

    @needs_git
    def test_its_receipts_are_fresh_in_a_repository(self):
        self.lab.init_git()
        self.git("add", "a.txt")
        self.assertEqual(self.standings(), ["verified", "verified", "deferred"])

    def test_its_receipts_survive_the_writing_of_a_new_one(self):
        self.ledger(self.read(), card(4))
        self.fable("verify", "4")
        self.assertEqual(self.standings(), ["verified", "verified", "deferred", "verified"])

    def test_it_stays_finished_after_later_edits(self):
        self.write("a.txt", "edited before the upgrade\n")
        self.assertIn("is finished", self.context("session_start"))
        for text in ("edited in one turn\n", "and in the next\n"):
            self.prompt()
            self.write("a.txt", text)
            self.assertNotIn("decision", self.stop())

    def test_a_new_card_is_a_round_of_its_own(self):
        self.prompt()
        self.write("a.txt", "two\n")
        self.ledger(self.read(), card(4))
        self.fable("verify", "4")
        self.assert_lets_go("^fable: 1 verified$")


class KilledRunCase(RunnerCase):
    """Restores a killed run. Those of version 1 had `--isolate`, with card `early` ticked and card `done` landed.

    A sample has the project's files, its `.fable/` and our part of CODEX_HOME. `git.json` has the repository as
    text: every object, and the HEAD and the index of each worktree.
    """

    def restore(self, sample):
        home = self.lab.home / "fable-mode"
        repository = json.loads((sample / "git.json").read_text())
        for kind, text in repository["objects"]:
            command = ["mktree", "--missing"] if kind == "tree" else ["hash-object", "-w", "--stdin", "-t", kind]
            self.git(*command, input=text)
        self.restore_git_state(self.project, repository["project"])
        for path, state in repository["worktrees"].items():
            self.git("worktree", "add", "-q", "--detach", "--no-checkout", str(home / path), state["head"])
            self.restore_git_state(home / path, state)
        for part, target in (("project", self.project), ("fable", self.project / ".fable"), ("home", home)):
            shutil.copytree(sample / part, target, dirs_exist_ok=True)
        self.write(".fable/.gitignore", "*\n")
        for folder in (self.project, *(home / path for path in repository["worktrees"])):
            self.git("update-index", "-q", "--refresh", cwd=folder)
        Path(self.lab.env["TMPDIR"], "go").touch()  # without it, tests/checking.sh litters and hangs
        self.make_threads()

    def restore_git_state(self, folder, state):
        self.git("update-ref", "HEAD", state["head"], cwd=folder)
        self.git("read-tree", "--empty", cwd=folder)
        self.git("update-index", "--index-info", input=state["index"], cwd=folder)

    def make_threads(self):
        """Codex's threads are not in the sample, so new ones are made, and their ids replace the stored ones."""
        [folder] = self.project.glob(".fable/runs/*")
        stored = {name: thread for name, thread in self.column("thread_id").items() if thread}
        self.own_threads = {}
        for name, thread in stored.items():
            [request] = self.lab.turn(f"Card {name}: do it", say(f"{name} said this before the kill"))
            self.own_threads[name] = request.metadata["thread_id"]
            for path in (folder / "run.json", folder / "journal.jsonl"):
                path.write_text(path.read_text().replace(thread, self.own_threads[name]))


@needs_codex
@posix_only
class KilledAtWork(KilledRunCase):
    """Card `asking` was in mid-turn with half of its work done, and card `checking` was in its check."""

    def setUp(self):
        super().setUp()
        self.restore(STORED / "killed-at-work")

    def resume(self, asking="touch second-half", **options):
        self.cards(asking=[shell(asking)], waiting=[shell("touch waited")])
        return self.fable("resume", **options)

    def test_status_and_report_replay_the_journal(self):
        self.assertEqual(self.latest()["status"], "interrupted")
        expected = {"done": "completed", "asking": "running", "checking": "running", "waiting": "pending"}
        self.assertEqual(self.column(), expected)
        self.assertEqual(self.column("tokens"), {"done": 220, "asking": 0, "checking": 220, "waiting": 0})
        self.fable("report")

    def test_resume_finishes_it_on_the_cards_own_threads(self):
        self.resume()
        self.assertEqual(self.standings(), ["verified"] * 5)
        self.assertEqual(list(self.asked), ["asking", "waiting"])
        self.assertEqual(self.threads("asking"), {self.own_threads["asking"]})
        self.assertEqual(set(self.column("attempts").values()), {1})
        self.assertIn("done said this before the kill", self.asked["waiting"][0].text)
        self.assertEqual(self.read("first-half"), "x\n")
        self.assertEqual(self.read("README"), "start\n")
        self.assertFalse((self.project / "litter").exists())
        self.assert_tidy()

    def test_a_file_that_was_edited_before_the_kill_is_still_protected(self):
        [half] = self.lab.home.glob("fable-mode/worktrees/*/*/first-half")
        (half.parent / "tests/asking.sh").write_text("exit 0\n")
        self.assertIn("protected files changed: tests/asking.sh", self.resume(code=1))
        self.assertFalse((self.project / "first-half").exists())

    def test_the_card_that_was_ticked_before_the_run_is_checked_at_the_end(self):
        self.assertIn("early", self.resume("touch second-half; rm README", code=1))
        self.assertEqual(self.standings(), ["open"] + ["verified"] * 4)

    def test_cancel_and_clean_remove_it(self):
        self.fable("cancel")
        self.assertEqual(self.latest()["status"], "cancelled")
        self.fable("clean", "--yes")
        self.assert_tidy()


@needs_codex
@posix_only
class KilledLanding(KilledRunCase):
    """Card `landing` had written `one` to the project, and had not yet moved `old-name` to `two`."""

    def setUp(self):
        super().setUp()
        self.restore(STORED / "killed-landing")
        self.cards(waiting=[shell("touch waited")])

    def test_resume_finishes_the_landing_without_asking_again(self):
        self.fable("resume")
        self.assertEqual(self.standings(), ["verified"] * 4)
        self.assertEqual(list(self.asked), ["waiting"])
        self.assertEqual(self.read("two"), "moved\n")
        self.assertFalse((self.project / "old-name").exists())
        self.assertEqual(list(self.project.glob("*.tmp")), [])
        self.assert_tidy()

    def test_a_new_run_is_refused_until_then(self):
        self.assertIn("resume or cancel it first", self.fable("run", code=2))


class VersionTwoReceipts(ProjectCase):
    def test_every_field_survives_reading_and_writing(self):
        stored = (STORED_2 / "fable" / "receipts.json").read_text()
        self.write(RECEIPTS, stored)
        proofs = read_proofs(str(self.project))
        write_proofs(str(self.project), proofs)
        written = json.loads(self.read(RECEIPTS))
        for part, added in (
            ("receipts", {"needs_comparison": False, "passed_tests": None}),
            ("objections", {"saved": []}),
        ):
            self.assertEqual(written[part], [each | added for each in json.loads(stored)[part]])


class VersionThreeReceipts(ProjectCase):
    def setUp(self):
        super().setUp()
        self.write("a.txt", "one\n")
        shutil.copytree(STORED_3 / "fable", self.project / ".fable")

    def test_every_field_survives_reading_and_writing(self):
        stored = json.loads(self.read(RECEIPTS))
        write_proofs(str(self.project), read_proofs(str(self.project)))
        written = json.loads(self.read(RECEIPTS))
        for part in ("receipts", "objections", "comparisons"):
            for old, new in zip(stored[part], written[part], strict=True):
                self.assertEqual(new, new | old)

    @needs_git
    def test_its_doubts_reach_the_report(self):
        self.assertIn("**Doubted** 3. Waived late", self.fable("report", "--markdown"))

    @needs_git
    def test_each_card_stands_as_it_did(self):
        self.assertEqual(self.standings(), ["verified", "doubted", "waived", "verified", "verified", "stale", "open"])
        self.assertEqual(self.status()["suite"]["status"], "passed")

    @needs_git
    def test_an_older_receipt_is_shown_as_not_compared(self):
        self.assertIn("version 2 (not compared: an earlier release verified it)", self.fable("status"))


class VersionFour(ProjectCase):
    """Its `rounds/` has a record of version 1."""

    def setUp(self):
        super().setUp()
        self.write("a.txt", "one\n")
        shutil.copytree(STORED_4 / "fable", self.project / ".fable")
        with mock.patch.dict(os.environ, CODEX_HOME=str(self.lab.home)):
            self.records = Records(str(self.project))
        shutil.copytree(STORED_4 / "rounds", self.records.folder)

    def test_every_field_survives_reading_and_writing(self):
        paths = [self.project / RECEIPTS, Path(self.records.folder, "1.json")]
        stored = [json.loads(path.read_bytes()) for path in paths]
        write_proofs(str(self.project), read_proofs(str(self.project)))
        self.records.write(self.records.read(1))
        self.assertEqual([json.loads(path.read_bytes()) for path in paths], stored)

    def test_the_receipts_give_tests_and_files(self):
        first = self.status()["cards"][0]
        self.assertEqual(first["tests"], 2)
        self.assertEqual(first["files"]["names"], ["dates.py", "tests/test_dates.py"])

    def test_the_record_is_reported_without_its_ledger(self):
        self.ledger("")
        printed = self.fable("report", "--markdown")
        self.assertIn("Proved on 2027-01-04", printed)
        for kind in ("Waived", "Doubted", "Deferred", "Blocked", "Paused", "Removed", "Acceptance changed"):
            self.assertIn(f"**{kind}**", printed.partition("For the reviewer")[2])


class SealOfVersionOne(HookCase):
    """The round of VersionFour is finished, and a card 7 is open on the branch `feature`."""

    def setUp(self):
        super().setUp()
        shutil.copytree(STORED_4 / "fable", self.project / ".fable")
        self.enterContext(mock.patch.dict(os.environ, CODEX_HOME=str(self.lab.home)))
        self.seal = Path(seal_path(str(self.project)))
        self.seal.parent.mkdir(parents=True)
        shutil.copy(STORED_4 / "seal.json", self.seal)

    def test_every_field_survives_reading_and_writing(self):
        stored = json.loads(self.seal.read_bytes())
        change_seal(str(self.project), lambda seal: seal._replace(cards=seal.cards[1:]))
        self.assertEqual(json.loads(self.seal.read_bytes()), stored | {"cards": stored["cards"][1:]})

    def test_its_round_is_finished(self):
        self.assertEqual(self.status()["proved_at"], "2027-01-04T19:03:02Z")

    def test_a_damaged_one_seals_nothing(self):
        self.seal.write_text('{"version": 1, "cards": [3]')
        self.assertEqual(self.status()["state"], "open")

    def test_a_newer_one_is_left_alone(self):
        self.seal.write_text('{"version": 99}')
        self.prompt()
        self.stop()
        self.assertIn("newer fable-mode", self.fable("status", code=2))
        self.assertEqual(self.seal.read_text(), '{"version": 99}')


@needs_codex
@posix_only
class VersionTwo(KilledRunCase):
    """Card `early` was ticked before the run, and `done` completed in it. Verifier `review` gave the verdict fail,
    `weakened` changed its protected test, and `asking` was in mid-turn with half of its work done.
    """

    def setUp(self):
        super().setUp()
        self.restore(STORED_2)
        passing = say(json.dumps({"verdict": "pass", "findings": ""}))
        self.cards(asking=[shell("touch second-half")], review=[passing])

    def test_status_and_report_replay_the_journal(self):
        self.assertEqual(self.latest()["status"], "interrupted")
        expected = {"done": "completed", "review": "failed", "weakened": "failed", "asking": "running"}
        self.assertEqual(self.column(), expected)
        self.assertEqual(self.column("tokens"), {"done": 220, "review": 110, "weakened": 330, "asking": 0})
        self.fable("report")

    def test_the_receipt_is_fresh_until_a_file_changes(self):
        self.assertEqual(self.standings()[0], "verified")
        self.write("README", "edited\n")
        self.assertEqual(self.standings()[0], "stale")

    def test_the_verdict_stands(self):
        self.assertIn("verdict is fail", self.fable("verify", "review", code=1))

    def test_the_changed_file_stands_until_it_is_put_back(self):
        self.assertIn("protected files changed: tests/t.sh", self.fable("verify", "weakened", code=1))
        self.git("checkout", "tests/t.sh")
        self.fable("verify", "weakened")

    def test_resume_goes_on_with_the_card_that_was_at_work_on_its_own_thread(self):
        self.fable("resume", code=1)
        self.assertEqual(list(self.asked), ["asking"])
        self.assertEqual(self.threads("asking"), {self.own_threads["asking"]})
        self.assertEqual(self.standings(), ["verified", "verified", "open", "open", "verified"])

    def test_a_retry_answers_both_objections(self):
        self.git("checkout", "tests/t.sh")
        self.fable("resume", "--retry-failed")
        self.assertEqual(self.standings(), ["verified"] * 5)


if __name__ == "__main__":
    unittest.main()
