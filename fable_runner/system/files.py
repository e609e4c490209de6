"""Reading what people type, and replacing files whole."""

import os
import stat
import sys
import time
lazy import hashlib
lazy import shutil
lazy from collections.abc import Callable

from fable_runner.errors import FableError


def _patiently[T](action: Callable[[], T]) -> T:
    """Windows refuses to replace or remove a file that is open, and to open one that is being replaced."""
    for _ in range(100 if sys.platform == "win32" else 0):
        try:
            return action()
        except PermissionError:
            time.sleep(0.03)
    return action()


def read_bytes(path: str) -> bytes:
    with _patiently(lambda: open(path, "rb")) as file:
        return file.read()


def read_text(path: str, name: str, most_bytes: int) -> str:
    """A typed file as text, byte-order mark included. `name` is how errors refer to it."""
    found = os.stat(path)
    if not stat.S_ISREG(found.st_mode):
        raise FableError(f"{name}: not a regular file; replace it with one")
    if found.st_size > most_bytes:
        raise FableError(f"{name}: larger than the limit of {most_bytes / 2**20:g} MiB; shorten it")
    return decode(read_bytes(path), name)


def decode(data: bytes, name: str) -> str:
    try:
        text = data.decode()
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise FableError(f"{name}:{line}: not UTF-8; save it as UTF-8") from None
    if "\0" in text:
        line = text.count("\n", 0, text.index("\0")) + 1
        raise FableError(f"{name}:{line}: has NUL bytes, so it is not UTF-8 text (UTF-16?); save it as UTF-8")
    return text


def write_atomic(path: str, data: bytes, mode: int | None = None, durable: bool = True) -> None:
    """Readers see the old bytes or the new. With no `mode`, the file keeps its own, and a new one is private."""
    temporary = _write_beside(path, data, mode, durable)
    try:
        replace(temporary, path)
    except BaseException:
        remove(temporary)
        raise


def rewrite(path: str, edit: Callable[[bytes], bytes]) -> None:
    """Replaces a file that others may write at any moment. If one does, `edit` is asked again, with their bytes."""
    on_disk = theirs = read_bytes(path)
    while (ours := edit(theirs)) != on_disk:
        temporary = _write_beside(path, ours, None, durable=True)
        try:
            latest = read_bytes(path)  # after the slow part, which is the flush
            if latest != on_disk:
                on_disk = theirs = latest
                continue
            replaced = _replace_and_read_old(temporary, path)
        finally:
            remove(temporary)
        if replaced == on_disk:
            return
        on_disk, theirs = ours, replaced


def _replace_and_read_old(source: str, target: str) -> bytes:
    """The old file's last bytes, which show a write that came in the very last moment."""
    with _patiently(lambda: open(target, "rb")) as old:
        if sys.platform != "win32":
            replace(source, target)
            return old.read()
        data = old.read()
    replace(source, target)  # Windows cannot replace a file that is open
    return data


def _write_beside(path: str, data: bytes, mode: int | None, durable: bool) -> str:
    old = os.stat(path) if mode is None and os.path.exists(path) else None
    temporary = f"{path}.{os.urandom(4).hex()}.tmp"
    try:
        with open(temporary, "xb", opener=lambda name, flags: os.open(name, flags, 0o600)) as file:
            file.write(data)
            if durable:
                file.flush()
                os.fsync(file.fileno())
        if sys.platform != "win32" and old and os.geteuid() == 0:
            try:
                os.chown(temporary, old.st_uid, old.st_gid)
            except OSError:  # root inside a sandbox owns no other ids
                pass
        os.chmod(temporary, stat.S_IMODE(old.st_mode) if old else mode or 0o600)
    except BaseException:
        remove(temporary)
        raise
    return temporary


def replace(source: str, target: str) -> None:
    _clear_read_only(target)
    _patiently(lambda: os.replace(source, target))


def remove(path: str) -> None:
    _clear_read_only(path)
    try:
        _patiently(lambda: os.unlink(path))
    except FileNotFoundError:
        pass


def _clear_read_only(path: str) -> None:
    """Elsewhere, only the folder's mode decides whether a file can be replaced or removed."""
    if sys.platform == "win32" and os.path.isfile(path) and not os.path.islink(path) and not os.access(path, os.W_OK):
        os.chmod(path, stat.S_IWRITE)


def remove_tree(folder: str) -> None:
    shutil.rmtree(folder, ignore_errors=True)
    if os.path.isdir(folder) and not os.path.islink(folder):  # read-only entries, such as Git's objects on Windows
        for parent, folders, names in os.walk(folder):
            for path in (os.path.join(parent, name) for name in folders + names):
                if not os.path.islink(path):
                    os.chmod(path, 0o700)
        _patiently(lambda: shutil.rmtree(folder))


def content_digest(path: str | os.PathLike[str]) -> str:
    """Empty if there is no file."""
    if not os.path.isfile(path):
        return ""
    with open(path, "rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def stamp(path: str | bytes) -> list[int]:
    """Changes whenever the file is written. Empty if there is no file."""
    try:
        found = os.lstat(path)
    except FileNotFoundError, NotADirectoryError:
        return []
    return [found.st_mtime_ns, found.st_ctime_ns, found.st_size]
