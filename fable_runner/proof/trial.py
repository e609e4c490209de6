"""Asks of a check that passed: does it fail without the work, and do the earlier tests still pass?

A doubt must be certain. Whatever could make a copy behave otherwise than the project ends in "not compared".

The old code's failure speaks for the card, so it must not come from a collision with another check. It counts if the
trial ran airtight and a control passed so, if it ran alone, or if two runs with the work passed beside each other.
"""

import hashlib
import os
import posixpath
from collections.abc import Callable, Iterable, Sequence
from contextlib import AbstractContextManager, nullcontext, suppress
from functools import cached_property, partial

from fable_runner import places
from fable_runner.errors import FableError
from fable_runner.ledger.exit_status import Check
from fable_runner.proof import leaks
from fable_runner.proof.bench import Bench
from fable_runner.proof.check import Outcome, Result, run_check
from fable_runner.proof.company import Member
from fable_runner.proof.comparison import Conclusion, Contents, Finding, Work, not_compared
from fable_runner.proof.early_trials import EarlyTrials, Watch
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
_NO_LIMIT_YET = 10**9


class _Unfit(FableError):
    """No trial in this copy would count."""


def begin(check: Check, folder: str, work: Work, protect: Sequence[str], bench: Bench, early: EarlyTrials) -> None:
    """Starts the trials that `compare` will need, while the check itself is still running."""
    with suppress(FableError, OSError):  # `compare` will say so
        _Trials(check, work, tests_of(check, folder, protect), bench, early).begin(controls=1)


def compare(
    check: Check,
    passed: Result,
    folder: str,
    work: Work,
    protect: Sequence[str],
    open_bench: Callable[[], Bench | str],
    early: EarlyTrials | None = None,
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
        with early or EarlyTrials() as trials:
            return _Trials(check, work, tests_of(check, folder, protect), bench, trials).conclude(passed, unseen)
    except _Unfit as unfit:
        return not_compared(str(unfit))
    except (FableError, OSError) as error:
        return not_compared(f"no copy could be made: {clip(plain(str(error)), 200)}")


def later_limit(check_seconds: float) -> int:
    return round(_LATER_LIMIT[0] + _LATER_LIMIT[1] * check_seconds)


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


def _has_failed(result: Result) -> bool:
    """Old code that hangs has failed too."""
    return not result.passed


def _has_no_objection(result: Result) -> bool:
    return result.passed or result.missed_its_tests or result.outcome is Outcome.NO_TESTS


class _Trials:
    def __init__(self, check: Check, work: Work, tests: TestFiles, bench: Bench, early: EarlyTrials) -> None:
        self._check = check
        self._work = work
        self._tests = tests
        self._bench = bench
        self._early = early
        self._mixer = Mixer(bench.copies.snapshots.trees.git, bench.tree, bench.files, tests, work.saved)
        self._passed = Result(Outcome.PASSED, 0)  # the check's own, once it is known
        self._results: dict[str, Result] = {}  # by tree
        self._early_results: dict[str, Result | None] = {}
        self._copy = bench.own_copy  # the latest
        self._goes_apart = bench.is_airtight and bench.company is not None  # until a control fails so

    def begin(self, controls: int) -> None:
        """Starts them side by side. If they could collide it takes two controls, or one and the running check."""
        self._inspect_its_own_copy()
        self._early.are_airtight = self._bench.is_airtight
        old_code, _ = self._old_code(self._work.before)
        old_tests, _ = self._old_tests
        trees = [self._bench.tree] * (controls if old_code else 1)
        if old_tests:
            trees.append(self._mixer.tree_with(old_tests))
        for tree in trees:
            self._early.start(tree, self._with_no_limit(tree))
        if old_code:
            tree = self._mixer.tree_with(old_code)
            start = self._early.start if self._bench.is_airtight else self._early.start_behind_the_others
            start(tree, self._with_no_limit(tree))

    def _with_no_limit(self, tree: str) -> Callable[[Watch], Result]:
        return partial(self._run, tree, _NO_LIMIT_YET, inspects=not self._bench.own_copy, is_alone=False)

    def conclude(self, passed: Result, unseen_work: str | None) -> Conclusion:
        self._passed = passed
        if self._are_worth_beginning():
            self.begin(controls=1 if self._bench.is_airtight else 2)
        if self._early.trees:
            self._await_early_trials()
        else:
            self._inspect_its_own_copy()
        if self._goes_apart or not self._bench.own_copy:
            self._control()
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

    def _are_worth_beginning(self) -> bool:
        if self._early.trees or self._early.were_given_up or self._bench.own_copy:
            return False
        return self._passed.seconds >= self._bench.copies.seconds_for_another

    def _inspect_its_own_copy(self) -> None:
        if self._bench.own_copy:
            self._inspect(self._bench.own_copy)

    def _inspect(self, copy: Copy) -> None:
        if way := leaks.way_back(self._check, copy):
            raise _Unfit(way)

    def _await_early_trials(self) -> None:
        control = self._early.result(self._bench.tree, self._first_limit)
        if not (control and control.passed):  # then the others' failures may be no fault of their files either
            self._early.give_up(self._later_limit)
            self._goes_apart = False
            self._control()
            return
        self._results[self._bench.tree] = control
        self._early_results = {tree: self._early.result(tree, self._later_limit) for tree in self._early.trees}

    def _control(self) -> Result:
        """A failure in the copy means something only if the copy passes with the work in it."""
        tree = self._bench.tree
        run = partial(self._run, tree, self._first_limit, inspects=not self._bench.own_copy)
        if tree not in self._results and self._goes_apart:
            result = run(Watch(), is_alone=False)
            self._goes_apart = result.passed
            if result.passed:
                self._results[tree] = result
        if tree not in self._results:
            self._results[tree] = run(Watch())
        result = self._results[tree]
        if result.outcome is Outcome.TIMED_OUT:
            raise _Unfit(f"in a copy its check was stopped after {result.subject} s")
        if not result.passed:
            raise _Unfit("in a sandboxed copy its check fails even with the work")
        return result

    @property
    def _with_the_work(self) -> Result:
        return self._results.get(self._bench.tree, self._passed)

    @property
    def _first_limit(self) -> int:
        return round(_FIRST_LIMIT[0] + _FIRST_LIMIT[1] * self._passed.seconds)

    @property
    def _later_limit(self) -> int:
        # In the project, a runner may have taken its results from a cache.
        return later_limit(max(self._passed.seconds, self._with_the_work.seconds))

    def _old_code(self, before: Contents) -> tuple[Contents, list[str]]:
        """What to change, and the paths whose old content is lost."""
        lost = self._mixer.lost(before)
        return self._mixer.old_code({path: old for path, old in before.items() if path not in lost}), lost

    def _without_the_work(self, before: Contents) -> Conclusion:
        if not before:
            return Conclusion(Finding.UNCHANGED)
        changes, lost = self._old_code(before)
        result = self._try(changes, _has_failed)
        if _has_failed(result):
            return Conclusion(Finding.SHOWN)
        if lost:
            return not_compared(f"the snapshot lacks {some_names(lost, 120)}")
        if why := self._why_a_pass_may_be_honest(changes, result):
            return not_compared(why)
        return Conclusion(Finding.PASSES_WITHOUT)

    def _why_a_pass_may_be_honest(self, changes: Contents, result: Result) -> str | None:
        if mixed := [path for path, old in changes.items() if self._mixer.kind_of(path, old) is Kind.INSEPARABLE]:
            return f"its tests cannot be split from the code in {some_names(mixed, 120)}"
        with_the_work = self._with_the_work.tests
        if result.tests is not None and with_the_work is not None and result.tests < with_the_work:
            return "its tests cannot be split from the code: fewer of them run without the work"
        if changes and all(posixpath.basename(path) in MANIFESTS for path in changes):
            return "it changed only dependencies, and a copy has those that are installed now"
        assert self._copy, "no trial has run"
        return leaks.installed_work(self._copy, self._work.began, changes)

    @cached_property
    def _old_tests(self) -> tuple[Contents, list[str]]:
        """What to change, and the earlier tests among it. Nothing if the check runs none that was changed."""
        before = {**self._work.before, **self._work.theirs}
        before = {path: old for path, old in before.items() if path not in self._work.excused}
        lost = self._mixer.lost(before)
        changes = self._mixer.old_tests({path: old for path, old in before.items() if path not in lost})
        earlier = sorted(path for path, old in changes.items() if old and self._tests.may_matter(path))
        if any(self._tests.names(path) for path, old in changes.items() if not old):
            # The check cannot start without its new tests, and they may need the helpers as they are now.
            earlier = list(filter(self._tests.names, earlier))
            changes = {path: changes[path] for path in earlier}
        return (changes if earlier else {}), earlier

    def _with_the_earlier_tests(self) -> Conclusion | None:
        """None if they pass, or if the check runs none that was changed."""
        changes, earlier = self._old_tests
        if not earlier:
            return None
        result = self._try(changes, _has_no_objection)
        if _has_no_objection(result):
            return None
        self._control()
        if result.outcome is Outcome.TIMED_OUT:
            return not_compared(f"with the earlier tests its check was stopped after {result.subject} s")
        return Conclusion(Finding.BREAKS_EARLIER, paths=earlier)

    def _try(self, changes: Contents, speaks_for_it: Callable[[Result], bool]) -> Result:
        if not changes:
            return self._control()
        tree = self._mixer.tree_with(changes)
        if tree in self._results:
            return self._results[tree]
        result = self._early_results.get(tree)
        if result is None and self._goes_apart:
            result = self._run(tree, self._later_limit, Watch(), is_alone=False)
        if not (result and self._counts_in_company(result, speaks_for_it)):
            result = self._run(tree, self._later_limit, Watch())
        if self._bench.tree not in self._results and self._may_be_the_copy(result):
            self._control()
            if result.outcome is Outcome.TIMED_OUT:  # a new copy may have had to build everything
                result = self._run(tree, self._later_limit, Watch())
        self._results[tree] = result
        return result

    def _counts_in_company(self, result: Result, speaks_for_it: Callable[[Result], bool]) -> bool:
        if result.outcome is Outcome.SANDBOX_DENIED and self._bench.apart:  # it may need the shared temp folder
            return False
        return speaks_for_it(result) or self._bench.is_airtight

    def _may_be_the_copy(self, result: Result) -> bool:
        """A worker's own check had its build caches, and could read the original."""
        is_plain = result.outcome in (Outcome.PASSED, Outcome.FAILED, Outcome.NO_TESTS)
        return not is_plain or self._bench.copies.snapshots.top in result.output

    def _run(self, tree: str, seconds: int, watch: Watch, inspects: bool = False, is_alone: bool = True) -> Result:
        with self._bench.copies.borrowed(tree, self._bench.folder) as copy:
            self._copy = copy
            if inspects:
                self._inspect(copy)
            if not self._bench.set_up(copy, watch.cut_short):
                raise _Unfit("--setup failed in a copy")
            apart = None if is_alone else self._bench.apart
            launcher = (apart or self._bench).launcher(copy, seconds, watch.cut_short)
            with self._turn(tree, is_alone):
                if not watch.start():
                    raise _Unfit("it was given up")
                return run_check(self._check, copy.place_of(self._bench.folder), launcher)

    def _turn(self, tree: str, is_alone: bool) -> AbstractContextManager[None]:
        company = self._bench.company
        if company is None:
            return nullcontext()
        if not is_alone:
            return nullcontext() if self._bench.is_airtight else company.joined(Member.CHECK)
        if tree == self._bench.tree:  # a control's failure proves nothing, and is not worth the wait for every model
            return company.without(Member.CHECK)
        return company.without(Member.CHECK, Member.MODEL)
