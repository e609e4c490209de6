"""The start of a card's line: its checkbox and its id."""

from fable_runner.ledger.markdown import BULLETS, DIGITS, LETTERS, SPACES

OPEN, DONE, DEFERRED, BLOCKED = "open", "done", "deferred", "blocked"
MARKS = {"": OPEN, "x": DONE, "X": DONE, "~": DEFERRED, "～": DEFERRED, "?": BLOCKED, "？": BLOCKED}
# Other words in brackets, such as [measured], are tags and make no card.
_WORD_MARKS = frozenset(
    {"xx", "ok", "done", "todo", "wip", "open", "skip", "skipped", "blocked", "deferred", "pending", "doing", "failed"}
    | {"in progress", "in-progress", "完成", "进行中", "待办", "✔️", "☑️"}
)
_BRACKETS = {"[": "]", "［": "］", "【": "】"}


class Box:
    """`start` and `end` are the columns inside the brackets."""

    def __init__(self, mark: str, start: int, end: int, list_number: str) -> None:
        self.mark, self.start, self.end, self.list_number = mark, start, end, list_number
        self.state = MARKS.get(mark, OPEN)


def find_box(line: str) -> Box | None:
    rest = line.lstrip(SPACES + BULLETS + ">#|_")
    number = rest[: len(rest) - len(rest.lstrip(DIGITS))]
    if number:
        rest = rest[len(number) :].lstrip(DIGITS + ".)、" + SPACES + BULLETS)
    rest = rest.removeprefix("\\")
    inside, closed, after = rest[1:].partition(_BRACKETS[rest[0]]) if rest[:1] in _BRACKETS else ("", "", "")
    if not closed:
        return None
    mark, start = inside.strip(SPACES + "\\"), len(line) - len(rest) + 1
    if mark and after.startswith(("(", "[")):
        return None  # a link
    if mark in MARKS or (line[: start - 1].strip(SPACES + ">") and (len(mark) == 1 or mark.lower() in _WORD_MARKS)):
        return Box(mark, start, start + len(inside), number[:9])
    return None


def has_misplaced_box(line: str) -> bool:
    """`a. [ ] Title`, `- Card 3: [ ] Title` or `- ☐ Title`. A legend shows more than one box."""
    rest = line.lstrip(SPACES + BULLETS + ">")
    lead, box, _ = rest[:24].partition(" [ ] ")
    numbered = (lead.endswith((".", ")")) and lead[:-1].isalnum()) or (lead.endswith(":") and lead[-2:-1].isdigit())
    return (rest.startswith("☐") and "☑" not in rest) or (bool(box) and numbered and "[x]" not in rest)


def split_id(text: str) -> tuple[str, str]:
    """`1. Title`, `2.3 Title`, `T4: Title` and `api. Title` have ids. `Fix: title` and `3 tests fail` do not."""
    text = text.removeprefix("#") if text[1:2].isdigit() else text
    rest = text.lstrip(DIGITS + LETTERS + "._-")
    word = text[: len(text) - len(rest)]
    name = word.rstrip(".")
    if not name[:1].isalnum() or len(name) > 64:
        return "", text
    numbered = not name.strip(DIGITS + ".")
    if rest[:1] in (")", ":", "：", "、", "．", "）") and any(c in DIGITS for c in name) and not rest[1:2].isdigit():
        return name, rest[1:].lstrip(SPACES + "*")
    if (word == name + "." and (numbered or rest[:1] in SPACES + "*")) or (numbered and "." in name):
        return name, rest.lstrip(SPACES + "*")
    return "", text
