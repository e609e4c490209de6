"""An isolated card's worktree, and how its work gets from there into the project."""

import os
from collections.abc import Callable, Iterable
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path

from fable_runner.setback import Setback
from fable_runner.supplies import dependencies
from fable_runner.supplies.listed import is_covered
from fable_runner.system.files import stamp
from fable_runner.system.git import split
from fable_runner.system.trees import SKIP_CACHES, differences
from fable_runner.text import some
from fable_runner.workspace import conflicts, ignored, submodules
from fable_runner.workspace.by_products import ByProducts, is_among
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
from fable_runner.workspace.copies import Copy
from fable_runner.workspace.kept import write_landing
from fable_runner.workspace.land import InTheWay, can_add
from fable_runner.workspace.protocol import SetUp, Stretch
from fable_runner.workspace.repository import Location
from fable_runner.workspace.worktrees import Project, unlock

ONLY_IN_ITS_COPY = "in its copy, and that does not land"
_NOT_WORK = (*SKIP_CACHES, "--exclude=.fable")
_HOW_TO_LAND_IT = (
    "If those files are source, stop ignoring them in .gitignore. If they are built, the check must build them."
)


class Isolated:
    """`location` is the card's folder in the project. `checkout` is the worktree that it had before, if any."""

    def __init__(
        self,
        project: Project,
        location: Location,
        checkout: Checkout | None,
        kept: Path,
        emit: Callable[[CheckoutEvent], None],
        note: Callable[[str], None],
        raise_if_stopped: Callable[[], None],
    ) -> None:
        self._project = project
        self.location = location
        self._checkout = checkout
        self._kept = kept
        self._emit = emit
        self._note = note
        self._raise_if_stopped = raise_if_stopped
        self._work = ""  # the tree that was last captured
        self._ignored_work: set[str] = set()  # that can land
        self._stranded: set[str] = set()  # that cannot
        self._installed: set[str] = set()  # dependency folders that the card made; its checks may use them
        self.base_tree = ""  # that of `checkout.base`; after a resume it is not known until the first merge
        self._changed: dict[Stretch, frozenset[str]] = {}
        self._merges: dict[tuple[str, str, str], tuple[str, str, list[str]]] = {}
        self._has_own_dependencies = False
        self.is_like_a_new_copy = False  # of the captured tree, so that a pass here speaks for that tree

    @property
    def top(self) -> str:
        return self._trees.folder

    @property
    def folder(self) -> str:
        return self.copy.place_of(self.location.folder)

    @property
    def checkout(self) -> Checkout:
        assert self._checkout, "it is not prepared"
        return self._checkout

    @property
    def captured(self) -> Stretch:
        return Stretch(self.checkout.base, self._work)

    def _happened(self, event: CheckoutEvent) -> None:
        self._emit(event)
        self._checkout = apply_to_checkout(self._checkout, event)

    @property
    def is_faithful(self) -> bool:
        """Whether its work is all in the captured tree, so that another copy can check it."""
        return not (self._ignored_work or self._installed or self._has_own_dependencies)

    @property
    def is_half_landed(self) -> bool:
        return self._checkout is not None and self._checkout.landing is not None

    def in_use(self) -> AbstractContextManager[None]:
        return nullcontext()

    def raise_if_moved(self) -> None:
        """It can work on in its worktree. The project says so when it is read or written."""

    def prepare(self, set_up: SetUp | None) -> Setback | None:
        if setback := self.location.if_gone():
            return setback
        copies = self._project.copies
        if self._checkout and copies.has(self._checkout.name):
            self._enter(copies.named(self._checkout.name))
            unlock(self._trees)
            self._finish_merge()
            return None
        tree = self._project.snapshot()
        base = copies.commit(tree)
        self._enter(copies.open(tree, base))
        self.base_tree = tree
        self._by_products.forget()
        copied = self.copy.bring_submodules()
        if setback := self._set_up(set_up):
            return setback
        digests = {path: submodules.digest(self._trees, path) for path in copied}
        self._happened(WorktreeOpened(self.copy.name, base, digests))
        return None

    def _enter(self, copy: Copy) -> None:
        self.copy = copy
        self._trees = copy.trees
        self._by_products = ByProducts(copy.trees, copy.supplies)
        os.makedirs(self.folder, exist_ok=True)

    def _set_up(self, set_up: SetUp | None) -> Setback | None:
        work = self._ignored_work | self._stranded
        self._by_products.note_supplies(work)
        if not set_up:
            return None
        if setback := set_up():
            return setback
        self._by_products.note_setup(work)
        self.copy.supplies.settle()
        return None

    def capture(self) -> Setback | None:
        by_products = self._by_products.paths()
        is_denied = self._project.snapshots.is_denied  # a sandbox that is killed leaves an empty file at such a path

        def its_work(paths: Iterable[str]) -> list[str]:
            return [path for path in paths if not is_among(path, by_products) and not is_denied(path)]

        self._work = self._trees.snapshot(its_work)
        listed = self._by_products.ignored() + self._own_fable_files()
        work = set(its_work(ignored.files_of(Path(self.top), listed)))
        self._installed.update(dependencies.installed_among(self.top, work))
        self._sort_ignored_work({path for path in work if not is_covered(path, self._installed)}, listed)
        self._has_own_dependencies = bool(self.copy.supplies.changed())
        self.is_like_a_new_copy = self.is_faithful and not self._has_leftovers(listed) and not self._lacks_supplies()
        if elsewhere := self._trees.nested_repositories + self._edited_submodules():
            detail = "Work in a submodule cannot land. For a repository that you made, remove its .git."
            return Setback(f"work in another repository: {some(elsewhere, 200)}", detail, repairable=True)
        if unresolved := conflicts.unresolved(self.top, self.checkout.conflicts):
            return conflicts.setback(unresolved)
        return None

    def _has_leftovers(self, ignored_paths: list[str]) -> bool:
        """A check may need a build folder or an empty one, and neither lands."""
        supplied = set(self.copy.supplies.paths)
        if not all(is_covered(path, supplied) for path in ignored_paths):
            return True
        untracked = split(
            self._trees.git("ls-files", "-z", "--others", "--directory", "--exclude-standard", *_NOT_WORK)
        )
        folders = [os.fsdecode(path) for path in untracked if path.endswith(b"/")]
        return not all(os.path.isdir(os.path.join(self._project.top, folder)) for folder in folders)

    def _lacks_supplies(self) -> bool:
        """The project keeps an ignored file that the card has deleted."""
        supplies = self.copy.supplies
        files = ignored.files_of(Path(self._project.top), set(supplies.paths).difference(supplies.dependency_folders))
        return not all(os.path.lexists(os.path.join(self.top, path)) for path in files)

    def _own_fable_files(self) -> list[str]:
        """Snapshots pass over `.fable/`, so whatever the card wrote there is like an ignored folder."""
        folders = {os.path.relpath(os.path.join(each, ".fable"), self.top) for each in (self.top, self.folder)}
        present = [folder for folder in folders if os.path.isdir(os.path.join(self.top, folder))]
        return self._trees.untracked_in(present) if present else []

    def _sort_ignored_work(self, work: set[str], listed: list[str]) -> None:
        """A single ignored file can land. One in an ignored folder can only if it was moved there."""
        worktree = Path(self.top)
        project = Path(self._project.top)
        wanted = {path for path in work.intersection(listed) if ".fable" not in path.split("/")}
        if in_folders := work - wanted:
            changes = differences(self._trees.git, self.checkout.base, self._work)
            wanted |= ignored.moved_files(
                worktree, in_folders, [project / each.path for each in changes if not each.new]
            )
        self._ignored_work = {path for path in wanted if can_add(worktree, project, path)}
        self._stranded = work - self._ignored_work

    def _edited_submodules(self) -> list[str]:
        digests = self.checkout.submodules
        return [path for path, then in digests.items() if submodules.digest(self._trees, path) != then]

    def begin_check(self) -> None:
        self._by_products.begin_checks(self._ignored_work, self._stranded)
        os.makedirs(self.folder, exist_ok=True)

    def undo_check(self) -> None:
        self._by_products.undo_checks()

    def explain(self, setback: Setback) -> Setback:
        if not self._stranded:
            return setback
        lacking = ignored.names(self._stranded)
        if any(os.path.lexists(os.path.join(self._project.top, path)) for path in self._stranded):
            lacking = f"what it wrote to {lacking}"
        cause = f"{setback.cause} without {lacking}, which Git ignores and so cannot land"
        return setback._replace(cause=cause, detail=f"{setback.detail}\n\n{_HOW_TO_LAND_IT}")

    def catch_up(self, set_up: SetUp | None) -> Setback | None:
        self._merge(self._project.snapshot())
        if not self.copy.supplies.changed():  # or what its worker installed would be lost
            self.begin_check()  # sets its ignored work aside, which may lie among the supplies
            self.copy.bring_supplies()
            self.undo_check()
        return self._set_up(set_up)

    def changed_paths(self) -> frozenset[str]:
        work = self.captured
        if work not in self._changed:
            self._changed = {work: frozenset(change.path for change in differences(self._trees.git, *work))}
        return self._changed[work]

    def merged_onto(self, theirs: str) -> str | None:
        """That tree with the card's work in it, or None if they conflict. No file is written."""
        if theirs == self.base_tree:
            return self._work
        _, merged, conflicting = self._merged(theirs)
        return None if conflicting else merged

    def take_in(self, theirs: str) -> Setback | None:
        """Merges the project's tree into the worktree."""
        self._merge(theirs)
        return conflicts.setback(self.checkout.conflicts) if self.checkout.conflicts else None

    def _merged(self, theirs: str) -> tuple[str, str, list[str]]:
        """The new base, the merged tree, and the paths that conflict."""
        old_base, work = self.captured
        if (old_base, work, theirs) not in self._merges:
            new_base = self._trees.commit(theirs, old_base)
            merged, conflicting = self._trees.merge(self._trees.commit(work, old_base), new_base)
            self._merges[old_base, work, theirs] = new_base, merged, conflicting
        return self._merges[old_base, work, theirs]

    def _merge(self, theirs: str) -> None:
        new_base, merged, conflicting = self._merged(theirs)
        self.base_tree = theirs
        if merged == self._work and not conflicting:
            self._happened(Rebased(new_base))
            return
        self._happened(MergeBegan(new_base, merged, conflicting))
        self._finish_merge()

    def _finish_merge(self) -> None:
        checkout = self.checkout
        if not checkout.merging:
            return
        self._work = checkout.merging
        self._trees.check_out(self._work, checkout.base)
        self._happened(MergeEnded({path: stamp(os.path.join(self.top, path)) for path in checkout.conflicts}))

    def write(self, before: str, after: str) -> None:
        """Changes the project from one tree to the other, or raises InTheWay."""
        landing = LandingBegan(before, after)
        with self._project.writing():
            self._raise_if_stopped()  # a stop may be what ended the readers that it waited for
            self._happened(landing)
            try:
                notes = write_landing(self._project.snapshots.trees.git, self._by_products, landing, self._kept)
            except InTheWay:
                self._happened(LandingStopped())
                raise
        for note in notes:
            self._note(note)
        self._note_changed_dependencies()

    def _note_changed_dependencies(self) -> None:
        if changed := self._installed.union(self.copy.supplies.changed()):
            self._note(f"changed {ignored.names(changed)} {ONLY_IN_ITS_COPY}")

    def end_work(self) -> None:
        pass

    def release(self) -> None:
        self._project.copies.give_back(self.copy)

    def put_down(self) -> None:
        pass
