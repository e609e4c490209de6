"""What a copy of the project gets besides the files that Git sees, so that it runs as the project does."""

import json
import os
import zlib
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import partial
from typing import Any, NamedTuple

from fable_runner.errors import FableError
from fable_runner.supplies import dependencies, mirror, outputs, overlay, poetry
from fable_runner.supplies import python_environments as python
from fable_runner.supplies.listed import is_covered
from fable_runner.supplies.mirror import Stamps
from fable_runner.supplies.relocation import Relocation
from fable_runner.supplies.selection import Selection, select
from fable_runner.supplies.ways_back import WaysBack
from fable_runner.system.files import read_bytes, write_atomic
from fable_runner.system.shell import is_inside
from fable_runner.text import plain
from fable_runner.toolchains import TOOLCHAINS

MOST_BYTES = 4 * 2**30
MOST_FILES = 500_000


class TooLarge(FableError):
    pass


class _Known(NamedTuple):
    paths: Sequence[str] = ()
    kinds: Mapping[str, int] = {}  # of each dependency folder, as an index into `dependencies.KINDS`
    settled: Mapping[str, int] = {}  # a digest of each
    denied: Sequence[str] = ()  # paths in them that were not brought
    left_behind: Sequence[str] = ()  # ignored paths that are neither brought whole nor built
    moves: Mapping[str, str] = {}  # besides the project's own
    toolchains: Sequence[str] = ()  # whose dependencies were brought
    active: str = ""  # the prefix of the Python on PATH, if it has an overlay


class _Survey(NamedTuple):
    wanted: dict[str, Stamps]  # the original's stamps under each path that is brought
    denied: list[str]  # paths there
    files: int
    size: int


class Supplies:
    """What it knows is kept beside the copy, so that it survives a kill."""

    def __init__(self, original: str, copy: str) -> None:
        self._original = original
        self._copy = copy
        self._known_file = copy + ".supplies"
        self._stamps_file = copy + ".supplies-stamps"
        self._overlays = copy + ".supplies-env"

    def _known(self) -> _Known:
        fields = _load(self._known_file)
        known = _Known(**{name: fields[name] for name in _Known._fields if name in fields})
        # We delete at these paths, and a sandbox may be able to write the folder that this file is in.
        return known._replace(paths=list(filter(_stays_inside, known.paths)))

    def _save(self, known: _Known) -> None:
        _store(self._known_file, known._asdict())

    def _relocation(self, known: _Known) -> Relocation:
        ours = {path: path for path in (self._copy, self._overlays)}  # they may lie inside the original
        return Relocation({**known.moves, self._original: self._copy, **ours})

    @property
    def paths(self) -> list[str]:
        return list(self._known().paths)

    @property
    def dependency_folders(self) -> list[str]:
        return list(self._known().kinds)

    def bring(
        self, ignored: Sequence[str], is_denied: Callable[[str], bool], search_path_from: Mapping[str, str] = os.environ
    ) -> None:
        """`ignored` are the original's ignored paths. On a reused copy it touches only what differs."""
        try:
            self._bring(ignored, is_denied, search_path_from)
        except OSError as error:
            cause = plain(f"{error.filename or self._copy}: {error.strerror}")
            raise FableError(f"cannot copy the project's ignored files: {cause}; fix that, then try again", 1) from None

    def weigh(self, ignored: Sequence[str], is_denied: Callable[[str], bool]) -> tuple[int, int]:
        """The files and the bytes that `bring` would write to a new copy."""
        selection = select(self._original, self._copy, self._overlays, ignored, is_denied, os.environ)
        survey = self._survey(selection, is_denied)
        return survey.files, survey.size

    def _bring(self, ignored: Sequence[str], is_denied: Callable[[str], bool], env: Mapping[str, str]) -> None:
        selection = select(self._original, self._copy, self._overlays, ignored, is_denied, env)
        wanted, denied, _, _ = self._survey(selection, is_denied)
        active = selection.overlays.environments.get(overlay.ACTIVE)
        known = _Known(
            paths=list(wanted),
            kinds={
                folder: dependencies.KINDS.index(kind)
                for folder, kind in selection.dependency_folders.items()
                if folder in wanted
            },
            denied=denied,
            left_behind=selection.left_behind,
            moves=selection.moves,
            toolchains=selection.toolchains,
            active=active.prefix if active else "",
        )
        self._take_back([path for path in self.paths if path not in wanted], set(ignored))
        self._save(known)  # before anything is written, so that the next call knows what a kill has left
        relocation = self._relocation(known)
        present = self._mirror(wanted, relocation)
        overlay.make(selection.overlays, self._overlays, relocation)
        if known.kinds:
            self._save(known._replace(settled={path: _digest(known, path, present[path]) for path in known.kinds}))

    def _survey(self, selection: Selection, is_denied: Callable[[str], bool]) -> _Survey:
        denied = []

        def is_left_out(root: str, path: str) -> bool:
            if is_denied(path.rstrip("/")):
                denied.append(path.rstrip("/"))
                return True
            if path[-1] == "/":
                return selection.leaves_out(self._original, root, path)
            return path.endswith("/.git")  # such a file would let Git in the copy change the person's repository

        wanted: dict[str, Stamps] = {}
        sizes: Counter[str] = Counter()
        size = files = 0
        for root in selection.paths:
            stamps = {}
            for path, found in mirror.walk(self._original, root, partial(is_left_out, root)):
                stamps[path] = mirror.stamp_of(path, found)
                if path[-1] != "/":
                    files += 1
                    size += found.st_size
                if size > MOST_BYTES or files > MOST_FILES:
                    break
            if stamps:
                wanted[root] = stamps
            sizes[root] = size - sizes.total()
            if size > MOST_BYTES:
                raise _too_large(max(sizes, key=sizes.__getitem__), f"{MOST_BYTES / 2**30:g} GiB")
            if files > MOST_FILES:
                raise _too_large(max(wanted, key=lambda each: len(wanted[each])), f"{MOST_FILES:,} files")
        return _Survey(wanted, denied, files, size)

    def _take_back(self, paths: list[str], ignored: set[str]) -> None:
        for path in paths:
            # What the project no longer ignores has just been checked out.
            is_ignored = is_covered(path, ignored) or f"{path}.gitignore" in ignored
            if is_ignored or not os.path.lexists(os.path.join(self._original, path.rstrip("/"))):
                mirror.delete(self._copy, path)

    def _mirror(self, wanted: dict[str, Stamps], relocation: Relocation) -> dict[str, Stamps]:
        """Gives the copy's stamps afterwards."""
        before = _load(self._stamps_file)
        pairs = {}
        present = {}
        for root, theirs in wanted.items():
            then = before.get(root, {})
            ours = mirror.stamps_in_copy(self._copy, root)
            now = _pairs(theirs, ours)
            if now != then or not ours.keys() <= theirs.keys():
                kept = {path for path, pair in now.items() if then.get(path) == pair}
                mirror.make_parents(self._copy, root)
                mirror.repair(self._original, self._copy, theirs, ours, kept, relocation)
                ours = mirror.stamps_in_copy(self._copy, root)
                now = _pairs(theirs, ours)
            pairs[root] = now
            present[root] = ours
        if pairs != before:
            _store(self._stamps_file, pairs)
        return present

    def put_back(self, paths: Iterable[str]) -> set[str]:
        """Copies those again that were brought and have just been moved away, and says which."""
        brought = {path for stamps in _load(self._stamps_file).values() for path in stamps}
        missing = {path for path in brought.intersection(paths) if not os.path.lexists(os.path.join(self._copy, path))}
        relocation = self._relocation(self._known())
        for path in missing:
            mirror.make_parents(self._copy, path)
            mirror.copy_file(self._original, self._copy, path, relocation)
        return missing

    def _digests(self, known: _Known) -> dict[str, int]:
        return {folder: _digest(known, folder, mirror.stamps_in_copy(self._copy, folder)) for folder in known.kinds}

    def settle(self) -> None:
        """From now on, `changed` compares with the dependency folders as they are."""
        known = self._known()
        if known.kinds:
            self._save(known._replace(settled=self._digests(known)))

    def changed(self) -> list[str]:
        """The dependency folders in which something was added, removed or edited, run-time caches aside."""
        known = self._known()
        return [folder for folder, digest in self._digests(known).items() if digest != known.settled.get(folder)]

    def variables(self, env: Mapping[str, str]) -> dict[str, str]:
        """Those that a process in the copy needs in place of the ones in `env`."""
        known = self._known()
        relocation = self._relocation(known)
        wanted = outputs.variables(self._copy, env, relocation)
        for toolchain in TOOLCHAINS:
            if toolchain.name in known.toolchains:
                wanted |= toolchain.in_a_copy
            for name in filter(env.get, toolchain.path_variables):
                wanted[name] = os.pathsep.join(map(relocation.path, env[name].split(os.pathsep)))
        if "PATH" in env:
            wanted["PATH"] = os.pathsep.join(self._search_path(env["PATH"].split(os.pathsep), known, relocation))
        if known.active and env.get("CONDA_PREFIX") and os.path.realpath(env["CONDA_PREFIX"]) == known.active:
            wanted.setdefault("VIRTUAL_ENV", os.path.join(self._overlays, overlay.ACTIVE))  # Poetry and uv ask it first
        if os.path.exists(os.path.join(self._overlays, poetry.CHOICES)):
            wanted[poetry.FOLDER_VARIABLE] = self._overlays
        return {name: value for name, value in wanted.items() if value != env.get(name)}

    def _search_path(self, folders: list[str], known: _Known, relocation: Relocation) -> Iterator[str]:
        if known.active:
            active = os.path.join(self._overlays, overlay.ACTIVE, python.SCRIPTS)
            if active not in map(relocation.path, folders):
                yield active
        for folder in folders:
            moved = relocation.path(folder)
            yield moved
            if moved != folder and is_inside(moved, self._copy) and self._is_left_behind(moved, known):
                yield folder  # a tool that the copy does not have is still found

    def _is_left_behind(self, in_copy: str, known: _Known) -> bool:
        path = os.path.relpath(in_copy, self._copy).replace(os.sep, "/")
        return is_covered(path, {*known.left_behind, ".fable/"}) and not is_covered(path, set(known.paths))

    def ways_back(self, words: Sequence[str], env: Mapping[str, str]) -> list[str]:
        """Phrases for whatever would still lead a command with these shell words to the original's code."""
        known = self._known()
        relocation = Relocation({self._original: self._copy, self._copy: self._copy, self._overlays: self._overlays})

        def leads_back(path: str) -> bool:
            moved = relocation.path(path)
            return moved != path and not self._is_left_behind(moved, known)

        return WaysBack(self._original, self._copy, {**env, **self.variables(env)}, leads_back).of(words)


def _pairs(theirs: Stamps, ours: Stamps) -> dict[str, int]:
    """One number for each path, which changes if either side does. A file that was passed over has one too."""
    return {path: hash((stamp, ours.get(path, 0))) for path, stamp in theirs.items()}


def _digest(known: _Known, folder: str, stamps: Stamps) -> int:
    is_run_time = dependencies.run_time_test(folder, dependencies.KINDS[known.kinds[folder]])
    denied = set(known.denied)  # a sandbox that is killed leaves an empty file at such a path
    lasting = (path for path in stamps if not is_run_time(path) and path.rstrip("/") not in denied)
    return sum(hash((zlib.crc32(os.fsencode(path)), stamps[path])) for path in lasting)


def _too_large(largest: str, limit: str) -> TooLarge:
    return TooLarge(
        f"a copy of the project would need more than the limit of {limit} in ignored files, most of it in"
        f" {plain(largest)}; shrink that, move it out of the project, or take it off .worktreeinclude"
    )


def _stays_inside(path: str) -> bool:
    names = path.rstrip("/").replace(os.sep, "/").split("/")
    return not os.path.splitdrive(path)[0] and {"", ".", ".."}.isdisjoint(names)


def _load(file: str) -> dict[str, Any]:
    try:
        return dict(json.loads(read_bytes(file)))
    except FileNotFoundError, ValueError:
        return {}


def _store(file: str, data: Mapping[str, object]) -> None:
    write_atomic(file, json.dumps(data).encode(), 0o600, durable=False)
