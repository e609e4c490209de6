"""The little Markdown that a ledger needs within one line: indents and code spans."""

import re

BLANK = "\ufeff"  # stands in for what is not read, column for column. A space would count as an indent
INVISIBLE = BLANK + "\u200b\u2060"
_TYPOGRAPHIC_SPACES = "".join(map(chr, range(0x2000, 0x200B)))
SPACES = " \t\xa0\u1680\u202f\u205f\u3000" + _TYPOGRAPHIC_SPACES + INVISIBLE
BULLETS = "-*+•–—·－"
DIGITS = "0123456789"
LETTERS = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"
MARGIN = SPACES + ">"  # an indent, with the marks of a block quote

_AS_PLAIN_SPACES = str.maketrans(dict.fromkeys(SPACES, " "))
_BACKTICKS = re.compile("`+")
_SIMPLE_SPAN = re.compile("`[^`]+`")

Span = tuple[int, int]


def split_lines(text: str) -> list[str]:
    """Lines with their ends. `str.splitlines` would also split at U+2028 and form feeds."""
    return [line.decode() for line in text.encode().splitlines(keepends=True)]


def with_plain_spaces(text: str) -> str:
    """For matching words in text that was pasted with no-break spaces. Columns stay as they are."""
    return text if text.isascii() else text.translate(_AS_PLAIN_SPACES)


def split_leading(text: str, characters: str) -> tuple[str, str]:
    """The run of these characters that starts the text, and the rest."""
    rest = text.lstrip(characters)
    return text.removesuffix(rest), rest


def indent_of(line: str) -> int:
    """In a block quote, it is counted from the last `> `."""
    margin, _ = split_leading(line, MARGIN)
    margin = margin.lstrip(INVISIBLE).replace(BLANK, "")
    if ">" in margin:
        margin = margin.rpartition(">")[2].removeprefix(" ")
    return len(margin.expandtabs(4))


def code_spans(line: str) -> list[Span]:
    """Where each `code span` starts and ends, backticks included."""
    if "``" not in line:
        return [match.span() for match in _SIMPLE_SPAN.finditer(line)]
    spans = []
    reached = 0
    for start, end in _possible_spans(line):
        if start >= reached:
            spans.append((start, end))
            reached = end
    return spans


def _possible_spans(line: str) -> list[Span]:
    """From each run of backticks to the next run of the same length, in order.

    A pattern with a backreference would search the rest of the line again for each run that is never closed.
    """
    spans = []
    last_start: dict[int, int] = {}  # by length
    for run in _BACKTICKS.finditer(line):
        length = len(run[0])
        if length in last_start:
            spans.append((last_start[length], run.end()))
        last_start[length] = run.start()
    return sorted(spans)


def code_in(line: str) -> list[str]:
    """What its code spans hold, leaving out the blank ones."""
    contents = [line[start:end].strip("`").strip(SPACES) for start, end in code_spans(line)]
    return list(filter(None, contents))


def mask_code(line: str) -> str:
    """The line with each code span turned into backticks, so that nothing is found inside one."""
    if "`" not in line:
        return line
    pieces = []
    reached = 0
    for start, end in code_spans(line):
        pieces.append(line[reached:start])
        pieces.append("`" * (end - start))
        reached = end
    pieces.append(line[reached:])
    return "".join(pieces)
