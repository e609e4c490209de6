import ast
import json
import os
import shutil
import sys
import unittest

from support import LEDGER, ROOT, ProjectCase, card, needs_git


class Commands(ProjectCase):
    def test_both_doors_of_a_clone(self):
        self.ledger(card(1))
        module = self.lab.run(
            sys.executable, "-m", "fable_runner", "status", env=self.lab.env | {"PYTHONPATH": str(ROOT)}
        )
        self.assertEqual(module.stdout, self.fable("status"))
        self.assertIn("1 open", module.stdout)

    def test_a_run_leaves_none_of_our_modules_to_be_read_after_an_upgrade(self):
        source = (
            "import sys, fable_runner.commands.run, fable_runner.commands.running\n"
            "print(*(name for name in sys.lazy_modules if name not in sys.modules))"
        )
        waiting = self.lab.run(sys.executable, "-c", source, cwd=ROOT, check=True).stdout.split()
        self.assertEqual([name for name in waiting if (ROOT / f"{name.replace('.', '/')}.py").is_file()], [])

    def test_an_old_python_gets_one_line(self):
        doors = ["install_codex.py", "scripts/fable.py", "scripts/probe_codex_capabilities.py", "hooks/stop.py"]
        for name in [*doors, "fable_runner/__init__.py", "fable_runner/__main__.py"]:
            ast.parse((ROOT / name).read_bytes().decode("ascii"), feature_version=(3, 4))
        pretend = "import runpy,sys;sys.version_info=(3,14);runpy.run_path(sys.argv[1],run_name='__main__')"
        for door in doors:
            done = self.lab.run(sys.executable, "-c", pretend, str(ROOT / door))
            self.assertEqual(done.returncode, 1)  # 2 would make a hook block
            self.assertRegex(done.stderr, r"\Afable-mode needs Python 3.15.*\n\Z")

    def test_a_session_is_told_that_the_hooks_python_is_too_old(self):
        pretend = "import runpy,sys;sys.version_info=(3,14);runpy.run_path(sys.argv[1])"
        done = self.lab.run(sys.executable, "-c", pretend, str(ROOT / "hooks/session_start.py"), check=True)
        self.assertRegex(json.loads(done.stdout)["systemMessage"], "guards are off.*needs Python 3.15.*installer")

    @needs_git
    def test_init_arms_the_repository_and_hides_itself(self):
        self.lab.init_git()
        (self.project / "src").mkdir()
        self.fable("init", cwd=self.project / "src")
        self.assertEqual(self.status()["cards"], [])
        self.assertEqual(self.git("status", "--porcelain"), "")

    def test_init_overwrites_nothing(self):
        self.ledger("mine")
        self.write(".fable/.gitignore", "runs\n")
        self.fable("init")
        self.assertEqual((self.read(), self.read(".fable/.gitignore")), ("mine", "runs\n"))

    def test_init_refuses_a_folder_that_holds_everything(self):
        home = self.lab.root / "users" / "me"
        home.mkdir(parents=True)
        env = self.lab.env | dict.fromkeys(("HOME", "USERPROFILE"), str(home))
        for folder in (home, home.parent):
            self.assertIn("every folder below it", self.fable("init", code=2, cwd=folder, env=env))
            self.assertFalse((folder / ".fable").exists())

    def test_init_passes_over_a_home_folder_that_was_armed(self):
        (self.lab.root / ".fable").mkdir()
        printed = self.fable("init")
        self.assertIn(f"Armed {self.project}", printed)
        self.assertIn("start in that folder or below it", printed)

    def test_the_search_stops_at_a_git_root(self):
        self.ledger(card(1))
        self.write("deep/er/file", "")
        self.assertIn("1 open", self.fable("status", cwd=self.project / "deep/er"))
        self.write("deep/.git", "gitdir: elsewhere")
        self.assertIn("init", self.fable("status", code=2, cwd=self.project / "deep/er"))

    def test_lint_names_every_finding_with_its_line(self):
        self.ledger("- [ ] 1. a\n- [x] 2. b\n- [~] 3. c\nTIER: fast\n")
        self.assertRegex(
            self.fable("lint", code=1),
            r":1: .*no acceptance.*\n.*:2: .*no evidence.*\n.*:3: .*no reason.*\n.*:4: TIER.*\n4 findings",
        )

    def test_lint_wants_a_tagged_decision_above_five_cards(self):
        self.ledger(*map(card, range(5)))
        self.fable("lint")
        self.ledger(*map(card, range(6)))
        self.assertIn("docs/SPEC.md: missing", self.fable("lint", code=1))
        (self.project / "docs").mkdir()
        shutil.copy(ROOT / "templates/SPEC.template.md", self.project / "docs/SPEC.md")
        self.assertIn("no decision is tagged", self.fable("lint", code=1))
        self.write("docs/SPEC.md", "- [measured] It is fast.\n")
        self.fable("lint")

    def test_ledger_text_stays_text_in_any_encoding(self):
        self.ledger("- [ ] 1. \x1b]0;title\x07 a\x08b 修复\n")
        printed = self.fable("status", env=self.lab.env | {"PYTHONIOENCODING": "cp1252"})
        self.assertIn("1. a?b ??", printed)

    def test_a_ledger_that_is_a_folder(self):
        os.makedirs(self.project / LEDGER)
        self.assertIn("not a regular file", self.fable("status", code=2))


if __name__ == "__main__":
    unittest.main()
