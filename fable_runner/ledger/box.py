"""The start of a card's line: its checkbox."""

from typing import NamedTuple

from fable_runner.ledger.markdown import BULLETS, DIGITS, MARGIN, SPACES, split_leading
from fable_runner.ledger.model import Mark

MARKS = {
    "": Mark.OPEN,
    "x": Mark.DONE,
    "X": Mark.DONE,
    "~": Mark.DEFERRED,
    "～": Mark.DEFERRED,
    "?": Mark.BLOCKED,
    "？": Mark.BLOCKED,
}
# Other words in brackets, such as [measured], are tags and make no card.
_WORD_MARKS = frozenset(
    {"xx", "ok", "done", "todo", "wip", "open", "skip", "skipped", "blocked", "deferred", "pending", "doing", "failed"}
    | {"in progress", "in-progress", "完成", "进行中", "待办", "✔️", "☑️"}
)
_BRACKETS = {"[": "]", "［": "］", "【": "】"}
_BEFORE_BOX = MARGIN + BULLETS + "#|_"  # a list item, a heading, a table cell or emphasis
_AFTER_LIST_NUMBER = DIGITS + ".)、" + SPACES + BULLETS
_LONGEST_LIST_NUMBER = 9  # as in Markdown


class Box(NamedTuple):
    written: str  # what is between the brackets, without spaces
    start: int  # the columns inside the brackets
    end: int
    list_number: str  # the 2 of "2. [ ] Title"


def find_box(line: str) -> Box | None:
    """The checkbox that makes the line a card."""
    list_number, rest = split_leading(line.lstrip(_BEFORE_BOX), DIGITS)
    if list_number:
        rest = rest.lstrip(_AFTER_LIST_NUMBER)
    rest = rest.removeprefix("\\")  # some editors escape brackets
    if rest[:1] not in _BRACKETS:
        return None
    inside, closed, after = rest[1:].partition(_BRACKETS[rest[0]])
    if not closed:
        return None

    written = inside.strip(SPACES + "\\")
    is_link = written and after.startswith(("(", "["))
    if is_link or _explains_the_mark(written, after):
        return None
    before = line.removesuffix(rest)
    if written not in MARKS and not _is_unknown_mark(written, before):
        return None
    start = len(before) + 1
    return Box(written, start, start + len(inside), list_number[:_LONGEST_LIST_NUMBER])


def _is_unknown_mark(written: str, before: str) -> bool:
    """`- [/] Title` and `- [wip] Title` are cards. With no bullet, `[1] Title` is more likely a footnote."""
    has_bullet = bool(before.strip(MARGIN))
    return has_bullet and (len(written) == 1 or written.lower() in _WORD_MARKS)


def _explains_the_mark(written: str, after: str) -> bool:
    """A legend: `- [x] = done`, `- **[P]**: side by side` or `- [P] tasks = different files`."""
    text = after.lstrip(SPACES + "*_")
    if text.startswith(("= ", "means ")):
        return True
    is_a_tag = len(written) == 1 and written.isalpha() and written not in MARKS
    return is_a_tag and (text.startswith((":", "：")) or text.split()[1:2] == ["="])
