"""Reads the line that names the project's own tests: SUITE: `command`."""

import re

from fable_runner.ledger.acceptance import read_acceptance
from fable_runner.ledger.blocks import Line
from fable_runner.ledger.command_shape import calls_in, command_at_start, only_commands
from fable_runner.ledger.markdown import BULLETS, MARGIN, SPACES, code_in, code_spans, with_plain_spaces
from fable_runner.ledger.model import Problem
from fable_runner.ledger.wording import bare, says_something
from fable_runner.text import clip, plain

_BEFORE_NAME = MARGIN + BULLETS + "#_"
_QUOTES = "`\"'“"
_NO_SUITE = ("none", "no", "off", "false", "n/a", "no tests", "none yet", "无")
_PLACEHOLDERS = ("command", "cmd", "命令")
# Few ledgers need these patterns, so they are left for `re` to compile on first use.
_LINE = (
    r"(?P<name>(TEST )?SUITE|[Ss]uite)(?![A-Za-z0-9])[ *_]*(\([^)]{0,40}\)[ *_]*)?"
    r"(?P<colon>[:：=]|[-–—]+ )?[ *_]*"
)
_REMARK_START = r"[(（,;—–#]| -"


def read_suite(line: Line) -> str | Problem | None:
    """The command, which is empty if the line says that there is none. None if the line is about something else."""
    text = line.text.strip(SPACES).lstrip(_BEFORE_NAME)
    unquoted = text.lstrip(_QUOTES + SPACES)
    start = re.match(_LINE, with_plain_spaces(unquoted)) if "suite" in unquoted[:10].lower() else None
    if not start:
        return None
    value = unquoted[start.end() :]
    if _explains_it(text, value) or _is_prose(start["name"], bool(start["colon"]), value):
        return None
    if bare(re.split(_REMARK_START, value, maxsplit=1)[0]) in _NO_SUITE:
        return ""
    return _command_in(value) or _unreadable(line.number, value)


def indented_suite(line: Line) -> list[Problem]:
    """An indented line is its card's, so the command would never be run."""
    if "SUITE" not in line.text or not read_suite(line):
        return []
    return [Problem(line.number, "SUITE is indented under a card, so it is ignored; remove the indent", True)]


def _is_prose(name: str, has_colon: bool, value: str) -> bool:
    if not name.isupper():  # "Suite: all 40 pass", or "Suite `unit` is slow"
        return not (has_colon and command_at_start(value))
    return not has_colon and not value.startswith("`")


def _explains_it(text: str, value: str) -> bool:
    """A legend quotes the setting or gives a placeholder, and then goes on in words."""
    if text.startswith(tuple(_QUOTES)):
        after_quote = re.split('[`"”]', text)[-1]
        return says_something(after_quote) or bool(re.match(r"`SUITE:?`:? +[^`\s]", text))
    example = re.match(r"(`[^`]*`|<[^>]*>)(.*)", value)
    return bool(example and _is_placeholder(example[1]) and says_something(example[2]))


def _is_placeholder(text: str) -> bool:
    return bare(text) in _PLACEHOLDERS or not says_something(text)


def _command_in(value: str) -> str | None:
    spans = code_spans(value)
    if not spans or not only_commands(value[: spans[0][1]]):
        return None
    end = next(end for _, end in reversed(spans[:20]) if only_commands(value[:end]))
    remark = value[end:]
    has_more_to_run = calls_in(remark) and not re.match(r"\s*[-(（—–#]", remark)
    if has_more_to_run or any(map(_is_placeholder, code_in(value[:end]))):
        return None
    command, faults = read_acceptance([value[:end]], [], [])
    return None if faults else command


def _unreadable(number: int, value: str) -> Problem:
    guess = None if "`" in value else command_at_start(value)
    example = clip(plain(guess or "command"), 60)
    message = f'SUITE cannot be run; write it as "SUITE: `{example}`", with one command, or as "SUITE: none"'
    return Problem(number, message, hides_work=True)
