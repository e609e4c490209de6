"""One card of the ledger: its box, its id and its fields."""

from fable_runner.core.markdown import BULLETS, DIGITS, SPACES, code_spans, mask_code
from fable_runner.text import clip, closest, plain

OPEN, DONE, DEFERRED, BLOCKED = "open", "done", "deferred", "blocked"
ROLES = ("explorer", "worker", "verifier")
MARKS = {"": OPEN, "x": DONE, "X": DONE, "~": DEFERRED, "～": DEFERRED, "?": BLOCKED, "？": BLOCKED}
_WORD_MARKS = ("xx", "ok", "done", "todo", "wip", "open", "skip", "blocked", "deferred", "完成", "✔️", "☑️")
_BRACKETS = {"[": "]", "［": "］", "【": "】"}
_ID_CHARACTERS = DIGITS + "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ._-"
_SPELLINGS = {
    "acceptance": ("acceptance", "acceptance criteria", "acceptance command", "验收", "验收标准", "验收命令"),
    "evidence": ("evidence", "verified", "证据"),
    "reason": ("deferred", "blocked", "reason", "推迟", "搁置", "阻塞", "原因"),
    "after": ("after", "depends on", "依赖"),
    "role": ("role", "角色"),
    "protect": ("protect", "保护"),
}
_LABELS = {spelling: field for field, spellings in _SPELLINGS.items() for spelling in spellings}
_DASHES = "-–—―－"
_SEPARATORS = _DASHES + "|,;(，；（。.•+>"
_LABEL_BREAKS = str.maketrans(dict.fromkeys(_SEPARATORS + "`:)", "\0"))
_PLACEHOLDERS = frozenset({"", "todo", "tbd", "tba", "n/a", "na", "none", "null", "xxx", "无", "待定", "待补充"})
_EMPTY_CLAIMS = frozenset(
    {"ok", "okay", "done", "yes", "true", "pass", "passed", "passes", "works", "it works", "good", "looks good", "lgtm"}
    | {"fixed", "verified", "tested", "checked", "complete", "completed", "pending", "later", "not run", "untested"}
    | {"完成", "已完成", "通过", "已通过", "已验证", "好", "是"}
)
_PROGRAMS = ("python", "python3", "py", "pytest", "npm", "npx", "pnpm", "yarn", "node", "cargo", "mvn", "dotnet", "uv")
_JOINING_WORDS = ("", "and", "then", "and then", "&&", "+", "和", "且", "、")


class Box:
    """A checkbox at the start of a line. `start` and `end` are the columns inside its brackets."""

    def __init__(self, mark: str, start: int, end: int, list_number: str) -> None:
        self.mark, self.start, self.end, self.list_number = mark, start, end, list_number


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
    in_list = line[: start - 1].strip(SPACES + ">") != ""
    if mark in MARKS or (in_list and (len(mark) == 1 or mark.lower() in _WORD_MARKS)):
        return Box(mark, start, start + len(inside), number)
    return None


def says_something(text: str) -> bool:
    bare = _bare(text)
    placeholder = bare in _PLACEHOLDERS or bare.startswith(("todo:", "todo ", "tbd "))
    return not placeholder and any(c.isalnum() for c in bare) and not (bare[0] == "<" and bare[-1] == ">")


def _bare(text: str) -> str:
    return text.lower().strip(SPACES + "`*_\"'.!。！()[]✓✔✅")


class Card:
    def __init__(self, number: int, line: str, box: Box, indent: int) -> None:
        self.line, self.box, self.indent = number, box, indent
        self.end = len(line.rstrip(SPACES))
        self.state = MARKS.get(box.mark, OPEN)
        self.details: list[str] = []
        self.faults: list[str] = []  # each could make `verify` run less than the writer meant
        self.values: dict[str, list[str]] = {}
        self.command: str | None = None
        self._awaited = ""
        self.own_id, text = _split_id(line[box.end + 1 :].lstrip(SPACES + "*_|").replace("\ufeff", ""))
        self.id = self.own_id
        self.title = self.read_fields(text)

    def read_fields(self, text: str) -> str:
        """Takes the `label: value` fields out of one line, and returns the text before them."""
        found = self._find_labels(text)
        ends = [start for start, _, _ in found] + [len(text)]
        lead = _trim(text[: ends[0]]) if found else text.strip(SPACES)
        if self._awaited and lead:
            self.values[self._awaited][-1] = lead.lstrip(SPACES + BULLETS)
            self._awaited = ""
        for (_, field, start), end in zip(found, ends[1:], strict=True):
            value = _trim(text[start:end]).lstrip(SPACES) if end < len(text) else text[start:].strip(SPACES)
            self.values.setdefault(field, []).append(value)
            if not value:
                self._awaited = field
        return lead

    def _find_labels(self, text: str) -> list[tuple[int, str, int]]:
        """For each field: where its label starts, its name, and where its value starts."""
        masked = mask_code(text).replace("：", ":")
        found = []
        colon = masked.find(":")
        while colon >= 0:
            window = masked[max(colon - 40, 0) : colon]
            written = window.translate(_LABEL_BREAKS).rpartition("\0")[2]
            label = written.strip(SPACES + "*_").lower()
            start = colon + 1 + 2 * masked.startswith(("**", "__"), colon + 1) * ("**" in written or "__" in written)
            if label not in _LABELS and label.endswith(("acceptance", "验收")):  # with no separator before it
                label = "acceptance" if label.endswith("acceptance") else "验收"
                written = written[written.lower().rindex(label) :]
                label *= masked[start : start + 9].lstrip(SPACES).startswith("`")
            if label in _LABELS:
                found.append((colon - len(written), _LABELS[label], start))
            elif window.removesuffix(written).endswith(("--", "—", "–")) or window.strip(SPACES + BULLETS) == label:
                self._suspect(label)
            colon = masked.find(":", colon + 1)
        return found

    def _suspect(self, label: str) -> None:
        if label not in _MEANT:
            alike = [known for known in ("acceptance", "evidence", "protect", "after") if known[0] == label[:1]]
            _MEANT[label] = "acceptance" if label == "accept" else alike and closest(label, alike, 0.8)
        if _MEANT[label]:
            self.faults.append(f'has the unknown field "{label}"; write "{_MEANT[label]}:"')

    def finish(self) -> None:
        """Works out the command, once all of the card's lines are in."""
        commands: list[str] = []
        for value in self.values.get("acceptance", ()):
            spans = code_spans(value)
            commands += [value[start:end].strip("`").strip(SPACES) for start, end in spans]
            gaps = [value[spans[i][1] : spans[i + 1][0]].strip(SPACES + ",，;") for i in range(len(spans) - 1)]
            if any(gap.lower() not in _JOINING_WORDS for gap in gaps):
                self.faults.append("has several `spans` in its acceptance; keep backticks for the command alone")
            elif not spans and (not value or "`" in value or _looks_like_command(value)):
                self.faults.append("has an acceptance that cannot be run; put the command between two backticks")
        self.command = " && ".join(dict.fromkeys(filter(None, commands))) or None

    def field(self, name: str) -> str:
        return "; ".join(filter(None, self.values.get(name, ())))

    @property
    def key(self) -> str:
        """What stays the same when other cards are added or removed."""
        return self.own_id or self.title

    @property
    def label(self) -> str:
        return f"{self.id}. {clip(plain(self.title), 70)}"

    @property
    def has_evidence(self) -> bool:
        return any(says_something(v) and _bare(v) not in _EMPTY_CLAIMS for v in self.values.get("evidence", ()))

    @property
    def lacks_reason(self) -> bool:
        return self.state in (DEFERRED, BLOCKED) and not says_something(self.field("reason"))

    @property
    def role(self) -> str:
        return _bare(self.field("role")) or "worker"

    @property
    def after(self) -> list[str]:
        words = self.field("after").translate(str.maketrans(",，、;`#&", "       ")).split()
        ids = (word.rstrip(".)") for word in words if word.lower() not in ("and", "none", "-", "card", "cards"))
        return list(dict.fromkeys(ids))

    @property
    def protect(self) -> list[str]:
        text = self.field("protect")
        quoted = [text[start:end].strip("` ") for start, end in code_spans(text)]
        unquoted = mask_code(text).translate(str.maketrans("`,，、;", "     ")).split()
        return quoted + [word for word in unquoted if not quoted or "/" in word or "*" in word]


_MEANT: dict[str, object] = {}


def _trim(text: str) -> str:
    """Drops the separator before the next label."""
    return text.rstrip(SPACES).rstrip(_SEPARATORS.replace(".", "").replace(">", "")).rstrip(SPACES)


def _looks_like_command(value: str) -> bool:
    first, _, rest = value.strip("'\"“‘").partition(" ")
    short_make = first in ("make", "go", "test", "sh", "bash") and (rest.startswith("-") or len(rest.split()) < 3)
    return first in _PROGRAMS or first.startswith("./") or short_make


def _split_id(text: str) -> tuple[str, str]:
    """`1. Title`, `2.3 Title`, `T4: Title` and `api. Title` have ids. `Fix: title` and `3 tests fail` do not."""
    text = text.removeprefix("#") if text[1:2].isdigit() else text
    rest = text.lstrip(_ID_CHARACTERS)
    word = text[: len(text) - len(rest)]
    name = word.rstrip(".")
    if not name[:1].isalnum() or len(name) > 64:
        return "", text
    numbered = not name.strip(DIGITS + ".")
    if rest[:1] in (")", ":", "：", "、", "．", "）") and any(c in DIGITS for c in name) and not rest[1:2].isdigit():
        return name, rest[1:].lstrip(SPACES + "*")
    if (word == name + "." and (numbered or rest[:1] in (" ", "*"))) or (numbered and "." in name):
        return name, rest.lstrip(SPACES + "*")
    return "", text
