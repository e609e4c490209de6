"""Snapshots and merges as Git objects."""

import os
import tempfile
from collections.abc import Callable, Iterable, Iterator, Mapping
from itertools import pairwise
from typing import NamedTuple

from fable_runner.system.git import Git, join, split
from fable_runner.system.walk import CACHES

SKIP_CACHES = [f"--exclude={name}" for name in CACHES]
GITLINK = b"160000"
_SETTINGS = {
    "checkout.workers": "0",
    "core.ignoreStat": "false",
    "core.splitIndex": "false",
    "core.untrackedCache": "false",
    "submodule.recurse": "false",
}
_IDENTITY = {f"GIT_{who}_{what}": "fable-mode" for who in ("AUTHOR", "COMMITTER") for what in ("NAME", "EMAIL")}


class Change(NamedTuple):
    path: str
    old: bytes | None  # "mode hash"
    new: bytes | None


class Unsaved(NamedTuple):
    """How the files differ from the last snapshot. Ignored files are not in it."""

    changed: list[str]
    deleted: list[str]
    new: list[str]
    new_repositories: list[str]


def differences(git: Git, before: str, after: str) -> list[Change]:
    records = split(git("diff-tree", "-r", "-z", "--no-renames", "--ignore-submodules=all", before, after))
    changes = []
    for header, path in zip(records[::2], records[1::2], strict=True):
        old_mode, new_mode, old_hash, new_hash, status = header[1:].split()
        old = None if status == b"A" else old_mode + b" " + old_hash
        new = None if status == b"D" else new_mode + b" " + new_hash
        changes.append(Change(os.fsdecode(path), old, new))
    return changes


def index_entries(contents: Mapping[str, bytes | None]) -> bytes:
    """For `update-index --index-info`."""
    return join(content + b"\t" + os.fsencode(path) for path, content in contents.items() if content)


def contents_of(git: Git, tree: str) -> dict[str, str]:
    """Each path's "mode hash"."""
    records = (os.fsdecode(record).split("\t", 1) for record in split(git("ls-tree", "-rz", "--full-tree", tree)))
    return {path: " ".join(header.split()[::2]) for header, path in records}


def tree_with(git: Git, tree: str, contents: Mapping[str, bytes | None]) -> str:
    """`tree` is a full hash. A path with no content is taken out."""
    with tempfile.TemporaryDirectory() as scratch:
        index = os.path.join(scratch, "index")
        git("read-tree", tree, index=index)
        removals = dict.fromkeys(contents, b"0 " + b"0" * len(tree))  # first, since a file may replace a folder
        git("update-index", "-z", "--index-info", data=index_entries(removals) + index_entries(contents), index=index)
        return git.line("write-tree", index=index)


def _names(output: bytes) -> list[str]:
    return list(map(os.fsdecode, split(output)))


class Trees:
    """`index` is one of our own, or None in a worktree that is ours."""

    def __init__(self, folder: str, env: dict[str, str], index: str | None = None) -> None:
        self.folder = folder
        self.git = Git(folder, env | _IDENTITY | ({"GIT_INDEX_FILE": index} if index else {}), _SETTINGS)
        self._owns_index = index is not None
        self._last_tree: str | None = None
        self.nested_repositories: list[str] = []

    def entries(self) -> Iterator[tuple[str, bytes, str]]:
        """Each one's flag, as `ls-files -v` gives it, its "mode hash" and its path."""
        for entry in split(self.git("ls-files", "-z", "--stage", "-v")):
            header, _, path = entry.partition(b"\t")
            yield chr(header[0]), header[2:-2], os.fsdecode(path)

    def submodules(self) -> list[str]:
        entries = self.git("ls-files", "-z", "--stage")
        if GITLINK + b" " not in entries:  # most projects have none, and this is much faster than the loop
            return []
        return [os.fsdecode(entry.partition(b"\t")[2]) for entry in split(entries) if entry.startswith(GITLINK)]

    def sizes(self, contents: Iterable[bytes]) -> list[int | None]:
        """None for an object that is missing."""
        hashes = b"".join(content.partition(b" ")[2] + b"\n" for content in contents)
        lines = self.git("cat-file", "--buffer", "--batch-check=%(objectsize)", data=hashes).splitlines()
        return [int(line) if line.isdigit() else None for line in lines]

    def forget(self, paths: list[str]) -> None:
        self._update(paths, "--force-remove")

    def mark_unread(self, contents: Mapping[str, bytes | None]) -> None:
        """Entering a file anew clears its times and flags, so the next snapshot reads it."""
        if contents:
            self.git("update-index", "-z", "--index-info", data=index_entries(contents))

    def _update(self, paths: list[str], *flags: str) -> None:
        if paths:
            self._last_tree = None
            self.git("update-index", *flags, "-z", "--stdin", data=join(map(os.fsencode, paths)))

    def unsaved(self) -> Unsaved:
        searching = self.git.start("ls-files", "-z", "--others", "--exclude-standard", *SKIP_CACHES, "--exclude=.fable")
        records = _names(self.git("diff-files", "-z", "--name-status", "--ignore-submodules=all"))
        statuses = dict(zip(records[1::2], records[::2], strict=True))
        untracked = _names(self.git.finish(searching))
        return Unsaved(
            changed=[path for path, status in statuses.items() if status != "D"],
            deleted=[path for path, status in statuses.items() if status == "D"],
            new=[path for path in untracked if not path.endswith("/")],
            new_repositories=[path for path in untracked if path.endswith("/")],
        )

    def ignored(self) -> list[str]:
        """A folder that is ignored as a whole comes as one path, ending in a slash."""
        listed = sorted(
            _names(self.git("ls-files", "-z", "--others", "--ignored", "--exclude-standard", "--directory"))
        )
        # A folder that merely has nothing but ignored files in it is listed too, just before them.
        own = (path for path, after in pairwise([*listed, ""]) if not (path.endswith("/") and after.startswith(path)))
        return [path for path in own if {*CACHES, ".fable"}.isdisjoint(path.split("/"))]

    def untracked_in(self, folders: list[str]) -> list[str]:
        """Whether they are ignored or not."""
        return _names(self.git("--literal-pathspecs", "ls-files", "-z", "--others", "--", *folders))

    def restore(self, paths: list[str]) -> None:
        if paths:
            self.git("checkout-index", "--force", "-u", "-z", "--stdin", data=join(map(os.fsencode, paths)))

    def snapshot(self, choose: Callable[[list[str]], list[str]]) -> str:
        """The tree of every file that is not ignored. A path that `choose` drops stays as in the last one."""
        unsaved = self.unsaved()
        self.nested_repositories = choose(unsaved.new_repositories)
        self.forget(choose(unsaved.deleted))
        self._update(choose(unsaved.changed + unsaved.new), "--add", "--remove", "--replace")
        if not (self._last_tree and self._owns_index):
            self._last_tree = self.git.line("write-tree")
        return self._last_tree

    def commit(self, tree: str, parent: str | None) -> str:
        parents = ["-p", parent] if parent else []
        return self.git.line("commit-tree", "--no-gpg-sign", "-m", "fable-mode snapshot", *parents, tree)

    def merge(self, ours: str, theirs: str) -> tuple[str, list[str]]:
        """The merged tree, which has conflict markers in it, and the paths that conflict."""
        process = self.git.start("merge-tree", "--write-tree", "--name-only", "-z", ours, theirs)
        printed = self.git.finish(process, allow=1).partition(b"\0\0")[0].rstrip(b"\0")
        tree, *conflicts = map(os.fsdecode, printed.split(b"\0"))
        if process.returncode and not conflicts:  # a conflict between renamed folders names no file
            return tree, ["."]
        return tree, conflicts

    def check_out(self, tree: str, head: str) -> None:
        self.git("update-ref", "--no-deref", "HEAD", head)
        self.write_files(tree)

    def write_files(self, tree: str) -> None:
        self.git("read-tree", "--reset", "-u", tree)
