"""An isolated card as the merge queue knows it."""

from collections.abc import Callable
from concurrent.futures import Future

from fable_runner.proof.check import Result
from fable_runner.run.copy_checks import CopyChecks, Job
from fable_runner.setback import Setback
from fable_runner.text import plain
from fable_runner.workspace.isolated import Isolated
from fable_runner.workspace.land import InTheWay

_LANDING_TRIES = 3


class Candidate:
    """It lasts through all of the card's attempts."""

    def __init__(self, job: Job, workspace: Isolated, checks: CopyChecks, give_up_slot: Callable[[], None]) -> None:
        self.job = job
        self.workspace = workspace
        self.give_up_slot = give_up_slot
        self.broken: list[Job] = []  # other cards' checks that its work has broken; it must pass them too
        self.has_landed = False
        self._checks = checks
        self._own_pass: str | None = None  # the tree; unlike a copy's pass, it covers ignored work and `broken`

    @property
    def seconds(self) -> float:
        return self._checks.seconds(self.job)

    @property
    def is_slow(self) -> bool:
        return self._checks.is_slow(self.job)

    def passed(self, result: Result) -> None:
        """In its own worktree, and so did the checks that it had broken."""
        self._own_pass = self.workspace.captured.after
        self._checks.note_length(self.job, result)
        if self.workspace.is_like_a_new_copy:
            self._checks.note(self._own_pass, self.job, result, self.workspace.copy)

    def has_passed_on(self, tree: str) -> bool:
        may_rest_on_a_copy = self.workspace.is_faithful and not self.broken
        return tree == self._own_pass or (may_rest_on_a_copy and self._checks.passed(tree, self.job) is not None)

    def broke(self, job: Job) -> None:
        if job.name not in (each.name for each in (self.job, *self.broken)):
            self.broken.append(job)
            self._own_pass = None


class Landing:
    """One try of a candidate's to land. `complete` records that its files are written, and any thread may call it."""

    def __init__(
        self, card: Candidate, recheck: Callable[[], Setback | None], complete: Callable[[], None], now: float
    ) -> None:
        self.card = card
        self.recheck = recheck
        self.joined_at = now
        self.goes_alone = bool(card.broken) or not card.workspace.is_faithful  # it is checked in its own worktree
        self.victim: Candidate | None = None  # whose check failed in a batch once this card was merged
        self.follows: list[Landing] = []  # those ahead of it in that batch
        self.outcome: Future[Setback | None] = Future()
        self._complete = complete
        self._tries = 0

    def write(self, before: str, after: str) -> bool:
        """Says whether it has landed. If it has not, and has no outcome either, it may try again."""
        try:
            self.card.workspace.write(before, after)
            self._complete()
        except InTheWay as error:
            self._tries += 1
            if self._tries == _LANDING_TRIES:
                cause = f"cannot land: {plain(str(error))} keeps changing, or is an ignored file of the project"
                self.outcome.set_result(Setback(cause))
            return False
        except Exception as error:  # noqa: BLE001  (the card's own thread raises it)
            self.outcome.set_exception(error)
            return False
        self.card.has_landed = True
        self.outcome.set_result(None)
        return True
