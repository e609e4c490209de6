"""The runner never destroys the only copy of anything, and what lands is what was checked."""

import re
import unittest
from pathlib import Path

from check_support import Check
from runner_support import Gate, RunnerCase
from support import card, needs_codex, posix_only

from fable_runner.lab.model import add_files, say, shell

DONE = say("done")
API = "web/src/lib/api.js"
LINES = "".join(f"{n}\n" for n in range(20))


def kept_in(printed):
    return Path(re.search(r"kept(?: in|:) (\S+)", printed)[1])


@needs_codex
@posix_only
class WorkThatCannotLand(RunnerCase):
    def setUp(self):
        super().setUp()
        self.write(".gitignore", "lib/\n*.env\ntarget/\n")
        self.cards(a=[add_files({API: "x"})])

    def test_a_card_that_needs_it_does_not_complete(self):
        self.ledger(card("a", f"test -f {API}"))
        printed = self.fable("run", "--isolate", code=1)
        self.assertIn(f"without {API}, which Git ignores", printed)
        self.assertEqual((kept_in(printed) / API).read_text(), "x\n")
        self.assertIn(".gitignore", self.asked["a"][-1].texts[-1])

    def test_its_worker_can_stop_ignoring_it(self):
        self.ledger(card("a", f"test -f {API}"))
        self.cards(a=[add_files({API: "x"}), DONE, shell("echo '!web/src/lib/' >> .gitignore")])
        self.fable("run", "--isolate")
        self.assertEqual(self.read(API), "x\n")

    def test_it_is_kept_and_named_when_the_card_completes_without_it(self):
        self.ledger(card("a", "true"))
        self.assertEqual((kept_in(self.fable("run", "--isolate")) / API).read_text(), "x\n")

    def test_it_is_kept_from_a_folder_that_setup_made(self):
        self.ledger(card("a", "test -f web/src/lib/installed"))
        printed = self.fable(
            "run", "--isolate", "--setup", "mkdir -p web/src/lib && touch web/src/lib/installed", code=1
        )
        self.assertEqual([path.name for path in kept_in(printed).rglob("*.*")], ["api.js"])

    def test_an_ignored_file_that_the_project_has_too(self):
        self.write("my.env", "mine")
        self.ledger(card("a", "true"))
        self.cards(a=[add_files({"my.env": "theirs"})])
        self.assertEqual((kept_in(self.fable("run", "--isolate")) / "my.env").read_text(), "theirs\n")
        self.assertEqual(self.read("my.env"), "mine")

    def test_a_folder_that_calls_itself_a_cache_is_not_kept(self):
        self.ledger(card("a", "true"))
        self.cards(a=[shell("mkdir target; touch target/CACHEDIR.TAG target/binary")])
        self.assertNotIn("flagged", self.fable("run", "--isolate"))

    def test_a_file_in_the_worktree_s_dot_fable_is_kept(self):
        self.ledger(card("a", "true"))
        self.cards(a=[add_files({".fable/findings.md": "x"})])
        self.assertTrue((kept_in(self.fable("run", "--isolate")) / ".fable/findings.md").exists())

    def test_work_in_a_repository_that_was_added_with_no_gitmodules_fails_the_card(self):
        self.git("clone", "-q", ".", "inner")
        self.commit()
        self.ledger(card("a", "true"))
        self.cards(a=[add_files({"inner/new": "x"})])
        self.assertIn("work in another repository: inner", self.fable("run", "--isolate", code=1))

    def test_an_ignored_file_lands_as_the_worker_wrote_it(self):
        self.ledger(card("a", "test -d .fable || (rm two.env && echo x > one.env && test -s one.env)"))
        self.cards(a=[add_files({"one.env": "1", "two.env": "2"})])
        self.fable("run", "--isolate")
        self.assertEqual([self.read("one.env"), self.read("two.env")], ["1\n", "2\n"])

    def test_a_write_outside_a_sparse_cone_lands(self):
        self.write("inside/a", "")
        self.write("outside/old", "")
        self.commit()
        self.git("sparse-checkout", "set", "--sparse-index", "inside")
        self.ledger(card("a", "test -f outside/new && test ! -f outside/old"))
        self.cards(a=[add_files({"outside/new": "x"})])
        self.fable("run", "--isolate")
        self.assertEqual(self.read("outside/new"), "x\n")


@needs_codex
@posix_only
class ByteForByte(RunnerCase):
    def land(self, work):
        self.ledger(card("a", "true"))
        self.cards(a=[shell(work)])
        self.fable("run", "--isolate")

    def test_a_moved_file_keeps_what_a_filter_strips(self):
        for name, clean in (("shorter", "grep -v OUTPUT"), ("same-size", "tr A-Z a-z")):
            with self.subTest(name):
                self.git("config", f"filter.{name}.clean", clean)
                self.write(".gitattributes", f"{name}* filter={name}\n")
                self.write(name, "code\nOUTPUT\n")
                self.commit()
                self.land(f"mv {name} {name}.moved")
                self.assertEqual(self.read(f"{name}.moved"), "code\nOUTPUT\n")

    def test_line_ends_are_not_converted(self):
        self.git("config", "core.autocrlf", "true")
        self.write("old.txt", "1\r\n")
        self.commit()
        self.land("printf 'echo\\n' > new.sh; cp old.txt copy.txt")
        self.assertEqual(self.read("new.sh"), "echo\n")
        self.assertEqual(self.read("copy.txt"), "1\r\n")

    def test_a_merge_driver_drops_nobody_s_edit(self):
        self.git("config", "merge.ours.driver", "true")
        self.write(".gitattributes", "shared merge=ours\n")
        self.write("shared", LINES)
        self.commit()

        def both_edit(request):
            self.write("shared", "person\n" + LINES)
            return shell("echo worker >> shared")(request)

        self.ledger(card("a", "true"))
        self.cards(a=[both_edit])
        self.fable("run", "--isolate")
        self.assertEqual(self.read("shared"), f"person\n{LINES}worker\n")

    def test_excludes_that_depend_on_where_the_repository_is(self):
        home = self.lab.root
        (home / "ignore").write_text("private\n")
        (home / "work.cfg").write_text(f"[core]\nexcludesFile = {home}/ignore\n")
        (home / "global.cfg").write_text(f'[includeIf "gitdir:{self.project}/"]\npath = {home}/work.cfg\n')
        self.lab.env["GIT_CONFIG_GLOBAL"] = str(home / "global.cfg")
        self.write("private", "")
        self.land("ls > seen")
        self.assertEqual(self.read("seen").split(), ["README", "seen"])

    def test_a_split_index_and_the_repository_s_own_excludes(self):
        self.write(".git/info/exclude", "private\n")
        self.write("private", "")
        self.git("update-index", "--split-index")
        self.git("tag", "v1")
        self.land("git describe --tags --abbrev=0 > seen; ls >> seen")
        self.assertEqual(self.read("seen").split(), ["v1", "README", "seen"])


@needs_codex
@posix_only
class AnotherBranch(RunnerCase):
    def setUp(self):
        super().setUp()
        self.branch = self.git("branch", "--show-current").strip()
        self.git("branch", "other")
        self.ledger(card("a", "test -f a"))

    def run_while(self, *git_args, flags=("--isolate",)):
        def move(request):
            self.git(*git_args)
            return add_files({"a": "x"})(request)

        self.cards(a=[move])
        return self.fable("run", *flags, code=1)

    def test_nothing_lands_until_the_person_switches_back(self):
        self.assertIn(
            f"began on branch {self.branch} and the project is now on branch other", self.run_while("switch", "other")
        )
        self.assertEqual(self.latest()["status"], "stopped")
        self.assertIn("switch back", self.fable("resume", code=1))
        self.assertFalse((self.project / "a").exists())
        self.git("switch", self.branch)
        self.fable("resume")
        self.assertEqual(self.standings(), ["verified"])
        self.assertEqual(len(self.asked["a"]), 2)

    def test_nothing_lands_during_a_rebase(self):
        printed = self.run_while("-c", "sequence.editor=echo break >", "rebase", "-i", "HEAD")
        self.assertIn("a rebase is under way", printed)
        self.assertFalse((self.project / "a").exists())
        self.git("rebase", "--continue")
        self.fable("resume")

    def test_a_run_in_place_stops_too_and_ticks_nothing(self):
        self.assertIn("switch back", self.run_while("switch", "other", flags=()))
        self.assertEqual(self.standings(), ["open"])

    def test_a_switch_during_the_final_check_fails_no_card(self):
        check = Check(self.lab, "Path('.fable').exists() and pause()\nopen('README')")
        self.git("switch", "-q", "other")
        self.git("rm", "-q", "README")
        self.commit()
        self.git("switch", "-q", self.branch)
        self.ledger(card("a", check.command))
        runner = self.start("run", "--isolate")
        check.wait()
        self.git("switch", "-q", "other")
        check.release()
        self.assertEqual(runner.wait(60), 1)
        self.assertEqual(self.column(), {"a": "completed"})

    def test_cancel_does_not_pass_over_half_a_landing(self):
        self.cards(a=[shell("touch a two")])
        self.killed_at(r"os.rename .*/two\b", "run", "--isolate")
        self.git("switch", "-q", "other")
        self.assertIn("a landing or a commit was cut short", self.fable("cancel", code=1))
        self.assertFalse((self.project / "two").exists())

    def test_a_commit_is_no_move(self):
        for start in (self.branch, "--detach"):
            with self.subTest(start):
                self.git("switch", "-q", start)
                self.ledger(card("a", "true"))
                self.cards(a=[lambda request: (self.commit(), DONE(request))[1]])
                self.fable("run", "--isolate")


@needs_codex
@posix_only
class AfterACrash(RunnerCase):
    def test_the_person_s_edits_in_a_worktree_are_kept_and_named(self):
        for verb in ("resume", "cancel"):
            with self.subTest(verb):
                check = Check(self.lab, "pause()", name=verb)
                self.ledger(card("a", check.command))
                runner = self.start("run", "--isolate")
                check.wait()
                runner.kill()
                runner.wait()
                worktree = Path(self.column("worktree")["a"])
                (worktree / "README").write_text("edited")
                (worktree / "new").write_text("made")
                kept = kept_in(self.fable(verb).partition("flagged")[2])
                self.assertEqual(
                    {path.name: path.read_text() for path in kept.iterdir()}, {"README": "edited", "new": "made"}
                )


@needs_codex
@posix_only
class InPlace(RunnerCase):
    def setUp(self):
        super().setUp()
        self.write("README", "uncommitted\r\n" + LINES)
        self.write("untracked", "the only copy")
        self.ledger(card("a", "false"))
        self.cards(a=[shell("sed -i.bak 1d README; rm untracked README.bak; touch new")])

    def test_the_summary_lists_a_failed_card_s_files_and_the_command_puts_them_back(self):
        printed = self.fable("run", code=1)
        self.assertIn("a changed README, new, untracked", printed)
        self.lab.run("sh", "-c", re.search("To put them back: (.*)", printed)[1], check=True)
        self.assertEqual(self.read("README"), "uncommitted\r\n" + LINES)
        self.assertEqual(self.read("untracked"), "the only copy")
        self.assertFalse((self.project / "new").exists())
        self.fable("undo", "a", "--redo")
        self.assertEqual(self.read("README"), LINES)

    def test_undo_keeps_later_edits(self):
        self.fable("run", code=1)
        self.write("README", LINES + "later\n")
        self.fable("undo", "a")
        self.assertEqual(self.read("README"), f"uncommitted\r\n{LINES}later\n")

    def test_undo_writes_nothing_over_a_later_edit_in_the_same_place(self):
        self.fable("run", code=1)
        self.write("new", "later")
        self.assertIn("new has later edits", self.fable("undo", "a", code=1))
        self.assertEqual(self.read("new"), "later")

    def test_undo_keeps_files_that_the_card_stopped_ignoring(self):
        self.write(".gitignore", ".env\ndata/\n")
        ignored = [self.write(".env", "mine"), self.write("data/db", "mine")]
        self.cards(a=[shell("echo other > .gitignore")])
        self.assertIn("a changed .gitignore\n", self.fable("run", code=1))
        self.fable("undo", "a")
        self.assertEqual([path.read_text() for path in ignored], ["mine", "mine"])

    def test_what_was_only_staged_outlives_git_gc(self):
        self.git("add", "untracked")
        self.fable("run", code=1)
        self.git("add", "untracked")
        self.git("gc", "-q", "--prune=now")
        self.fable("undo", "a")
        self.assertEqual(self.read("untracked"), "the only copy")

    def test_uncommitted_work_in_an_inner_repository_is_kept_and_named(self):
        self.git("clone", "-q", ".", "inner")
        for is_a_submodule in (False, True):
            with self.subTest(is_a_submodule):
                if is_a_submodule:
                    self.git("add", "inner")
                self.write("inner/README", "uncommitted")
                self.cards(a=[shell("echo lost > inner/README")])
                self.assertEqual((kept_in(self.fable("run", code=1)) / "inner/README").read_text(), "uncommitted")

    def test_a_card_that_was_killed_can_be_undone(self):
        with open(self.project / "large", "wb") as file:
            file.truncate(2**34)
        self.cards(a=[shell("rm untracked; echo small > large"), gate := Gate()])
        self.addCleanup(gate.opened.set)
        runner = self.start("run")
        gate.wait()
        runner.kill()
        runner.wait()
        self.fable("undo", "a")
        self.assertTrue((self.project / "large").exists(), "it was never saved, so it does not count as new")
        self.assertEqual(self.read("untracked"), "the only copy")

    def test_a_file_too_large_to_save_is_named_if_it_changed(self):
        with open(self.project / "data", "wb") as file:
            file.truncate(2**34)
        self.cards(a=[shell("rm data")])
        self.assertIn("changed data, which was too large to be saved first", self.fable("run", code=1))

    def test_a_file_that_landing_deleted_can_be_had_back(self):
        self.ledger(card("a", "true"))
        self.fable("run", "--isolate")
        self.fable("undo", "a")
        self.assertEqual(self.read("untracked"), "the only copy")


if __name__ == "__main__":
    unittest.main()
