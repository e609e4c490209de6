"""A private Git repository. Snapshots and worktrees belong to it, so nothing is written to the person's `.git`.

It borrows their objects, so only what they have not committed takes room. It converts nothing: a file goes in and
comes out byte for byte.
"""

import os
import shutil
import threading
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from fable_runner.supplies.dependencies import installed_among
from fable_runner.supplies.listed import is_covered
from fable_runner.system.files import remove_tree, write_atomic
from fable_runner.system.git import Git, GitError, exact_pattern, split
from fable_runner.system.trees import GITLINK
from fable_runner.workspace.folders import git_dir_of
from fable_runner.workspace.repository import Repository

# These outrank every .gitattributes file.
_ATTRIBUTES = b"* -text -filter -ident !eol !working-tree-encoding !merge !conflict-marker-size\n"
# The person's settings come first, for what they say of the file system and of ignored files.
_CONFIG = """\
[include]
path = {theirs}
[core]
repositoryFormatVersion = 1
bare = true
autocrlf = false
looseCompression = 1
sparseCheckout = false
splitIndex = false
sharedRepository = false
[index]
sparse = false
[merge]
default = text
renormalize = false
"""


class Store:
    """It is made when it is first needed."""

    def __init__(self, git_dir: Path, repository: Repository, env: dict[str, str], run_id: str = "") -> None:
        self.git_dir = git_dir
        self.run_id = run_id  # of the run that it belongs to, if any
        self.top = repository.top
        self.env = env
        self._repository = repository
        self._opening = threading.Lock()
        self._is_open = False
        self._has_refs = False

    def env_for(self, top: str) -> dict[str, str]:
        """Makes Git treat one of the person's worktrees as the store's."""
        self.open()
        return self.env | {"GIT_DIR": str(self.git_dir), "GIT_WORK_TREE": top}

    def git(self) -> Git:
        self.open()
        return Git(self.top, self.env | {"GIT_DIR": str(self.git_dir)})

    def open(self) -> None:
        """Each runner writes these files anew, since the project may have moved."""
        with self._opening:
            if self._is_open:
                return
            theirs = self._repository.common_dir
            self.git_dir.parent.mkdir(0o700, parents=True, exist_ok=True)
            for folder in ("objects/info", "objects/pack", "refs", "info"):
                (self.git_dir / folder).mkdir(parents=True, exist_ok=True)
            self._write("objects/info/alternates", os.fsencode(theirs / "objects") + b"\n")
            self._write("info/attributes", _ATTRIBUTES)
            self._write("config", os.fsencode(self._config(theirs)))
            self._write("HEAD", b"ref: refs/heads/fable-mode\n")
            self._write("info/exclude", self._excludes(theirs))
            with suppress(FileNotFoundError):
                self._write("shallow", (theirs / "shallow").read_bytes())
            self._is_open = True

    def _config(self, theirs: Path) -> str:
        config = _CONFIG.format(theirs=_quoted((theirs / "config").as_posix()))
        # It may come from an `includeIf "gitdir:…"`, which the store does not match.
        if excludes := Git(self.top).line("config", "--path", "core.excludesFile", allow=1):
            config += f"[core]\nexcludesFile = {_quoted(excludes)}\n"
        if algorithm := Git(self.top).line("config", "--local", "extensions.objectFormat", allow=1):
            config += f"[extensions]\nobjectFormat = {algorithm}\n"
        return config

    def _excludes(self, theirs: Path) -> bytes:
        """Installed dependencies are not source, even where the person forgot to ignore them, or a card stops that."""
        own = theirs / "info/exclude"
        whole = set(self._untracked("--directory"))  # ignored or not; a folder here has no tracked file
        unignored = self._untracked("--exclude-standard")
        ignored = self._untracked("--exclude-standard", "--ignored", "--directory")
        folders = installed_among(self.top, unignored + ignored)
        patterns = [exact_pattern(folder) for folder in folders if is_covered(folder, whole)]
        return b"\n".join([own.read_bytes() if own.is_file() else b"", *map(os.fsencode, patterns), b""])

    def _untracked(self, *options: str) -> list[str]:
        return list(map(os.fsdecode, split(Git(self.top)("ls-files", "-z", "--others", *options))))

    def _write(self, name: str, data: bytes) -> None:
        write_atomic(str(self.git_dir / name), data, durable=False)

    def copy_refs(self) -> None:
        """A worker may look at a branch, and a build may take its version from a tag."""
        if self._has_refs:
            return
        self.open()
        listing = ("for-each-ref", "--format=%(objectname) %(refname)", "refs/heads", "refs/tags", "refs/remotes")
        self._write("packed-refs", Git(self.top)(*listing))
        self._has_refs = True

    def copy_staged(self, top: str, is_left_out: Callable[[str], bool]) -> None:
        """What is only staged cannot be borrowed, since `git gc` drops it once something else is staged."""
        theirs = Git(top)
        tree = theirs.head() or theirs.line("hash-object", "-t", "tree", "--stdin")
        records = split(theirs("diff-index", "-z", "--cached", "--no-renames", "--diff-filter=AMT", tree))
        staged = zip((header.split() for header in records[::2]), map(os.fsdecode, records[1::2]), strict=True)
        blobs = [fields[3] + b"\n" for fields, path in staged if fields[1] != GITLINK and not is_left_out(path)]
        if blobs:
            self.git()(
                "pack-objects", "-q", "--window=0", str(self.git_dir / "objects/pack/pack"), data=b"".join(blobs)
            )

    def fetch(self, trees: list[str], from_run: str) -> bool:
        """Copies trees from an earlier run's store, if that is still there. Says whether this one has them now."""
        git = self.git()
        wanted = "".join(f"{tree}\n" for tree in trees).encode()
        with suppress(GitError):
            other = Git(self.top, self.env | {"GIT_DIR": str(git_dir_of(from_run))})
            git("unpack-objects", "-q", data=other("pack-objects", "-q", "--revs", "--local", "--stdout", data=wanted))
        return b"missing" not in git("cat-file", "--batch-check", data=wanted)

    def adopt(self, worktree: Path) -> None:
        """Makes a worktree the store's. Those of version 1 were registered in the person's repository."""
        self.open()
        old = self._repository.common_dir / "worktrees" / worktree.name
        if not old.is_dir():
            return
        new = self.git_dir / "worktrees" / worktree.name
        if record_of(worktree) != new:
            shutil.copytree(old, new, dirs_exist_ok=True, ignore=shutil.ignore_patterns("config.worktree", "info"))
            write_atomic(str(worktree / ".git"), b"gitdir: %s\n" % os.fsencode(new.as_posix()))
        remove_tree(str(old))


def _quoted(value: str) -> str:
    escaped = value.replace("\\", "\\\\").replace('"', '\\"').replace("\n", "\\n")
    return f'"{escaped}"'


def record_of(worktree: Path) -> Path:
    """The folder in which Git keeps a linked worktree's index."""
    return worktree / os.fsdecode((worktree / ".git").read_bytes().removeprefix(b"gitdir:").strip())
