"""Where a fingerprint's files come from: a plain folder, or one in a Git repository."""

import hashlib
import os
import sys
from typing import NamedTuple

from fable_runner.proof.listing import DELETED, SUBMODULE, Listing, entries_in, path_of
from fable_runner.system.files import stamp
from fable_runner.system.git import Git, split
from fable_runner.system.walk import CACHES, walk

Modes = dict[bytes, bytes]  # the mode that Git gives each path, or ASK_THE_DISK
ASK_THE_DISK = b""

_GIT_SETTINGS = {
    "safe.directory": "*",  # Windows runs sandboxed commands as another user, to whom the repository is someone else's
    "core.checkStat": "default",
    "core.trustctime": "true",
}
_WANTED_CONFIG = r"^(filter\.|core\.filemode$|extensions\.objectformat$)"
_NEW_MODE = slice(8, 14)  # in a header of `git diff-files --raw`, which starts ":100644 100755"
_CHUNK_BYTES = 2**16


class Survey(NamedTuple):
    """What can be told about the files without reading any."""

    staged: Listing
    to_read: Modes  # the index lacks these, or may be wrong about them
    deleted: list[bytes]
    left_out: list[bytes]  # tracked, but no part of the project


class _Index(NamedTuple):
    version: list[int]  # its file's stamp; empty in a linked worktree, where it lies elsewhere
    staged: Listing
    unreliable: list[bytes]  # the paths whose entries say nothing of the file
    left_out: list[bytes]


class Folder:
    def __init__(self, root: str) -> None:
        self.root = root
        self.base = os.fsencode(os.path.join(root, ""))
        self.trusts_executable_bit = sys.platform != "win32"
        self.algorithm = "sha1"

    def survey(self) -> Survey:
        paths = map(os.fsencode, walk(self.root))
        return Survey(staged=[], to_read=dict.fromkeys(paths, ASK_THE_DISK), deleted=[], left_out=[])

    def hash_link(self, path: bytes) -> bytes:
        target = os.readlink(self.base + path)
        return hashlib.new(self.algorithm, _blob_header(len(target)) + target).hexdigest().encode()

    def hash_files(self, paths: list[bytes]) -> list[bytes]:
        hashes = []
        for path in paths:
            with open(self.base + path, "rb", buffering=0) as file:
                size = os.fstat(file.fileno()).st_size
                blob = hashlib.sha1(_blob_header(size))
                while chunk := file.read(_CHUNK_BYTES):
                    blob.update(chunk)
            hashes.append(blob.hexdigest().encode())
        return hashes


class TrackedFolder(Folder):
    """A folder in the repository at `top`. Making one reads the repository's settings."""

    def __init__(self, root: str, top: str) -> None:
        super().__init__(root)
        below_top = root[len(top) :].replace(os.sep, "/")
        self._prefix = os.fsencode(below_top + "/").lstrip(b"/")
        config = _read_config(root)
        filters_off = _filters_off(config)
        self._index_file = os.path.join(top, ".git", "index")
        self._index: _Index | None = None
        self._has_filters = bool(filters_off)
        self._git = Git(root, settings=_GIT_SETTINGS | filters_off)
        self.algorithm = config.get("extensions.objectformat", "sha1")
        if config.get("core.filemode") == "false":
            self.trusts_executable_bit = False

    def survey(self) -> Survey:
        git = self._git
        # The three commands run side by side.
        skipped = [f"--exclude={name}" for name in (*CACHES, ".fable")]
        comparing = git.start("diff-files", "-z", "--raw", "--relative", "--no-renames", "--ignore-submodules=all")
        searching = git.start("ls-files", "-z", "--others", "--exclude-standard", *skipped)
        index = self._read_index()

        untracked = [path.rstrip(b"/") for path in split(git.finish(searching))]  # a nested repository ends with "/"
        to_read = dict.fromkeys(untracked + index.unreliable, ASK_THE_DISK)
        deleted = []
        differences = split(git.finish(comparing))
        new_modes = {path: header[_NEW_MODE] for header, path in zip(differences[::2], differences[1::2], strict=True)}
        for path, mode in new_modes.items():
            if mode == DELETED:
                deleted.append(path)
            else:
                to_read[path] = mode
        return Survey(index.staged, to_read, deleted, index.left_out)

    def _read_index(self) -> _Index:
        """A check rarely touches the index, so the look after it can mostly use the look before."""
        version = stamp(self._index_file)
        if not (self._index and version and version == self._index.version):
            printed = self._git("ls-files", "-z", "--stage", "-v")
            staged = split(printed)
            unreliable = _not_compared(printed, staged) + self._filtered(printed)
            left_out = [path_of(entry) for entry in entries_in(staged, b".fable")] + _tracked_caches(printed)
            self._index = _Index(version, staged, unreliable, left_out)
        return self._index

    def hash_files(self, paths: list[bytes]) -> list[bytes]:
        """Git converts line ends as it would on commit."""
        lines = b"".join(b'"%s%s"\n' % (self._prefix, _escape(path)) for path in paths)
        return self._git("hash-object", "--stdin-paths", data=lines).split()

    def _filtered(self, index: bytes) -> list[bytes]:
        """The paths for which the index has what a filter made of the file."""
        if not self._has_filters or b".gitattributes\0" not in index:
            return []
        return split(self._git("ls-files", "-z", "--", ":(exclude,attr:!filter)"))


def _blob_header(size: int) -> bytes:
    return b"blob %d\0" % size


def _escape(path: bytes) -> bytes:
    return path.replace(b"\\", b"\\\\").replace(b'"', b'\\"').replace(b"\n", b"\\n")


def _read_config(root: str) -> dict[str, str]:
    git = Git(root, settings=_GIT_SETTINGS)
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


def _tracked_caches(index: bytes) -> list[bytes]:
    """`git add --all` tracks caches in a project with no .gitignore. This too searches the bytes, for speed."""
    paths = []
    for name in map(str.encode, CACHES):
        found = index.find(name)
        while found >= 0:
            start = index.rfind(b"\0", 0, found) + 1
            end = index.index(b"\0", found)
            path = path_of(index[start:end])
            if name in path.split(b"/"):
                paths.append(path)
            found = index.find(name, end)
    return paths
