"""The project's files at the edges of a session's turns. They are kept under CODEX_HOME, never in `.git`."""

import hashlib
import os
import re
from collections.abc import Callable, Collection, Iterable, Sequence
from contextlib import suppress
from typing import NamedTuple

from fable_runner import places
from fable_runner.codex.path_rules import DENY, READ, judge, slashed, with_real_paths
from fable_runner.proof.file_version import size_of
from fable_runner.proof.listing import Listing, content_at, content_of, links_in, path_of
from fable_runner.proof.look import Look
from fable_runner.system.deadline import Deadline
from fable_runner.system.files import read_bytes, remove, write_atomic
from fable_runner.system.git import join, split
from fable_runner.system.memory import Memory
from fable_runner.system.tether import Tether, TetheredGit

MOST_SAVED_BYTES = 2**26  # in one folder of contents
MOST_SAVED_FILES = 2000
GIT_SETTINGS = {"safe.directory": "*"}  # Windows runs sandboxed commands as another user
_GIT_SECONDS = 5
_PLAIN = re.compile(r"(?:100644|100755|120000) ([0-9a-f]{40}|[0-9a-f]{64})")


class Snapshot(NamedTuple):
    fingerprint: str  # names its listing
    at: float
    head: str = ""  # empty before the first commit
    saved: Sequence[str] = ()  # the hashes of the contents that Git lacked
    denied: Sequence[str] = ()  # the session's deny rules
    done: Sequence[str] = ()  # the titles of the cards that were ticked


class Shelf:
    """One project's listings, and the contents that its repository lacks."""

    def __init__(self, root: str) -> None:
        memory = Memory(root)
        self._parent = memory.folder
        self._listings = memory.path("listings")
        self.contents = memory.path("contents")

    def put(self, look: Look, fingerprint: str) -> None:
        for folder in (self._parent, self._listings):
            os.makedirs(folder, 0o700, exist_ok=True)
        path = os.path.join(self._listings, fingerprint)
        if os.path.exists(path):
            os.utime(path)  # so that it does not expire
        else:
            write_atomic(path, join(look.listing), 0o600, durable=False)

    def listing(self, snapshot: Snapshot) -> Listing | None:
        try:
            return split(read_bytes(os.path.join(self._listings, snapshot.fingerprint)))
        except OSError:
            return None

    def save_contents(self, top: str, look: Look, denied: Sequence[str] | None) -> tuple[str, list[str]]:
        """Gives HEAD, and the hashes that Git lacks. Where the deny rules are not known, nothing is saved."""
        smallest_first = sorted(look.versions, key=lambda path: size_of(look.versions[path]))
        paths = [*smallest_first[:MOST_SAVED_FILES], *links_in(look.listing)]
        hashes = {os.fsdecode(path): hash_in(content_at(look.listing, path).decode()) for path in paths}
        head, lacking = _ask_git(top, set(filter(None, hashes.values())))
        wanted = {path: name for path, name in hashes.items() if name in lacking}
        if denied is not None:
            is_denied = denial(top, denied)
            forbidden = {name for path, name in wanted.items() if is_denied(path)}
            wanted = {path: name for path, name in wanted.items() if name not in forbidden}
            for name in forbidden:  # a session with other rules may have saved it
                remove(os.path.join(self.contents, name))
            save_files(top, wanted, self.contents)
        return head, list(wanted.values())

    def keep_only(self, snapshots: Collection[Snapshot], hashes: Iterable[str]) -> None:
        keep_only(self._listings, {snapshot.fingerprint for snapshot in snapshots})
        keep_only(self.contents, {*hashes, *(name for snapshot in snapshots for name in snapshot.saved)})


def top_of(root: str, look: Look) -> str | None:
    """The Git root, if the look's paths start there."""
    top = places.find_git_root(root)
    return top if look.project or top == root else None


def hash_in(content: str) -> str:
    """Empty for what is not plain Git content, such as a large file's stamp."""
    plain = _PLAIN.fullmatch(content)
    return plain[1] if plain else ""


def changes(old: Listing, new: Listing) -> dict[str, tuple[str, str]]:
    """The old and the new content of each path that differs."""
    if old == new:
        return {}
    old_entries, new_entries = set(old), set(new)
    was = {path_of(entry): content_of(entry).decode() for entry in old_entries - new_entries}
    now = {path_of(entry): content_of(entry).decode() for entry in new_entries - old_entries}
    return {os.fsdecode(path): (was.get(path, ""), now.get(path, "")) for path in sorted({*was, *now})}


def written_at(file: str) -> float:
    """For a file that is gone, its folder tells."""
    while not os.path.lexists(file):
        file = os.path.dirname(file)
    status = os.lstat(file)
    return max(status.st_mtime, status.st_ctime)


def denial(top: str, denied: Sequence[str]) -> Callable[[str], bool]:
    """Tells whether a path from the Git root is denied, under its own name or through a link."""
    if not denied:
        return lambda _path: False
    access = judge(with_real_paths(dict.fromkeys(map(slashed, denied), DENY)) | {":root": READ})

    def is_denied(path: str) -> bool:
        full = os.path.join(top, path)
        return DENY in (access(slashed(full)), access(slashed(os.path.realpath(full))))

    return is_denied


def save_files(top: str, hashes: dict[str, str], folder: str) -> None:
    """Copies each path into `folder` under its hash, while there is room."""
    if not hashes:
        return
    os.makedirs(folder, 0o700, exist_ok=True)
    sizes = {entry.name: entry.stat().st_size for entry in os.scandir(folder)}
    room = MOST_SAVED_BYTES - sum(sizes.values())
    for path, name in hashes.items():
        data = None if name in sizes else _read(os.path.join(top, path), name, room)
        if data is not None:
            write_atomic(os.path.join(folder, name), data, 0o600, durable=False)
            sizes[name] = len(data)
            room -= len(data)


def keep_only(folder: str, names: Collection[str]) -> None:
    with suppress(FileNotFoundError):
        for name in os.listdir(folder):
            if name not in names:
                remove(os.path.join(folder, name))


def _read(file: str, name: str, most_bytes: int) -> bytes | None:
    """The content that has this hash, unless the file has changed since the look."""
    try:
        if os.path.islink(file):
            data = os.fsencode(os.readlink(file))
        elif os.path.isfile(file) and os.path.getsize(file) <= most_bytes:
            data = read_bytes(file)
        else:
            return None
    except OSError:
        return None
    algorithm = "sha1" if len(name) == 40 else "sha256"
    for form in (data, data.replace(b"\r\n", b"\n")):  # Git may convert line ends before it hashes
        if hashlib.new(algorithm, b"blob %d\0%s" % (len(form), form)).hexdigest() == name:
            return form
    return None


def _ask_git(top: str, hashes: Collection[str]) -> tuple[str, set[str]]:
    """HEAD, and the hashes that the repository lacks, from one process."""
    asked = "".join(f"{name}\n" for name in ("HEAD", *hashes))
    with Tether(Deadline(_GIT_SECONDS, "Git did not answer")) as tether:
        printed = TetheredGit(top, GIT_SETTINGS, tether)("cat-file", "--batch-check=%(objectname)", data=asked.encode())
    head, *answers = printed.decode().split("\n")
    lacking = {answer.removesuffix(" missing") for answer in answers if answer.endswith(" missing")}
    return "" if head.endswith(" missing") else head, lacking
