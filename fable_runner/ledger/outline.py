"""Decides what each line is: the start of a card, more of a card, a setting or prose."""

from fable_runner.ledger.blocks import Line
from fable_runner.ledger.box import Box, find_box
from fable_runner.ledger.labels import promises_a_check
from fable_runner.ledger.markdown import BULLETS, MARGIN, indent_of, mask_code
from fable_runner.ledger.model import Problem
from fable_runner.ledger.settings import Setting, misspelt_setting, read_setting

_MISPLACED_BOX = 'this looks like a card; start it with "- [ ]"'
_PART_OF_NO_CARD = 'this looks like part of a card but belongs to none; start it with "- [ ]", or indent it under one'
_BOXES_IN_TABLES = ("[ ]", "[]", "[x]")
_ESCAPE = "\x1b"  # starts a colour code, in text that was pasted from a terminal


class Item:
    """The lines of one card."""

    def __init__(self, first: Line, box: Box, indent: int) -> None:
        self.first = first
        self.box = box
        self.indent = indent
        self.later: list[Line] = []
        self.details: list[str] = []  # those of the later lines that are indented, as written

    def add_indented(self, line: Line) -> None:
        self.later.append(line)
        self.details.append(line.raw)


def outline(lines: list[Line]) -> tuple[list[Item], list[Setting], list[Problem]]:
    items: list[Item] = []
    settings: list[Setting] = []
    problems: list[Problem] = []
    parents: list[Item] = []  # the cards that the line may be indented under, innermost last
    last_item_line = -1
    for line in lines:
        if line.is_fenced:
            if parents and indent_of(line.raw) > parents[-1].indent:
                parents[-1].add_indented(line)
            continue
        text = line.visible
        if not text.strip(MARGIN):
            continue
        indent = indent_of(text)
        while parents and indent <= parents[-1].indent:
            parents.pop()

        if box := find_box(text):
            item = Item(line, box, indent)
            items.append(item)
            parents.append(item)
            last_item_line = line.number
        elif parents:
            parents[-1].add_indented(line)
            last_item_line = line.number
        elif _has_misplaced_box(text):
            problems.append(Problem(line.number, _MISPLACED_BOX, hides_work=True))
            last_item_line = line.number
        elif isinstance(setting := read_setting(line), Setting):
            settings.append(setting)
        elif isinstance(setting, Problem):
            problems.append(setting)
        else:
            problems += misspelt_setting(line)
            # Markdown joins an unindented line to the item just above it.
            if items and line.number == last_item_line + 1 and not _starts_a_block(text):
                items[-1].later.append(line)
                last_item_line = line.number
            elif _looks_like_part_of_a_card(text):
                problems.append(Problem(line.number, _PART_OF_NO_CARD, hides_work=True))
    return items, settings, problems


def _starts_a_block(line: str) -> bool:
    """A heading, a table row, terminal output, or a line that opens with a link or a tag."""
    return line.startswith(("#", "|", _ESCAPE)) or "[" in line[:6]


def _has_misplaced_box(line: str) -> bool:
    """`- ☐ Title`, `a. [ ] Title` or `- Card 3: [ ] Title`. A line that shows a ticked box too is a legend."""
    text = line.lstrip(MARGIN + BULLETS)
    if text.startswith("☐") and "☑" not in text:
        return True
    lead, box, _ = text[:24].partition(" [ ] ")
    if not box or "[x]" in text:
        return False
    if lead.endswith(":"):
        return lead[-2:-1].isdigit()
    return lead.endswith((".", ")")) and lead[:-1].isalnum()


def _looks_like_part_of_a_card(line: str) -> bool:
    """Whether a line of prose may hold work that would otherwise be dropped in silence."""
    if "|" in line and any(cell.strip() in _BOXES_IN_TABLES for cell in line.split("|")):
        return True
    if _ESCAPE in line and "]" in line:
        return True
    return promises_a_check(mask_code(line), with_colon=True)
