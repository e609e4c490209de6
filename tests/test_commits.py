"""run --commit."""

import json
import os
import sys
import unittest
from pathlib import Path

from runner_support import INTERCEPTED, ROOT, RunnerCase
from support import needs_git

from benchmarks.kills import use_scripted_codex
from fable_runner.lab.model import say, shell
from fable_runner.lab.scratch import Scratch
from fable_runner.places import LEDGER

LINES = "".join(f"{number}\n" for number in range(1, 21))
RUN = ("run", "--commit", "--any-model")
KILL = "os.kill(os.getpid(), 9)"
BEFORE_THE_REF = r"subprocess.Popen .*'commit: fable-mode run'"
BEFORE_THE_INDEX = r"os.rename .*fable-mode-index"
BEFORE_THE_COMMITS = r"subprocess.Popen .*'check-ignore'"


@needs_git
@unittest.skipIf(sys.platform == "win32", "the fake Codex is a shell script")
class Commits(unittest.TestCase):
    def setUp(self):
        self.lab = self.enterContext(Scratch())
        self.lab.init_git()
        self.lab.write("lines", LINES)
        self.commit_all()

    def git(self, *args):
        return self.lab.run("git", *args, check=True).stdout

    def commit_all(self):
        self.git("add", "-A")
        self.git("commit", "-qm", "Mine")

    def cards(self, *cards):
        """Each is a worker's script and its check."""
        use_scripted_codex(self.lab, {str(number): work for number, (work, _) in enumerate(cards, 1)})
        lines = [f"- [ ] {n}. Title {n} -- acceptance: `{check}`\n" for n, (_, check) in enumerate(cards, 1)]
        self.lab.write(LEDGER, "".join(lines))
        self.lab.write(".fable/.gitignore", "*\n")

    def one_card(self):
        self.cards((edit("10", "ten"), "grep -q ten lines"))

    def fable(self, *args, exit_code=0):
        done = self.lab.fable(*args)
        self.assertEqual(done.returncode, exit_code, done.stdout + done.stderr)
        return done.stdout + done.stderr

    def run_with(self, pattern, statement, exit_code=0):
        done = self.lab.run(sys.executable, "-c", INTERCEPTED, str(ROOT), pattern, statement, *RUN)
        self.assertEqual(done.returncode, exit_code, done.stdout + done.stderr)
        return done.stdout

    def meanwhile(self, script):
        """What the person does while the worker is at work."""
        return f"(cd {self.lab.project} && {script})"

    def subjects(self):
        return self.git("log", "--reverse", "--format=%s").splitlines()

    def changed_lines(self, *args):
        return [line for line in self.git("diff", "-U0", *args).splitlines() if line[0] == "+" and line[1] != "+"]

    def test_each_finished_card_gets_a_commit_and_no_hook_runs(self):
        for name in ("pre-commit", "post-commit", "reference-transaction", "post-index-change"):
            self.lab.write(f".git/hooks/{name}", f"#!/bin/sh\ntouch {self.lab.root}/hooked\n").chmod(0o755)
        self.cards(("touch a", "test -f a"), ("touch b", "test -f c"), ("rm lines", "test -d ."))
        printed = self.fable(*RUN, exit_code=1)
        self.assertIn("at most 1 at once, each worker in its own worktree", printed)
        self.assertFalse((self.lab.root / "hooked").exists())
        self.assertEqual(self.subjects(), ["Mine", "Title 1", "Title 3"])
        self.assertEqual(self.git("log", "-1", "--format=%b", "HEAD^"), "Card: 1\nCheck: test -f a\n\n")
        self.assertIn("Doubted: ", self.git("log", "-1"))
        self.assertEqual(self.git("log", "-1", "--format=%ae %ce").split(), ["fable-mode@example.invalid"] * 2)
        self.assertEqual(self.git("status", "--porcelain"), "")
        self.assertIn("The branch keeps its commit", self.fable("undo", "1"))
        self.assertEqual(self.git("status", "--porcelain"), " D a\n")

    def test_the_persons_commit_staged_change_and_edit_in_the_same_file_stay_theirs(self):
        theirs = f"{edit('1', 'one')}; git commit -qam Later; {edit('5', 'five')}; git add lines; {edit('20', 'end')}"
        self.cards((f"{self.meanwhile(theirs)}; {edit('10', 'ten')}", "grep -q ten lines"))
        self.fable(*RUN)
        self.assertEqual(self.subjects(), ["Mine", "Later", "Title 1"])
        self.assertEqual(self.changed_lines("HEAD^", "HEAD"), ["+ten"])
        self.assertEqual(self.changed_lines("--cached"), ["+five"])
        self.assertEqual(self.changed_lines(), ["+end"])
        self.git("fsck", "--full")
        self.assertEqual(json.loads(self.fable("status", "--json"))["cards"][0]["status"], "verified")

    def test_a_change_that_builds_on_the_persons_is_left_to_them(self):
        first = f"{self.meanwhile(edit('10', 'mine'))}; touch a"
        self.cards((first, "test -f a"), (f"{edit('mine', 'ten')}; touch b", "test -f b"))
        self.assertIn("card 2 is not committed: its change to lines", self.fable(*RUN, exit_code=1))
        self.assertEqual(self.git("status", "--porcelain"), " M lines\n?? b\n")
        self.lab.write("lines", "rewritten\n")
        self.commit_all()
        self.fable("resume")
        self.assertEqual(self.subjects(), ["Mine", "Title 1", "Mine"])

    def test_an_edit_that_a_flag_hides_stays_hidden_and_uncommitted(self):
        self.git("update-index", "--assume-unchanged", "lines")
        self.git("update-index", "--skip-worktree", "lines")
        self.lab.write("lines", LINES.replace("20", "mine"))
        self.one_card()
        self.fable(*RUN)
        self.assertEqual(self.changed_lines("HEAD^", "HEAD"), ["+ten"])
        self.assertEqual(self.git("ls-files", "-v"), "s lines\n")
        self.assertIn("mine", (self.lab.project / "lines").read_text())

    def test_a_change_that_builds_on_a_hidden_edit_is_not_taken_for_committed(self):
        self.git("update-index", "--assume-unchanged", "lines")
        self.lab.write("lines", LINES.replace("10", "mine"))
        self.cards((edit("mine", "ten"), "grep -q ten lines"))
        self.assertIn("card 1 is not committed", self.fable(*RUN, exit_code=1))

    def test_a_sparse_checkout_stays_sparse(self):
        self.lab.write("far/file", "far\n")
        self.commit_all()
        self.git("sparse-checkout", "set", "--sparse-index", "near")
        self.one_card()
        self.fable(*RUN)
        self.assertEqual(self.git("show", "--format=", "--name-only"), "lines\n")
        self.assertEqual(self.git("ls-files", "-v"), "S far/file\nH lines\n")
        self.assertEqual(self.git("status", "--porcelain"), "")

    def test_a_project_in_a_subfolder_of_a_linked_worktree(self):
        linked = self.lab.root / "linked"
        self.git("worktree", "add", "-q", "-b", "side", str(linked))
        self.cards(("touch a", "test -f a"))
        (linked / "sub/.fable").mkdir(parents=True)
        (linked / "sub" / LEDGER).write_text("- [ ] 1. # Odd: title -- acceptance: `test  -f a`\n")
        done = self.lab.fable(*RUN, cwd=linked / "sub")
        self.assertEqual(done.returncode, 0, done.stdout + done.stderr)
        self.assertEqual(self.subjects(), ["Mine"])
        self.assertEqual(self.git("show", "--format=", "--name-only", "side"), "sub/a\n")
        self.assertEqual(self.git("log", "-1", "--format=%B", "side"), "# Odd: title\n\nCard: 1\nCheck: test  -f a\n\n")

    def test_a_run_that_stops_at_a_limit_commits_at_its_end(self):
        self.cards(("touch a", "test -f a"), ("touch b", "test -f b"))
        self.assertIn("Nothing is committed until a resume", self.fable(*RUN, "--max-tokens", "1", exit_code=1))
        self.fable("resume")
        self.assertEqual(self.subjects(), ["Mine", "Title 1", "Title 2"])

    def test_a_card_that_is_repaired_after_a_limit_gets_one_commit(self):
        self.cards(("test -f a && touch again; touch a", "test -f a && test ! -f b -o -f again"), ("touch b", "ls b"))
        self.fable(*RUN, "--max-tokens", "1", exit_code=1)
        self.fable("resume", exit_code=1)
        self.fable("resume", "--retry-failed")
        self.assertEqual(self.subjects(), ["Mine", "Title 2", "Title 1"])

    def test_a_card_that_lands_twice_gets_one_commit(self):
        self.cards(("test -f a && touch again; touch a", "test -f a && test ! -f b -o -f again"), ("touch b", "ls b"))
        self.fable(*RUN, exit_code=1)
        self.assertEqual(self.git("status", "--porcelain"), "?? a\n")
        self.fable("resume", "--retry-failed")
        self.assertEqual(self.subjects(), ["Mine", "Title 2", "Title 1"])
        self.assertEqual(self.git("show", "--format=", "--name-only"), "a\nagain\n")

    def test_it_commits_what_git_add_would(self):
        self.lab.write("old.txt", "a\r\n")
        self.commit_all()
        self.lab.write(".gitattributes", "*.txt text=auto\n*.id ident\n*.up filter=up\n")
        self.lab.write(".gitignore", "*.log\n")
        self.lab.write("up", "#!/bin/sh\ntr a-z A-Z\n").chmod(0o755)
        self.git("config", "filter.up.clean", "./up")
        self.commit_all()
        work = r"""printf 'b\r\n' | tee -a old.txt > new.txt; echo '$Id: x $' > a.id; echo low > a.up; touch a.log
            ln -s lines link; rm lines; mkdir lines; touch lines/run ':(odd) *'; chmod +x lines/run"""
        self.cards((work, "test -f a.up"))
        self.fable(*RUN)
        self.assertEqual(self.git("status", "--porcelain"), "")
        committed = self.git("ls-tree", "-r", "HEAD")
        self.git("read-tree", "HEAD^")
        self.git("add", "-A")
        self.assertEqual(committed, self.git("ls-tree", "-r", self.git("write-tree").strip()))
        self.assertEqual(self.git("show", "HEAD:a.up"), "LOW\n")

    def test_a_branch_with_no_commit_gets_its_first(self):
        self.git("switch", "--orphan", "new")
        self.cards(("touch a", "test -f a"))
        self.fable(*RUN)
        self.assertEqual(self.subjects(), ["Title 1"])
        self.assertEqual(self.git("status", "--porcelain"), "")

    def test_what_is_in_the_way_is_said_before_anything_starts(self):
        self.one_card()
        self.git("config", "commit.gpgsign", "true")
        self.git("config", "gpg.program", "false")
        self.assertIn("Git cannot sign", self.fable(*RUN, "--dry-run", exit_code=2))
        self.git("switch", "--detach")
        self.lab.write("stray", "")
        (self.lab.root / ".gitconfig").unlink()
        printed = self.fable(*RUN, exit_code=2)
        for problem in ("HEAD is detached", "commit, stash or ignore stray", "set user.name and user.email"):
            self.assertIn(problem, printed)

    def test_an_untracked_folder_in_the_way_is_named_once(self):
        self.one_card()
        self.lab.write(".venv/bin/activate", "")
        self.lab.write(".venv/bin/pip", "")
        self.assertIn("commit, stash or ignore .venv/\n", self.fable(*RUN, exit_code=2))

    def test_it_signs_if_git_is_set_to(self):
        signer = self.lab.root / "signer"
        signer.write_text("#!/bin/sh\ncat >/dev/null; printf '\\n[GNUPG:] SIG_CREATED \\n' >&2; echo signature\n")
        signer.chmod(0o755)
        self.git("config", "commit.gpgsign", "true")
        self.git("config", "gpg.program", str(signer))
        self.one_card()
        self.fable(*RUN)
        self.assertIn("gpgsig signature", self.git("cat-file", "commit", "HEAD"))

    def test_a_commit_made_at_the_last_moment_is_kept(self):
        self.one_card()
        self.run_with(r"os.link .*index.lock", "os.system('git commit -q --allow-empty -m Late')")
        self.assertEqual(self.subjects(), ["Mine", "Late", "Title 1"])

    def test_somebody_elses_lock_is_left_alone_and_resume_commits(self):
        self.one_card()
        printed = self.run_with(BEFORE_THE_COMMITS, "open('.git/index.lock', 'x').close()", exit_code=1)
        self.assertIn("another Git command holds", printed)
        os.remove(self.lab.project / ".git/index.lock")
        self.assert_resume_commits_once()

    def test_a_kill_between_the_branch_and_the_index(self):
        self.one_card()
        self.run_with(BEFORE_THE_INDEX, KILL, exit_code=-9)
        self.assertIn("a commit was cut short", self.fable("clean", "--all", "--yes"))
        self.assert_resume_commits_once()

    def test_a_kill_that_leaves_gits_locks_on_the_branch(self):
        self.one_card()
        self.run_with(BEFORE_THE_REF, KILL, exit_code=-9)
        for name in ("HEAD", self.git("symbolic-ref", "HEAD").strip()):
            self.lab.write(f".git/{name}.lock", "")
        self.assert_resume_commits_once()

    def test_ctrl_c_ends_the_run_between_two_commits(self):
        self.cards(("touch a", "test -f a"), ("touch b", "test -f b"))
        self.run_with(BEFORE_THE_REF, "os.kill(os.getpid(), 2); time.sleep(0.5)", exit_code=1)
        self.assertEqual(self.subjects(), ["Mine", "Title 1"])
        self.assertEqual(self.git("status", "--porcelain"), "?? b\n")
        self.assertFalse((self.lab.project / ".git/index.lock").exists())
        self.fable("resume")
        self.assertEqual(self.subjects(), ["Mine", "Title 1", "Title 2"])

    def test_cancel_after_a_kill_mends_the_index(self):
        self.one_card()
        self.run_with(BEFORE_THE_INDEX, KILL, exit_code=-9)
        self.fable("cancel")
        self.assertEqual(self.git("status", "--porcelain"), "")
        self.assertFalse((self.lab.project / ".git/index.lock").exists())

    def assert_resume_commits_once(self):
        self.fable("resume")
        self.assertEqual(self.subjects(), ["Mine", "Title 1"])
        self.assertEqual(self.git("status", "--porcelain"), "")
        locks = [path.name for path in Path(self.lab.project, ".git").rglob("*.lock")]
        self.assertEqual([name for name in locks if name != "fable-mode-run.lock"], [])


class InCodex(RunnerCase):
    def test_a_sandboxed_workers_edit_is_committed(self):
        self.ledger("- [ ] 1. Card one -- acceptance: `git grep -q --untracked made`\n")
        self.cards(**{"1": [shell("echo made > made")]})
        self.fable("run", "--commit")
        self.assertEqual(self.git("show", "--format=%s", "--name-only").split(), ["Card", "one", "made"])
        self.assertEqual(self.git("status", "--porcelain"), "")
        self.assert_tidy()

    def test_work_that_a_verifier_may_still_send_back_waits_for_its_one_commit(self):
        self.ledger(
            "- [ ] 1. Card one -- acceptance: `test -f made`\n",
            "- [ ] 2. Card two -- acceptance: `test -f made` -- role: verifier -- after: 1\n",
        )
        work = [shell("touch made"), say("done"), shell("touch mended")]
        verdicts = [say(json.dumps({"verdict": each, "findings": "mend it"})) for each in ("fail", "pass")]
        self.cards(**{"1": work, "2": [say("no verdict")] * 9})
        self.assertIn("not committed until verifier 2", self.fable("run", "--commit", code=1))
        self.cards(**{"1": work[2:], "2": verdicts})
        self.fable("resume", "--retry-failed")
        self.assertEqual(self.git("show", "--format=%s", "--name-only").split(), ["Card", "one", "made", "mended"])


def edit(old, new):
    return f"sed 's/^{old}$/{new}/' lines > edited && mv edited lines"


if __name__ == "__main__":
    unittest.main()
