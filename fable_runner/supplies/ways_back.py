"""Finds what would lead a command in a copy to the original's code. A finding stops a run, so each must be certain."""

import os
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from itertools import pairwise

from fable_runner.supplies import python_environments as python
from fable_runner.supplies.editable import is_link_tree
from fable_runner.supplies.python_environments import Environment
from fable_runner.supplies.relocation import Relocation
from fable_runner.supplies.tool_files import home_of, read
from fable_runner.system.shell import is_inside
from fable_runner.text import plain

_BEFORE_A_COMMAND = re.compile(r"[;&|(]+|\w+=.*|env|exec|time|then|do|!", re.DOTALL)
_CONDA = ("conda", "mamba", "micromamba")
_EMBEDDED_PYTHON = re.compile(r"[A-Za-z]:\\[^\0\r\n\"]*?\\pythonw?\.exe")


class WaysBack:
    """`leads_back` says of an absolute path whether it is the original's code."""

    def __init__(self, original: str, copy: str, env: Mapping[str, str], leads_back: Callable[[str], bool]) -> None:
        self._original = original
        self._copy = copy
        self._env = env
        self._leads_back = leads_back

    def of(self, words: Sequence[str]) -> list[str]:
        found = [phrase for word in words for phrase in self._of_paths(word)]
        for before, word in pairwise([";", *words]):
            found += self._of_program(word, is_command=bool(_BEFORE_A_COMMAND.fullmatch(before)))
        if prefix := self._conda_prefix(words):
            found += self._of_environment("it", python.at(prefix))
        return list(dict.fromkeys(map(plain, found)))

    def _of_paths(self, word: str) -> Iterator[str]:
        word = re.sub(r"^(?:~|\$HOME|\$\{HOME\})(?=/)", lambda _: home_of(self._env), word)
        for path in Relocation({}).paths_in(word):
            if self._leads_back(path) and self._is_for_the_copy_to_have(path):
                yield f"it names the original by its full path, {path}"

    def _is_for_the_copy_to_have(self, path: str) -> bool:
        """It has it, or the card is to write it. What is Git's, or was kept from the copy, is not the card's work."""
        moved = Relocation({self._original: self._copy}).path(path)
        if is_inside(moved, os.path.join(self._copy, ".git")):
            return False
        return os.path.lexists(moved) or not os.path.lexists(path)

    def _of_program(self, word: str, is_command: bool) -> Iterator[str]:
        if os.path.dirname(word):
            program: str | None = os.path.join(self._copy, os.path.expanduser(word))
        else:
            program = python.which(word, self._env) if is_command else None
        if not program or not os.path.isfile(program) or self._leads_back(program):
            return
        if os.path.basename(program) == "activate":
            yield from self._of_environment(word, python.at(os.path.dirname(os.path.dirname(program))))
        elif is_command or self._is_installed_outside(program):
            yield from self._of_launcher(word, program)
            yield from self._of_environment(word, python.of_program(program, self._original, self._env))

    def _is_installed_outside(self, program: str) -> bool:
        folder = os.path.realpath(os.path.dirname(program))
        return os.path.basename(folder) == python.SCRIPTS and not is_inside(folder, self._copy)

    def _of_launcher(self, word: str, program: str) -> Iterator[str]:
        if program.endswith(".exe") and is_inside(program, self._copy):
            embedded = _EMBEDDED_PYTHON.findall(read(program))
            if any(map(self._leads_back, embedded)):
                yield f"{word} has the path of the original's Python built in"

    def _of_environment(self, name: str, environment: Environment | None) -> Iterator[str]:
        if not environment:
            return
        paths = [path for _, path in python.pointers(environment)]
        has_the_copy = any(self._is_copied_source(path, environment) for path in paths)
        if not has_the_copy and (base := python.base_of(environment, self._env)):
            paths += [path for _, path in python.pointers(base)]
        if any(map(self._leads_back, paths)):
            yield f"{name} runs in {environment.prefix}, which imports the original"
        elif any(is_inside(path, self._copy) and _is_stale_link_tree(path) for path in paths):
            yield f"{name} imports the original's files, which a strict editable install hard-linked"

    def _is_copied_source(self, path: str, environment: Environment) -> bool:
        return is_inside(path, self._copy) and not is_inside(path, environment.prefix)

    def _conda_prefix(self, words: Sequence[str]) -> str | None:
        if not any(os.path.basename(word) in _CONDA and after == "run" for word, after in pairwise(words)):
            return None
        known = read(os.path.join(home_of(self._env), ".conda", "environments.txt")).splitlines()
        for option, value in pairwise(words):
            if option in ("-p", "--prefix"):
                return os.path.join(self._copy, value)
            if option in ("-n", "--name"):
                return next((prefix for prefix in known if os.path.basename(prefix) == value), None)
        return self._env.get("CONDA_PREFIX")


def _is_stale_link_tree(path: str) -> bool:
    """Where setuptools can make no symbolic links, the copy's tree holds the original's files as they were."""
    if not is_link_tree(path):
        return False
    files = [os.path.join(folder, name) for folder, _, names in os.walk(path) for name in names]
    return bool(files) and not any(map(os.path.islink, files))
