"""Files of which only a part says how tests run, and how to move that part from one version to another."""

import configparser
import json
import re
from collections.abc import Callable, Iterable
from difflib import SequenceMatcher
from typing import Any

from fable_runner.ledger.command_roles import Role, simple_role
from fable_runner.proof.usage import Usage
from fable_runner.proof.usual_names import name_of
from fable_runner.system import toml

_MARK = "\ufeff"
_RUNNER_KEYS = ("jest", "mocha", "vitest", "ava", "tap", "c8", "nyc")
_TEST_SCRIPT = re.compile(r"(pre|post)?tests?([:_-].*)?")
_PRODUCT_SCRIPT = re.compile(r"(build|start|dev|serve|compile|bundle|gen|generate|cli|docs)([:_-].*)?")
_CALLED_SCRIPT = re.compile(r"\b(?:npm|pnpm|yarn|bun) +(?:run +)?(?:-\S+ +)*([\w:.-]+)")
_TOOL_TABLES = (("tool", "pytest"), ("tool", "tox"), ("tool", "coverage"))
_TEST_SECTION = re.compile(r"\[(tool:pytest|pytest|tox:|testenv|coverage:)")
_LINE = r"(?:[^\n\\]|\\\r?\n?)*+\n"
_MAKE_BLOCK = re.compile(rf"{_LINE}(?:(?:(?:#.*|ifn?(?:eq|def)\b.*|else\b.*|endif\b.*| *\r?)\n)*+\t{_LINE})*+")
_TEST_VARIABLE = re.compile(r"(export +|override +)?\w*(?<!LA)TEST\w*\s*[:?+!]*=")
_RULE = re.compile(r"([^\s:=#][^:=#\n]*)::?(?![:=])(.*)")
_TEST_TARGET = re.compile(r"(.*[-_./])?((unit)?tests?|check|verify|smoke|e2e|ci|spec)([-_./].*)?")


def has_a_part(path: str) -> bool:
    return name_of(path) in _GRAFTS


def can_be_split(path: str, content: bytes, usage: Usage) -> bool:
    try:
        graft(path, content, content, usage)
    except ValueError, RecursionError, configparser.Error:
        return False
    return True


def graft(path: str, code: bytes, tests: bytes, usage: Usage) -> bytes:
    """Both must be such that they can be split. A file that is not there is empty."""
    grafted = _GRAFTS[name_of(path)](_text(code), _text(tests), usage)
    return code if grafted is None else grafted.encode(errors="surrogateescape")


def _text(content: bytes) -> str:
    text = content.decode(errors="surrogateescape").removeprefix(_MARK)
    return text if text.endswith("\n") else text + "\n"


def _graft_package(code: str, tests: str, usage: Usage) -> str | None:
    package, other = _package(code), _package(tests)
    scripts, other_scripts = package.get("scripts", {}), other.get("scripts", {})
    names = _test_scripts(scripts, usage) | _test_scripts(other_scripts, usage)
    grafted = _with_keys(package, other, _RUNNER_KEYS)
    if (grafted_scripts := _with_keys(scripts, other_scripts, names)) != scripts:
        grafted["scripts"] = grafted_scripts
    return None if grafted == package else json.dumps(grafted, indent=2) + "\n"


def _package(text: str) -> dict[str, Any]:
    package = json.loads(text.strip() or "{}")
    if not isinstance(package, dict) or not isinstance(package.get("scripts", {}), dict):
        raise ValueError("not a package")
    return package


def _test_scripts(scripts: dict[str, Any], usage: Usage) -> set[str]:
    found: set[str] = set()
    waiting = [*usage.package_scripts, *filter(_TEST_SCRIPT.fullmatch, scripts)]
    while waiting:
        name = waiting.pop()
        if name in scripts and name not in found and not _PRODUCT_SCRIPT.fullmatch(name):
            found.add(name)
            waiting += [f"pre{name}", f"post{name}", *_CALLED_SCRIPT.findall(str(scripts[name]))]
    return found


def _with_keys(base: dict[str, Any], other: dict[str, Any], keys: Iterable[str]) -> dict[str, Any]:
    result = dict(base)
    for key in sorted(keys):
        if key in other:
            result[key] = other[key]
        else:
            result.pop(key, None)
    return result


def _graft_pyproject(code: str, tests: str, _: Usage) -> str | None:
    rest, part = _split_pyproject(code)
    other_part = _split_pyproject(tests)[1]
    return None if toml.parse(part) == toml.parse(other_part) else rest + other_part


def _split_pyproject(text: str) -> tuple[str, str]:
    toml.parse(text)
    rest, part = [], []
    for statement in toml.split(text):
        if statement.table[:2] in _TOOL_TABLES:
            part.append(statement.text)
        elif statement.path[:2] in _TOOL_TABLES or (statement.key and statement.path == ("tool",)):
            raise ValueError("the settings have no table of their own")
        else:
            rest.append(statement.text)
    return "".join(rest), "".join(part)


def _graft_setup(code: str, tests: str, _: Usage) -> str | None:
    rest, part = _split_setup(code)
    other_part = _split_setup(tests)[1]
    return None if part.split() == other_part.split() else rest + other_part


def _split_setup(text: str) -> tuple[str, str]:
    configparser.RawConfigParser(strict=False).read_string(text)
    sections = re.split(r"(?m)^(?=\[)", text)
    rest = [section for section in sections if not _TEST_SECTION.match(section)]
    return "".join(rest), "".join(filter(_TEST_SECTION.match, sections))


def _graft_makefile(code: str, tests: str, usage: Usage) -> str | None:
    blocks, other_blocks = _MAKE_BLOCK.findall(code + "\n"), _MAKE_BLOCK.findall(tests + "\n")
    targets = _test_targets([*blocks, *other_blocks], usage)
    part, other_part = _make_part(blocks, targets), _make_part(other_blocks, targets)
    if part == other_part:
        return None
    # Order matters to Make, so each block goes where the other version has it.
    grafted = []
    for _, start, end, other_start, other_end in SequenceMatcher(None, blocks, other_blocks).get_opcodes():
        if blocks[start:end] == other_blocks[other_start:other_end]:
            grafted += blocks[start:end]
        else:
            grafted += [block for block in blocks[start:end] if block not in part]
            grafted += [block for block in other_blocks[other_start:other_end] if block in other_part]
    return "".join(grafted).removesuffix("\n")


def _test_targets(blocks: list[str], usage: Usage) -> set[str]:
    """Those that the check asks for or that they lead to, if they test."""
    rules = [(rule[1].split(), rule[2], block) for block in blocks if (rule := _RULE.match(block))]
    reached: set[str] = set()
    found = set()
    waiting = list(usage.make_targets)
    while waiting:
        target = waiting.pop()
        if target in reached:
            continue
        reached.add(target)
        for _, prerequisites, block in (rule for rule in rules if target in rule[0]):
            waiting += [*prerequisites.split(), *re.findall(r"(?:\$[({]MAKE[)}]|\bmake) +([\w.-]+)", block)]
            if _TEST_TARGET.fullmatch(target) or _runs_tests(block):
                found.add(target)
    return found


def _runs_tests(rule: str) -> bool:
    return any(simple_role(line.lstrip("\t@-+").split()) is Role.TEST for line in rule.splitlines()[1:])


def _make_part(blocks: list[str], targets: set[str]) -> list[str]:
    part = []
    for block in blocks:
        rule = _RULE.match(block)
        if _TEST_VARIABLE.match(block) or (rule and targets.intersection(rule[1].split())):
            if re.search(r"(?m)^(ifn?(eq|def)|else|endif)\b", block):
                raise ValueError("a condition runs through the rule")
            part.append(block)
    return part


# Each gives None if the part is alike in both.
_GRAFTS: dict[str, Callable[[str, str, Usage], str | None]] = {
    "package.json": _graft_package,
    "pyproject.toml": _graft_pyproject,
    "setup.cfg": _graft_setup,
    "Makefile": _graft_makefile,
    "makefile": _graft_makefile,
    "GNUmakefile": _graft_makefile,
}
