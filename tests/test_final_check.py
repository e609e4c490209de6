"""The final check: passes in copies, the control in the project, and flaky checks."""

import shlex
import sys

from runner_support import RunnerCase
from support import card, needs_codex, posix_only

from fable_runner.lab.model import add_files, shell

# Logs "name place" for each run on the final files, then runs the rest of its arguments as Python.
CHECK = """
import os, sys, time
from pathlib import Path
log, name, *statements = sys.argv[1:]
place = "project" if os.path.isdir(".git") else "copy"
def runs(): return Path(log).read_text().splitlines()
def meet(count):
    deadline = time.time() + 30
    while len(runs()) < count:
        assert time.time() < deadline
        time.sleep(0.01)
if os.path.exists("work"):
    with open(log, "a") as file:
        print(name, place, file=file)
    exec(" ".join(statements))
"""


@needs_codex
@posix_only
class FinalCheckCase(RunnerCase):
    """Cards that were ticked before the run have no trials, so each run in the log is the final check's."""

    def setUp(self):
        super().setUp()
        self.log = self.project.parent / "runs.log"
        self.write("check.py", CHECK)
        self.write(".gitignore", "*.local\nbuild/\nnode_modules/\n")
        self.commit()
        self.cards(w=[add_files({"work": "done\n"})])

    def check(self, name, statement="pass"):
        return shlex.join([sys.executable, "check.py", str(self.log), name, statement])

    def plan(self, *settings, **statements):
        ticked = [card(name, self.check(name, each), "x") for name, each in statements.items()]
        self.ledger(*settings, *ticked, card("w", "git grep --untracked -q done work"))

    def run_isolated(self, *more, **options):
        return self.fable("run", "--isolate", "--unsandboxed-acceptance", *more, **options)

    def runs(self):
        return sorted(self.log.read_text().splitlines())

    def of_cards(self, key):
        return {each["id"]: each[key] for each in self.status()["cards"]}


class InCopies(FinalCheckCase):
    def test_the_control_and_the_copies_run_together_and_each_says_where(self):
        self.plan(a="meet(3)", b="meet(3)", c="meet(3)")
        self.assertIn("2 checks passed in a copy", self.run_isolated())
        self.assertEqual(self.runs(), ["a project", "b copy", "c copy"])
        self.assertEqual(self.of_cards("passed_in"), {"a": "project", "b": "copy", "c": "copy", "w": "project"})
        self.assertTrue(all(self.of_cards("passes_now").values()))
        self.assertEqual(self.fable("status").count("in a copy of the same files"), 2)
        self.assertEqual(self.fable("report", "--markdown").count("in a copy of the same files"), 2)
        self.assert_tidy()

    def test_the_suite_is_the_control_and_a_failure_in_a_copy_is_not_believed(self):
        self.plan(f"SUITE: `{self.check('suite')}`\n", a="pass", b="assert place != 'copy'")
        self.run_isolated()
        self.assertEqual(self.runs(), ["a copy", "b copy", "b project", "suite project"])
        self.assertFalse(any(self.of_cards("flaky").values()))

    def test_a_workers_pass_on_the_final_files_stands(self):
        self.ledger("SUITE: `cat README`\n", card("w", "cat work"))
        self.fable("run", "--isolate", "--jobs", "1")  # with one job, the final check runs nothing in a copy
        self.assertEqual(self.of_cards("passed_in"), {"w": "copy"})

    def test_no_copy_counts_if_the_control_fails(self):
        self.plan(a="assert place == 'copy'", b="assert place == 'copy'")
        self.run_isolated(code=1)
        self.assertEqual(self.standings(), ["open", "open", "verified"])

    def test_no_copy_counts_if_the_files_change_meanwhile(self):
        self.plan(a="Path('made').touch()", b="pass")
        self.assertIn("its files changed meanwhile", self.run_isolated())
        self.assertEqual(self.of_cards("passed_in")["b"], "project")

    def test_a_failure_beside_other_checks_is_not_called_flaky(self):
        self.plan(a="assert runs().count('a project') > 1", b="pass")
        self.assertNotIn("Flaky", self.run_isolated())

    def assert_all_in_the_project(self, reason, *options):
        self.plan(a="pass", b="pass")
        self.assertIn(reason, self.run_isolated(*options))
        self.assertEqual(self.runs(), ["a project", "b project"])

    def test_ignored_work_that_landed(self):
        self.cards(w=[add_files({"work": "done\n", "settings.local": "x\n"})])
        self.assert_all_in_the_project("settings.local, which Git ignores")

    def test_ignored_work_that_could_not_land(self):
        self.cards(w=[add_files({"work": "done\n", "build/out": "x\n"})])
        self.assert_all_in_the_project("work did not land")

    def test_changed_dependencies(self):
        self.write("node_modules/old/index.js", "")
        self.cards(w=[shell("echo done > work; echo new > node_modules/old/index.js")])
        self.assert_all_in_the_project("card w changed dependencies")

    def test_a_link_to_a_file_outside(self):
        (self.project.parent / "shared.txt").write_text("x")
        (self.project / "link").symlink_to(self.project.parent / "shared.txt")
        self.assert_all_in_the_project("a copy would lack link")

    def test_setup(self):
        self.assert_all_in_the_project("--setup", "--setup", "true")

    def test_a_way_back_to_the_project(self):
        self.plan(a="pass", b=f"open('{self.project}/README')")
        self.run_isolated()
        self.assertEqual(self.runs(), ["a project", "b project"])


class WhatDiffersInTheProject(FinalCheckCase):
    """Each check of `b` passes in a copy, and fails in the project."""

    def assert_not_done(self, check, control="pass"):
        self.write("b.sh", f"test -f work || exit 0\n{check}\n")
        self.commit()
        self.ledger(card("a", self.check("a", control), "x"), card("b", "sh b.sh", "x"), card("w", "git grep start"))
        self.fable("run", "--isolate", code=1)
        self.assertEqual(self.standings()[:2], ["verified", "open"])

    def setUp(self):
        super().setUp()
        self.log = self.lab.root / "tmp" / "runs.log"

    def test_a_script_that_asks_git(self):
        self.assert_not_done('test -z "$(git status --porcelain)"')

    def test_a_workers_own_pass_that_asked_git(self):
        self.cards(w=[shell("touch work")], v=[shell("echo more >> README")])
        self.write("b.sh", 'test -z "$(git status --porcelain README)" && test -f work\n')
        self.commit()
        self.ledger("SUITE: `cat README`\n", card("v", "cat README"), card("w", "sh b.sh", more=" -- after: v"))
        self.fable("run", "--isolate", code=1)
        self.assertEqual(self.column(), {"v": "completed", "w": "failed"})

    def test_a_stale_build(self):
        self.write("build/out", "stale\n")
        self.assert_not_done("cat build/out work 2>/dev/null | head -1 | grep -q done")

    def test_a_build_that_the_control_leaves(self):
        self.assert_not_done("test ! -e build", control="os.makedirs('build/debug', exist_ok=True)")

    def test_a_folder_that_only_a_cache_keeps(self):
        self.write(".gitignore", "__pycache__/\n")
        self.write("old/module.py", "")
        self.write("old/__pycache__/module.pyc", "")
        self.cards(w=[shell("touch work; rm -r old")])
        self.assert_not_done("test ! -d old")

    def test_a_check_that_builds_in_its_copy(self):
        build = "mkdir -p build; touch build/CACHEDIR.TAG build/app"
        self.ledger(
            "SUITE: `cat README`\n",
            card("v", "cat work"),
            card("w", "sh b.sh", more=" -- after: v"),
        )
        self.write("b.sh", f"test -d .git && exit 1\n{build}\n")
        self.commit()
        self.cards(v=[shell("touch work")], w=[shell("touch more")])
        self.fable("run", "--isolate", code=1)
        self.assertEqual(self.column(), {"v": "completed", "w": "failed"})

    def test_a_log_is_no_difference(self):
        self.write(".gitignore", "*.log\n")
        self.write("debug.log", "")
        self.plan(a="pass", b="pass")
        self.assertIn("1 check passed in a copy", self.run_isolated())


class Flaky(FinalCheckCase):
    def test_it_is_named_and_the_cards_that_share_it_stay_ticked(self):
        shared = self.check("a", "assert len(runs()) > 1")
        self.ledger(card("a", shared, "x"), card("b", shared, "x"), card("w", "cat work"))
        self.assertIn("Flaky: `", self.fable("run", "--unsandboxed-acceptance"))
        self.assertEqual(self.runs(), ["a project"] * 2)
        self.assertEqual(self.of_cards("flaky"), {"a": True, "b": True, "w": False})
        self.assertIn("flaky: it failed, and then passed on the same files", self.fable("status"))
        self.write("later", "edit")
        self.fable("verify")
        self.assertRegex(self.fable("report", "--markdown"), r"(?i)flaky.*Card a")

    def test_a_check_that_changes_the_files_as_it_fails_gets_no_second_run(self):
        self.plan(a="Path('mended').exists() or (Path('mended').touch(), sys.exit(1))")
        self.fable("run", "--unsandboxed-acceptance", code=1)
        self.assertEqual(self.runs(), ["a project"])
