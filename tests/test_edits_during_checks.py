"""A pass counts only for the files that it ran on."""

import unittest

from check_support import Check
from runner_support import RunnerCase
from support import LEDGER, ProjectCase, card, needs_codex, needs_git, posix_only, python

from fable_runner.lab.model import add_files

READS_THEN_PAUSES = "good = Path('data').read_text() == 'good'\npause()\nsys.exit(not good)"
# Card b makes the file `b`, so a's check pauses only on the final files.
PAUSES_AT_THE_END = "good = Path('data').read_text() == 'good'\nif Path('b').exists(): pause()\nsys.exit(not good)"
# It stands in for a person who stashes and pops during the first run.
STASHES_ONCE = """
is_first = (here / 'runs').read_text() == 'x'
if is_first: os.system('git stash -q -- data')
good = Path('data').read_text() == 'good'
if is_first: os.system('git stash pop -q')
sys.exit(not good)
"""
NEW_NAME = "Path('log-' + os.urandom(8).hex()).touch()"
APPENDS = "open('log', 'a').write('x')"
READS_DATA = python("assert open('data').read() == 'good'")
SPOILS_DATA = python("open('data', 'w').write('bad')")
MARKS = (("?", " -- blocked: who?", "blocked"), ("~", " -- deferred: later", "deferred"))


class Pausing:
    def start_paused(self, check, *args):
        process = self.start(*args)
        self.addCleanup(check.release)
        check.wait()
        return process

    def finish(self, check, process, code=None):
        check.release()
        printed = process.communicate(timeout=120)[0]
        self.assertNotRegex(printed, r'File ".*fable_runner')
        if code is not None:
            self.assertEqual(process.returncode, code, printed)


class WithoutGit(Pausing, ProjectCase):
    def setUp(self):
        super().setUp()
        self.write("data", "good")

    def arm(self, source):
        check = Check(self.lab, source)
        self.ledger(card(1, check.command))
        return check

    def test_with_no_change_the_check_runs_once(self):
        check = self.arm("pass")
        self.fable("verify", "1")
        self.assertEqual(check.runs, 1)

    def test_after_a_harmless_edit_it_runs_once_more(self):
        check = self.arm(READS_THEN_PAUSES)
        verify = self.start_paused(check, "verify", "1")
        self.write("notes", "harmless")
        self.finish(check, verify, code=0)
        self.assertEqual(check.runs, 2)
        self.assertEqual(self.standings(), ["verified"])

    def test_an_edit_that_breaks_it_leaves_the_card_open(self):
        check = self.arm(READS_THEN_PAUSES)
        verify = self.start_paused(check, "verify", "1")
        self.write("data", "bad")
        self.finish(check, verify, code=1)
        self.assertEqual(self.standings(), ["open"])

    def test_a_deletion_that_breaks_it_reopens_a_ticked_card(self):
        check = Check(self.lab, READS_THEN_PAUSES)
        self.ledger(card(1, check.command, "x"))
        verify = self.start_paused(check, "verify")
        (self.project / "data").unlink()
        self.finish(check, verify, code=1)
        self.assertEqual(self.standings(), ["open"])

    def test_what_changes_in_both_runs_is_its_own_output(self):
        check = self.arm(APPENDS)
        self.fable("verify", "1")
        self.assertEqual(check.runs, 2)
        self.assertEqual(self.standings(), ["verified"])

    def test_its_own_output_does_not_hide_an_edit(self):
        check = self.arm(f"{APPENDS}\n{READS_THEN_PAUSES}")
        verify = self.start_paused(check, "verify", "1")
        self.write("data", "bad")
        self.finish(check, verify, code=1)
        self.assertEqual(self.standings(), ["open"])

    def test_a_check_that_names_a_new_file_on_every_run_passes(self):
        self.arm(NEW_NAME)
        self.fable("verify", "1")
        self.assertEqual(self.standings(), ["verified"])

    def test_an_edit_during_a_later_check_counts_against_an_earlier_one(self):
        later = Check(self.lab, "pause()")
        self.ledger(card(1, READS_DATA), card(2, later.command))
        verify = self.start_paused(later, "verify", "1", "2")
        self.write("data", "bad")
        self.finish(later, verify, code=1)
        self.assertEqual(self.standings(), ["open", "verified"])

    def test_a_later_check_that_rewrites_an_untracked_file_breaks_an_earlier_one(self):
        self.ledger(card(1, READS_DATA), card(2, SPOILS_DATA))
        self.fable("verify", "1", "2", code=1)
        self.assertEqual(self.standings(), ["open", "verified"])

    def test_an_older_pass_does_not_replace_a_newer_failure(self):
        # The cause of the failure is outside the project, so only the order of the two runs tells them apart.
        check = self.arm("good = not (here / 'down').exists()\npause()\nsys.exit(not good)")
        older = self.start_paused(check, "verify", "1")
        (check.folder / "down").touch()
        self.fable("verify", "1", code=1)
        self.finish(check, older, code=1)
        self.assertEqual(self.standings(), ["open"])

    def test_a_card_that_is_set_aside_meanwhile_keeps_its_mark(self):
        for mark, reason, standing in MARKS:
            with self.subTest(standing):
                check = Check(self.lab, "pause()", standing)
                self.ledger(card(1, check.command))
                verify = self.start_paused(check, "verify", "1")
                self.ledger(set_aside := card(1, check.command, mark, reason))
                self.finish(check, verify)
                self.assertEqual(self.read(), set_aside)


@needs_git
class WithGit(WithoutGit):
    def setUp(self):
        super().setUp()
        self.lab.init_git()
        self.write("README", "start\n")
        self.git("add", "README")

    def test_an_edit_to_a_tracked_file_that_breaks_it_leaves_the_card_open(self):
        self.commit()
        self.test_an_edit_that_breaks_it_leaves_the_card_open()

    def test_a_pass_while_the_broken_file_was_stashed_does_not_count(self):
        self.commit()
        self.write("data", "bad")
        self.arm(STASHES_ONCE)
        self.fable("verify", "1", code=1)
        self.assertEqual(self.read("data"), "bad")
        self.assertEqual(self.standings(), ["open"])


@posix_only
class AsTheTickIsWritten(RunnerCase):
    def edit_just_before_the_rename(self, statement, *args):
        done = self.lab.run(*self.intercepted(r"os\.rename .*\.fable/LEDGER\.md'\)", statement, *args))
        self.assertEqual(done.returncode, 0, done.stdout + done.stderr)

    def test_a_card_that_is_added_is_not_lost(self):
        self.ledger(card(1))
        self.edit_just_before_the_rename(f"open({LEDGER!r}, 'a').write({card(2)!r})", "verify", "1")
        self.assertEqual(self.standings(), ["verified", "open"])

    def test_a_mark_on_another_card_is_not_lost(self):
        self.ledger(card(1), card(2))
        edited = card(1) + card(2, mark="~", more=" -- deferred: later")
        self.edit_just_before_the_rename(f"open({LEDGER!r}, 'w').write({edited!r})", "verify", "1")
        self.assertEqual(self.standings(), ["verified", "deferred"])

    @needs_codex
    def test_the_runners_tick_loses_no_card(self):
        self.ledger(card("a"))
        self.edit_just_before_the_rename(f"open({LEDGER!r}, 'a').write({card('new')!r})", "run")
        self.assertEqual(self.standings(), ["verified", "open"])


@needs_codex
@posix_only
class InTheFinalCheck(Pausing, RunnerCase):
    def setUp(self):
        super().setUp()
        self.write("data", "good")
        self.cards(b=[add_files({"b": "x"})])

    def arm(self, source):
        check = Check(self.lab, source)
        self.ledger(card("a", check.command), card("b", more=" -- after: a"))
        return check

    def test_with_no_change_the_check_runs_once_for_the_card_and_once_at_the_end(self):
        check = self.arm("pass")
        self.fable("run")
        self.assertEqual(check.runs, 2)

    def test_after_a_harmless_edit_it_runs_once_more(self):
        check = self.arm(PAUSES_AT_THE_END)
        runner = self.start_paused(check, "run")
        runs_so_far = check.runs
        self.write("notes", "harmless")
        self.finish(check, runner, code=0)
        self.assertEqual(check.runs, runs_so_far + 1)
        self.assertEqual(self.standings(), ["verified", "verified"])

    def test_an_edit_that_breaks_it_leaves_the_card_open(self):
        check = self.arm(PAUSES_AT_THE_END)
        runner = self.start_paused(check, "run")
        self.write("data", "bad")
        self.finish(check, runner, code=1)
        self.assertEqual(self.standings(), ["open", "verified"])

    def test_a_checks_own_output_is_no_edit(self):
        self.arm(f"{APPENDS}\n{NEW_NAME}")
        self.fable("run")
        self.assertEqual(self.standings(), ["verified", "verified"])

    def test_a_later_check_that_rewrites_an_untracked_file_breaks_an_earlier_one(self):
        # What a check writes in a worktree does not land, so `data` is first spoilt in the final check.
        self.ledger(card("a", READS_DATA), card("b", SPOILS_DATA, more=" -- after: a"))
        self.fable("run", "--isolate", code=1)
        self.assertEqual(self.standings(), ["open", "verified"])

    def test_a_card_that_is_set_aside_meanwhile_keeps_its_mark(self):
        check = self.arm(PAUSES_AT_THE_END)
        runner = self.start_paused(check, "run")
        self.ledger(
            card("a", check.command, "?", " -- blocked: who?"),
            card("b", mark="~", more=" -- after: a -- deferred: later"),
        )
        self.finish(check, runner)
        self.assertEqual(self.standings(), ["blocked", "deferred"])


if __name__ == "__main__":
    unittest.main()
