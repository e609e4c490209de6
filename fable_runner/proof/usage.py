"""What a check does with the files that it names, as far as its words show."""

import posixpath
import re
import shlex
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from itertools import pairwise

from fable_runner.ledger.command_roles import Role, program_name, simple_role
from fable_runner.ledger.exit_status import Check
from fable_runner.ledger.nested import commands_in, script_in

_LAUNCHER = re.compile(
    r"env|time|timeout|nice|nohup|exec|command|xvfb-run|uvx?|poetry|pipenv|pdm|hatch|npx|bunx|bundle|run|coverage|dev"
    r"|python[\d.]*|py|(ba|da|z|k)?sh|node|tsx|ts-node|ruby|perl|php|pwsh|powershell|source|\.|\d[\d.]*[smh]?"
)
_TAKES_A_VALUE = ("--with", "--extra", "--group", "--python", "--import", "--loader", "--require", "-W", "-X")
_INSPECTOR = re.compile(
    r"[ef]?grep|rg|findstr|test|\[\[?|ls|stat|find|file|jq|yq|git|diff|cmp|fc|ruff|black|isort|prettier|biome|gofmt"
    r"|rustfmt|py_compile|compileall|json\.tool|yamllint|markdownlint|codespell"
)
_ONLY_PARSES = re.compile(r"((ba)?sh -n|node (--check|-c)|ruby -c|cargo fmt) ")
_PACKAGE_MANAGERS = ("npm", "pnpm", "yarn", "bun")
_MAKES = ("make", "gmake", "mingw32-make")
_CHANGES_FOLDER = ("cd", "pushd", "-C", "--prefix", "--cwd", "--dir", "--directory")
_NAMES_HARNESS = ("-c", "--config", "--config-file", "--rcfile", "-r", "--require", "--import", "--setupFiles")
_EXPECTED = re.compile(r"(?<![a-z])(expect(ed)?|golden|want(ed)?|baseline|snapshots?|reference|tests?)(?![a-z])", re.I)
_MODULE = re.compile(r"\w+(\.\w+){0,9}")


@dataclass
class Usage:
    """Paths are from the Git root. They are what the words could mean, so most of them name no file."""

    runs_tests: bool = False
    only_inspects: bool = True
    inspected: set[str] = field(default_factory=set)
    harness: set[str] = field(default_factory=set)  # a runner's configuration, and expected output
    scripts: set[str] = field(default_factory=set)
    watched: set[str] = field(default_factory=set)  # the scripts whose output another command judges
    selected: set[str] = field(default_factory=set)  # what a test runner is given
    selections: list[set[str]] = field(default_factory=list)  # the same for each runner, as it is written
    package_scripts: set[str] = field(default_factory=set)
    make_targets: set[str] = field(default_factory=set)


def usage_of(check: Check, folder: str) -> Usage:
    usage = Usage()
    # The words do not show where a subshell ends, so a path may be from any folder that was entered.
    folders = [folder]
    text = check if isinstance(check, str) else shlex.join(check)
    for words in commands_in(check):
        entered = [after for word, after in pairwise(words) if word in _CHANGES_FOLDER]
        folders += sorted(_paths(entered, {folder, folders[-1]}), key=len)
        if words and not script_in(words):
            _add_command(usage, words, folders, text)
    return usage


def program_and_arguments(words: list[str]) -> tuple[str, list[str]]:
    """What is left after the launchers and interpreters. For `python -m name` the program is the module."""
    for index, word in enumerate(words):
        is_a_value = index > 0 and words[index - 1] in _TAKES_A_VALUE
        is_a_launcher = _LAUNCHER.fullmatch(program_name(word)) and not re.fullmatch(r"\./[^/]+", word)
        is_a_subcommand = word in ("go", "deno") and words[index + 1 : index + 2] == ["run"]
        if not (is_a_value or is_a_launcher or is_a_subcommand or re.match(r"-|\w+=", word)):
            return word, words[index + 1 :]
    return "", []


def _add_command(usage: Usage, words: list[str], folders: list[str], text: str) -> None:
    program, arguments = program_and_arguments(words)
    name = program_name(program)
    role = simple_role(words)
    is_its_own = program.startswith("./")
    if name in ("diff", "cmp", "fc") or (name == "git" and "--no-index" in arguments):
        usage.harness |= _paths(filter(_EXPECTED.search, arguments), folders)
    if role in Role.LINT | Role.DISPLAY or _ONLY_PARSES.match(" ".join(words)):
        usage.inspected |= _paths(words[1:], folders)
    elif _INSPECTOR.fullmatch(name) and not is_its_own and role is not Role.TEST:
        usage.inspected |= _paths(arguments, folders)
    elif role in Role.TEST | Role.OTHER or words[0] in ("source", "."):
        usage.only_inspects = False
        scripts = _paths(_files_meant(program), folders)
        usage.scripts |= scripts
        if is_watched(program, text):
            usage.watched |= scripts
        if name in _PACKAGE_MANAGERS:
            usage.package_scripts.update(arguments)
        if name in _MAKES:
            usage.make_targets.update(arguments)
        if Role.TEST in (role, simple_role([program, *arguments])):
            _add_runner(usage, words, folders)


def _add_runner(usage: Usage, words: list[str], folders: list[str]) -> None:
    usage.runs_tests = True
    parts = [part for word in words for part in (word.split("=", 1) if word.startswith("--") else [word])]
    selection: set[str] = set()
    for before, word in pairwise(["", *parts]):
        if before in _NAMES_HARNESS and not word.endswith(("pyproject.toml", "setup.cfg", "package.json")):
            usage.harness |= _paths([word], folders)
        elif word in ("test", "tests"):  # a subcommand or a folder, and no module
            selection.add(word)
        elif not before.startswith(("--ignore", "--deselect", "--cov", "--exclude")):
            selection.update(_files_meant(word.partition("::")[0]))
    usage.selections.append(selection)
    usage.selected |= _paths(selection, folders)


def is_watched(program: str, text: str) -> bool:
    """Whether another command judges its output."""
    name = re.escape(program)
    return bool(re.search(rf"{name}(?:[^;&|\n]|>&)*\|\s*(e?grep|diff|cmp|jq|wc)\b|\$\([^()]*{name}", text))


def _files_meant(word: str) -> Iterator[str]:
    yield word
    if _MODULE.fullmatch(word) and not word.endswith(".py"):
        parts = word.split(".")
        yield "/".join([*parts, "__main__.py"])
        # `a.b.C` may be a class in a/b.py.
        yield from ("/".join(parts[:length]) + ".py" for length in range(1, len(parts) + 1))


def _paths(words: Iterable[str], folders: Iterable[str]) -> set[str]:
    names = [word.replace("\\", "/") for word in words if word]
    return {posixpath.normpath(posixpath.join(folder, name)) for folder in folders for name in names}
