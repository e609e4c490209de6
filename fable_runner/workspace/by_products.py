"""Tells a card's work from what setup and checks wrote in its worktree."""

import json
import os
from pathlib import Path

from fable_runner.supplies.supplies import Supplies
from fable_runner.system.files import remove, remove_tree, stamp, write_atomic
from fable_runner.system.trees import Trees
from fable_runner.workspace import ignored


class ByProducts:
    """What it knows is kept beside the worktree, so that it survives a kill."""

    def __init__(self, trees: Trees, supplies: Supplies) -> None:
        self.trees = trees
        self._supplies = supplies
        self.top = Path(trees.folder)
        self.aside = Path(trees.folder + ".aside")  # work that cannot land, while a check runs without it
        self._originals = Path(trees.folder + ".originals")  # ignored work that can, which a check may rewrite
        self._stamps_file = Path(trees.folder + ".stamps")
        self._checking_file = Path(trees.folder + ".checking")

    def forget(self) -> None:
        """For a worktree that now serves another card."""
        self._stamps_file.unlink(missing_ok=True)
        self.end_checks()

    def ignored(self) -> list[str]:
        """The worktree's ignored paths, but for its dependencies, which are nobody's work."""
        dependencies = tuple(self._supplies.dependency_folders)
        return [path for path in self.trees.ignored() if not f"{path}/".startswith(dependencies)]

    def _stamps(self) -> dict[str, list[int]]:
        if not self._stamps_file.exists():
            return {}
        stamps = dict(json.loads(self._stamps_file.read_bytes()))
        if folders := [path for path in stamps if path.endswith("/")]:  # as version 1 noted them
            stamps = {path: then for path, then in stamps.items() if path not in folders}
            stamps |= self._stamp(ignored.files_of(self.top, folders))
            self._save(stamps)
        return stamps

    def _stamp(self, paths: set[str]) -> dict[str, list[int]]:
        return {path: stamp(os.path.join(self.trees.folder, path)) for path in paths}

    def _save(self, stamps: dict[str, list[int]]) -> None:
        write_atomic(str(self._stamps_file), json.dumps(stamps).encode(), durable=False)

    def _note(self, paths: set[str]) -> None:
        if paths:
            self._save(self._stamps() | self._stamp(paths))

    def note_supplies(self, work: set[str]) -> None:
        """A supplied file, such as `.env`, is the card's work only if the card changes it."""
        dependencies = self._supplies.dependency_folders
        self._note(ignored.files_of(self.top, set(self._supplies.paths).difference(dependencies)) - work)

    def note_setup(self, work: set[str]) -> None:
        """`work` is the ignored files that the card had written before."""
        listed = [path for paths in self.trees.unsaved() for path in paths] + self.ignored()
        self._note(ignored.files_of(self.top, listed) - work)

    def paths(self) -> set[str]:
        """A file that the model has written since is its work."""
        stamps = self._stamps()
        now = self._stamp(set(stamps))
        return {path for path, then in stamps.items() if now[path] == then}

    @property
    def is_checking(self) -> bool:
        return self._checking_file.exists()

    def begin_checks(self, ignored_work: set[str], stranded: set[str]) -> None:
        """Until `undo_checks`, whatever differs from the last snapshot and `ignored_work` is a check's doing.

        The checks run without what is `stranded`, so that they see only what would land. In place of a supplied file
        that the card edited, they get the project's.
        """
        if not self.is_checking:
            remove_tree(str(self._originals))
            ignored.copy(ignored_work, self.top, self._originals)
        already_aside = ignored.all_files(self.aside)
        ignored.move(stranded.difference(already_aside), self.top, self.aside)
        # Only now, or after a kill the work that was still in place would pass for a check's.
        write_atomic(str(self._checking_file), json.dumps(sorted(ignored_work)).encode(), durable=False)
        if stranded:
            self._note(self._supplies.put_back(stranded))

    def ignored_work(self) -> set[str]:
        """As it was when the checks began."""
        return ignored.files_of(self.top, json.loads(self._checking_file.read_bytes()) if self.is_checking else [])

    def written_since_snapshot(self) -> set[str]:
        unsaved = self.trees.unsaved()
        listed = unsaved.changed + unsaved.new + unsaved.new_repositories + self.ignored()
        written = ignored.files_of(self.top, listed) - self.paths() - self.ignored_work()
        originals = ignored.all_files(self._originals)
        return written | {path for path in originals if not ignored.are_alike(self.top / path, self._originals / path)}

    def restore_ignored_work(self) -> None:
        ignored.move(ignored.all_files(self._originals), self._originals, self.top)

    def undo_checks(self) -> None:
        """Returns to the last snapshot, so that the next check sees what would land."""
        if not self.is_checking:  # a kill may have come while work was being set aside
            moved = [path for path in ignored.all_files(self.aside) if not os.path.lexists(self.top / path)]
            ignored.move(moved, self.aside, self.top)
            return
        known = self.paths() | self.ignored_work()
        unsaved = self.trees.unsaved()
        for path in set(unsaved.new) - known:
            remove(str(self.top / path))
        for folder in unsaved.new_repositories:
            if not is_among(folder, known):
                remove_tree(str(self.top / folder))
        self.trees.restore([path for path in unsaved.changed + unsaved.deleted if path not in known])
        work = ignored.all_files(self.aside)
        self._note(ignored.files_of(self.top, self.ignored()) - known - set(work))
        ignored.move(work, self.aside, self.top)
        self.restore_ignored_work()
        self.end_checks()

    def end_checks(self) -> None:
        self._checking_file.unlink(missing_ok=True)


def is_among(path: str, files: set[str]) -> bool:
    """A folder ends in a slash, and is known by any file in it."""
    return any(each.startswith(path) for each in files) if path.endswith("/") else path in files
