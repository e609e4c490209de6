"""An isolated card's worktree, and how its work gets from there into the project."""

import os
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from fable_runner.setback import Setback
from fable_runner.system.files import stamp
from fable_runner.system.git import Git, GitError
from fable_runner.system.trees import Trees, differences
from fable_runner.text import plain, some
from fable_runner.workspace import conflicts, ignored, submodules
from fable_runner.workspace.by_products import ByProducts
from fable_runner.workspace.checkout import (
    Checkout,
    CheckoutEvent,
    LandingBegan,
    LandingStopped,
    MergeBegan,
    MergeEnded,
    Rebased,
    WorktreeOpened,
    apply_to_checkout,
)
from fable_runner.workspace.land import InTheWay, apply
from fable_runner.workspace.protocol import Recheck, SetUp
from fable_runner.workspace.repository import Location
from fable_runner.workspace.worktrees import Project, unlock

_LANDING_TRIES = 3


class Isolated:
    """`location` is the card's folder in the project. `checkout` is the worktree that it had before, if any."""

    def __init__(
        self,
        project: Project,
        location: Location,
        checkout: Checkout | None,
        emit: Callable[[CheckoutEvent], None],
        note: Callable[[str], None],
        raise_if_stopped: Callable[[], None],
    ) -> None:
        self._project = project
        self._location = location
        self._checkout = checkout
        self._emit = emit
        self._note = note
        self._raise_if_stopped = raise_if_stopped
        self._work = ""  # the tree that was last captured
        self._ignored_work: set[str] = set()
        self._held = ExitStack()

    @property
    def top(self) -> str:
        return self._trees.folder

    @property
    def folder(self) -> str:
        within = os.path.relpath(self._location.folder, self._location.top)
        return os.path.normpath(os.path.join(self.top, within))

    @property
    def checkout(self) -> Checkout:
        assert self._checkout, "it is not prepared"
        return self._checkout

    def _happened(self, event: CheckoutEvent) -> None:
        self._emit(event)
        self._checkout = apply_to_checkout(self._checkout, event)

    @contextmanager
    def in_use(self) -> Iterator[None]:
        with self._held:
            yield

    def prepare(self, set_up: SetUp | None) -> Setback | None:
        if setback := self._location.if_gone():
            return setback
        if self._checkout and (self._project.home / self._checkout.name / ".git").exists():
            self._enter(self._checkout.name)
            unlock(self._trees)
            self._finish_merge()
            return None
        name, base = self._project.open_worktree()
        self._enter(name)
        self._by_products.forget()
        copied = submodules.copy(self._project.trees.folder, self._trees)
        if set_up:
            if setback := set_up(self.folder):
                return setback
            self._by_products.note_setup()
        self._happened(WorktreeOpened(name, base, {path: submodules.digest(self._trees, path) for path in copied}))
        return None

    def _enter(self, name: str) -> None:
        self._trees = self._project.trees_of(name)
        self._by_products = ByProducts(self._trees)
        os.makedirs(self.folder, exist_ok=True)

    def capture(self) -> Setback | None:
        not_its_work = self._by_products.paths()
        self._work = self._trees.snapshot(not_its_work)
        self._ignored_work = self._with_moved_files(set(self._trees.ignored()) - not_its_work)
        if stranded := self._trees.nested_repositories + self._edited_submodules():
            detail = "Work in a submodule cannot land. For a repository that you made, remove its .git."
            return Setback(f"work in another repository: {some(stranded, 200)}", detail, repairable=True)
        if unresolved := conflicts.unresolved(self.top, self.checkout.conflicts):
            return conflicts.setback(unresolved)
        return None

    def _with_moved_files(self, ignored_work: set[str]) -> set[str]:
        if not any(path.endswith("/") for path in ignored_work):
            return ignored_work
        changes = differences(self._trees.git, self.checkout.base, self._work)
        deleted = [Path(self._project.trees.folder, change.path) for change in changes if not change.new]
        return ignored.with_moved_files(Path(self.top), ignored_work, deleted)

    def _edited_submodules(self) -> list[str]:
        digests = self.checkout.submodules
        return [path for path, then in digests.items() if submodules.digest(self._trees, path) != then]

    def begin_check(self) -> None:
        self._by_products.begin_checks(self._ignored_work)

    def undo_check(self) -> None:
        self._by_products.undo_checks()

    def catch_up(self) -> None:
        self._merge(self._project.snapshot())

    def _merge(self, theirs: str) -> bool:
        """Merges the project's tree into the worktree, and says whether that brought anything in."""
        old_base = self.checkout.base
        new_base = self._trees.commit(theirs, old_base)
        merged, conflicting = self._trees.merge(self._trees.commit(self._work, old_base), new_base)
        if merged == self._work and not conflicting:
            self._happened(Rebased(new_base))
            return False
        self._happened(MergeBegan(new_base, merged, conflicting))
        self._finish_merge()
        return True

    def _finish_merge(self) -> None:
        checkout = self.checkout
        if not checkout.merging:
            return
        self._work = checkout.merging
        self._trees.check_out(self._work, checkout.base)
        self._happened(MergeEnded({path: stamp(os.path.join(self.top, path)) for path in checkout.conflicts}))

    def land(self, recheck: Recheck) -> Setback | None:
        # It keeps its turn through a repair too, so that the card meets no second conflict.
        self._held.enter_context(self._project.landing)
        for _ in range(_LANDING_TRIES):
            self._raise_if_stopped()
            theirs = self._project.snapshot()
            brought_in = self._merge(theirs)
            if self.checkout.conflicts:
                return conflicts.setback(self.checkout.conflicts)
            if brought_in and (setback := recheck()):
                return setback.prefixed("after the merge with what landed meanwhile, ")
            try:
                self._write(LandingBegan(theirs, self._work))
                return None
            except InTheWay as error:
                self._happened(LandingStopped())
                obstacle = plain(str(error))
        return Setback(f"cannot land: {obstacle} keeps changing, or has content that Git does not see")

    def _write(self, landing: LandingBegan) -> None:
        with self._project.writing():
            self._raise_if_stopped()  # a stop may be what ended the readers that it waited for
            self._happened(landing)
            for note in write_landing(self._project.trees.git, self._by_products, landing):
                self._note(note)

    def release(self) -> None:
        self._project.give_back(self.checkout.name)


def write_landing(project: Git, by_products: ByProducts, landing: LandingBegan) -> list[str]:
    """Raises InTheWay, or returns notes on what was left behind. After a kill, it is simply called again."""
    apply(project, landing.before, landing.after)
    return ignored.land(Path(by_products.trees.folder), Path(project.folder), by_products.ignored_work())


def undo_interrupted_check(worktree: Trees) -> None:
    """For a card that was stopped. From here on, an edit in its worktree may be the person's."""
    by_products = ByProducts(worktree)
    with suppress(GitError, OSError):  # one card's worktree must not stop the run
        unlock(worktree)
        by_products.undo_checks()
    by_products.end_checks()
