"""Lines outside any card that seem to hold work, which would otherwise be dropped in silence."""

import re

from fable_runner.ledger.blocks import Line
from fable_runner.ledger.ids import split_id
from fable_runner.ledger.labels import promises_a_check, split_at_labels
from fable_runner.ledger.markdown import BULLETS, MARGIN, mask_code
from fable_runner.ledger.model import Problem
from fable_runner.ledger.wording import bare, says_something

_MISPLACED_BOX = 'this looks like a card; start it with "- [ ]"'
_NO_BOX = 'this looks like a card, but has no box; start it with "- [ ]"'
_PART_OF_NO_CARD = 'this looks like part of a card but belongs to none; start it with "- [ ]", or indent it under one'
_BOXES_IN_TABLES = ("[ ]", "[]", "[x]")
_LIST_MARKER = r"(?:[-*+•]|\d{1,9}[.)])\s+"
_UNFINISHED = (
    r"(?i)[/|(\[ *-]*(todo|to do|open|wip|doing|in[ -]progress|not started|pending|待办|进行中)\**\s*[:：)\]|/]"
)


def misplaced_card(line: Line) -> Problem | None:
    """For an item that was meant as a card of its own."""
    if _has_misplaced_box(line.text):
        return Problem(line.number, _MISPLACED_BOX, hides_work=True)
    if _lacks_only_a_box(line.text):
        return Problem(line.number, _NO_BOX, hides_work=True)
    return None


def misplaced_subcard(line: Line) -> list[Problem]:
    """Among a card's details, "Case 2: [ ] gives None" may be about an empty list, so it is left alone."""
    if _has_misplaced_box(line.text) and ": [ ] " not in line.text:
        return [Problem(line.number, _MISPLACED_BOX, hides_work=True)]
    return []


def part_of_no_card(line: Line) -> list[Problem]:
    text = line.text
    has_box_in_table = "|" in text and any(cell.strip() in _BOXES_IN_TABLES for cell in text.split("|"))
    if has_box_in_table or promises_a_check(mask_code(text), with_colon=True):
        return [Problem(line.number, _PART_OF_NO_CARD, hides_work=True)]
    return []


def plan_without_boxes(lines: list[Line]) -> list[Problem]:
    """For a ledger with no card at all, whose work is under numbered headings or in a table."""
    heading = None
    for line in lines:
        text = line.text
        cells = {bare(cell) for cell in text.split("|")}
        if {"status", "acceptance"} <= cells:
            return [Problem(line.number, 'this looks like a table of cards; write each as "- [ ] Title"', True)]
        if text.startswith("#"):
            is_numbered = any(character.isdigit() for character in text[:16])
            heading = line if is_numbered else None
        elif heading and _gives_acceptance(split_at_labels(text).fields):
            return [Problem(heading.number, _NO_BOX, hides_work=True)]
    return []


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


def _lacks_only_a_box(line: str) -> bool:
    """A list item with a title and an acceptance, or with an id and a status that says it is unfinished."""
    text = line.lstrip(MARGIN)
    marker = re.match(_LIST_MARKER, text)
    if not marker:
        return False
    text = text[marker.end() :].lstrip("*_")
    own_id, rest = split_id(text)
    if own_id and re.match(_UNFINISHED, rest):
        return True
    labelled = split_at_labels(text)
    is_a_legend = bare(labelled.lead).startswith(("format", "example", "e.g", "each card", "every card", "fields"))
    return says_something(labelled.lead) and not is_a_legend and _gives_acceptance(labelled.fields)


def _gives_acceptance(fields: list[tuple[str, str]]) -> bool:
    return any(name == "acceptance" and says_something(value) for name, value in fields)
