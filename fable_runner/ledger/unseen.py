"""Blanks out what pasted text brings along and nobody sees: a terminal's codes, and marks with no width."""

import re

from fable_runner.ledger.markdown import BLANK, BULLETS, MARGIN, SPACES, mask_code

ESCAPE = "\x1b"

# A colour or a cursor movement, a link or a title, and a choice of character set.
_TERMINAL_CODE = r"\x1b(\[[0-?]*[ -/]*[@-~]|\][^\x07\x1b]*(\x07|\x1b\\)|[()][0-~])"
# Python counts these as printable: fillers, the empty Braille cell, and what is left of a deleted emoji.
_FILLERS = "\u034f\u115f\u1160\u2800\u3164\uffa0\ufe0e\ufe0f"
_BEFORE_THE_WORDS = MARGIN + BULLETS + "#|_[]xX~?"
_LIST_NUMBER = r"\d{1,9}[.)]"


def blank_unseen(line: str) -> str:
    """Columns stay as they are. So do commands, and the joiners within words and emoji."""
    if line.isascii() and line.isprintable():
        return line
    if ESCAPE in line:
        line = _blank_terminal_codes(line)
    return _blank_end(_blank_start(line))


def _blank_terminal_codes(line: str) -> str:
    characters = list(line)
    for code in re.finditer(_TERMINAL_CODE, mask_code(line)):
        characters[code.start() : code.end()] = BLANK * len(code[0])
    return "".join(characters)


def _blank_start(line: str) -> str:
    """Among the indent, the bullet and the box."""
    start: list[str] = []
    while (at := len(start)) < len(line):
        if line[at] in _BEFORE_THE_WORDS:
            start.append(line[at])
        elif _is_unseen(line[at]):
            start.append(BLANK)
        elif number := re.match(_LIST_NUMBER, line[at : at + 10]):
            start.extend(number[0])
        else:
            break
    return "".join(start) + line[len(start) :]


def _blank_end(line: str) -> str:
    """After a command. After a word, a mark may be part of it."""
    before, backtick, end = line.rpartition("`")
    if backtick and all(character in SPACES or _is_unseen(character) for character in end):
        return before + backtick + BLANK * len(end)
    return line


def _is_unseen(character: str) -> bool:
    return not character.isprintable() or character in _FILLERS
