"""A project's private caches. The person's must not become writable, since commands outside the sandbox trust them.

A project's folder holds `writable/`, with a folder for each cache. We look into that only to measure it, and put a
cache there only by renaming one that was made beside it. So no link that a model leaves there is followed.
"""

import hashlib
import os
import re
import shutil
import stat
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from fable_runner import places
from fable_runner.codex.path_rules import DENY, READ, WRITE
from fable_runner.codex.permissions import Caches
from fable_runner.errors import FableError
from fable_runner.supplies.outputs import shared_folder
from fable_runner.system.files import remove_tree
from fable_runner.system.git import Git
from fable_runner.system.shell import find_program, is_inside
from fable_runner.system.temp import private_temp, temp_path
from fable_runner.toolchains import TOOLCHAINS, Cache, Output, Toolchain

MOST_BYTES = 4 * 2**30
MOST_SEED_BYTES = 512 * 2**20
_DAY = 24 * 3600
_UNUSED_SECONDS = 30 * _DAY
_ASK_SECONDS = 10
_NAME = "caches"
_WRITABLE = "writable"
_MEASURED = "measured"


class Needs(NamedTuple):
    root: str  # of the project
    commands: Sequence[str]  # its checks, and --setup
    variables: Mapping[str, str]  # the person's
    access: Callable[[str], str]  # that a sandboxed command has to a real path
    can_download: bool = False


def for_a_run(needs: Needs) -> Caches:
    """No caches, if the folder cannot be made: many projects do without."""
    try:
        return _provide(_home_of_runs() / _key(needs.root), needs)
    except OSError:
        return Caches()


def for_verify(root: str, commands: Sequence[str]) -> Caches:
    """From inside the sandbox."""
    try:
        return _provide(private_temp(_NAME) / _key(root), Needs(root, commands, os.environ, _own_access))
    except OSError, FableError:
        return Caches()


def folders_of(root: str) -> list[Path]:
    """Those that exist, of both kinds."""
    folders = [_home_of_runs() / _key(root)]
    if temp_path(_NAME).exists():
        with suppress(FableError):  # then it is not ours
            folders.append(private_temp(_NAME) / _key(root))
    return [folder for folder in folders if folder.is_dir() and not folder.is_symlink()]


def size_of(folder: Path) -> int:
    return sum(found.st_size for _, found in _files(folder))


def _home_of_runs() -> Path:
    return Path(os.path.realpath(places.private(_NAME)))


def _key(root: str) -> str:
    return hashlib.sha256(os.fsencode(os.path.realpath(root))).hexdigest()[:16]


def _own_access(path: str) -> str:
    while not os.path.exists(path) and (parent := os.path.dirname(path)) != path:
        path = parent
    return WRITE if os.access(path, os.W_OK) else READ


def _provide(folder: Path, needs: Needs) -> Caches:
    writable = folder / _WRITABLE
    if writable.resolve() != writable:
        return Caches()
    folder.parent.mkdir(0o700, parents=True, exist_ok=True)
    _keep_small(folder)
    writable.mkdir(0o700, exist_ok=True)
    everywhere: dict[str, str] = {}
    in_a_copy: dict[str, str] = {}
    for toolchain in TOOLCHAINS:
        if toolchain.cache:
            everywhere |= _private(toolchain, toolchain.cache, writable, needs)
        if toolchain.downloads and needs.can_download and _is_used(toolchain, needs):
            in_a_copy |= _private(toolchain, toolchain.downloads, writable, needs)
        for output in toolchain.outputs:
            everywhere |= _private_output(output, writable, needs)
    return Caches(str(writable), everywhere, in_a_copy)


def _keep_small(folder: Path) -> None:
    """At most once a day, since a full cache takes a second to measure."""
    if _age(folder / _MEASURED) < _DAY:
        return
    if size_of(folder) > MOST_BYTES:
        remove_tree(str(folder))
    folder.mkdir(0o700, exist_ok=True)
    for half_made in folder.glob("seed-*"):
        remove_tree(str(half_made))
    (folder / _MEASURED).unlink(missing_ok=True)
    (folder / _MEASURED).touch(0o600, exist_ok=False)
    for stamp in list(folder.parent.glob(f"*/{_MEASURED}")):
        if _age(stamp) > _UNUSED_SECONDS:  # its project may be gone, and `clean` with it
            remove_tree(str(stamp.parent))


def _age(path: Path) -> float:
    try:
        return time.time() - path.lstat().st_mtime
    except FileNotFoundError:
        return _DAY


def _private(toolchain: Toolchain, cache: Cache, writable: Path, needs: Needs) -> dict[str, str]:
    """The variables that lead to the private cache. There are none if the person's will do."""
    if any(needs.access(path) == WRITE for path in _persons(cache, needs.variables)):
        return {}
    folder = writable / cache.variables[0].lower()
    if cache.seed_from and not os.path.lexists(folder):
        _seed(toolchain, cache, folder, needs)
    variables = dict.fromkeys(cache.variables, str(folder))
    if not cache.also_from:
        return variables | dict(cache.also)
    answers = _ask(cache.also_from, needs)
    if not answers or any("@" in answer for answer in answers):  # a password, which a command line would show
        return {}
    words = [Path(answer).as_uri() if os.path.isabs(answer) else answer for answer in answers]
    return variables | {name: value.format(*words) for name, value in cache.also.items()}


def _private_output(output: Output, writable: Path, needs: Needs) -> dict[str, str]:
    """For the project itself. A copy builds in its own folder."""
    top = os.path.realpath(places.find_git_root(needs.root) or needs.root)
    shared = shared_folder(output, top, needs.variables)
    if shared is None or needs.access(os.path.realpath(shared)) == WRITE:
        return {}
    return {output.variables[0]: str(writable / output.variables[0].lower())}


def _persons(cache: Cache, variables: Mapping[str, str]) -> list[str]:
    named = [variables[name] for name in cache.variables if os.path.isabs(variables.get(name, ""))]
    cache_home = variables.get("XDG_CACHE_HOME") or "~/.cache"
    usual = (os.path.expanduser(path.replace("~/.cache", cache_home)) for path in cache.usual)
    return [os.path.realpath(path) for path in named or filter(os.path.isdir, usual)]


def _is_used(toolchain: Toolchain, needs: Needs) -> bool:
    """A check that names the tool counts, since the first card may write the project's files."""
    program = toolchain.install.partition(" ")[0]
    if any(program in re.findall(r"[\w.-]+", command) for command in needs.commands):
        return True
    if any(os.path.exists(os.path.join(needs.root, sign)) for sign in toolchain.signs):
        return True
    with suppress(FableError):  # `verify` works without Git
        return bool(Git(needs.root)("ls-files", "--", *(f"*/{sign}" for sign in toolchain.signs)))
    return False


def _program(name: str, root: str) -> str | None:
    """It runs with the person's rights, so it must not lie where a model writes."""
    top = os.path.realpath(places.find_git_root(root) or root)
    program = find_program(name, outside=top)
    if program and not any(is_inside(os.path.realpath(path), top) for path in (program, os.path.dirname(program))):
        return program
    return None


def _ask(command: Sequence[str], needs: Needs) -> list[str]:
    """The lines that it prints. It starts far from the project, whose files could choose another program."""
    program = _program(command[0], needs.root)
    if not program:
        return []
    argv = [program, *command[1:]]
    try:
        printed = subprocess.check_output(
            argv, cwd=os.path.abspath(os.sep), input=b"", stderr=subprocess.DEVNULL, timeout=_ASK_SECONDS
        )
    except OSError, subprocess.SubprocessError:
        return []
    return os.fsdecode(printed).splitlines()


def _seed(toolchain: Toolchain, cache: Cache, folder: Path, needs: Needs) -> None:
    if not _program(cache.seed_from[0], needs.root) or not _is_used(toolchain, needs):
        return
    for source in filter(os.path.isabs, _ask(cache.seed_from, needs)):
        if needs.access(os.path.realpath(source)) == DENY:
            continue
        staged = Path(tempfile.mkdtemp(prefix="seed-", dir=folder.parent.parent))
        with suppress(OSError):  # the disk is full, or another process was faster
            _copy_newest(Path(source), staged)
            staged.rename(folder)
        remove_tree(str(staged))


def _copy_newest(source: Path, target: Path) -> None:
    room = min(MOST_SEED_BYTES, shutil.disk_usage(target).free // 4)
    for path, found in sorted(_files(source), key=lambda file: file[1].st_mtime, reverse=True):
        room -= found.st_size
        if room < 0:
            return
        copy = target / path.relative_to(source)
        copy.parent.mkdir(parents=True, exist_ok=True)
        with suppress(FileNotFoundError):  # the person's tool may be trimming it
            shutil.copy2(path, copy, follow_symlinks=False)


def _files(folder: Path) -> Iterator[tuple[Path, os.stat_result]]:
    for parent, _, names in os.walk(folder):
        for name in names:
            path = Path(parent, name)
            with suppress(OSError):
                found = path.lstat()
                if stat.S_ISREG(found.st_mode):
                    yield path, found
