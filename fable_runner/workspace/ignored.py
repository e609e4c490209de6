"""Work that Git ignores. It cannot be merged, and a build folder or a virtual environment would not work elsewhere."""

import os
import shutil
from collections.abc import Iterable, Iterator
from pathlib import Path

from fable_runner.supplies.dependencies import BUILD_MARKERS, kind_of
from fable_runner.system.files import content_digest
from fable_runner.system.walk import CACHES
from fable_runner.text import some_names

_CACHE_TAG = "CACHEDIR.TAG"  # by which a tool says that a folder can be made again, as Cargo does for target/
_MADE_AGAIN = {_CACHE_TAG, *BUILD_MARKERS}


def files_of(top: Path, listed: Iterable[str]) -> set[str]:
    """`listed` may name folders, each with a slash at its end."""
    files: set[str] = set()
    for path in listed:
        files.update(_walk(top, path) if path.endswith("/") else [path])
    return files


def is_a_cache(folder: Path) -> bool:
    """uv tags its environments too, but what is installed in one changes how a check ends."""
    return not folder.is_symlink() and (folder / _CACHE_TAG).is_file() and not kind_of(str(folder))


def all_files(folder: Path) -> list[str]:
    return sorted(_walk(folder, "")) if folder.is_dir() else []


def _walk(top: Path, folder: str) -> Iterator[str]:
    try:
        entries = list(os.scandir(top / folder))
    except FileNotFoundError, NotADirectoryError:
        return
    if any(entry.name in _MADE_AGAIN for entry in entries):
        return
    for entry in entries:
        if entry.name in CACHES:
            continue
        if entry.is_dir(follow_symlinks=False):
            yield from _walk(top, f"{folder}{entry.name}/")
        else:
            yield folder + entry.name


def moved_files(worktree: Path, paths: Iterable[str], deleted: list[Path]) -> set[str]:
    """Those of `paths` that have the content of a file which the card deleted."""
    originals = [path for path in deleted if path.is_file()]
    sizes = {path.stat().st_size for path in originals} - {0}
    if not sizes:
        return set()
    digests = set(map(content_digest, originals))
    alike = (path for path in paths if os.lstat(worktree / path).st_size in sizes)
    return {path for path in alike if content_digest(worktree / path) in digests}


def move(paths: Iterable[str], source: Path, target: Path) -> None:
    """Passes over what is not there, so that it can be called again. Folders that it empties are removed."""
    for path in paths:
        if os.path.lexists(source / path):
            if (target / path).is_dir() and not (target / path).is_symlink():
                shutil.rmtree(target / path)
            (target / path).parent.mkdir(parents=True, exist_ok=True)
            os.replace(source / path, target / path)
            _prune(source, path)


def _prune(top: Path, path: str) -> None:
    for parent in Path(path).parents[:-1]:
        try:
            (top / parent).rmdir()
        except OSError:
            return


def copy(paths: Iterable[str], source: Path, target: Path) -> None:
    for path in paths:
        if (source / path).is_symlink() or (source / path).is_file():
            (target / path).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy2(source / path, target / path, follow_symlinks=False)


def are_alike(one: Path, other: Path) -> bool:
    return content_digest(one) == content_digest(other)


def names(paths: Iterable[str]) -> str:
    return some_names(sorted(paths))
