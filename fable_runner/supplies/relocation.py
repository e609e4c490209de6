"""Turns the paths of the original project into those of a copy, alone or inside a file."""

import os
import re
import shlex
import sys
from collections.abc import Callable, Iterator, Mapping
from functools import cache
from pathlib import Path
from urllib.parse import unquote

from fable_runner.system.shell import is_inside

_IS_WINDOWS = sys.platform == "win32"
_ROOT = r"[A-Za-z]:(?=[\\/])" if _IS_WINDOWS else "(?=/[^/])"
# A path begins where no other is going on, or straight after an option such as -I.
_START = re.compile(rf"(?:(?<![\w.~/}})*-])|(?<=^-[A-Za-z])|(?<=\s-[A-Za-z])){_ROOT}")
_STEP = re.compile(r"[\\/]+[^\\/\r\n\0]{1,255}" if _IS_WINDOWS else r"/+[^/\r\n\0]{1,255}")
_END_OF_NAME = re.compile(r"""[\s"'`:;,=<>|&)\]}\\]|$""")
_URL = re.compile(r"""file://(/[^\s"'#?]+)""")
_EXEC = "'''exec' "  # how pip and uv start a script whose interpreter a #! line cannot name
_LONGEST_SHEBANG = 127
_LAUNCHER_SHEBANG = re.compile(rb'#!"?([^"\r\n\0]+?\.exe)"?(?=[^\r\n\0]*[\r\n]+PK\x03\x04)')

Spelling = Callable[[str, str], str]  # given a path and the line before it, says how to write the path there


class Relocation:
    """`moves` maps folders to their places for the copy. The innermost decides, so one that maps to itself stays."""

    def __init__(self, moves: Mapping[str, str]) -> None:
        self._moves = sorted(moves.items(), key=lambda move: len(move[0]), reverse=True)
        self._exists = cache(os.path.lexists)
        self._real = cache(os.path.realpath)
        self._entered = cache(self._enter)

    def _enter(self, path: str) -> str:
        """Follows links only until the path is in a folder that moves, since the copy has those that lie further on."""
        parent, name = os.path.split(path)
        if parent == path:
            return path
        parent = self._entered(parent)
        path = os.path.normpath(os.path.join(parent, name))
        return path if self._move_of(path) else self._real(path)

    def _move_of(self, path: str) -> tuple[str, str] | None:
        return next((move for move in self._moves if is_inside(path, move[0])), None)

    def path(self, path: str) -> str:
        """As it came, unless it is absolute and leads into a folder that moves."""
        if not os.path.isabs(path) or "\0" in path:
            return path
        entered = self._entered(path)
        old, new = self._move_of(entered) or ("", "")
        return path if old == new else new + entered[len(old) :]

    def link(self, target: str, source: str, destination: str) -> str:
        """The target for a link at `destination`, in place of the one at `source`."""
        reached = os.path.join(self._real(os.path.dirname(source)), target)
        wanted = self.path(reached)
        if wanted == os.path.normpath(os.path.join(os.path.dirname(destination), target)):
            return target
        return wanted if wanted != reached or os.path.isabs(target) else os.path.realpath(reached)

    def paths_in(self, text: str) -> list[str]:
        """Each as far as it exists."""
        return [text[start:end] for start, end in self._spans(text)]

    def _spans(self, text: str) -> Iterator[tuple[int, int]]:
        end = 0
        for root in _START.finditer(text):
            if root.start() < end:
                continue
            end = root.end()
            while longer := self._step(text, root.start(), end):
                end = longer
            if end > root.end():
                yield root.start(), end

    def _step(self, text: str, start: int, end: int) -> int | None:
        """A name may hold a space or a quote, so only the disk can tell where it ends."""
        step = _STEP.match(text, end)
        if not step:
            return None
        ends = [end + found.start() for found in _END_OF_NAME.finditer(step[0])]
        named = (each for each in reversed(ends) if text[end:each].strip("\\/"))
        return next((each for each in named if self._exists(text[start:each])), None)

    def content(self, source: str, data: bytes) -> bytes:
        """What the file at `source` holds in the copy."""
        if source.endswith(".exe"):
            return _LAUNCHER_SHEBANG.sub(self._launcher_shebang, data)
        if b"\0" in data:
            return data
        name = os.path.basename(source)
        lines = anchored(source, data.decode(errors="surrogateescape").split("\n"))
        first = self._shebang(lines[0]) or self._line(name, lines[0])
        return "\n".join([first, *(self._line(name, line) for line in lines[1:])]).encode(errors="surrogateescape")

    def _launcher_shebang(self, found: re.Match[bytes]) -> bytes:
        """pip's launcher for Windows is a program, a #! line and a zip file. The line may have any length."""
        old = found[1].decode(errors="surrogateescape")
        new = self.path(old)
        return found[0] if new == old else f'#!"{new}"'.encode(errors="surrogateescape")

    def _shebang(self, line: str) -> str | None:
        """The lines to put in place of a #! line that the system would cut short."""
        paths = self.paths_in(line) if line.startswith("#!") else []
        if not paths or not os.path.basename(paths[0]).startswith(("python", "pypy")):
            return None
        interpreter = self.path(paths[0])
        options = line.partition(paths[0])[2]
        is_too_long = len(os.fsencode(f"#!{interpreter}{options}")) > _LONGEST_SHEBANG
        if interpreter == paths[0] or not (is_too_long or " " in interpreter):
            return None
        return f"""#!/bin/sh\n{_EXEC}{shlex.quote(interpreter)}{options} "$0" "$@"\n' '''"""

    def _line(self, name: str, line: str) -> str:
        spelling = _spelling(name, line)
        for start, end in reversed(list(self._spans(line))):
            old = line[start:end]
            new = self.path(old)
            if new != old:
                new = new if "\\" in old else new.replace(os.sep, "/")
                line = line[:start] + spelling(new, line[:start]) + line[end:]
        return _URL.sub(self._url, line)

    def _url(self, found: re.Match[str]) -> str:
        old = _path_of_url(found[0])
        new = self.path(old)
        return found[0] if new == old else Path(new).as_uri()


def _path_of_url(url: str) -> str:
    path = unquote(url.removeprefix("file://"))
    return path.removeprefix("/") if _IS_WINDOWS else path


def anchored(source: str, lines: list[str]) -> list[str]:
    """A relative entry of Python's search path would miss its folder, if the two do not move together."""
    if not source.endswith((".pth", ".egg-link")):
        return lines
    folder = os.path.realpath(os.path.dirname(source))
    absolute = [os.path.normpath(os.path.join(folder, line)) if line.startswith("..") else line for line in lines]
    if source.endswith(".egg-link"):  # its second line is relative to its first
        return absolute[:1] + lines[1:]
    return absolute


def _spelling(name: str, line: str) -> Spelling:
    if line.startswith(_EXEC) or name in ("activate", "activate.csh", "activate.fish"):
        return _for_a_shell
    is_code = name.endswith((".py", ".json")) or line.startswith("import ")
    if is_code and not line.startswith("#!"):
        return _for_a_string
    return lambda path, _: path


def _for_a_shell(path: str, before: str) -> str:
    if before.endswith('"'):
        return re.sub(r'(["$`])', r"\\\1", path)
    if before.endswith("'"):
        return path.replace("'", "'\"'\"'")
    return shlex.quote(path)


def _for_a_string(path: str, before: str) -> str:
    if before.endswith(("r'", 'r"')):
        return path
    quote = "'" if before.endswith("'") else '"'
    return path.replace("\\", "\\\\").replace(quote, "\\" + quote)
