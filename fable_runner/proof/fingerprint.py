"""A digest of the project's files that depends on their content alone.

It hashes the list that `git ls-files --stage` would print after `git add --all`, without writing to `.git`.
So staging, committing and touching change nothing, and only files that differ from the index are read.
"""

import hashlib
import os
import stat
import sys
import time
from bisect import bisect_left, bisect_right

from fable_runner import places
from fable_runner.system.git import Git, split
from fable_runner.system.memory import Memory
from fable_runner.system.shell import find_program
from fable_runner.system.walk import CACHES, walk

_NOTES = (places.SPEC.encode(), places.PROGRESS.encode())
_GITLINK, _DELETED = b"160000", b"000000"
_SETTLED_NS = 3 * 10**9  # a file written more recently could change again within one tick of its clock
_WORTH_REMEMBERING = 2**22
_BYTES_PER_OPEN = 2**14


def fingerprint(root: str, tracked_only: bool = False) -> str:
    top = places.find_git_root(root)
    listing = _Repository(root, top).listing(tracked_only) if top and find_program("git", outside=root) else []
    if not listing and not tracked_only:  # no Git, or a repository above that ignores this whole folder
        modes = dict.fromkeys((os.fsencode(path) for path in walk(root)), b"")
        listing = _merge([], _Files(root).describe(modes))
    if os.path.islink(ledger := os.path.join(root, places.LEDGER)):  # a tick must not make its own receipt stale
        target = os.path.realpath(ledger).removeprefix(os.path.join(os.path.realpath(root), ""))
        listing = _merge(listing, {os.fsencode(target.replace(os.sep, "/")): None})
    return hashlib.sha256(b"\0".join(listing)).hexdigest()


def _path_of(entry: bytes) -> bytes:
    return entry.partition(b"\t")[2]


def _caches(staged: bytes) -> list[bytes]:
    """`git add --all` tracks them in a project with no .gitignore."""
    found = []
    for name in map(str.encode, CACHES):
        at = staged.find(name)
        while at >= 0:
            end = staged.index(b"\0", at)
            entry = staged[staged.rfind(b"\0", 0, at) + 1 : end]
            if name in _path_of(entry).split(b"/"):
                found.append(entry)
            at = staged.find(name, end)
    return found


def _merge(listing: list[bytes], changes: dict[bytes, bytes | None]) -> list[bytes]:
    merged: list[bytes] = []
    reached = 0
    for path, content in sorted((changes | dict.fromkeys(_NOTES)).items()):
        start = bisect_left(listing, path, reached, key=_path_of)
        merged += listing[reached:start]
        reached = bisect_right(listing, path, start, key=_path_of)
        if content:
            merged.append(b"H %s 0\t%s" % (content, path))
    return merged + listing[reached:]


class _Files:
    """Describes files as "mode hash", reading each version of a file once."""

    def __init__(self, root: str) -> None:
        self.root = root
        self.base = os.fsencode(os.path.join(root, ""))
        self.trust_executable_bit = sys.platform != "win32"
        self.algorithm = "sha1"

    def describe(self, modes: dict[bytes, bytes]) -> dict[bytes, bytes | None]:
        """`modes` has the mode that Git gives each path, where it gives one."""
        memory = Memory(self.root)
        known = memory.load("hashes") if modes else {}
        described: dict[bytes, bytes | None] = dict.fromkeys(modes)
        files: dict[bytes, tuple[int, int, int, int]] = {}
        for path, mode in modes.items():
            try:
                found = os.lstat(self.base + path)
            except (FileNotFoundError, NotADirectoryError, PermissionError):
                continue
            if stat.S_ISREG(found.st_mode):
                executable = self.trust_executable_bit and found.st_mode & stat.S_IXUSR
                described[path] = mode or (b"100755" if executable else b"100644")
                files[path] = (found.st_size, found.st_mtime_ns, found.st_ctime_ns, found.st_ino)
            elif stat.S_ISLNK(found.st_mode):
                target = os.readlink(self.base + path)
                described[path] = b"120000 " + self.hash_link(target)
            elif places.find_git_root(inner := os.path.normpath(os.fsdecode(self.base + path))) == inner:
                described[path] = _GITLINK + b" " + fingerprint(inner).encode()
        hashes = {
            path: known[path][1] for path, version in files.items() if path in known and known[path][0] == version
        }
        unread = [path for path in files if path not in hashes]
        readable = [path for path in unread if os.access(self.base + path, os.R_OK)]
        hashes |= zip(readable, self.hash_files(readable) if readable else [], strict=True)
        if sum(files[path][0] + _BYTES_PER_OPEN for path in readable) > _WORTH_REMEMBERING:
            settled = time.time_ns() - _SETTLED_NS
            memory.save("hashes", {p: (files[p], h) for p, h in hashes.items() if max(files[p][1:3]) < settled})
        return described | {path: b"%s %s" % (described[path], hashes.get(path, b"unreadable")) for path in files}

    def hash_link(self, target: bytes) -> bytes:
        return hashlib.new(self.algorithm, b"blob %d\0%s" % (len(target), target)).hexdigest().encode()

    def hash_files(self, paths: list[bytes]) -> list[bytes]:
        hashes = []
        for path in paths:
            with open(self.base + path, "rb", buffering=0) as file:
                digest = hashlib.sha1(b"blob %d\0" % os.fstat(file.fileno()).st_size)
                while chunk := file.read(2**16):
                    digest.update(chunk)
            hashes.append(digest.hexdigest().encode())
        return hashes


class _Repository(_Files):
    def __init__(self, root: str, top: str) -> None:
        super().__init__(root)
        self.prefix = os.fsencode(root[len(top) :].replace(os.sep, "/") + "/").lstrip(b"/")
        # Windows runs sandboxed commands as another user, to whom the repository is someone else's.
        settings = {"safe.directory": "*", "core.checkStat": "default", "core.trustctime": "true"}
        wanted = r"^(filter\.|core\.filemode$|extensions\.objectformat$)"
        found = split(Git(root, settings=settings)("config", "-z", "--get-regexp", wanted, allow=1))
        config = dict(os.fsdecode(entry).partition("\n")[::2] for entry in found)
        # A filter is a command from the project, and hooks run outside the sandbox.
        filters = {key.rpartition(".")[0] for key in config if key.startswith("filter.")}
        settings |= {f"{name}.{part}": "" for name in filters for part in ("clean", "process", "required")}
        self.git, self.has_filters = Git(root, settings=settings), bool(filters)
        self.trust_executable_bit &= config.get("core.filemode") != "false"
        self.algorithm = config.get("extensions.objectformat", "sha1")

    def listing(self, tracked_only: bool) -> list[bytes]:
        git = self.git
        skipped = [f"--exclude={name}" for name in (["*"] if tracked_only else [*CACHES, ".fable"])]
        comparing = git.start("diff-files", "-z", "--raw", "--relative", "--no-renames", "--ignore-submodules=all")
        searching = git.start("ls-files", "-z", "--others", "--exclude-standard", *skipped)
        staged = git("ls-files", "-z", "--stage", "-v")
        listing = split(staged)
        modes = dict.fromkeys((path.rstrip(b"/") for path in split(git.finish(searching))), b"")
        # Git does not look at submodules here, nor at files marked assume-unchanged or skip-worktree.
        if (b"\0" + staged).count(b"\0H 1") != len(listing) or b"H " + _GITLINK in staged:
            modes |= {_path_of(e): b"" for e in listing if not e.startswith((b"H 100", b"H 120"))}
        if self.has_filters and b".gitattributes\0" in staged:  # the index has what the filter made of these
            modes |= dict.fromkeys(split(git("ls-files", "-z", "--", ":(exclude,attr:!filter)")), b"")
        differences = split(git.finish(comparing))
        new_modes = {path: header[8:14] for header, path in zip(differences[::2], differences[1::2], strict=True)}
        modes |= {path: mode for path, mode in new_modes.items() if mode != _DELETED}
        ours = listing[bisect_left(listing, b".fable/", key=_path_of) : bisect_left(listing, b".fable0", key=_path_of)]
        left_out = dict.fromkeys(map(_path_of, ours + _caches(staged)))
        return _merge(listing, dict.fromkeys(new_modes) | self.describe(modes) | left_out)

    def hash_files(self, paths: list[bytes]) -> list[bytes]:
        """Git converts line ends as it would on commit."""
        escaped = (path.replace(b"\\", b"\\\\").replace(b'"', b'\\"').replace(b"\n", b"\\n") for path in paths)
        lines = b"".join(b'"%s%s"\n' % (self.prefix, path) for path in escaped)
        return self.git("hash-object", "--stdin-paths", data=lines).split()
