"""Makes a commit of one card's edits, and of nothing else. It is on no branch yet."""

import os
import tempfile
from collections.abc import Iterator, Sequence

from fable_runner.system.git import Git, GitError, clean_environment, join, split
from fable_runner.system.trees import Change, Trees, differences
from fable_runner.text import some_names
from fable_runner.workspace.anchor import Anchor
from fable_runner.workspace.as_added import tree_as_added
from fable_runner.workspace.edit_events import Edit
from fable_runner.workspace.snapshots import IsDenied
from fable_runner.workspace.store import Store


class Inseparable(Exception):
    """A card's change at this path builds on one that is not committed, or clashes with one that is."""


def obstacles(top: str) -> Iterator[str]:
    """What must be mended before a run that commits in this worktree can start."""
    position = Anchor(top).position
    if position.operation:
        yield f"--commit cannot start while a {position.operation} is under way; end it"
    elif not position.is_on_a_branch:
        yield "--commit needs a branch, and HEAD is detached; make one with `git switch -c NAME`"
    if uncommitted(top):
        paths = uncommitted(top, untracked="normal")  # a new folder by its name, and not by its files
        yield f"--commit needs a clean tree; commit, stash or ignore {some_names(paths)}"
    git = Git(top, settings={"user.useConfigOnly": "true"})  # or Git makes one up from the host's name
    try:
        git("var", "GIT_AUTHOR_IDENT")
        git("var", "GIT_COMMITTER_IDENT")
    except GitError:
        yield "--commit needs to know who you are; set user.name and user.email with `git config`"
        return
    if _signs(git):
        yield from _signing_obstacles(top)


def _signing_obstacles(top: str) -> Iterator[str]:
    with tempfile.TemporaryDirectory() as scratch:
        git = Git(top, clean_environment() | {"GIT_OBJECT_DIRECTORY": scratch})
        try:
            git("commit-tree", "-S", "-m", "Can it sign?", tree_of(git, None))
        except GitError as error:
            yield f"commit.gpgsign is set, and Git cannot sign; unlock your key in its agent, or unset that ({error})"


def _signs(git: Git) -> bool:
    return git.line("config", "--type=bool", "commit.gpgsign", allow=1) == "true"


def uncommitted(top: str, index: str | None = None, untracked: str = "all") -> list[str]:
    listing = ("status", "--porcelain", "-z", "--no-renames", f"--untracked-files={untracked}")
    paths = (os.fsdecode(record[3:]) for record in split(Git(top)(*listing, index=index)))
    return [path for path in paths if not _is_our_own(path)]


def _is_our_own(path: str) -> bool:
    return ".fable" in path.split("/")


def tree_of(git: Git, commit: str | None) -> str:
    """A branch with no commit yet has the empty tree."""
    return git.line("rev-parse", f"{commit}^{{tree}}") if commit else git.line("hash-object", "-t", "tree", "--stdin")


def merge(store: Store, base: str, ours: str, theirs: str) -> tuple[str, list[str]]:
    """Like `Trees.merge`, for three trees."""
    if base == ours:
        return theirs, []
    trees = Trees(store.top, store.env_for(store.top))
    ancestor = trees.commit(base, None)
    return trees.merge(trees.commit(ours, ancestor), trees.commit(theirs, ancestor))


def hand_over(store: Store, git: Git, tree: str, known: str) -> None:
    """Copies a tree from the store to the person's repository, which has the tree `known`."""
    pack = store.git()("pack-objects", "-q", "--revs", "--stdout", data=f"{tree}\n^{known}\n".encode())
    git("unpack-objects", "-q", data=pack)


class CommitMaker:
    def __init__(self, top: str, store: Store, is_denied: IsDenied) -> None:
        self._top = top
        self._store = store
        self._is_denied = is_denied
        self._git = Git(top, store.env, {"i18n.commitEncoding": "UTF-8"})

    def make(self, edits: Sequence[Edit], parent: str | None, message: str) -> str | None:
        """None if there is nothing to commit. Raises Inseparable."""
        start = tree = tree_of(self._git, parent)
        stretches = [self._changes(edit) for edit in edits]
        try:
            for changes in stretches:
                tree = self._replay(changes, tree)
        except Inseparable:
            paths = {change.path for changes in stretches for change in changes}
            if paths.isdisjoint(self._differing_from(start)):  # the person has settled it
                return None
            raise
        if tree == start:
            return None
        hand_over(self._store, self._git, tree, start)
        options = ["-p", parent] if parent else []
        if _signs(self._git):
            options.append("-S")
        return self._git("commit-tree", *options, tree, data=message.encode(errors="replace")).decode().strip()

    def _differing_from(self, tree: str) -> list[str]:
        """Asked of a new index, since a flag in the person's may hide an edit."""
        with tempfile.TemporaryDirectory() as scratch:
            index = os.path.join(scratch, "index")
            Git(self._top, settings={"core.splitIndex": "false"})("read-tree", tree, index=index)
            return uncommitted(self._top, index)

    def _changes(self, edit: Edit) -> list[Change]:
        changes = differences(self._store.git(), edit.before, edit.after or edit.before)
        ignored = self._ignored([change.path for change in changes if change.new])
        allowed = (change for change in changes if not _is_our_own(change.path) and not self._is_denied(change.path))
        return [change for change in allowed if change.path not in ignored]

    def _ignored(self, paths: list[str]) -> set[str]:
        """A rule may be newer than the file. Git refuses to say for one whose folder has become a link."""
        folders = {path: os.path.dirname(os.path.normpath(os.path.join(self._top, path))) for path in paths}
        asked = [f"./{path}" for path, folder in folders.items() if os.path.realpath(folder) == folder]
        found = self._git("check-ignore", "-z", "--stdin", data=join(map(os.fsencode, asked)), allow=1)
        return {os.fsdecode(path).removeprefix("./") for path in split(found)}

    def _replay(self, changes: list[Change], tree: str) -> str:
        """Whatever else was uncommitted in these files is on both sides of the change, and so drops out."""
        before = tree_as_added(self._top, self._store, tree, {change.path: change.old for change in changes})
        after = tree_as_added(self._top, self._store, tree, {change.path: change.new for change in changes})
        merged, conflicts = merge(self._store, before, tree, after)
        if conflicts:
            raise Inseparable(conflicts[0])
        return merged
