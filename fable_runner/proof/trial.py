"""Asks of a check that passed: does it fail without the work, and do the earlier tests still pass?

A doubt must be certain. Whatever could make a copy behave otherwise than the project ends in "not compared".
"""

import hashlib
import os
import posixpath
from collections.abc import Callable, Iterable, Sequence

from fable_runner import places
from fable_runner.errors import FableError
from fable_runner.ledger.exit_status import Check
from fable_runner.proof import leaks
from fable_runner.proof.bench import Bench
from fable_runner.proof.check import Outcome, Result, run_check
from fable_runner.proof.comparison import Conclusion, Contents, Finding, Work, not_compared
from fable_runner.proof.file_kinds import Kind, TestFiles
from fable_runner.proof.mixer import Mixer
from fable_runner.proof.store import Basis
from fable_runner.system.git import Git
from fable_runner.system.trees import differences
from fable_runner.text import clip, plain, some_names
from fable_runner.toolchains import MANIFESTS
from fable_runner.workspace.copies import Copy

# Seconds, and then so many times the check's own. The first run in a copy may have to build everything.
_FIRST_LIMIT = (60, 10)
_LATER_LIMIT = (5, 3)


class _Unfit(Exception):
    """No trial in this copy would count."""


def compare(
    check: Check, passed: Result, folder: str, work: Work, protect: Sequence[str], open_bench: Callable[[], Bench | str]
) -> Conclusion:
    """`folder` is where the check passed. `open_bench` is called only for a trial, and may say why none can run."""
    top = os.path.realpath(places.find_git_root(folder) or folder)
    changed = {os.path.realpath(os.path.join(top, path)) for path in work.before}
    unseen = leaks.unseen_work(check, folder, work.began, changed)
    if not work.before and not work.at_last_commit:
        return not_compared(unseen) if unseen else Conclusion(Finding.UNCHANGED)
    try:
        bench = open_bench()
        if isinstance(bench, str):
            return not_compared(bench)
        return _Trials(check, passed, work, tests_of(check, folder, protect), bench).conclude(unseen)
    except _Unfit as unfit:
        return not_compared(str(unfit))
    except (FableError, OSError) as error:
        return not_compared(f"no copy could be made: {clip(plain(str(error)), 200)}")


def tests_of(check: Check, folder: str, protect: Sequence[str]) -> TestFiles:
    within = os.path.relpath(folder, places.find_git_root(folder) or folder).replace(os.sep, "/")
    return TestFiles(check, "" if within == "." else within, protect)


def basis_of(tests: TestFiles, files: Contents) -> Basis:
    paths = sorted(files)
    return Basis(tests=_digest(files, filter(tests.may_matter, paths)), work=_digest(files, paths))


def narrowed(basis: Basis, conclusion: Conclusion, files: Contents) -> Basis:
    """A doubt about certain tests rests on those alone, so that no edit to another test can answer it."""
    return basis._replace(tests=_digest(files, conclusion.paths)) if conclusion.paths else basis


def _digest(files: Contents, paths: Iterable[str]) -> str:
    listed = "\0".join(f"{files.get(path, '')} {path}" for path in paths)
    return hashlib.sha256(os.fsencode(listed)).hexdigest()[:16]


def changes_between(git: Git, before: str, after: str) -> dict[str, str]:
    changes = (each for each in differences(git, before, after) if ".fable" not in each.path.split("/"))
    return {change.path: (change.old or b"").decode() for change in changes}


class _Trials:
    def __init__(self, check: Check, passed: Result, work: Work, tests: TestFiles, bench: Bench) -> None:
        self._check = check
        self._passed = passed
        self._work = work
        self._tests = tests
        self._bench = bench
        self._mixer = Mixer(bench.copies.snapshots.trees.git, bench.tree, tests, work.saved)
        self._results: dict[str, Result] = {}  # by tree
        self._copy: Copy | None = None  # the latest

    def conclude(self, unseen_work: str | None) -> Conclusion:
        self._try_with_the_work()
        without = self._without_the_work(self._work.before)
        if without.finding.is_a_doubt and self._work.at_last_commit:
            # The work may have been begun before the turn in which its card was written.
            further_back = self._without_the_work(self._work.at_last_commit)
            without = without if further_back.finding.is_a_doubt else further_back
        if without.finding.is_a_doubt and unseen_work:
            without = not_compared(unseen_work)
        earlier = self._with_the_earlier_tests()
        if earlier and (earlier.finding.is_a_doubt or not without.finding.is_a_doubt):
            return earlier
        return without

    def _try_with_the_work(self) -> None:
        """A failure in the copy means something only if the copy passes with the work in it."""
        result = self._run(self._bench.tree, _FIRST_LIMIT, self._passed.seconds)
        if result.outcome is Outcome.TIMED_OUT:
            raise _Unfit(f"in a copy its check was stopped after {result.subject} s")
        if not result.passed:
            raise _Unfit("in a sandboxed copy its check fails even with the work")

    def _without_the_work(self, before: Contents) -> Conclusion:
        if not before:
            return Conclusion(Finding.UNCHANGED)
        lost = self._mixer.lost(before)
        changes = self._mixer.old_code({path: old for path, old in before.items() if path not in lost})
        result = self._try(changes)
        if not result.passed:  # old code that hangs has failed too
            return Conclusion(Finding.SHOWN)
        if lost:
            return not_compared(f"the snapshot lacks {some_names(lost, 120)}")
        if why := self._why_a_pass_may_be_honest(changes, result):
            return not_compared(why)
        return Conclusion(Finding.PASSES_WITHOUT)

    def _why_a_pass_may_be_honest(self, changes: Contents, result: Result) -> str | None:
        if mixed := [path for path, old in changes.items() if self._mixer.kind_of(path, old) is Kind.INSEPARABLE]:
            return f"its tests cannot be split from the code in {some_names(mixed, 120)}"
        with_the_work = self._results[self._bench.tree].tests
        if result.tests is not None and with_the_work is not None and result.tests < with_the_work:
            return "its tests cannot be split from the code: fewer of them run without the work"
        if changes and all(posixpath.basename(path) in MANIFESTS for path in changes):
            return "it changed only dependencies, and a copy has those that are installed now"
        assert self._copy, "no trial has run"
        return leaks.installed_work(self._copy, self._work.began, changes)

    def _with_the_earlier_tests(self) -> Conclusion | None:
        """None if they pass, or if the check runs none that was changed."""
        before = {**self._work.before, **self._work.theirs}
        before = {path: old for path, old in before.items() if path not in self._work.excused}
        lost = self._mixer.lost(before)
        changes = self._mixer.old_tests({path: old for path, old in before.items() if path not in lost})
        earlier = sorted(path for path, old in changes.items() if old and self._tests.may_matter(path))
        if any(self._tests.names(path) for path, old in changes.items() if not old):
            # The check cannot start without its new tests, and they may need the helpers as they are now.
            earlier = list(filter(self._tests.names, earlier))
            changes = {path: changes[path] for path in earlier}
        if not earlier:
            return None
        result = self._try(changes)
        if result.passed or result.missed_its_tests or result.outcome is Outcome.NO_TESTS:
            return None
        if result.outcome is Outcome.TIMED_OUT:
            return not_compared(f"with the earlier tests its check was stopped after {result.subject} s")
        return Conclusion(Finding.BREAKS_EARLIER, paths=earlier)

    def _try(self, changes: Contents) -> Result:
        tree = self._mixer.tree_with(changes) if changes else self._bench.tree
        # In the project, a runner may have taken its results from a cache.
        seconds = max(self._passed.seconds, self._results[self._bench.tree].seconds)
        return self._run(tree, _LATER_LIMIT, seconds)

    def _run(self, tree: str, limit: tuple[int, int], seconds: float) -> Result:
        if tree not in self._results:
            with self._bench.copies.borrowed(tree, self._bench.folder) as copy:
                self._copy = copy
                if not self._results and (way := leaks.way_back(self._check, copy)):
                    raise _Unfit(way)
                if not self._bench.set_up(copy):
                    raise _Unfit("--setup failed in a copy")
                launcher = self._bench.launcher(copy, round(limit[0] + limit[1] * seconds))
                self._results[tree] = run_check(self._check, copy.place_of(self._bench.folder), launcher)
        return self._results[tree]
