"""What a card does to its copy's dependencies and listed files, on the real Codex."""

import sys
import unittest

from runner_support import RunnerCase
from supplies_support import make_environment
from support import card, needs_codex, posix_only

from fable_runner.lab.model import shell


@needs_codex
@posix_only
class CopyCase(RunnerCase):
    def ignore(self, *patterns):
        self.write(".gitignore", "".join(f"{pattern}\n" for pattern in patterns))
        self.commit()

    def one_card(self, check, work):
        self.ledger(card("a", check))
        self.cards(a=[shell(work)])

    def isolate(self, *flags, code=0):
        return self.fable("run", "--isolate", *flags, code=code)

    def kept(self, name):
        return [path.read_text() for path in self.lab.home.glob(f"fable-mode/kept/*/a/*/{name}")]


class ListedFiles(CopyCase):
    def setUp(self):
        super().setUp()
        self.write(".worktreeinclude", ".env\ndata/\n")
        self.ignore(".env", "data/")
        self.write(".env", "A=1\n")
        self.write("data/old", "old\n")

    def test_the_check_gets_the_projects_version_of_one_that_was_edited(self):
        self.one_card("test -f a && grep A=1 .env && ! grep B .env", "touch a; echo B=2 >> .env")
        self.isolate()
        self.assertEqual(self.read(".env"), "A=1\n")
        self.assertEqual(self.kept(".env"), ["A=1\nB=2\n"])

    def test_a_kill_while_edits_are_set_aside_changes_nothing(self):
        for number, moment in enumerate((r"os.rename .*aside/.env", r"os.rename .*\.checking")):
            with self.subTest(moment):
                self.one_card(f"test -f {number} && grep A=1 .env && ! grep B .env", f"touch {number}; echo B >> .env")
                self.killed_at(moment, "run", "--isolate")
                self.fable("resume")
                self.assertEqual(self.kept(".env"), ["A=1\nB\n"] * (number + 1))

    def test_a_check_that_needs_the_edit_fails_and_says_so(self):
        self.one_card("grep B .env", "echo B=2 >> .env")
        self.assertIn("without what it wrote to .env", self.isolate(code=1))

    def test_a_retry_gets_the_persons_fix_and_loses_no_work(self):
        self.one_card("grep A=2 .env && grep fixed data/old", "echo B=2 >> .env; echo new > data/new")
        self.isolate(code=1)
        self.write(".env", "A=2\n")
        self.write("data/old", "fixed\n")
        self.fable("resume", "--retry-failed")
        self.assertEqual(self.kept(".env"), ["A=1\nB=2\n"])
        self.assertEqual(self.kept("data/new"), ["new\n"])
        self.assertEqual(self.kept("data/old"), [])


class DependenciesThatAreNotIgnored(CopyCase):
    def test_an_environment_in_an_untracked_folder_imports_the_copy(self):
        self.write("api/src/demo.py", "X = 1\n")
        site = make_environment(self.project / "api/venv")
        (site / "demo.pth").write_text(f"{self.project}/api/src\n")
        self.one_card("api/venv/bin/python -B -c 'import demo; assert demo.X == 2'", "echo X = 2 > api/src/demo.py")
        self.isolate()

    def test_source_beside_an_environments_files_lands(self):
        self.write("api/demo.py", "X = 1\n")
        make_environment(self.project / "api")
        self.one_card("grep 2 api/demo.py", "echo X = 2 > api/demo.py")
        self.isolate()

    def test_a_new_file_among_tracked_packages_lands(self):
        self.write("node_modules/x/index.js", "")
        self.commit()
        self.write("node_modules/x/untracked.js", "")
        self.one_card("test -f node_modules/x/new.js", "touch node_modules/x/new.js")
        self.isolate()

    def test_a_card_may_rewrite_gitignore(self):
        self.ignore(".venv")
        make_environment(self.project / ".venv")
        before = self.read(".venv/pyvenv.cfg")
        self.one_card("grep log .gitignore", "echo '*.log' > .gitignore")
        self.isolate()
        self.assertEqual(self.read(".venv/pyvenv.cfg"), before)


class NewDependencies(CopyCase):
    def test_the_first_package_serves_the_check_and_the_advice_names_its_folder(self):
        self.write("web app/package.json", "{}")
        self.ignore("node_modules")
        work = "cd 'web app'; echo '{ }' > package.json; mkdir -p node_modules/x; touch node_modules/x/i.js"
        self.one_card("test -f web*/node_modules/x/i.js", work)
        printed = self.isolate(code=1)
        self.assertEqual(self.column("attempts"), {"a": 1})
        self.assertIn("cd 'web app' && npm install", printed)
        self.assertIn("changed web app/node_modules/ in its copy", printed)

    def test_the_advice_names_the_projects_own_python(self):
        self.write("requirements.txt", "")
        self.ignore(".venv")
        site = make_environment(self.project / ".venv").relative_to(self.project)
        self.one_card(".venv/bin/python -c 'import extra'", f"echo extra > requirements.txt; touch {site}/extra.py")
        self.assertIn("`.venv/bin/python -m pip install -r requirements.txt`", self.isolate(code=1))

    def test_no_part_of_an_environment_that_ignores_itself_lands(self):
        self.one_card("test -d .", f"{sys.executable} -m venv --without-pip env; echo '*' > env/.gitignore")
        self.isolate()
        self.assertFalse((self.project / "env").exists())

    def test_an_environment_that_is_tagged_as_a_cache_does_not_reach_the_next_card(self):
        self.ignore(".venv")
        self.ledger(card("a"), card("b") + " -- after: a")
        self.isolate("--setup", "mkdir .venv && touch .venv/pyvenv.cfg .venv/CACHEDIR.TAG")


if __name__ == "__main__":
    unittest.main()
