"""Snapshots and merges as Git objects. No branch, index or stash of the person's is involved."""

import os
import re

from fable_runner.core.walk import CACHES
from fable_runner.system.git import Git, join, split

SETUP_FILES = ".setup"  # the ending of a list beside a worktree
SKIP_CACHES = [f"--exclude={name}" for name in CACHES]
_SETTINGS = {
    "checkout.workers": "0",
    "core.splitIndex": "false",
    "core.untrackedCache": "false",
    "submodule.recurse": "false",
}
_IDENTITY = {f"GIT_{who}_{what}": "fable-mode" for who in ("AUTHOR", "COMMITTER") for what in ("NAME", "EMAIL")}


class Trees:
    """`index` is one of our own, or None in a worktree that is ours."""

    def __init__(self, folder: str, env: dict[str, str], index: str | None = None) -> None:
        self.folder, self.index = folder, index
        self.git = Git(folder, env | _IDENTITY, _SETTINGS)
        self.nested_repositories: list[str] = []

    def leave_out(self, paths: list[bytes]) -> None:
        """Keeps untracked paths out of every later snapshot of this worktree."""
        with open(self.folder + SETUP_FILES, "wb") as file:
            file.writelines(b"/" + re.sub(rb"([][*?\\ ])", rb"\\\1", path) + b"\n" for path in paths)

    def snapshot(self) -> str:
        """The tree of every file that is not ignored, as it is now."""
        self.git("add", "--update", index=self.index)
        skipped = ["--exclude-standard", *SKIP_CACHES, "--exclude=.fable"]
        if self.index is None and os.path.exists(self.folder + SETUP_FILES):
            skipped.append(f"--exclude-from={self.folder}{SETUP_FILES}")
        new = split(self.git("ls-files", "-z", "--others", *skipped, index=self.index))
        self.nested_repositories = [os.fsdecode(path) for path in new if path.endswith(b"/")]
        if files := [path for path in new if not path.endswith(b"/")]:
            self.git(
                "update-index", "--add", "--remove", "--replace", "-z", "--stdin", data=join(files), index=self.index
            )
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
