"""Where a fingerprint's files come from: a plain folder, or one in a Git repository."""

import os
import sys
from typing import NamedTuple

from fable_runner import places
from fable_runner.proof import racy
from fable_runner.proof.file_version import Versions
from fable_runner.proof.hashing import Hashes, hash_file, hash_with_git
from fable_runner.proof.listing import ASK_THE_DISK, DELETED, SUBMODULE, Listing, Modes, path_of
from fable_runner.proof.scope import NOTES
from fable_runner.system.deadline import Deadline
from fable_runner.system.files import stamp
from fable_runner.system.git import split
from fable_runner.system.shell import find_program
from fable_runner.system.tether import Command, Tether, TetheredGit
from fable_runner.system.walk import CACHES, walk

_NOT_THE_PROJECTS = (*CACHES, ".fable")
_GIT_SETTINGS = {
    "safe.directory": "*",  # Windows runs sandboxed commands as another user, to whom the repository is someone else's
    "core.checkStat": "default",
    "core.trustctime": "true",
}
FILTERED = ":(exclude,attr:!filter)"  # a pathspec for the files that have a filter
_WANTED_CONFIG = r"^(filter\.|core\.filemode$|extensions\.objectformat$)"
# If comparing outlasts the other commands by this much, Git may be reading a large file.
_PATIENCE_SECONDS = 0.03
_PATIENCE_PER_FILE = 3e-6
_NEW_MODE = slice(8, 14)  # in a header of `git diff-files --raw`, which starts ":100644 100755"


class Survey(NamedTuple):
    """What can be told about the files without reading any."""

    staged: Listing
    to_read: Modes  # the index lacks these, or may be wrong about them
    deleted: list[bytes]
    left_out: list[bytes]  # tracked, but no part of the project
    named_like_notes: list[bytes]  # tracked


class _Index(NamedTuple):
    version: list[int]  # its file's stamp; empty in a linked worktree, where it lies elsewhere
    staged: Listing
    unreliable: list[bytes]  # the paths whose entries say nothing of the file
    left_out: list[bytes]
    named_like_notes: list[bytes]


class Folder:
    def __init__(self, root: str, deadline: Deadline, most_files: int | None = None) -> None:
        self.root = root
        self.deadline = deadline
        self.base = os.fsencode(os.path.join(root, ""))
        self.trusts_executable_bit = sys.platform != "win32"
        self.algorithm = "sha1"
        self._most_files = most_files

    def survey(self) -> Survey:
        paths = map(os.fsencode, walk(self.root, self.deadline, self._most_files))
        to_read = dict.fromkeys(paths, ASK_THE_DISK)
        return Survey(staged=[], to_read=to_read, deleted=[], left_out=[], named_like_notes=[])

    def hash_files(self, versions: Versions) -> Hashes:
        return {path: hash_file(self.base + path, self.algorithm, self.deadline) for path in versions}


class TrackedFolder(Folder):
    """A folder in the repository at `top`. Making one reads the repository's settings."""

    def __init__(self, root: str, top: str, tether: Tether) -> None:
        super().__init__(root, tether.deadline)
        below_top = root[len(top) :].replace(os.sep, "/")
        self._prefix = os.fsencode(below_top + "/").lstrip(b"/")
        config = _read_config(root, tether)
        filters_off = _filters_off(config)
        self._index_file = os.path.join(top, ".git", "index")
        self._index: _Index | None = None
        self._has_filters = bool(filters_off)
        self._git = TetheredGit(root, _GIT_SETTINGS | filters_off, tether)
        self.algorithm = config.get("extensions.objectformat", "sha1")
        if config.get("core.filemode") == "false":
            self.trusts_executable_bit = False

    def is_ignored(self) -> bool:
        """Whether the repository ignores the folder itself."""
        return bool(self._git("check-ignore", "--", os.path.join(os.pardir, os.path.basename(self.root)), allow=1))

    def survey(self) -> Survey:
        git = self._git
        # The three commands run side by side.
        skipped = [f"--exclude={name}" for name in _NOT_THE_PROJECTS]
        comparing = git.begin("diff-files", "-z", "--raw", "--relative", "--no-renames", "--ignore-submodules=all")
        searching = git.begin("ls-files", "-z", "--others", "--exclude-standard", *skipped)
        index = self._read_index()

        untracked = [path.rstrip(b"/") for path in split(searching.output())]  # a nested repository ends with "/"
        to_read = dict.fromkeys(untracked + index.unreliable, ASK_THE_DISK)
        deleted = []
        for path, mode in self._differences(comparing, len(index.staged)).items():
            if mode == DELETED:
                deleted.append(path)
            else:
                to_read[path] = mode
        return Survey(index.staged, to_read, deleted, index.left_out, index.named_like_notes)

    def _differences(self, comparing: Command, file_count: int) -> Modes:
        """The new mode of each path that may differ from the index."""
        if not comparing.ends_within(_PATIENCE_SECONDS + file_count * _PATIENCE_PER_FILE):
            entries = self._git(*racy.LIST_ENTRIES)
            index_ns = self._index_written_ns()
            if racy.git_would_read_too_much(self.base, entries, index_ns):
                comparing.kill()
                return racy.differences(self.base, entries, index_ns, self.trusts_executable_bit)
        records = split(comparing.output())
        return {path: header[_NEW_MODE] for header, path in zip(records[::2], records[1::2], strict=True)}

    def _index_written_ns(self) -> int:
        index_file = os.path.join(self.root, self._git.line("rev-parse", "--git-path", "index"))
        written_ns, *_ = stamp(index_file) or [0]
        return written_ns

    def _read_index(self) -> _Index:
        """A check rarely touches the index, so the look after it can mostly use the look before."""
        version = stamp(self._index_file)
        if not (self._index and version and version == self._index.version):
            printed = self._git("ls-files", "-z", "--stage", "-v")
            staged = split(printed)
            unreliable = _not_compared(printed, staged) + self._filtered(printed)
            left_out = _never_counted(printed)
            named_like_notes = [path for note in NOTES for path in _paths_with(printed, note)]
            self._index = _Index(version, staged, unreliable, left_out, named_like_notes)
        return self._index

    def hash_files(self, versions: Versions) -> Hashes:
        return hash_with_git(self._git, self._prefix, versions, self.algorithm)

    def _filtered(self, index: bytes) -> list[bytes]:
        """The paths for which the index has what a filter made of the file."""
        if not self._has_filters or b".gitattributes\0" not in index:
            return []
        return split(self._git("ls-files", "-z", "--", FILTERED))


def open_folder(root: str, tether: Tether) -> Folder:
    top = places.find_git_root(root)
    if top and find_program("git", outside=root):
        return TrackedFolder(root, top, tether)
    return Folder(root, tether.deadline)


def _read_config(root: str, tether: Tether) -> dict[str, str]:
    git = TetheredGit(root, _GIT_SETTINGS, tether)
    config = {}
    for record in split(git("config", "-z", "--get-regexp", _WANTED_CONFIG, allow=1)):
        key, _, value = os.fsdecode(record).partition("\n")
        config[key] = value
    return config


def _filters_off(config: dict[str, str]) -> dict[str, str]:
    """Settings that disable every filter. A filter is a command from the project, and hooks run outside the sandbox."""
    settings: dict[str, str] = {}
    for key in config:
        if key.startswith("filter."):
            name = key.rpartition(".")[0]
            settings |= {f"{name}.clean": "", f"{name}.process": "", f"{name}.required": ""}
    return settings


def _not_compared(index: bytes, staged: Listing) -> list[bytes]:
    """The paths that `diff-files` passes over: submodules, and files marked assume-unchanged or skip-worktree."""
    # Most projects have none, and searching the bytes is much faster than a loop over the entries.
    unmarked = (b"\0" + index).count(b"\0H 1")
    if unmarked == len(staged) and b"H " + SUBMODULE not in index:
        return []
    file_or_link = (b"H 100", b"H 120")
    return [path_of(entry) for entry in staged if not entry.startswith(file_or_link)]


def _never_counted(index: bytes) -> list[bytes]:
    """Each project's `.fable/`, and the caches that `git add --all` tracks in a project with no .gitignore."""
    names = map(str.encode, _NOT_THE_PROJECTS)
    return [path for name in names for path in _paths_with(index, name) if name in path.split(b"/")]


def _paths_with(index: bytes, text: bytes) -> list[bytes]:
    """This too searches the bytes, for speed."""
    paths = []
    found = index.find(text)
    while found >= 0:
        start = index.rfind(b"\0", 0, found) + 1
        end = index.index(b"\0", found)
        paths.append(path_of(index[start:end]))
        found = index.find(text, end)
    return paths
