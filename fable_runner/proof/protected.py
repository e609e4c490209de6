"""The files that `protect` names, as Git trees, so that a change can be shown and put back."""

import os
import tempfile
from collections.abc import Sequence

from fable_runner.proof.advice import Saved, put_back
from fable_runner.proof.objections import matching
from fable_runner.proof.standing import protected_files_changed
from fable_runner.setback import Setback
from fable_runner.system.git import Git, join
from fable_runner.system.trees import Change, differences, tree_with
from fable_runner.text import some
from fable_runner.workspace.snapshots import IsDenied
from fable_runner.workspace.store import Store


class ProtectedFiles:
    """Patterns start from `folder`, which is in the worktree `top`."""

    def __init__(self, top: str, folder: str, patterns: Sequence[str], store: Store, is_denied: IsDenied) -> None:
        self.top = top
        self.folder = folder
        self.patterns = patterns
        self.store = store
        self._is_denied = is_denied

    @property
    def within(self) -> str:
        return os.path.relpath(self.folder, self.top)

    @property
    def _git(self) -> Git:
        return Git(self.top, self.store.env_for(self.top))

    def paths(self) -> list[str]:
        return matching(self.top, self.within, self.patterns, self.store.env)

    def unmatched(self) -> list[str]:
        return [pattern for pattern in self.patterns if not matching(self.top, self.within, [pattern], self.store.env)]

    def local(self, path: str) -> str:
        """A path from the Git root, as the card's model would type it."""
        return os.path.relpath(os.path.join(self.top, path), self.folder)

    def tree(self) -> str:
        git = self._git
        paths = [path for path in self.paths() if not self._is_denied(path)]
        with tempfile.TemporaryDirectory() as scratch:
            index = os.path.join(scratch, "index")
            git("update-index", "--add", "-z", "--stdin", data=join(map(os.fsencode, paths)), index=index)
            return git.line("write-tree", index=index)

    def changes(self, before: str, after: str) -> list[Change]:
        return [] if before == after else differences(self._git, before, after)

    def with_changes(self, tree: str, changes: list[Change]) -> str:
        return tree_with(self._git, tree, {change.path: change.new for change in changes})

    def violation(self, changes: list[Change], before: str, after: str) -> Setback:
        steps = []
        for change in changes:
            steps += put_back(
                Saved(self.store.run_id, before), self.top, change.path, (change.old or b"").decode(), self.folder
            )
        listed = some(steps, 3000, "\n")
        patch = self._git("diff-tree", "-p", "--no-textconv", "--no-ext-diff", after, before)
        detail = f"To put them back:\n{listed}\n\nThat amounts to:\n{patch[:3000].decode(errors='replace')}"
        cause = protected_files_changed([self.local(change.path) for change in changes])
        return Setback(cause, detail, repairable=True)
