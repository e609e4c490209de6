"""Lands isolated cards: those that are ready together are merged together, and checked together.

It has no thread of its own. The card that has waited longest leads the next batch, and the others wait for their
outcome. A batch blames nobody: a suspect goes on alone, and only a failure in its own worktree sends it back.
"""

import threading
import time
from collections.abc import Callable, Sequence
from itertools import pairwise

from fable_runner.errors import FableError
from fable_runner.run.candidate import Candidate, Landing
from fable_runner.run.copy_checks import CopyChecks
from fable_runner.run.train import Batch, Train
from fable_runner.setback import Setback
from fable_runner.workspace.worktrees import Project

_POLL_SECONDS = 0.05
_GATHERING = 0.5  # of its check's length, a card waits for others that are being checked


def _seconds_of(group: Sequence[Landing]) -> float:
    return sum(landing.card.seconds for landing in group)


class MergeQueue:
    def __init__(self, project: Project, checks: CopyChecks, raise_if_stopped: Callable[[], None]) -> None:
        self._project = project
        self._checks = checks
        self._raise_if_stopped = raise_if_stopped
        self._train = Train(raise_if_stopped)
        self._changed = threading.Condition()
        self._approaching: dict[Candidate, float] = {}  # when the check of each began
        self._ready: list[Landing] = []
        # The files of each card that must resolve a conflict. A change to them would cost it another repair.
        self._reserved: dict[Candidate, frozenset[str]] = {}
        self._seen_trees = {""}  # of every batch so far; a resumed card has "", and began before any of them
        self._copying_seconds = 0.0  # what the last batch took beyond its checks; the next is given as long
        self._is_forming = False
        self._is_jammed = False  # a landing was cut short, and nothing may land before the rest of it
        self.last_landed: str | None = None  # the tree

    def expect(self, card: Candidate, since: float) -> None:
        """Its own check is running."""
        with self._changed:
            self._approaching[card] = since

    def expect_no_more(self, card: Candidate) -> None:
        with self._changed:
            self._approaching.pop(card, None)
            self._changed.notify_all()

    def forget(self, card: Candidate) -> None:
        """It has landed or stopped, or must wait for the service."""
        with self._changed:
            self._reserved.pop(card, None)
            self.expect_no_more(card)

    def land(
        self, card: Candidate, recheck: Callable[[], Setback | None], complete: Callable[[], None]
    ) -> Setback | None:
        landing = Landing(card, recheck, complete, time.monotonic())
        # It began from edits that the batches under way lack, so a merge with them would read as undoing those.
        if self._train.last() and card.workspace.base_tree not in self._seen_trees:
            landing.goes_alone = True
        with self._changed:
            self._ready.append(landing)
            self.expect_no_more(card)
        try:
            while group := self._wait_to_lead(landing):
                self._lead(group)
        except BaseException:
            self._withdraw(landing)
            raise
        return landing.outcome.result()

    def _withdraw(self, landing: Landing) -> None:
        with self._changed:
            if landing in self._ready:
                self._ready.remove(landing)
            self._changed.notify_all()

    def _wait_to_lead(self, landing: Landing) -> list[Landing]:
        """The cards of its batch, itself first. None of them once it has its outcome."""
        with self._changed:
            while not landing.outcome.done():
                if landing in self._ready:  # otherwise another card's thread may be writing its files
                    self._raise_if_stopped()
                    if group := self._group_led_by(landing):
                        self._ready = [each for each in self._ready if each not in group]
                        self._is_forming = True
                        return group
                self._changed.wait(_POLL_SECONDS)
        return []

    def _group_led_by(self, landing: Landing) -> list[Landing]:
        if self._must_wait(landing):
            landing.card.give_up_slot()
            return []
        free = [each for each in self._ready if not self._must_wait(each)]
        if self._is_forming or self._is_jammed or free[0] is not landing:
            return []
        if landing.goes_alone:
            return [landing]
        return [] if self._gathers(landing) else [each for each in free if not each.goes_alone]

    def _must_wait(self, landing: Landing) -> bool:
        """A suspect that overtook the cards with which it failed would pass, and they would then break it."""
        if landing.card in self._reserved:
            return False
        waiting = [landing, *(each for each in landing.follows if each in self._ready)]
        return any(self._must_give_way(each.card) for each in waiting)

    def _must_give_way(self, card: Candidate) -> bool:
        if not self._reserved or card in self._reserved:
            return False
        return any(paths & card.workspace.changed_paths() for paths in self._reserved.values())

    def _gathers(self, landing: Landing) -> bool:
        card = landing.card
        needs_no_check = not self._train.last() and self.last_landed in (None, card.workspace.base_tree)
        until = landing.joined_at + _GATHERING * card.seconds
        # A check that has only just begun would not end in time, if it is as long as this card's.
        may_be_joined = any(since + card.seconds < until for since in self._approaching.values())
        return may_be_joined and time.monotonic() < until and not needs_no_check

    def _lead(self, group: list[Landing]) -> None:
        """Afterwards each of them has its outcome, or is ready again."""
        batch = None
        has_landed = False
        try:
            batch = self._form(group)
            has_landed = not batch.is_dropped and self._try(group, batch)
        except (FableError, OSError) as error:
            if len(group) == 1 and group[0].goes_alone:
                group[0].outcome.set_exception(error)
            for landing in group:  # the one that has the trouble will meet it by itself
                landing.goes_alone = True
        finally:
            if batch:
                self._train.remove(batch, has_landed)
            self._put_back(group)

    def _put_back(self, group: Sequence[Landing]) -> None:
        unsettled = [landing for landing in group if not landing.outcome.done()]
        with self._changed:
            self._ready[:0] = sorted(unsettled, key=lambda landing: landing.goes_alone)
            self._changed.notify_all()

    def _form(self, group: list[Landing]) -> Batch:
        """Those that conflict leave `group`, unless the leader does: then it is left alone, and adds no tree."""
        leaving: list[Landing] = []
        try:
            ahead, base = self._train.last() or (None, self._project.snapshot())
            trees = [base]
            for landing in group:
                if merged := landing.card.workspace.merged_onto(trees[-1]):
                    trees.append(merged)
                elif landing is group[0]:
                    self._reserve(landing.card)
                    leaving = group[1:]
                    break
                else:
                    leaving.append(landing)
            group[:] = [landing for landing in group if landing not in leaving]
            batch = Batch(trees, _seconds_of(group) + self._copying_seconds)
            self._seen_trees.update(trees)
            self._train.add(batch, ahead)
            self._put_back(leaving)
            return batch
        finally:
            with self._changed:
                self._is_forming = False
                self._changed.notify_all()

    def _reserve(self, card: Candidate) -> None:
        paths = card.workspace.changed_paths()
        with self._changed:
            self._reserved[card] = paths

    def _try(self, group: list[Landing], batch: Batch) -> bool:
        """Says whether the project is now as the batches behind it expect."""
        conflicts = len(batch.trees) == 1
        if len(group) == 1 and (conflicts or group[0].goes_alone or self._train.is_first(batch)):
            return self._try_in_its_worktree(group[0], batch)
        return self._try_in_copies(group, batch)

    def _try_in_its_worktree(self, landing: Landing, batch: Batch) -> bool:
        """Only what has landed is merged into a worktree. Taking a merge out again could take equal work with it."""
        card = landing.card
        base, *merged = batch.trees
        if not self._train.is_first(batch):
            self._make_room([landing])
        if not self._train.wait_for_turn(batch):
            return False
        if landing.victim and landing.victim.has_landed:  # without its work, its check would fail in any case
            card.broke(landing.victim.job)
        if batch.is_on_a_forecast and self._project.snapshot() != base:
            return False  # the person has edited meanwhile
        if not merged:
            landing.outcome.set_result(card.workspace.take_in(base))
            return True
        if not card.has_passed_on(merged[0]):
            self._make_room([landing])
            card.workspace.take_in(base)
            if setback := landing.recheck():
                landing.outcome.set_result(setback.prefixed("after the merge with what landed meanwhile, "))
                return False
        return self._write([landing], batch)

    def _try_in_copies(self, group: list[Landing], batch: Batch) -> bool:
        trees = batch.trees
        jobs = [landing.card.job for landing in group]
        self._make_room(group)
        began = time.monotonic()
        results = self._checks.run([(trees[-1], job) for job in jobs])
        self._copying_seconds = max(time.monotonic() - began - _seconds_of(group), 0)
        failed = next((index for index, result in enumerate(results) if not result.passed), None)
        if failed is None:
            return self._write(group, batch)

        self._train.void(batch)
        # The suspect is the first card with which that check fails. All are tried at once, to take one check's time.
        shorter = self._checks.run([(tree, jobs[failed]) for tree in trees[failed + 1 : -1]])
        passing = next((index for index, result in enumerate(shorter) if not result.passed), len(shorter))
        if not self._train.wait_for_turn(batch):
            return False
        suspect = group[failed + passing]
        suspect.goes_alone = True
        suspect.victim = group[failed].card
        suspect.follows = group[: failed + passing]
        return True

    def _make_room(self, group: list[Landing]) -> None:
        """Behind a quick check, the next card had better wait, and start from more of the work."""
        if any(landing.card.is_slow for landing in group):
            for landing in group:
                landing.card.give_up_slot()

    def _write(self, group: list[Landing], batch: Batch) -> bool:
        if not self._train.wait_to_write(batch) or self._is_jammed:
            return False
        for landing, (before, after) in zip(group, pairwise(batch.trees), strict=True):
            if not landing.write(before, after):
                self._is_jammed = landing.card.workspace.is_half_landed
                return False
            self.last_landed = after
        return True
