"""Snapshots and merges as Git objects. No branch, index or stash of the person's is involved."""

import os
from collections.abc import Set
from itertools import pairwise
from typing import NamedTuple

from fable_runner.system.git import Git, join, split
from fable_runner.system.walk import CACHES

SKIP_CACHES = [f"--exclude={name}" for name in CACHES]
_SETTINGS = {
    "checkout.workers": "0",
    "core.splitIndex": "false",
    "core.untrackedCache": "false",
    "submodule.recurse": "false",
}
_IDENTITY = {f"GIT_{who}_{what}": "fable-mode" for who in ("AUTHOR", "COMMITTER") for what in ("NAME", "EMAIL")}


class Change(NamedTuple):
    path: str
    old: bytes | None  # "mode hash"
    new: bytes | None


def differences(git: Git, before: str, after: str) -> list[Change]:
    records = split(git("diff-tree", "-r", "-z", "--no-renames", "--ignore-submodules=all", before, after))
    changes = []
    for header, path in zip(records[::2], records[1::2], strict=True):
        old_mode, new_mode, old_hash, new_hash, status = header[1:].split()
        old, new = old_mode + b" " + old_hash, new_mode + b" " + new_hash
        changes.append(Change(os.fsdecode(path), None if status == b"A" else old, None if status == b"D" else new))
    return changes


def index_entries(contents: dict[str, bytes | None]) -> bytes:
    """For `update-index --index-info`."""
    return join(content + b"\t" + os.fsencode(path) for path, content in contents.items() if content)


class Trees:
    """`index` is one of our own, or None in a worktree that is ours."""

    def __init__(self, folder: str, env: dict[str, str], index: str | None = None) -> None:
        self.folder, self.index = folder, index
        self.git = Git(folder, env | _IDENTITY, _SETTINGS)
        self.nested_repositories: list[str] = []

    def _paths(self, *args: str) -> list[str]:
        return list(map(os.fsdecode, split(self.git(*args, "-z", index=self.index))))

    def _update(self, paths: list[str], *flags: str) -> None:
        if paths:
            self.git("update-index", *flags, "-z", "--stdin", data=join(map(os.fsencode, paths)), index=self.index)

    def changed(self) -> list[str]:
        return self._paths("diff-files", "--name-only", "--ignore-submodules=all")

    def untracked(self) -> list[str]:
        return self._paths("ls-files", "--others", "--exclude-standard", *SKIP_CACHES, "--exclude=.fable")

    def ignored(self) -> list[str]:
        """A folder that is ignored as a whole comes as one path, ending in a slash."""
        listed = sorted(self._paths("ls-files", "--others", "--ignored", "--exclude-standard", "--directory"))
        # A folder that merely has nothing but ignored files in it is listed too, just before them.
        own = (path for path, after in pairwise([*listed, ""]) if not (path.endswith("/") and after.startswith(path)))
        return [path for path in own if {*CACHES, ".fable"}.isdisjoint(path.split("/"))]

    def restore(self, paths: list[str]) -> None:
        if paths:
            self.git("checkout-index", "--force", "-u", "-z", "--stdin", data=join(map(os.fsencode, paths)))

    def overlook_nothing(self) -> None:
        """Makes snapshots see files that were marked assume-unchanged or skip-worktree."""
        marked = [entry[2:] for entry in self._paths("ls-files", "-v") if entry[0] in "hsS"]
        for flag in ("--no-assume-unchanged", "--no-skip-worktree"):
            self._update([path for path in marked if os.path.lexists(os.path.join(self.folder, path))], flag)

    def snapshot(self, leave_out: Set[str] = frozenset()) -> str:
        """The tree of every file that is not ignored, as it is now. Those left out stay as in the last one."""
        if kept := leave_out and leave_out & set(self.changed()):
            pathspecs = join(map(os.fsencode, [".", *(f":(exclude,literal){path}" for path in kept)]))
            self.git(
                "add", "--update", "--pathspec-from-file=-", "--pathspec-file-nul", data=pathspecs, index=self.index
            )
        else:
            self.git("add", "--update", index=self.index)
        new = [path for path in self.untracked() if path not in leave_out]
        self.nested_repositories = [path for path in new if path.endswith("/")]
        self._update([path for path in new if not path.endswith("/")], "--add", "--remove", "--replace")
        return self.git.line("write-tree", index=self.index)

    def commit(self, tree: str, parent: str | None) -> str:
        return self.git.line(
            "commit-tree", "--no-gpg-sign", "-m", "fable-mode snapshot", *(["-p", parent] if parent else []), tree
        )

    def merge(self, ours: str, theirs: str) -> tuple[str, list[str]]:
        """The merged tree, which has conflict markers in it, and the paths that conflict."""
        process = self.git.start("merge-tree", "--write-tree", "--name-only", "-z", ours, theirs)
        printed = self.git.finish(process, allow=1).partition(b"\0\0")[0].rstrip(b"\0")
        tree, *conflicts = map(os.fsdecode, printed.split(b"\0"))
        # A conflict between renamed folders names no file.
        return tree, conflicts or ["."] * process.returncode

    def check_out(self, tree: str, head: str) -> None:
        self.git("update-ref", "--no-deref", "HEAD", head)
        self.git("read-tree", "--reset", "-u", tree)
