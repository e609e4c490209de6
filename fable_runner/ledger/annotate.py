"""Writes a model's words on a card, so that they can be read as nothing but words."""

import re
from collections.abc import Callable, Iterator

from fable_runner.errors import FableError
from fable_runner.ledger.blocks import Line, read_lines
from fable_runner.ledger.labels import split_at_labels
from fable_runner.ledger.markdown import INVISIBLE, MARGIN, SPACES, mask_code, split_leading, split_lines
from fable_runner.ledger.model import STAMP_END, STAMP_START, Card, Columns, Ledger
from fable_runner.ledger.outline import Item, outline
from fable_runner.ledger.parse import parse
from fable_runner.places import LEDGER
from fable_runner.text import clip, plain

MOST_BYTES = 400
_REASON_LABEL = r"(?i)(^[ \t>]*[-*+]?|[ \t]?(--|—|–|\|))[ \t]*\**(blocked|deferred|阻塞|推迟|搁置)\**[:：]\**"
_ONLY_A_QUESTION = r"((?!(?i:answer)|答| -- )[^?？])*[?？]"


def with_field(ledger: Ledger, index: int, label: str, words: str, read: Callable[[Card], str]) -> str:
    """Tries each wording in each place, until the parser finds the words in `read` and no other change."""
    card = ledger.cards[index]
    for wording in _wordings(words):
        for text in _placings(ledger, card, f"{label}: {wording}"):
            after = parse(text)
            if _is_alike(ledger, after) and wording in read(after.cards[index]):
                return text
    raise FableError(f'{LEDGER}:{card.line}: "{label}:" cannot be added to card {card.id}; see lint')


def _wordings(words: str) -> Iterator[str]:
    """From the most faithful to the safest. None can open a code span or a comment."""
    line = re.sub("<!-+", "<!", plain(words).replace("`", "'"))
    line = clip(re.sub("--+>", "->", line), MOST_BYTES)
    yield line
    yield re.sub("[:：]", ",", line).rstrip(", -")
    yield " ".join(re.findall(r"[\w?？']+", line))


def _placings(ledger: Ledger, card: Card, field: str) -> Iterator[str]:
    """At the end of the card's line, or below the card, where it cannot cut a wrapped acceptance in two."""
    lines = split_lines(ledger.text)
    line = lines[card.line - 1]
    end = card.columns.text_end
    if line.endswith(STAMP_END, 0, end) and STAMP_START in line[:end]:  # our evidence stays last
        end = line.rindex(STAMP_START, 0, end)
    lines[card.line - 1] = f"{line[:end]} -- {field}{line[end:]}"
    yield "".join(lines)
    yield _with_line_below(ledger.text, card, field)


def _with_line_below(text: str, card: Card, words: str) -> str:
    item = _item_of(text, card)
    lines = split_lines(text)
    last = [item.first, *item.later][-1].number
    margin, _ = split_leading(item.first.text.lstrip(INVISIBLE), MARGIN)
    line_end = "\r\n" if "\r\n" in text else "\n"
    above = lines[last - 1].rstrip("\r\n")
    lines[last - 1] = f"{above}{line_end}{margin}  {words}{lines[last - 1].removeprefix(above)}"
    return "".join(lines)


def _item_of(text: str, card: Card) -> Item:
    items, _, _ = outline(read_lines(text)[0])
    return next(item for item in items if item.first.number == card.line)


def without_reason(ledger: Ledger, index: int) -> Ledger:
    """The person may have answered right after the question, so anything more than a question moves below the card."""
    card = ledger.cards[index]
    item = _item_of(ledger.text, card)
    lines = split_lines(ledger.text)
    notes = []
    for line in [item.first, *item.later]:
        if found := _reason_in(line):
            start, value_start, end = found
            rest = lines[line.number - 1][:start] + lines[line.number - 1][end:]
            lines[line.number - 1] = _without_line(rest) if start == 0 else rest
            notes.append(line.raw[value_start:end].strip(SPACES))
    text = "".join(lines)
    for note in notes:
        if note and not re.fullmatch(_ONLY_A_QUESTION, note):
            text = _with_line_below(text, card, f"Earlier: {note}")
    after = parse(text)
    # A second question beside the first is better than a broken card.
    return after if _is_alike(ledger, after, may_lack_a_reason=True) else ledger


def _without_line(rest: str) -> str:
    """What is left of an indented line that began with the question."""
    return f"  {rest}" if rest.strip() else ""


def _reason_in(line: Line) -> tuple[int, int, int] | None:
    """Where its label starts, where its value starts, and where that ends."""
    label = re.search(_REASON_LABEL, mask_code(line.visible))
    if not label:
        return None
    rest = line.visible[label.end() :]
    _, value = split_at_labels(f"blocked:{rest}").fields[0]
    return label.start(), label.end(), label.end() + rest.find(value) + len(value)


def _is_alike(before: Ledger, after: Ledger, may_lack_a_reason: bool = False) -> bool:
    if len(after.problems) > len(before.problems) + may_lack_a_reason:
        return False
    same_settings = (before.suite, before.paused) == (after.suite, after.paused)
    return same_settings and list(map(_promised, before.cards)) == list(map(_promised, after.cards))


def _promised(card: Card) -> Card:
    """The card, apart from its place and the words that are being written."""
    return card._replace(line=0, columns=Columns(0, 0, 0), details=(), reason="", lacks_reason=False, waiver="")
