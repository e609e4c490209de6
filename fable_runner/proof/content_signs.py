"""Signs of tests in a file's content, for where its name does not decide."""

import re
from collections.abc import Sequence

_CASES = re.compile(
    rb"^[ \t]*(?:async )?def test|^assert\b|^class \w+\(.*TestCase\)|^(?:import|from) (?:pytest|unittest)\b"
    rb"|(?<![\w.])(?:test|it|describe|Deno\.test)(?:\.\w+)?[( ]['\"`]|['\"](?:node:)?assert(?:/strict)?['\"]"
    rb"|^TEST\w*\(|<assert\.h>|<cassert>",
    re.MULTILINE,
)
_ASSERTS = re.compile(
    rb"^[ \t]*assert(?:\b|_)|\bassert(?:\.\w+|[A-Z]\w+)?\(|\b(?:unittest|pytest)\.main\(|\bdoctest\.test"
    rb"|^[ \t]*(?:diff|cmp) |\| *(?:diff|cmp) |^(?:! )?(?:test |(?:.*\| *)?grep -\w*q)[^|&\n]*$|[\"' ]FAIL(?:ED)?\b",
    re.MULTILINE,
)
_STARTS_A_RUNNER = re.compile(
    rb"^(?![ \t]*(?:#|//|echo\b|print)).*?(?<![\w./-])(?:pytest|-m[\"', ]+unittest|jest|vitest|mocha|rspec|ctest|bats"
    rb"|(?:go|cargo|npm|pnpm|yarn|make|mvn|dotnet)[\"', ]+test|node[\"', ]+--test)(?![\w.-])",
    re.MULTILINE,
)
_DEFINITION = re.compile(rb"^(?:export )?(?:async )?(?:def|class|function) +(\w+.*)", re.MULTILINE)
_OF_A_TEST = re.compile(rb"_?(?:test|main\b|check|assert|expect|fail|run\b|set_?up|tear_?down)|.*Test", re.IGNORECASE)
_RUST_TEST = re.compile(rb"#\[(?:cfg\((?:all\()?test\b|(?:\w+::)?test\b|rstest\b)")
_RUST_DOC = re.compile(rb"^[ \t]*//[/!].*", re.MULTILINE)


def has_cases(contents: Sequence[bytes]) -> bool:
    return any(map(_CASES.search, contents))


def judges(contents: Sequence[bytes]) -> bool:
    return any(_ASSERTS.search(content) or _STARTS_A_RUNNER.search(content) for content in contents)


def has_code_of_its_own(contents: Sequence[bytes]) -> bool:
    return any(not _OF_A_TEST.match(name) for content in contents for name in _DEFINITION.findall(content))


def changes_rust_tests(contents: Sequence[bytes]) -> bool:
    """Where every version has the same tests, taking another version changes only the code."""
    parts = set(map(_rust_tests, contents))
    return any(parts) and (len(parts) > 1 or len(contents) == 1)


def _rust_tests(content: bytes) -> bytes:
    """It errs towards too much: all the documentation if that has an example, and all after the first test."""
    documentation = b"".join(_RUST_DOC.findall(content))
    first = _RUST_TEST.search(content)
    examples = documentation if b"```" in documentation else b""
    return examples + (content[first.start() :] if first else b"")
