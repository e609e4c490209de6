"""Ways in which a card's work can reach a check past the files of a copy. A pass there then proves nothing."""

import os
import re
import shutil
from collections.abc import Iterable, Iterator
from pathlib import Path

from fable_runner.ledger.command_roles import program_name
from fable_runner.ledger.exit_status import Check
from fable_runner.ledger.nested import all_words, commands_in, outputs_of
from fable_runner.proof.listing import SYMLINK
from fable_runner.proof.mentions import files_with
from fable_runner.proof.usage import program_and_arguments
from fable_runner.supplies.relocation import Relocation
from fable_runner.supplies.tool_files import read
from fable_runner.system.shell import is_inside
from fable_runner.text import plain
from fable_runner.workspace import ignored
from fable_runner.workspace.copies import Copy

_READS_ONLY_FILES = re.compile(r"\b(grep|ls-files|diff --check)\b")
_OF_THE_SHELL = ("PATH", "PWD", "OLDPWD", "_")


def unseen_work(check: Check, folder: str, began: float, changed: set[str]) -> str | None:
    """Why the work may lie where no snapshot has it. `changed` are the real paths of the files that one has."""
    outputs = outputs_of(check)
    for words in filter(None, commands_in(check)):
        if program_name(words[0]) == "git" and not _READS_ONLY_FILES.search(" ".join(words)):
            return "its check reads Git's history or index"
        for path in [*_files_among(set(words) - outputs, folder), shutil.which(words[0])]:
            if path and os.path.realpath(path) not in changed and _is_newer(path, began):
                return f"{plain(os.path.basename(path))} was written since, and no snapshot has that change"
    return None


def installed_work(copy: Copy, began: float, changed: Iterable[str]) -> str | None:
    """A file that every copy is given, and that may have been made from the work, as by `pip install .`."""
    names = set(map(os.path.basename, changed))
    dependencies = copy.supplies.dependency_folders
    made = [os.path.join(copy.original, path) for path in _listed_files(copy)]
    for folder in dependencies:
        for parent, _, files in os.walk(os.path.join(copy.original, folder)):
            made += [os.path.join(parent, name) for name in names.intersection(files)]
    newer = next((path for path in made if _is_newer(path, began)), None)
    return newer and f"every copy has {plain(os.path.relpath(newer, copy.original))}, which was written since"


def _is_newer(path: str, began: float) -> bool:
    return bool(began) and os.path.isfile(path) and os.path.getmtime(path) > began


def _files_among(words: Iterable[str], folder: str) -> list[str]:
    paths = (os.path.join(folder, os.path.expanduser(word)) for word in words)
    return list(filter(os.path.isfile, paths))


def _listed_files(copy: Copy) -> set[str]:
    return ignored.files_of(Path(copy.top), set(copy.supplies.paths).difference(copy.supplies.dependency_folders))


def way_back(check: Check, copy: Copy) -> str | None:
    """What would lead the check from the copy to the person's files, which a trial must neither read nor write."""
    return next(_ways_back(check, copy), None)


def _ways_back(check: Check, copy: Copy) -> Iterator[str]:
    words = all_words(check)
    yield from copy.supplies.ways_back(words, os.environ)
    for path in _links_to_the_original(copy):
        yield f"{plain(path)} is a link to the project itself"
    relocation = Relocation({copy.original: copy.top, copy.top: copy.top})

    def names_the_original(text: str) -> bool:
        return any(relocation.path(named) != named for named in relocation.paths_in(text))

    settings = (path for path in _listed_files(copy) if not path.endswith(".md"))
    programs = (program_and_arguments(command)[0] for command in commands_in(check))
    scripts_outside = _files_among(filter(os.path.isabs, programs), copy.top)
    for path in [*files_with(copy.trees.git, copy.original), *settings, *scripts_outside]:
        text = read(os.path.join(copy.top, path))
        if "\0" not in text and names_the_original(text):
            yield f"{plain(path)} names the project by its full path"
    remapped = copy.supplies.variables(os.environ)
    kept = {name: value for name, value in os.environ.items() if name not in {*remapped, *_OF_THE_SHELL}}
    for name in (name for name, value in kept.items() if copy.original in value and names_the_original(value)):
        if any(name in word for word in words) or files_with(copy.trees.git, name):
            yield f"the variable {plain(name)} leads to the project itself"


def _links_to_the_original(copy: Copy) -> Iterator[str]:
    links = (path for _, content, path in copy.trees.entries() if content.startswith(SYMLINK))
    for path in links:
        target = os.path.realpath(os.path.join(copy.top, path))
        if is_inside(target, copy.original) and not is_inside(target, copy.top):
            yield path
