"""Gathers a card's fields from all of its lines. A value may start on the next line, and an acceptance may go on."""

from fable_runner.ledger.acceptance import CANNOT_RUN
from fable_runner.ledger.blocks import Line
from fable_runner.ledger.command_shape import calls_in, only_commands
from fable_runner.ledger.labels import LabelledLine, split_at_labels
from fable_runner.ledger.markdown import BULLETS, DIGITS, SPACES, indent_of
from fable_runner.ledger.model import STAMP_END, STAMP_START

# A line of an acceptance that ends with one of these goes on below.
_JOINERS = (" and", " then", "&&", "和", "且")
_COMMAS = (",", ";", "，", "；", "、")
_NO_DIGITS = str.maketrans("", "", DIGITS)


class Fields:
    """Everything that a card's lines say. It is complete once it is made."""

    def __init__(self, first: str, later: list[Line]) -> None:
        """`first` is what follows the card's box and id."""
        self.values: dict[str, list[str]] = {}  # a field may be given more than once
        self.faults: list[str] = []
        self.named_checks: list[str] = []
        self.stray_commands: list[str] = []  # they stand where an acceptance would, but are not read as one
        self._open_field = ""  # the one that the next line may continue
        self._list_margin: str | None = None  # the indent and bullet of its value, if that began below its label

        # What `verify` appended is read apart, so that it does not end an acceptance that goes on below.
        written, stamp = _split_stamp(first)
        first_line = split_at_labels(written)
        self.title = _title(first_line)
        self._add(first_line)
        if stamp:
            self.values.setdefault("evidence", []).append(stamp)
        for line in later:
            if line.is_fenced:
                self._add_fenced_line()
            else:
                self._add(split_at_labels(line.text, is_detail=True))

    def text(self, name: str) -> str:
        """All of a field's values as one."""
        if name not in self.values:
            return ""
        return "; ".join(filter(None, self.values[name]))

    def _add(self, line: LabelledLine) -> None:
        self.faults += line.faults
        self.named_checks += line.named_checks
        self.stray_commands += line.stray_commands
        if self._open_field:
            self._continue_open_field(line.lead)
        for name, value in line.fields:
            self.values.setdefault(name, []).append(value)
            self._open_field = name
            self._list_margin = None

    def _add_fenced_line(self) -> None:
        """A fenced block is never run, so it cannot stand in for the command."""
        if self._open_field == "acceptance" and "`" not in self.text("acceptance"):
            self.faults.append(CANNOT_RUN)

    def _continue_open_field(self, lead: str) -> None:
        margin, text = _split_margin(lead)
        if not text:
            return
        values = self.values[self._open_field]
        if not values[-1]:
            values[-1] = text
            self._list_margin = margin
        elif self._open_field == "acceptance" or self._acceptance_is_unfinished():
            self._continue_acceptance(margin, text)
        else:
            self._open_field = ""

    def _acceptance_is_unfinished(self) -> bool:
        return "acceptance" in self.values and self.values["acceptance"][-1].endswith(_JOINERS)

    def _continue_acceptance(self, margin: str, text: str) -> None:
        """The line is more of the acceptance if the one above wraps into it, or if it is the next item of a list."""
        values = self.values["acceptance"]
        has_bullet = bool(margin.strip(SPACES))
        is_only_commands = only_commands(text)
        is_list_item = margin == self._list_margin and (has_bullet or is_only_commands)
        if is_only_commands and _wraps(values[-1], text, has_bullet):
            values.append(text)
        elif is_list_item:
            if _quotes_code_in_prose(text):
                self.stray_commands += calls_in(text)
            else:
                values.append(text)
        else:
            command_is_missing = "`" not in values[-1]
            if text.startswith("`") and (is_only_commands or command_is_missing):
                self.stray_commands += calls_in(text)
            if not self._is_note_on_list_item(margin):
                self._open_field = ""

    def _is_note_on_list_item(self, margin: str) -> bool:
        return self._list_margin is not None and indent_of(margin) > indent_of(self._list_margin)


def _split_stamp(text: str) -> tuple[str, str]:
    """What the writer typed, and the evidence that `verify` put after it."""
    written, found, rest = text.rstrip(SPACES).rpartition(STAMP_START)
    after_time = rest.partition("Z")[2]
    if not found or after_time != STAMP_END:
        return text, ""
    return written, STAMP_START.partition(": ")[2] + rest


def _title(line: LabelledLine) -> str:
    if line.fields:
        return line.lead
    return line.lead.strip(SPACES)


def _split_margin(line: str) -> tuple[str, str]:
    """The indent and bullet, and the text. The margin has no digits, so that a numbered list's items share one."""
    text = line.lstrip(SPACES + BULLETS)
    if "`" in line:  # in plain prose, a number may be part of the value
        text = text.lstrip(DIGITS + ".)")
    text = text.strip(SPACES)
    margin = line[: line.index(text)]
    return margin.translate(_NO_DIGITS), text


def _wraps(above: str, text: str, has_bullet: bool) -> bool:
    if above.endswith(_JOINERS) or text.startswith(("and ", "then ")):
        return True
    return above.endswith(_COMMAS) and not has_bullet


def _quotes_code_in_prose(text: str) -> bool:
    starts_with_command = text.lower().removeprefix("run ").startswith("`")
    return "`" in text and not starts_with_command
