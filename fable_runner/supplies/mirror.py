"""Makes files and folders of a copy equal to the original's, and touches only those that differ.

We write with the person's rights where a model has written, so no link in the copy is ever followed.
"""

import os
import shutil
import stat
import sys
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from typing import BinaryIO

from fable_runner.supplies.dependencies import may_name_the_project
from fable_runner.supplies.listed import folders_above
from fable_runner.supplies.relocation import Relocation
from fable_runner.system.files import remove, remove_tree

Stamps = dict[str, int]  # by path from the root; a folder's path ends in a slash
Entry = tuple[str, os.stat_result]
_THREADS = 2  # more only contend for the interpreter
_BLOCK = 2**20


def _is_link(found: os.stat_result) -> bool:
    if sys.platform == "win32" and found.st_reparse_tag == stat.IO_REPARSE_TAG_MOUNT_POINT:
        return True  # a junction, which npm and pnpm use for links
    return stat.S_ISLNK(found.st_mode)


def _is_folder(found: os.stat_result) -> bool:
    return stat.S_ISDIR(found.st_mode) and not _is_link(found)


def _look(path: str) -> os.stat_result | None:
    try:
        return os.lstat(path)
    except OSError:
        return None


def _is_real_folder(path: str) -> bool:
    found = _look(path)
    return bool(found and _is_folder(found))


def _is_reachable(top: str, path: str) -> bool:
    return all(_is_real_folder(os.path.join(top, folder[:-1])) for folder in folders_above(path.rstrip("/")))


def stamp_of(path: str, found: os.stat_result) -> int:
    if path[-1] == "/":  # only its mode: its times change with its entries, which have their own stamps
        return found.st_mode
    return hash((found.st_mtime_ns, found.st_ctime_ns, found.st_size, found.st_mode))


def _children(top: str, folder: str) -> list[Entry]:
    children = []
    with suppress(OSError), os.scandir(f"{top}/{folder}") as entries:
        for entry in entries:
            try:
                found = entry.stat(follow_symlinks=False)
            except OSError:
                continue
            path = folder + entry.name
            children.append((path + "/" if entry.is_dir(follow_symlinks=False) and _is_folder(found) else path, found))
    return children


def walk(top: str, root: str, is_left_out: Callable[[str], bool] | None = None) -> Iterator[Entry]:
    """`root` and what is in it, each folder before its entries. It is followed if it is a link and ends in a slash."""
    found = _look(os.path.join(top, root))
    pending = [[(root, found)]] if found else []
    while pending:
        for entry in pending.pop():
            path = entry[0]
            if is_left_out and is_left_out(path):
                continue
            yield entry
            if path[-1] == "/":
                pending.append(_children(top, path))


def stamps_in_copy(copy: str, root: str) -> Stamps:
    """Whatever stands at `root`, of the right kind or not."""
    if not _is_reachable(copy, root):
        return {}
    name = root.rstrip("/")
    start = name + "/" if _is_real_folder(os.path.join(copy, name)) else name
    return {path: stamp_of(path, found) for path, found in walk(copy, start)}


def delete(copy: str, path: str) -> None:
    if _is_reachable(copy, path):
        delete_any(os.path.join(copy, path.rstrip("/")))


def delete_any(path: str) -> None:
    if _is_real_folder(path):
        os.chmod(path, 0o700)
        remove_tree(path)
    else:
        remove(path)


def make_parents(copy: str, path: str) -> None:
    for folder in folders_above(path.rstrip("/")):
        parent = os.path.join(copy, folder[:-1])
        if not _is_real_folder(parent):
            remove(parent)
            os.mkdir(parent)


def _write(original: str, copy: str, stamps: Stamps, relocation: Relocation) -> None:
    """Nothing may be at these paths in the copy yet. Each folder must come before its entries."""
    files = []
    for path, stamp in stamps.items():
        if path.endswith("/"):
            os.mkdir(os.path.join(copy, path), stat.S_IMODE(stamp) | 0o700)
        elif not _is_stale_bytecode(path):
            files.append(path)

    def copy_all(share: list[str]) -> None:
        for path in share:
            copy_file(original, copy, path, relocation)

    size = len(files) // _THREADS + 1  # neighbours stay together, since a folder takes one new entry at a time
    with ThreadPoolExecutor(_THREADS) as pool:
        list(pool.map(copy_all, [files[start : start + size] for start in range(0, len(files), size)]))


def _is_stale_bytecode(path: str) -> bool:
    """That of a module which may be rewritten."""
    folder, is_cached, name = path.rpartition("/__pycache__/")
    return bool(is_cached) and may_name_the_project(f"{folder}/{name.partition('.')[0]}.py")


def copy_file(original: str, copy: str, path: str, relocation: Relocation) -> None:
    copy_entry(os.path.join(original, path), os.path.join(copy, path), relocation, may_name_the_project(path))


def copy_entry(source: str, destination: str, relocation: Relocation, rewrite: bool) -> None:
    """Passes over sockets, pipes and what cannot be read."""
    found = _look(source)
    if found and _is_link(found):
        _copy_link(source, destination, relocation)
    if not found or not stat.S_ISREG(found.st_mode):
        return
    reader = _open(source)
    if not reader:
        return
    with reader, open(destination, "xb") as writer:
        start = reader.read(min(found.st_size, _BLOCK))
        is_rewritten = False
        if rewrite and (b"\0" not in start or source.endswith(".exe")):
            old = start + reader.read()
            start = relocation.content(source, old)
            is_rewritten = start != old
        writer.write(start)
        if found.st_size > _BLOCK:
            shutil.copyfileobj(reader, writer, _BLOCK)
    if not is_rewritten:  # a .pyc file is valid only while its source has the same time
        os.utime(destination, ns=(found.st_atime_ns, found.st_mtime_ns))
    os.chmod(destination, found.st_mode & 0o777)


def _open(path: str) -> BinaryIO | None:
    try:
        return open(path, "rb")
    except OSError:
        return None


def _copy_link(source: str, destination: str, relocation: Relocation) -> None:
    target = relocation.link(os.readlink(source).removeprefix("\\\\?\\"), source, destination)
    if sys.platform == "win32" and os.path.isdir(source):
        _make_junction(os.path.join(os.path.dirname(destination), target), destination)
    else:
        os.symlink(target, destination)


if sys.platform == "win32":

    def _make_junction(target: str, path: str) -> None:
        """Unlike a symbolic link it needs no special right, but its target must exist."""
        import _winapi

        if os.path.isdir(target):
            _winapi.CreateJunction(os.path.normpath(target), path)


def repair(original: str, copy: str, wanted: Stamps, present: Stamps, kept: set[str], relocation: Relocation) -> None:
    """Leaves what is `kept`, deletes the rest of what is `present`, and writes the rest of what is `wanted`."""
    gone: set[str] = set()
    for path in present:
        if gone and _parent(path) in gone:
            gone.add(path)
        elif path not in kept:
            delete_any(os.path.join(copy, path.rstrip("/")))
            gone.add(path)
    missing = {path: stamp for path, stamp in wanted.items() if path not in kept or path in gone}
    _write(original, copy, missing, relocation)


def _parent(path: str) -> str:
    return path[: path.rfind("/", 0, -1) + 1]
