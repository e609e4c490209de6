"""Follows code fences and comments from line to line, so that nothing inside one is read."""

from typing import NamedTuple

from fable_runner.ledger.markdown import BLANK, MARGIN, SPACES, mask_code, split_leading, split_lines
from fable_runner.ledger.model import Problem
from fable_runner.ledger.unseen import blank_unseen
from fable_runner.text import clip

_COMMENT_START = "<!--"
_COMMENT_END = "-->"


class Line(NamedTuple):
    number: int
    raw: str  # as written, without its line end
    visible: str  # with comments and unseen characters blanked out, and columns unchanged; empty if it is fenced
    is_fenced: bool

    @property
    def text(self) -> str:
        """What is visible, for a reader that needs no columns."""
        return self.visible.replace(BLANK, "")


class _Comment:
    """One that is still open at the end of a line."""

    def __init__(self, line: int, is_inline: bool) -> None:
        self.line = line
        self.is_inline = is_inline  # it began after some text


def read_lines(text: str) -> tuple[list[Line], list[Problem]]:
    """Every line, and a problem if a fence or a comment is never closed."""
    lines = []
    fence = ""  # the backticks or tildes that opened it
    fence_line = 0
    comment: _Comment | None = None
    for number, whole in enumerate(split_lines(text), 1):
        raw = whole.rstrip("\r\n")
        seen = blank_unseen(raw)
        # As in Markdown, an inline comment cannot reach past its paragraph.
        if comment and comment.is_inline and _ends_paragraph(seen):
            comment = None

        if fence:
            lines.append(Line(number, raw, "", is_fenced=True))
            if _closes_fence(seen, fence):
                fence = ""
        elif not comment and (fence := _opening_fence(seen)):
            lines.append(Line(number, raw, "", is_fenced=True))
            fence_line = number
        else:
            visible, comment = _blank_comments(seen, number, comment)
            lines.append(Line(number, raw, visible, False))

    if fence:
        return lines, [_never_closed(fence_line, "code fence", fence)]
    if comment and not comment.is_inline:
        return lines, [_never_closed(comment.line, "comment", _COMMENT_END)]
    return lines, []


def _never_closed(line: int, what: str, end: str) -> Problem:
    message = f"this {what} is never closed, so it hides every card below it; close it with {clip(end, 12)}"
    return Problem(line, message, hides_work=True)


def _ends_paragraph(line: str) -> bool:
    text = line.replace(BLANK, "").lstrip(SPACES)
    return not text or text.startswith(("- ", "* ", "+ "))


def _opening_fence(line: str) -> str:
    """The backticks or tildes with which the line opens a fence, if it does."""
    if "```" not in line and "~~~" not in line:
        return ""
    text = line.lstrip(MARGIN + "-*+")
    if not text.startswith(("```", "~~~")):
        return ""
    fence, rest = split_leading(text, text[0])
    if text[0] in rest:  # ```a code span```
        return ""
    return fence


def _closes_fence(line: str, fence: str) -> bool:
    text = line.strip(MARGIN)
    return text.startswith(fence) and not text.strip(fence[0])


def _blank_comments(line: str, number: int, comment: _Comment | None) -> tuple[str, _Comment | None]:
    """Takes the comment that is open before the line. Gives what is visible, and the comment that is open after it."""
    if not comment and _COMMENT_START not in line:
        return line, None
    masked = mask_code(line)
    text_before = masked.partition(_COMMENT_START)[0].strip(SPACES)
    is_inline = not comment and bool(text_before)
    pieces: list[str] = []
    reached = 0
    while True:
        if comment:
            end = line.find(_COMMENT_END, reached)
            if end < 0:
                return "".join(pieces).ljust(len(line), BLANK), comment
            end += len(_COMMENT_END)
            pieces.append(BLANK * (end - reached))
            reached = end
        start = masked.find(_COMMENT_START, reached)
        if start < 0:
            return "".join(pieces) + line[reached:], None
        pieces.append(line[reached:start])
        reached = start
        comment = _Comment(number, is_inline)
