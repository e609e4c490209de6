"""A TOML file as a list of statements that join back into the same bytes."""

import json
import re
import tomllib
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

Path = tuple[str, ...]
_STRING = (
    r'"""(?:[^"\\]++|\\.|"(?!""))*+"{3,5}'
    r"|'''(?:[^']++|'(?!''))*+'{3,5}"
    r'|"(?:[^"\\]++|\\.)*+"'
    r"|'[^']*+'"
)
_TOKEN = re.compile(_STRING + r"|#[^\r\n]*+|[][{}=\n]", re.DOTALL)
_INLINE_TOKEN = re.compile(_STRING + r"|#[^\r\n]*+|[][{}]|\r?\n|[\"'].*", re.DOTALL)
_LEAP_SECOND = r"(?<![\d:+-])\d\d:\d\d:60"
_YEAR_ZERO = r"(?<![\w-])0000(?=-\d\d-\d\d)"
_VALUE_TOKEN = re.compile(
    rf"""{_STRING}|#[^\r\n]*+|(?P<leap>{_LEAP_SECOND})|(?P<year>{_YEAR_ZERO})|["'].*""", re.DOTALL
)
_BARE_KEY = re.compile(r"[A-Za-z0-9_-]+")


@dataclass(eq=False)
class Statement:
    """A table header, a key with its value, or a line with only a comment or nothing."""

    text: str
    line: int = 0
    table: Path = ()  # the header's own name, or the table that the statement is in
    key: Path = ()
    is_header: bool = False
    value_span: tuple[int, int] = (0, 0)

    @property
    def path(self) -> Path:
        return self.table + self.key

    @property
    def is_content(self) -> bool:
        return self.is_header or bool(self.key)


def parse(text: str) -> dict[str, Any]:
    return tomllib.loads(_VALUE_TOKEN.sub(_nearest_value, _flatten_inline_tables(text)))


def _nearest_value(token: re.Match[str]) -> str:
    """Codex accepts a leap second and the year 0, which Python lacks. We never write a date back, so near will do."""
    if token["leap"]:
        return token[0].removesuffix("60") + "59"
    if token["year"]:
        return "0004"  # a leap year too
    return token[0]


def _flatten_inline_tables(text: str) -> str:
    """Codex lets them break anywhere, even around "=". An error in one then names the line where it begins."""
    brackets: list[str] = []
    owed = ""  # line ends that were taken out; they return after the value, so that errors name the right line

    def flatten(token: re.Match[str]) -> str:
        nonlocal owed
        first = token[0][0]
        if first in "[{":
            brackets.append(first)
        elif first in "]}":
            del brackets[-1:]
        elif first in "#\r\n" and brackets[-1:] == ["{"]:
            owed += "\n" * (first in "\r\n")
            return " "
        elif first in "\r\n":
            lines, owed = token[0] + owed, ""
            return lines
        return token[0]

    return _INLINE_TOKEN.sub(flatten, text)


def split(text: str) -> list[Statement]:
    """`text` must be valid TOML."""
    statements = []
    table: Path = ()
    line = 1
    for start, equals, content_end, end in _boundaries(text):
        statement = Statement(text[start:end], line, table)
        content = text[start:content_end].strip()
        if content.startswith("["):
            table = statement.table = _parse_key(content.strip("[] \t"))
            statement.is_header = True
        elif content:
            value = text[equals + 1 : content_end]
            statement.key = _parse_key(text[start:equals])
            statement.value_span = (content_end - len(value.lstrip()) - start, equals + 1 + len(value.rstrip()) - start)
        statements.append(statement)
        line += statement.text.count("\n")
    return statements


def _boundaries(text: str) -> Iterator[tuple[int, int, int, int]]:
    """For each statement: its start, its "=", the end of its content, and its end."""
    start = depth = 0
    equals = comment = -1
    for token in _TOKEN.finditer(text):
        first = text[token.start()]
        depth += (first in "[{") - (first in "]}")
        if depth:
            continue
        if first == "=" and equals < 0:
            equals = token.start()
        elif first == "#":
            comment = token.start()
        elif first == "\n":
            yield start, equals, token.start() if comment < 0 else comment, token.end()
            start, equals, comment = token.end(), -1, -1
    if start < len(text):
        yield start, equals, len(text) if comment < 0 else comment, len(text)


def _parse_key(written: str) -> Path:
    if "'" not in written and '"' not in written:
        return tuple(part.strip() for part in written.split("."))
    node, path = parse(f"{written} = 0"), []
    while isinstance(node, dict):
        ((name, node),) = node.items()
        path.append(name)
    return tuple(path)


def sections(statements: list[Statement]) -> list[list[Statement]]:
    """Each header with its keys. Comments and blank lines belong to none."""
    found: list[list[Statement]] = []
    for statement in statements:
        if statement.is_header:
            found.append([statement])
        elif statement.key and found:
            found[-1].append(statement)
    return found


def literal(value: Any) -> str:
    if isinstance(value, dict):
        pairs = ", ".join(f"{dotted((key,))} = {literal(each)}" for key, each in value.items())
        return f"{{ {pairs} }}"
    if isinstance(value, list):
        return f"[{', '.join(map(literal, value))}]"
    return json.dumps(value, ensure_ascii=False, default=str).replace("\x7f", "\\u007f")


def dotted(path: Path) -> str:
    return ".".join(part if _BARE_KEY.fullmatch(part) else literal(part) for part in path)


def lookup(data: Any, path: Path) -> Any:
    for part in path:
        data = data.get(part) if isinstance(data, dict) else None
    return data
