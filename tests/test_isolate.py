"""`--isolate` on the real Codex."""

import os
import re
import shutil
import signal
import sys
import threading
import unittest
from pathlib import Path

from runner_support import Gate, RunnerCase, meet
from support import card, needs_codex, posix_only, wait_until

from fable_runner.lab.model import add_files, say, shell

DONE = say("done")
LINES = "".join(f"{n}\n" for n in range(20))


def edit(name, old, new):
    return shell(f"sed 's/^{old}$/{new}/' {name} > tmp && mv tmp {name}")


@needs_codex
@posix_only
class Isolate(RunnerCase):
    def setUp(self):
        super().setUp()
        self.write("shared", LINES)
        self.commit()

    def together(self, **steps):
        meeting = meet(len(steps))
        self.cards(**{name: [meeting(each[0]), *each[1:]] for name, each in steps.items()})

    def test_every_kind_of_change_lands_on_a_dirty_tree(self):
        for name in ("old", "doomed", "tool", "swap", "folder/x", "private"):
            self.write(name, name * 9)
        self.commit()
        self.write("README", "stashed\n")
        self.git("stash")
        self.write("README", "staged\n")
        self.git("add", "README")
        self.write("README", "uncommitted\n")
        self.write("untracked", "mine\n")
        (self.project / "private").chmod(0o600)
        for hook in ("post-checkout", "reference-transaction", "post-index-change", "pre-commit"):
            self.write(f".git/hooks/{hook}", f"#!/bin/sh\ntouch {self.lab.root}/hook-ran\n").chmod(0o755)
        theirs = [(self.project / ".git" / name).read_bytes() for name in ("index", "HEAD", "refs/stash")]
        last = card("c", "test -f new/é && grep -q A shared && grep -q B shared", more=" -- after: a, b")
        self.ledger(
            card("a", "grep -q uncommitted README && test -f untracked"), card("b", "echo $$ > byproduct"), last
        )
        changes = "mkdir new; mv old new/é; rm doomed swap; mkdir swap; echo x > swap/x; rm -r folder; echo y > folder"
        changes += r"; chmod +x tool; printf '\0\377' > binary; ln -s tool link; echo more >> private"

        def person_edits(request):
            self.write("shared", self.read("shared").replace("\n10\n", "\nmine\n"))
            edited.set()
            return shell(changes)(request)

        edited = threading.Event()  # or `b` could land between the person's read and write
        self.together(
            a=[edit("shared", 1, "A"), person_edits],
            b=[edit("shared", 18, "B"), lambda r: (edited.wait(60), DONE(r))[1]],
        )
        self.fable("run", "--isolate")
        self.assertEqual(self.read("shared"), LINES.replace("\n1\n", "\nA\n").replace("18", "B").replace("10", "mine"))
        self.assertEqual(
            [self.read(n) for n in ("new/é", "swap/x", "folder", "README")], ["old" * 9, "x\n", "y\n", "uncommitted\n"]
        )
        self.assertEqual(
            ((self.project / "binary").read_bytes(), os.readlink(self.project / "link")), (b"\0\xff", "tool")
        )
        self.assertEqual([(self.project / name).stat().st_mode & 0o177 for name in ("tool", "private")], [0o155, 0])
        self.assertEqual(
            [path.exists() for path in (self.project / "old", self.project / "doomed", self.lab.root / "hook-ran")],
            [False] * 3,
        )
        self.assertEqual(
            [(self.project / ".git" / name).read_bytes() for name in ("index", "HEAD", "refs/stash")], theirs
        )
        self.assertEqual(self.standings(), ["verified"] * 3)
        self.assert_tidy()

    def test_each_conflict_goes_back_to_its_thread_once(self):
        self.ledger(*(card(name, f"grep -q {name} shared") for name in "abc"))
        resolve = shell("grep -v '^[<=>]' shared > tmp && mv tmp shared")
        self.together(**{name: [edit("shared", 5, name), DONE, resolve] for name in "abc"})
        self.assertIn("merge conflict in shared", self.fable("run", "--isolate"))
        self.assertEqual(sorted(self.read("shared").split()[5:8]), ["a", "b", "c"])
        self.assertEqual(sorted(self.column("attempts").values()), [1, 2, 2])
        self.assertEqual([len(self.threads(name)) for name in "abc"], [1, 1, 1])
        self.assert_tidy()

    def test_no_side_is_picked_and_nothing_of_a_failed_card_lands(self):
        for name, command in (("shared", "echo {} >> shared"), ("binary", r"printf '\0{}' > binary")):
            with self.subTest(name):
                self.ledger(card("a", "true"), card("b", "true"))
                self.together(**{n: [shell(command.format(n) + f"; touch {name}.{n}")] for n in "ab"})
                printed = self.fable("run", "--isolate", code=1)
                loser, kept = re.search("(.) did not land; its worktree is kept: (.*)", printed).groups()
                self.assertEqual(
                    [(Path(folder) / f"{name}.{loser}").exists() for folder in (kept, self.project)], [True, False]
                )
                self.assertNotIn(loser, self.read(name))
                self.assertIn(kept, self.fable("clean", "--dry-run"))
                if name == "shared":
                    Path(kept, "shared").write_text("both\n")
                    self.fable("resume", "--retry-failed")
                    self.assertEqual(self.read("shared"), "both\n")
                self.fable("clean", "--yes")
                self.assertIsNone(self.latest())
                self.assert_tidy()

    def test_an_acceptance_that_the_merge_broke_goes_back(self):
        self.ledger(card("a", "test -f needed"))
        self.write("needed", "")

        def person_deletes(request):
            (self.project / "needed").unlink()
            return add_files({"a": "x"})(request)

        self.cards(a=[person_deletes, DONE, add_files({"needed": "again"})])
        self.assertIn("after the merge", self.fable("run", "--isolate"))
        self.assertEqual(self.read("needed"), "again\n")

    def test_an_ignored_file_is_never_overwritten(self):
        self.write(".gitignore", ".env\n")
        self.write(".env", "secret")
        self.ledger(card("a", "true"))
        self.cards(a=[add_files({".gitignore": "x", ".env": "theirs"})])
        self.assertIn("cannot land: .env", self.fable("run", "--isolate", code=1))
        self.assertEqual((self.read(".env"), self.read(".gitignore")), ("secret", ".env\n"))

    def test_a_renamed_ignored_file_lands_and_a_build_folder_is_named(self):
        self.write("data/old.csv", "1\n")
        self.commit()
        self.write(".gitignore", "*.csv\nbuild/\n")
        self.ledger(card("a", "true"))
        self.cards(a=[shell("mv data/old.csv data/new.csv; mkdir build; touch build/x")])
        self.assertIn("made build/x, which Git ignores", self.fable("run", "--isolate"))
        self.assertEqual((self.read("data/new.csv"), (self.project / "build").exists()), ("1\n", False))

    def test_a_file_moved_into_an_ignored_folder_is_not_lost(self):
        self.write(".gitignore", "archive/\n")
        self.write("notes", "the only copy")
        self.ledger(card("a", "true"))
        self.cards(a=[shell("mkdir archive; mv notes archive")])
        self.assertNotIn("flagged", self.fable("run", "--isolate"))
        self.assertEqual((self.read("archive/notes"), (self.project / "notes").exists()), ("the only copy", False))

    def test_what_an_interrupted_check_wrote_does_not_land(self):
        self.write(".gitignore", "*.log\n")
        for number in (signal.SIGINT, signal.SIGKILL):
            self.ledger(card("a", f"test -f {self.lab.root}/go || (echo x | tee -a README out out.log; sleep 60)"))
            self.cards(a=[add_files({number.name: "work"})])
            runner = self.start("run", "--isolate")
            wait_until(lambda: list(self.lab.home.glob("fable-mode/worktrees/*/*/out.log")))
            runner.send_signal(number)
            runner.wait(30)
            (self.lab.root / "go").touch()
            self.fable("resume")
            (self.lab.root / "go").unlink()
            self.assertEqual((self.read(number.name), self.read("README")), ("work\n", "start\n"))
            self.assertEqual(list(self.project.glob("out*")), [])

    def test_what_git_does_not_store_of_a_file_survives(self):
        self.git("config", "filter.strip.clean", "grep -v OUTPUT")
        self.write(".gitattributes", "shared filter=strip\ncrlf text=auto\n")
        self.write("shared", "OUTPUT\n" + LINES)
        self.write("crlf", "1\r\n2\r\n")
        self.git("update-index", "--skip-worktree", "README")
        self.write("README", "local\n")
        self.ledger(card("a", "grep -q local README"))
        self.cards(a=[shell("echo end | tee -a shared crlf README")])
        self.fable("run", "--isolate")
        landed = [self.read(name) for name in ("shared", "crlf", "README")]
        self.assertEqual(landed, [f"OUTPUT\n{LINES}end\n", "1\r\n2\r\nend\n", "local\nend\n"])

    def test_a_failed_checks_by_products_cause_no_conflict(self):
        self.ledger(*(card(name, f"echo {name} | tee results >> shared; test -f {name}") for name in "ab"))
        self.together(**{name: [DONE, add_files({name: "x"})] for name in "ab"})
        self.assertNotIn("conflict", self.fable("run", "--isolate"))

    def test_the_tree_that_lands_is_the_one_that_passed(self):
        self.ledger(card("a", "touch log.db; if grep -q BAD a; then echo GOOD > a; exit 1; fi"))
        self.cards(a=[add_files({"a": "BAD"})])
        self.fable("run", "--isolate", code=1)
        self.assertEqual((self.column(), (self.project / "a").exists()), ({"a": "failed"}, False))

    def test_an_ignored_file_lands_if_the_model_wrote_it_and_not_if_setup_or_a_check_did(self):
        self.write(".gitignore", "*.env\n")
        self.ledger(card("a", "test -d .fable || touch check.env"))
        self.cards(a=[shell("echo 1 >> edited.env")])
        self.fable("run", "--isolate", "--setup", "touch edited.env setup.env")
        self.assertEqual([path.name for path in self.project.glob("*.env")], ["edited.env"])

    def test_a_retry_sees_a_fix_made_in_the_project(self):
        self.ledger(card("a", "test -f fix && test -f a"))
        self.cards(a=[add_files({"a": "x"})])
        self.fable("run", "--isolate", code=1)
        self.write("fix", "")
        self.asked.clear()
        self.fable("resume", "--retry-failed")
        self.assertEqual((self.read("a"), self.asked), ("x\n", {}))

    def test_a_thread_follows_its_card_to_a_new_worktree(self):
        self.ledger(card("a", "test -f a"), card("b", "true", more=" -- after: a"))
        self.cards(a=[shell("touch a"), DONE, shell("touch a")], b=[shell("rm a")])
        self.assertIn("broken by a later change", self.fable("run", "--isolate", code=1))
        self.fable("resume", "--retry-failed")
        self.assertEqual((self.standings(), len(self.threads("a"))), (["verified"] * 2, 1))

    def test_submodules_can_be_read_but_edits_in_them_fail_the_card(self):
        self.git("clone", "-q", ".", "../library")
        self.git("-c", "protocol.file.allow=always", "submodule", "add", "-q", str(self.lab.root / "library"), "lib")
        self.ledger(card("a", "test -f lib/README"), card("b", "true"))
        self.cards(b=[shell("echo x >> lib/README")])
        self.assertIn("b failed: work in another repository: lib", self.fable("run", "--isolate", code=1))
        self.assertEqual(self.standings(), ["verified", "open"])
        shutil.rmtree(self.lab.home / "fable-mode/worktrees")
        self.fable("clean")
        self.assert_tidy()

    def test_a_kill_in_the_middle_of_landing(self):
        self.ledger(
            card("a", "test -f one && test -f two && ! test -f README"), card("b", "test -f two", more=" -- after: a")
        )
        self.write(".gitignore", "*.csv\n")
        self.cards(a=[shell("echo 1 | tee one ignored.csv; mv README two")])
        self.killed_at(r"os.rename .*/two\b", "run", "--isolate")
        self.assertEqual([(self.project / name).exists() for name in ("one", "two")], [True, False])
        self.assertIn("resume or cancel it first", self.fable("run", code=2))
        self.fable("resume")
        self.assertEqual((self.standings(), len(self.asked["a"])), (["verified"] * 2, 2))
        self.assertEqual(self.read("ignored.csv"), "1\n")
        self.assert_tidy()

    def test_setup_has_the_network_and_what_it_makes_does_not_land(self):
        self.ledger(card("a", "true"))
        self.cards(a=[shell("cp deps/x deps/seen")])
        bind = f"{sys.executable} -c \"import socket; socket.socket().bind(('127.0.0.1', 0))\""
        self.fable(
            "run",
            "--isolate",
            "--setup",
            f"{bind} && mkdir deps && echo ok | tee deps/x README && ! touch {self.lab.root}/out",
        )
        self.assertEqual((self.read("deps/seen"), self.read("README")), ("ok\n", "start\n"))
        self.assertFalse((self.project / "deps/x").exists())
        self.ledger(card("b", "true"))
        self.assertIn("--setup failed with exit 3", self.fable("run", "--isolate", "--setup", "exit 3", code=1))
        self.assertEqual(self.asked["b"], [])

    def test_what_others_land_in_protected_files_is_not_held_against_a_card(self):
        self.write("tests/t", "1\n")
        self.ledger(card("a", "test -f a", more=" -- protect: `tests/**`"))
        self.cards(a=[gate := Gate(add_files({"a": "x"}))])
        runner = self.start("run", "--isolate")
        gate.wait()
        self.write("tests/t", "2\n")
        gate.opened.set()
        self.assertEqual(runner.wait(60), 0, runner.stdout.read())
        self.assertEqual(self.read("tests/t"), "2\n")

    def test_before_the_first_commit_and_in_a_subfolder(self):
        self.git("checkout", "-q", "--orphan", "unborn")
        self.write("app/.fable/LEDGER.md", card("a", "test -f a"))
        self.cards(a=[add_files({"a": "x"})])
        self.fable("run", "--isolate", cwd=self.project / "app")
        self.assertEqual(self.read("app/a"), "x\n")

    def test_work_in_a_nested_repository_is_not_lost_in_silence(self):
        self.ledger(card("a", "true"))
        self.cards(a=[shell("git init -q inner && touch inner/x")])
        self.assertIn("work in another repository: inner/", self.fable("run", "--isolate", code=1))


if __name__ == "__main__":
    unittest.main()
