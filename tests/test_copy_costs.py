"""Copies are slow in a large project, so none is made, searched or removed where someone would wait for nothing."""

import os
import threading
import unittest
from concurrent.futures import ThreadPoolExecutor, wait
from unittest import mock

from runner_support import Gate, RunnerCase
from support import card, needs_codex, posix_only, wait_until

from fable_runner.lab.model import shell
from fable_runner.proof.mentions import files_with
from fable_runner.system.git import Git
from fable_runner.system.large_trees import remove_large_tree
from fable_runner.workspace.copies import Copy
from fable_runner.workspace.repository import Repository
from fable_runner.workspace.snapshots import Snapshots
from fable_runner.workspace.temporary import temporary_copies


@needs_codex
@posix_only
class InARun(RunnerCase):
    waives_doubts = False

    def setUp(self):
        super().setUp()
        self.ledger(card("a", "test -f a"))

    def trial_copies(self):
        return list(self.lab.home.glob("fable-mode/worktrees/*/trials/*/README"))

    def test_the_first_copy_for_trials_is_made_while_the_model_works(self):
        gate = Gate(shell("touch a"))
        self.cards(a=[gate])
        runner = self.start("run")
        gate.wait()
        wait_until(self.trial_copies)
        gate.opened.set()
        self.assertEqual(runner.wait(60), 0)
        self.assertIn("fails without the work", self.column("comparison")["a"])
        self.assert_tidy()

    def test_the_model_does_not_wait_for_the_rehearsals_copy_to_be_removed(self):
        self.cards(a=[shell("touch a")])
        until_the_work_is_done = (
            "for _ in range(300):\n    if os.path.exists('a'): break\n    time.sleep(0.1)\nelse: os._exit(9)"
        )
        done = self.lab.run(*self.intercepted(r"shutil\.rmtree .*/copies/", until_the_work_is_done, "run"))
        self.assertEqual(done.returncode, 0, done.stdout + done.stderr)
        self.assertEqual(list(self.lab.home.glob("fable-mode/copies/*/")), [])

    def test_a_path_that_a_later_card_wrote_is_still_found(self):
        self.ledger(card("a", "test -f a"), card("b", "test -f b", more=" -- after: a"))
        self.cards(a=[shell("touch a")], b=[shell(f"echo 'cd {self.project}' > b")])
        self.fable("run")
        self.assertIn("fails without the work", self.column("comparison")["a"])
        self.assertIn("b names the project by its full path", self.column("comparison")["b"])


class Searching(RunnerCase):
    def setUp(self):
        super().setUp()
        self.text = os.urandom(8).hex()

    def search(self, files):
        for path, content in files.items():
            self.write(path, content)
        self.git("add", "-A")
        return files_with(Git(str(self.project)), self.text)

    def test_a_file_is_read_again_once_it_has_changed(self):
        self.assertEqual(self.search({"run.sh": "plain"}), [])
        self.assertEqual(self.search({"run.sh": self.text}), ["run.sh"])
        self.assertEqual(self.search({}), ["run.sh"])
        self.assertEqual(self.search({"run.sh": "plain"}), [])

    def test_content_that_was_passed_over_is_found_under_another_name(self):
        self.assertEqual(self.search({"notes.md": self.text}), [])
        self.assertEqual(self.search({"[a] b.sh": self.text}), ["[a] b.sh"])

    def test_more_changes_than_a_command_line_holds(self):
        many = {f"{'deep/' * 10}{number}.sh": "plain" for number in range(300)}
        self.assertEqual(self.search({**many, "run.sh": self.text}), ["run.sh"])

    def test_nothing_is_read_twice(self):
        self.search({"run.sh": "plain"})
        git = mock.Mock(wraps=Git(str(self.project)))
        self.assertEqual(files_with(git, self.text), [])
        self.assertNotIn("grep", [call.args[0] for call in git.call_args_list])


class FurtherCopies(RunnerCase):
    def seconds_for_another(self):
        with mock.patch.dict(os.environ, self.lab.env), temporary_copies(Repository(str(self.project))) as temporary:
            return temporary.of(str(self.project), lambda path: False).seconds_for_another

    def test_in_a_small_project_half_a_second_is_enough(self):
        self.assertEqual(self.seconds_for_another(), 0.5)

    def test_large_dependencies_take_a_longer_check(self):
        self.write(".gitignore", "node_modules/\n")
        self.write("package.json", "{}")
        self.write("node_modules/large/index.js", "")
        os.truncate(self.project / "node_modules/large/index.js", 2**29)
        self.assertGreater(self.seconds_for_another(), 2)


class Sharing(RunnerCase):
    def test_cards_that_start_together_read_the_projects_index_once(self):
        with mock.patch.dict(os.environ, self.lab.env), temporary_copies(Repository(str(self.project))) as temporary:
            snapshots = Snapshots(str(self.project), temporary.store, lambda path: False)
            with ThreadPoolExecutor(4) as pool:
                indexes = set(pool.map(lambda _: snapshots.trees, range(4)))
        self.assertEqual(len(indexes), 1)
        self.assertEqual(snapshots.size, len("start\n"))

    def test_whoever_waits_for_a_new_copy_takes_one_that_is_given_back(self):
        self.enterContext(mock.patch.dict(os.environ, self.lab.env))
        temporary = self.enterContext(temporary_copies(Repository(str(self.project))))
        copies = temporary.of(str(self.project), lambda path: False)
        tree = copies.snapshots.latest
        base = copies.commit(tree)
        first = copies.open(tree, base)
        is_copying, may_end = threading.Event(), threading.Event()

        def bring_slowly(copy):
            if copy.name != first.name:
                is_copying.set()
                may_end.wait(30)

        with mock.patch.object(Copy, "bring_supplies", bring_slowly), ThreadPoolExecutor(2) as pool:
            pool.submit(copies.open, tree, base)
            is_copying.wait(30)
            third = pool.submit(copies.open, tree, base)
            wait([third], timeout=0.2)  # time enough to begin a copy of its own
            copies.give_back(first)
            self.assertEqual(third.result().name, first.name)
            may_end.set()


class Removing(RunnerCase):
    def test_every_level_goes(self):
        for number in range(40):
            self.write(f"copy/{number}/{number}/file", "")
        self.write("copy/read-only", "").chmod(0o400)
        remove_large_tree(str(self.project / "copy"))
        self.assertFalse((self.project / "copy").exists())

    @posix_only
    def test_no_link_is_followed(self):
        kept = self.write("theirs/file", "")
        self.write("copy/file", "")
        for link in ("copy/link", "link"):
            (self.project / link).symlink_to(kept.parent)
        for folder in ("copy", "link", "absent"):
            remove_large_tree(str(self.project / folder))
        self.assertFalse((self.project / "copy").exists())
        self.assertTrue(kept.exists())


if __name__ == "__main__":
    unittest.main()
