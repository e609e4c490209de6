"""Each card's start in a session: what hooks keep, and what `verify` makes of it."""

import json
import os
import stat
import time
import unittest
from datetime import UTC, datetime
from pathlib import Path
from unittest import mock

from support import LEDGER, PYTHON, ROOT, HookCase, card, needs_git, posix_only
from test_guards_in_codex import CodexCase

from fable_runner.lab.model import script, shell
from fable_runner.proof import guarded, snapshots
from fable_runner.proof.comparison import Finding
from fable_runner.proof.current import current_round
from fable_runner.proof.fingerprint import look_at
from fable_runner.proof.starts import Starts

PROTECT = " -- protect: `tests/**`"


@needs_git
class StartCase(HookCase):
    def setUp(self):
        super().setUp()
        self.lab.init_git()
        self.write("a.py", "old")
        self.write("tests/t.py", "test")
        self.write(".fable/.gitignore", "*\n")
        self.ledger("")
        self.commit()
        self.root = str(self.project)
        self.enterContext(mock.patch.dict(os.environ, self.lab.env | {"CODEX_SESSION_ID": "one"}, clear=True))

    def end_turn(self, **fields):
        for _ in range(8):
            if "decision" not in self.stop(**fields):
                return
        self.fail("Stop never let go")

    def starts(self):
        return Starts(self.root, look_at(self.root))

    def work(self, position=0):
        return self.starts().work_of(current_round(self.root).ledger.cards[position])

    def texts(self, contents, work):
        def text(content):
            name = content.split()[1]
            saved = Path(work.saved[0], name)
            return saved.read_text() if saved.exists() else self.git("cat-file", "blob", name)

        return {path: content and text(content) for path, content in contents.items()}

    def assert_work(self, before, theirs=None, position=0):
        work = self.work(position)
        self.assertEqual(self.texts(work.before, work), before)
        self.assertEqual(self.texts(work.theirs, work), theirs or {})

    def begin(self, *cards):
        self.prompt()
        self.ledger(*cards or [card(1)])

    def saved(self):
        return sorted(path.read_text() for path in self.lab.home.glob("fable-mode/projects/*/contents/*"))

    def push_upstream(self, files):
        upstream = self.lab.root / "upstream"
        if not upstream.exists():
            self.git("clone", "-q", ".", str(upstream))
            self.git("remote", "add", "origin", str(upstream))
        for name, text in files.items():
            (upstream / name).write_text(text)
        self.git("add", "-A", cwd=upstream)
        self.git("commit", "-qm", "Theirs", cwd=upstream)
        self.git("fetch", "-q", "origin")
        return self.git("branch", "--show-current").strip()


class Binding(StartCase):
    def test_a_new_card_starts_with_the_open_turn_and_keeps_that_start(self):
        self.begin()
        self.write("a.py", "new")
        self.write("b.py", "new")
        self.write("docs/PROGRESS.md", "notes")
        self.assert_work({"a.py": "old", "b.py": ""})
        self.assertIsNone(self.work().at_last_commit)
        self.end_turn()
        self.commit()
        self.begin(card(1), card(2, "true"))
        self.assert_work({"a.py": "old", "b.py": ""})
        self.assert_work({}, position=1)

    def test_a_dirty_start_is_saved_outside_git_and_has_the_last_commit_too(self):
        self.write("a.py", "dirty")
        objects = set(self.project.glob(".git/**/*"))
        self.begin()
        self.write("a.py", "new")
        self.assert_work({"a.py": "dirty"})
        self.assertEqual(self.texts(self.work().at_last_commit, self.work()), {"a.py": "old"})
        self.assertEqual(set(self.project.glob(".git/**/*")), objects)

    @posix_only
    def test_a_filtered_file_does_not_make_the_start_dirty(self):
        self.git("config", "filter.large.clean", "cksum")
        self.write(".gitattributes", "*.bin filter=large\n")
        self.write("data.bin", "large")
        self.commit()
        self.begin()
        self.write("a.py", "new")
        self.assertIsNone(self.work().at_last_commit)

    def test_the_persons_card_starts_at_the_next_prompt_unless_it_is_ticked(self):
        self.ledger(card(1), card(2, mark="x"))
        self.prompt()
        self.write("a.py", "new")
        self.assert_work({"a.py": "old"})
        self.assertIsNone(self.work(1))

    def test_a_turn_with_no_prompt_gives_no_start(self):
        self.prompt()
        self.end_turn()
        self.turns += 1
        self.ledger(card(1))
        self.assertIsNone(self.work())
        self.end_turn()
        self.prompt()
        self.assertIsNone(self.work())

    def test_a_prompt_in_mid_turn_and_a_subagents_prompt_move_nothing(self):
        self.prompt()
        self.write("a.py", "new")
        self.hook("user_prompt", prompt="Also this.")
        self.hook("user_prompt", prompt="Look.", agent_id="sub", turn_id="its-own")
        self.ledger(card(1))
        self.assert_work({"a.py": "old"})

    def test_a_start_follows_its_card(self):
        self.begin("- [ ] 1. Parse dates -- acceptance: `one`\n")
        self.write("a.py", "new")
        for name, command in (("2. Parse dates", "one"), ("2. Read times", "two"), ("3. Other words", "two")):
            self.end_turn()
            self.begin(f"- [ ] {name} -- acceptance: `{command}`\n")
            self.assert_work({"a.py": "old"})

    def test_a_new_rounds_card_is_another_card_and_the_old_contents_go(self):
        self.write("a.py", "dirty")
        self.begin()
        self.write("a.py", "new")
        self.fable("verify", "1")
        self.end_turn()
        self.prompt()
        self.assertIsNone(self.work())
        self.assertEqual(self.saved(), ["new"])
        self.ledger(card(1))
        self.assert_work({})

    def finish_a_round(self, command="grep first a.py"):
        self.lab.env["CODEX_SESSION_ID"] = "one"
        self.begin(card(1, command))
        self.write("a.py", "first")
        self.fable("verify", "1")
        self.end_turn()

    def test_a_finished_cards_twin_keeps_its_own_start_once_it_is_ticked(self):
        self.finish_a_round()
        self.begin(card(1, "sh tests/new.sh"))
        self.command()
        self.write("tests/new.sh", "true")
        self.write("a.py", "second")
        self.assertIn("DOUBTED", self.fable("verify", "1"))
        self.write("tests/new.sh", "grep second a.py")
        self.fable("verify", "1")
        self.assertEqual(self.status()["cards"][0]["comparison"]["finding"], Finding.SHOWN)
        self.assert_work({"a.py": "first", "tests/new.sh": ""})

    def test_a_twin_that_the_person_writes_does_not_get_the_old_start(self):
        self.finish_a_round()
        self.ledger(card(1, "grep first a.py"))
        self.prompt()
        self.assert_work({})

    def test_a_doubt_that_is_answered_after_its_round_is_compared(self):
        self.write("tests/t.py", "true")
        self.commit()
        self.finish_a_round("sh tests/t.py")
        self.prompt("Answer the doubt.")
        self.write("tests/t.py", "true # as weak as it was")
        self.fable("verify", "1")
        self.assertEqual(self.standings(), ["doubted"])
        self.write("tests/t.py", "grep first a.py")
        self.fable("verify", "1")
        self.assertEqual(self.status()["cards"][0]["comparison"]["finding"], Finding.SHOWN)
        self.end_turn()
        self.assertIsNone(self.work())

    def test_a_finished_card_that_is_retyped_with_its_tick_gets_no_start(self):
        self.finish_a_round()
        self.begin(card(1, "grep first a.py", "x"), card(2, "true"))
        self.command()
        self.assertIsNone(self.work())

    def test_a_card_of_a_run_has_none(self):
        self.write(".fable/runs/1/plan.json", json.dumps({"title": "Card 1"}))
        self.begin(card(1), card(2))
        self.assertIsNone(self.work())
        self.assert_work({}, position=1)

    def test_a_project_in_a_subfolder_has_paths_from_the_git_root(self):
        folder = self.project / "tests"
        (self.project / ".fable").rename(folder / ".fable")
        self.root = str(folder)
        self.prompt(cwd=folder)
        self.write(f"tests/{LEDGER}", card(1))
        self.write("a.py", "new")
        self.write("tests/t.py", "new")
        self.assert_work({"a.py": "old", "tests/t.py": "test"})

    def test_it_needs_git_but_no_commit(self):
        (self.project / ".git").rename(self.lab.root / "away")
        self.begin()
        self.assertIsNone(self.work())
        self.ledger("")
        self.end_turn()
        self.git("init", "-q")
        self.begin()
        self.write("a.py", "new")
        self.assert_work({"a.py": "old"})
        self.assertIsNone(self.work().at_last_commit)

    def test_an_unarmed_project_has_a_snapshot_only_once_the_mode_is_named(self):
        (self.project / ".fable").rename(self.lab.root / "away")
        self.prompt("Tell me a fable.")
        self.assertFalse((self.lab.home / "fable-mode").exists())
        self.prompt("$fable-mode fix it", cwd=self.project / "tests")
        self.write("a.py", "new")
        self.ledger(card(1))
        self.assert_work({"a.py": "old"})

    def test_a_broken_store_breaks_no_hook(self):
        self.begin()
        self.end_turn()
        (listings,) = self.lab.home.glob("fable-mode/projects/*/listings")
        listings.rename(self.lab.root / "away")
        listings.write_text("")
        self.prompt()
        self.assertIsNone(self.work())


class Saving(StartCase):
    def test_a_denied_file_is_never_saved(self):
        self.write("x.env", "secret")
        self.write("b.py", "mine")
        self.prompt(denied=[self.project / "**" / "*.env"])
        self.assertEqual(self.saved(), ["mine"])

    def test_nothing_is_saved_where_the_rules_are_unknown(self):
        self.write("b.py", "mine")
        self.prompt(transcript_path=None)
        self.assertEqual(self.saved(), [])

    def test_the_limit_holds(self):
        files = {"a.py": "old", "tests/t.py": "test"}
        hashes = {path: self.git("hash-object", path).strip() for path in files}
        with mock.patch.object(snapshots, "MOST_SAVED_BYTES", 5):
            snapshots.save_files(self.root, hashes, str(self.lab.root / "saved"))
        self.assertEqual(os.listdir(self.lab.root / "saved"), [hashes["a.py"]])

    @posix_only
    def test_the_folders_are_private(self):
        self.write("b.py", "mine")
        self.prompt()
        (contents,) = self.lab.home.glob("fable-mode/projects/*/contents")
        for folder in (contents, contents.parent, contents.with_name("listings")):
            self.assertEqual(stat.S_IMODE(folder.stat().st_mode), 0o700)


class ThePersonsEdits(StartCase):
    def test_between_turns_they_are_not_the_cards(self):
        self.begin()
        self.write("a.py", "card")
        self.end_turn()
        self.write("a.py", "person")
        self.write("tests/t.py", "person's test")
        self.prompt()
        self.assert_work({"a.py": "old"}, {"a.py": "person"})
        self.end_turn()
        self.prompt()
        self.write("tests/t.py", "bent")
        self.assert_work({"a.py": "old", "tests/t.py": "person's test"}, {"a.py": "person"})

    def test_after_an_interrupt_those_that_came_later_are_theirs(self):
        self.begin()
        self.write("a.py", "card")
        self.command()
        time.sleep(0.05)
        self.write("tests/t.py", "person")
        self.prompt()
        self.assert_work({"a.py": "old", "tests/t.py": "test"}, {"tests/t.py": "person"})

    def test_another_sessions_prompt_does_not_take_the_work_for_the_persons(self):
        self.prompt()
        self.write("a.py", "card")
        self.command()
        self.prompt(session_id="two")
        self.ledger(card(1))
        self.end_turn(session_id="two")
        self.assert_work({"a.py": "old"})

    def test_in_a_goals_turn_those_from_before_it_began_are_theirs(self):
        self.begin()
        self.end_turn()
        self.write("tests/t.py", "person")
        time.sleep(0.05)
        self.turns += 1
        context = {"turn_id": f"turn-{self.turns}", "permission_profile": {}}
        record = {"timestamp": datetime.now(UTC).isoformat(), "type": "turn_context", "payload": context}
        rollout = self.lab.home / "sessions/1/1/1/rollout-one.jsonl"
        rollout.parent.mkdir(parents=True)
        rollout.write_text(json.dumps(record, separators=(",", ":")))
        time.sleep(0.05)
        self.write("a.py", "card")
        self.assertEqual(list(self.work().theirs), ["tests/t.py"])
        self.end_turn(transcript_path=str(rollout))
        self.prompt(session_id="two")
        self.assertEqual(list(self.work().theirs), ["tests/t.py"])

    def test_outside_a_session_the_latest_edits_are_theirs(self):
        self.begin()
        self.end_turn()
        self.write("a.py", "person")
        del os.environ["CODEX_SESSION_ID"]
        self.assertEqual(list(self.work().theirs), ["a.py"])


class Pulls(StartCase):
    def brings_in(self, *command):
        branch = self.push_upstream({"tests/t.py": "pulled"})
        self.begin()
        self.write("a.py", "card")
        self.commit()
        self.git(*(word.format(branch) for word in command))
        self.assert_work({"a.py": "old"})
        self.write("tests/t.py", "test")
        self.assert_work({"a.py": "old", "tests/t.py": "pulled"})

    def test_a_pull(self):
        self.brings_in("pull", "--no-rebase", "--no-edit", "origin", "{}")

    def test_a_pull_that_rebases(self):
        self.brings_in("pull", "--rebase", "origin", "{}")

    def test_a_merge_of_a_remote_branch(self):
        self.brings_in("merge", "--no-edit", "origin/{}")

    def test_a_rebase_onto_a_remote_branch(self):
        self.brings_in("rebase", "origin/{}")

    def test_the_merge_of_its_own_branch_is_the_cards_work(self):
        self.begin()
        self.git("checkout", "-qb", "topic")
        self.write("a.py", "card")
        self.commit()
        self.git("checkout", "-q", "-")
        self.git("merge", "topic")
        self.assert_work({"a.py": "old"})

    def test_its_own_commit_is_its_work_though_a_pull_brings_it_back(self):
        branch = self.push_upstream({"a.py": "card"})
        self.begin()
        self.git("checkout", "-qb", "topic")
        self.write("a.py", "card")
        self.commit()
        self.git("checkout", "-q", branch)
        self.git("pull", "origin", branch)
        self.assert_work({"a.py": "old"})


class Protect(StartCase):
    def refused(self):
        """What `verify` does before its checks."""
        current = current_round(self.root)
        guarded.object_to_changes(self.root, current, self.starts(), current.ledger.open_cards)
        current = current_round(self.root)
        return {each.id: list(current.refusal(each).paths) for each in current.refused}

    def after_the_ticks(self):
        guarded.note_freed(self.root, current_round(self.root), self.starts())

    def test_a_change_is_refused_until_it_is_undone(self):
        self.write("tests/t.py", "dirty")
        self.begin(card(1, more=PROTECT))
        self.write("a.py", "new")
        self.assertEqual(self.refused(), {})
        (self.project / "tests/t.py").unlink()
        self.write("tests/new.py", "new")
        self.assertEqual(self.refused(), {"1": ["tests/new.py", "tests/t.py"]})
        self.assertRegex(self.fable("verify", "1", code=1), r"(?s)Put them back.*contents.*t\.py.*between two turns")
        self.write("tests/t.py", "dirty")
        (self.project / "tests/new.py").unlink()
        self.assertEqual(self.refused(), {})

    def test_it_holds_from_when_the_earlier_cards_were_done(self):
        later = card(2, "true", more=f" -- after: 1{PROTECT}")
        self.begin(card(1), later)
        self.write("tests/t.py", "written by card 1")
        self.assertEqual(self.refused(), {})
        self.ledger(card(1, mark="x"), later)
        self.after_the_ticks()
        self.assertEqual(self.refused(), {})
        self.end_turn()
        self.prompt()
        self.write("tests/t.py", "test")
        self.ledger(card(2, "true", more=PROTECT))
        self.after_the_ticks()
        self.assertEqual(self.refused(), {"2": ["tests/t.py"]})
        self.assertEqual([path.read_text() for path in self.project.glob(".fable/protected/*")], ["written by card 1"])

    def test_the_persons_edits_and_pulls_do_not_count(self):
        branch = self.push_upstream({"tests/pulled.py": "pulled"})
        self.begin(card(1, more=PROTECT))
        self.write("tests/t.py", "bent")
        self.assertEqual(self.refused(), {"1": ["tests/t.py"]})
        self.end_turn()
        self.write("tests/t.py", "person")
        self.prompt()
        self.git("pull", "origin", branch)
        self.assertEqual(self.refused(), {})

    def test_the_person_can_take_it_off_after_an_interrupt(self):
        self.begin(card(1, more=PROTECT))
        self.write("tests/t.py", "bent")
        self.assertEqual(self.refused(), {"1": ["tests/t.py"]})
        self.ledger(card(1))
        self.prompt()
        self.assertEqual(self.refused(), {})

    def test_only_the_person_can_take_it_off(self):
        self.begin(card(1, more=PROTECT))
        self.end_turn()
        self.begin(card(1))
        self.write("tests/t.py", "bent")
        self.end_turn()
        self.prompt()
        self.assertEqual(self.refused(), {"1": ["tests/t.py"]})
        self.ledger(card(1, more=PROTECT))
        self.end_turn()
        self.ledger(card(1))
        self.prompt()
        self.assertEqual(current_round(self.root).refused, [])
        self.assertEqual(self.refused(), {})


READ_THE_START = f"""\
import os, sys
sys.path.insert(0, {str(ROOT)!r})
from fable_runner.ledger.parse import read_ledger
from fable_runner.proof.fingerprint import look_at
from fable_runner.proof.starts import Starts
root = os.getcwd()
work = Starts(root, look_at(root)).work_of(read_ledger(root).cards[0])
print("START", work and {{p: open(os.path.join(work.saved[0], c.split()[1])).read() for p, c in work.before.items()}})
"""


@needs_git
@posix_only
class InCodex(CodexCase):
    def setUp(self):
        super().setUp()
        self.lab.init_git()
        self.write("a.py", "dirty")
        self.write("read.py", READ_THE_START)
        self.write("ledger", card(1))
        self.work = shell(f"{self.tool} init; cp ledger {LEDGER}; echo new > a.py; {PYTHON} -B read.py")

    def test_the_sandbox_reads_the_start_of_the_turn_that_armed_the_project(self):
        self.assertIn("START {'a.py': 'dirty'}", self.turn(self.work, prompt="Use fable mode."))

    def test_a_later_turn_does_not_borrow_it(self):
        self.turn(prompt="What is fable mode?")
        self.assertIn("START None", self.turn(self.work, args=("resume", "--last")))

    def test_the_deny_rules_are_known_at_the_prompt(self):
        self.write("x.env", "secret")
        rules = '[permissions.own]\nextends = ":workspace"\nfilesystem.":workspace_roots"."**/*.env" = "deny"\n'
        self.lab.config.write_text(f'default_permissions = "own"\n{self.lab.config.read_text()}\n{rules}')
        self.lab.server.model = script(self.work)
        self.lab.run(self.lab.codex, "exec", "Use fable mode.", check=True)
        self.assertIn("START {'a.py': 'dirty'}", self.lab.server.requests[-1].text)
        saved = [path.read_text() for path in self.lab.home.glob("fable-mode/projects/*/contents/*")]
        self.assertNotIn("secret", saved)


if __name__ == "__main__":
    unittest.main()
