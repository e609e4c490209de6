"""The one ledger parser. What it cannot read for certain, it reports as a problem."""

import os

from fable_runner.errors import FableError
from fable_runner.ledger.box import DEFERRED, MARKS, OPEN, find_box, has_misplaced_box
from fable_runner.ledger.fields import promises_a_check
from fable_runner.ledger.markdown import BULLETS, LETTERS, SPACES, Blocks, indent_of, mask_code, split_lines
from fable_runner.ledger.model import ROLES, Card, says_something
from fable_runner.places import LEDGER
from fable_runner.system.files import read_text
from fable_runner.text import clip, closest, plain

MOST_BYTES = 2**20
CHOICES = {"ROUTING": ("quality", "balanced", "frugal"), "TIER": ("conservative", "throughput")}
MODEL_CLASSES = ("lead", "fast", "economy")
_DIRECTIVES = ("ROUTING", "TIER", "MODELS", "PAUSED")
_NOT_PAUSED = ("false", "no", "off", "0", "none", "not paused", "no longer", "resumed", "否")
_STYLE = SPACES + "*_`\"'"


class Problem:
    def __init__(self, line: int, message: str, hides_work: bool = False) -> None:
        self.line, self.message, self.hides_work = line, message, hides_work

    def __str__(self) -> str:
        return f"{LEDGER}:{self.line}: {self.message}"


class Ledger:
    def __init__(self, text: str) -> None:
        self.text = text
        self.cards: list[Card] = []
        self.problems: list[Problem] = []
        self.paused: str | None = None
        self._settings: dict[str, list[tuple[int, str]]] = {}
        self._read_lines()
        self._check_cards()
        self.routing = self._setting("ROUTING") or "balanced"
        self.tier = self._setting("TIER") or "conservative"
        self.models = dict(pair.split("=", 1) for pair in self._setting("MODELS").split())
        self.open_cards = [card for card in self.cards if card.state == OPEN]
        self.problems.sort(key=lambda problem: problem.line)

    def _read_lines(self) -> None:
        blocks = Blocks()
        parents: list[Card] = []
        last_card_line = -1
        for number, whole in enumerate(split_lines(self.text), 1):
            raw = whole.rstrip("\r\n")
            line = blocks.visible(raw, number)
            if line is None:
                if parents and indent_of(raw) > parents[-1].indent:
                    parents[-1].details.append(raw)
                    parents[-1].fields.read_fence()
                continue
            if not line.strip(SPACES + ">"):
                continue
            indent = indent_of(line)
            while parents and indent <= parents[-1].indent:
                parents.pop()
            if box := find_box(line):
                self.cards.append(Card(number, line, box, indent))
                parents.append(self.cards[-1])
            elif parents:
                parents[-1].details.append(raw)
                parents[-1].fields.read(line)
            elif has_misplaced_box(line):
                self.problems.append(Problem(number, 'this looks like a card; start it with "- [ ]"', hides_work=True))
            elif self._read_directive(number, line):
                continue
            elif last_card_line != number - 1 or line.startswith(("#", "|", "\x1b")) or "[" in line[:6]:
                self._check_prose(number, line)
                continue
            else:  # Markdown joins an unindented line to the item just above it
                self.cards[-1].fields.read(line)
            last_card_line = number
        if blocks.fence or (blocks.in_comment and not blocks.inline):
            what, end = ("code fence", blocks.fence) if blocks.fence else ("comment", "-->")
            message = f"this {what} is never closed, so it hides every card below it; close it with {clip(end, 12)}"
            self.problems.append(Problem(blocks.opened_at, message, hides_work=True))

    def _check_prose(self, number: int, line: str) -> None:
        in_a_table = "|" in line and any(cell.strip() in ("[ ]", "[]", "[x]") for cell in line.split("|"))
        if in_a_table or promises_a_check(mask_code(line), with_colon=True) or ("\x1b" in line and "]" in line):
            message = (
                'this looks like part of a card but belongs to none; start it with "- [ ]", or indent it under one'
            )
            self.problems.append(Problem(number, message, hides_work=True))

    def _read_directive(self, number: int, line: str) -> bool:
        text = line.lstrip(_STYLE + BULLETS + ">#")
        word = text[: len(text) - len(text.lstrip(LETTERS + "暂停"))]
        name, rest = word.upper().replace("暂停", "PAUSED"), text[len(word) :].lstrip(_STYLE)
        labelled = rest.startswith((":", "：", "="))
        value = rest.lstrip(":：=-–—" + _STYLE).rstrip(_STYLE)
        if name not in _DIRECTIVES:
            meant = labelled and word.isupper() and closest(name, list(_DIRECTIVES), 0.75)
            if meant:
                self.problems.append(Problem(number, f"{word} is not a setting; write {meant}"))
            return False
        if not labelled and (not word.isupper() or (line.lstrip(SPACES).startswith("#") and name != "PAUSED")):
            return False
        if name == "PAUSED" and word != name and line.lstrip(SPACES).startswith(("- ", "* ", "+ ", "#")):
            return False  # a note such as "- Paused: waited for the key" must not turn the guards off
        if name == "PAUSED":
            self._read_pause(number, value, separated=labelled or rest.startswith(("-", "–", "—")))
        elif name == "MODELS":
            self._read_models(number, value)
        else:
            choice = "".join(value.lower().split()[:1]).strip(_STYLE + ".,;。")
            if choice in CHOICES[name]:
                self._settings.setdefault(name, []).append((number, choice))
            else:
                allowed = ", ".join(CHOICES[name])
                self.problems.append(Problem(number, f'{name} is "{clip(plain(value), 40)}"; use one of {allowed}'))
        return True

    def _read_pause(self, number: int, reason: str, separated: bool) -> None:
        if reason.lower().translate(str.maketrans("(（.,;—#", "\0" * 7)).partition("\0")[0].strip() in _NOT_PAUSED:
            return
        if separated and says_something(reason) and reason.lower() not in ("true", "yes", "on", "1"):
            self.paused = reason
        else:
            self.problems.append(Problem(number, 'PAUSED has no reason, so it is ignored; write "PAUSED: why"'))

    def _read_models(self, number: int, value: str) -> None:
        spaced = value.translate(str.maketrans(",，;`\"'", "      "))
        pairs = [word.partition("=") for word in "=".join(part.strip() for part in spaced.split("=")).split()]
        models = {name.lower(): slug for name, _, slug in pairs if slug}
        if len(pairs) == len(MODEL_CLASSES) and set(models) == set(MODEL_CLASSES):
            self._settings.setdefault("MODELS", []).append(
                (number, " ".join(f"{c}={models[c]}" for c in MODEL_CLASSES))
            )
        else:
            self.problems.append(Problem(number, 'write it as "MODELS: lead=NAME fast=NAME economy=NAME"'))

    def _setting(self, name: str) -> str:
        (first_line, first), *others = self._settings.get(name, [(0, "")])
        for number, value in others:
            if value != first:
                message = f"{name} is {plain(value)} on line {number} but {plain(first)} on line {first_line}; keep one"
                self.problems.append(Problem(number, message))
                return ""
        return first

    def _check_cards(self) -> None:
        taken = {card.own_id: card for card in reversed(self.cards)}
        for position, card in enumerate(self.cards, 1):
            card.finish()
            if not card.own_id:
                free = (name for name in (card.box.list_number, str(position)) if name and name not in taken)
                card.id = next(free, f"line-{card.line}")
                taken[card.id] = card
            found = []
            if taken[card.id] is not card:
                found.append(f"has the same id as the card on line {taken[card.id].line}; give it its own")
            if card.box.mark not in MARKS:
                found.append(
                    f"has the unknown mark [{plain(card.box.mark)}] and counts as open; use [ ], [x], [~] or [?]"
                )
            if card.lacks_reason:
                found.append(f'is {card.state} with no reason; add "-- {card.state}: why"')
            if "role" in card.fields.values and card.role not in ROLES:
                found.append(f'has the role "{clip(plain(card.role), 40)}"; use one of {", ".join(ROLES)}')
            self.problems += [Problem(card.line, f"card {card.id} {fault}") for fault in found]
            hides_work = card.state != DEFERRED
            self.problems += [Problem(card.line, f"card {card.id} {fault}", hides_work) for fault in card.faults]


def read_ledger_text(root: str) -> str:
    """A project with no ledger file has an empty ledger."""
    try:
        return read_text(os.path.join(root, LEDGER), LEDGER, MOST_BYTES)
    except FileNotFoundError:
        return ""
    except OSError as error:
        raise FableError(f"{LEDGER}: cannot be read ({error.strerror}); fix its permissions") from None


def read_ledger(root: str) -> Ledger:
    return Ledger(read_ledger_text(root))


def has_open_card(text: str) -> bool:
    """The same answer as `Ledger(text).open_cards`, but it stops at the first, and reads no fields."""
    blocks = Blocks()
    lines = (blocks.visible(line.decode(), 0) for line in text.encode().splitlines())
    return any(line and (box := find_box(line)) and box.state == OPEN for line in lines)
