"""Decides what each line is: the start of a card, more of a card, a setting or prose."""

from fable_runner.ledger.blocks import Line
from fable_runner.ledger.box import Box, find_box
from fable_runner.ledger.markdown import MARGIN, indent_of
from fable_runner.ledger.model import Problem
from fable_runner.ledger.settings import Setting, misspelt_setting, read_setting
from fable_runner.ledger.strays import misplaced_card, misplaced_subcard, part_of_no_card, plan_without_boxes
from fable_runner.ledger.suite import indented_suite
from fable_runner.ledger.unseen import blank_unseen

_SECTION_BREAKS = ("#", "---", "***", "___")


class Item:
    """The lines of one card."""

    def __init__(self, first: Line, box: Box, indent: int) -> None:
        self.first = first
        self.box = box
        self.indent = indent
        self.later: list[Line] = []
        self.details: list[str] = []  # those of the later lines that are indented, as written
        self.prose_below: list[Line] = []  # no part of the card, but before the next card or section

    def add_indented(self, line: Line) -> None:
        self.later.append(line)
        self.details.append(line.raw)


def outline(lines: list[Line]) -> tuple[list[Item], list[Setting], list[Problem]]:
    items: list[Item] = []
    settings: list[Setting] = []
    problems: list[Problem] = []
    parents: list[Item] = []  # the cards that the line may be indented under, innermost last
    last_item_line = -1
    above: Item | None = None  # the last card of this section
    for line in lines:
        if line.is_fenced:
            if parents and indent_of(blank_unseen(line.raw)) > parents[-1].indent:
                parents[-1].add_indented(line)
            continue
        text = line.text
        if not text.strip(MARGIN):
            continue
        indent = indent_of(text)
        while parents and indent <= parents[-1].indent:
            parents.pop()

        if box := find_box(line.visible):
            item = Item(line, box, indent)
            items.append(item)
            parents.append(item)
            above = item
            last_item_line = line.number
        elif parents:
            parents[-1].add_indented(line)
            problems += misplaced_subcard(line) + indented_suite(line)
            last_item_line = line.number
        elif problem := misplaced_card(line):
            problems.append(problem)
            above = None
        elif isinstance(setting := read_setting(line), Setting):
            settings.append(setting)
        elif isinstance(setting, Problem):
            problems.append(setting)
        else:
            problems += misspelt_setting(line)
            if text.startswith(_SECTION_BREAKS):
                above = None
            # Markdown joins an unindented line to the item just above it.
            if above and line.number == last_item_line + 1 and not _starts_a_block(text):
                above.later.append(line)
                last_item_line = line.number
            elif stray := part_of_no_card(line):
                problems += stray
            elif above:
                above.prose_below.append(line)
    if not items and not problems:
        problems = plan_without_boxes(lines)
    return items, settings, problems


def _starts_a_block(line: str) -> bool:
    """A table row, or a line that opens with a link or a tag."""
    return line.startswith("|") or "[" in line[:6]
