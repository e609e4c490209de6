"""Writes the difference between two trees into the person's files, over nothing that they changed.

Each file is replaced whole, and a file that is already right is skipped, so it is safe to run again after a crash.
"""

import filecmp
import os
import shutil
import stat
import tempfile
from contextlib import suppress
from pathlib import Path, PurePosixPath

from fable_runner.system.files import remove, remove_tree, replace, stamp
from fable_runner.system.git import Git, join, split
from fable_runner.system.trees import Change, differences, index_entries
from fable_runner.system.walk import CACHES


class InTheWay(Exception):
    """A path holds something that is in neither tree."""


def apply(git: Git, before: str, after: str) -> None:
    root = Path(git.folder)
    changes = differences(git, before, after)
    stamps = {change.path: stamp(str(root / change.path)) for change in changes}
    with tempfile.TemporaryDirectory() as scratch:
        current = _current(git, changes, os.path.join(scratch, "current"))
        deletions = {change.path for change in changes if not change.new and change.path in current}
        folded = {path.lower() for path in deletions}  # where case is ignored, `a` is still there as `A`
        writes = [c for c in changes if c.new and (current.get(c.path) != c.new or c.path.lower() in folded)]
        for change in changes:
            if current.get(change.path) not in (change.old, change.new):
                raise InTheWay(change.path)
        for change in writes:
            if _is_blocked(root, change.path, deletions):
                raise InTheWay(change.path)
        staged = Path(scratch, "new")
        _stage(git, {change.path: change.new for change in writes}, staged)
        if touched := next((path for path, then in stamps.items() if stamp(str(root / path)) != then), None):
            raise InTheWay(touched)
        # Deletions come last, unless they make room, so that a renamed file is never in neither place.
        written = {change.path.lower() for change in writes}
        needed = written.union(*map(_parents, written))
        early = {path for path in deletions if path.lower() in needed or written.intersection(_parents(path.lower()))}
        for path in early:
            _delete(root, path)
        for change in writes:
            _write(staged / change.path, root / change.path)
        for path in deletions - early:
            _delete(root, path)


def can_add(source: Path, root: Path, path: str) -> bool:
    """Whether the project lacks the file and has room for it, or has the very same one."""
    if os.path.lexists(root / path):
        both = (source / path, root / path)
        return all(each.is_file() for each in both) and filecmp.cmp(*both, shallow=False)
    return _is_file(source, path) and not _is_blocked(root, path, set())


def add_if_absent(source: Path, root: Path, path: str) -> bool:
    """Says whether the file is there afterwards."""
    if not can_add(source, root, path):
        return False
    if not os.path.lexists(root / path):
        _write(source / path, root / path)
    return True


def _stage(git: Git, contents: dict[str, bytes | None], folder: Path) -> None:
    if entries := index_entries(contents):
        git("update-index", "-z", "--index-info", data=entries, index=f"{folder}.index")
        git("checkout-index", "--all", f"--prefix={folder.as_posix()}/", index=f"{folder}.index")


def _current(git: Git, changes: list[Change], index: str) -> dict[str, bytes]:
    """What each changed path holds now, whether or not it is ignored."""
    root = Path(git.folder)
    present = [change for change in changes if _is_file(root, change.path)]
    if not present:
        return {}
    # Git takes the mode from the old entry where the file system has none.
    git(
        "update-index", "-z", "--index-info", data=index_entries({c.path: c.old or c.new for c in present}), index=index
    )
    paths = join(os.fsencode(change.path) for change in present)
    git("update-index", "--add", "--info-only", "-z", "--stdin", data=paths, index=index)  # it may be private
    entries = (entry.partition(b"\t") for entry in split(git("ls-files", "-z", "--stage", index=index)))
    return {os.fsdecode(path): content.removesuffix(b" 0") for content, _, path in entries}


def _parents(path: str) -> list[str]:
    return [str(parent) for parent in PurePosixPath(path).parents[:-1]]


def _is_file(root: Path, path: str) -> bool:
    here = (root / path).is_symlink() or (root / path).is_file()
    return here and not any((root / parent).is_symlink() for parent in _parents(path))


def _is_blocked(root: Path, path: str, deletions: set[str]) -> bool:
    """Whether a file is where a folder must go, or a folder with files of its own is where the file must."""
    if parent := next((parent for parent in _parents(path) if _is_file(root, parent)), None):
        return parent not in deletions
    inside = [] if _is_file(root, path) else [each.relative_to(root) for each in (root / path).rglob("*")]
    files = (each for each in inside if _is_file(root, each.as_posix()) and set(CACHES).isdisjoint(each.parts))
    return any(each.as_posix() not in deletions for each in files)


def _delete(root: Path, path: str) -> None:
    remove(str(root / path))
    with suppress(OSError):  # up to the first folder that is not empty
        for parent in _parents(path):
            if not (root / parent).samefile(os.curdir):
                (root / parent).rmdir()


def _write(source: Path, target: Path) -> None:
    target.parent.mkdir(parents=True, exist_ok=True)
    temporary = target.with_name(".fable-landing.tmp")  # one name, so that a second try replaces a crash's leftover
    remove(str(temporary))
    shutil.copy(source, temporary, follow_symlinks=False)
    if target.is_dir() and not target.is_symlink():
        remove_tree(str(target))
    elif target.is_file() and not target.is_symlink() and not source.is_symlink():
        kept = stat.S_IMODE(target.stat().st_mode) & ~0o111  # a private file stays private
        temporary.chmod(kept | ((kept & 0o444) >> 2 if source.stat().st_mode & stat.S_IXUSR else 0))
    replace(str(temporary), str(target))
