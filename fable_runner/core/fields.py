"""The `label: value` fields of a card, and the command that its acceptance gives."""

from fable_runner.core.command_shape import looks_like_command, only_commands
from fable_runner.core.markdown import BULLETS, DIGITS, LETTERS, SPACES, code_in, code_spans, indent_of, mask_code
from fable_runner.text import closest

_SPELLINGS = {
    "acceptance": (
        "acceptance",
        "acceptance criteria",
        "acceptance command",
        "验收",
        "验收标准",
        "验收命令",
        "验收方式",
    ),
    "evidence": ("evidence", "verified", "证据"),
    "reason": ("deferred", "blocked", "blocked on", "blocked by", "reason", "推迟", "搁置", "阻塞", "原因"),
    "after": ("after", "depends on", "依赖"),
    "role": ("role", "角色"),
    "protect": ("protect", "保护"),
}
_LABELS = {spelling: field for field, spellings in _SPELLINGS.items() for spelling in spellings}
_SEPARATORS = "-–—―－|,;(，；（。•+"
_LABEL_BREAKS = str.maketrans(dict.fromkeys(_SEPARATORS + ".>`:)", "\0"))
_CHECK_WORDS = ("accept", "verify", "verification", "check", "test", "tests", "验证")
_OPEN_ENDS = (" and", " then", "&&", ",", ";", "，", "；", "、", "和", "且")
_STRAY_REACH = 400  # keeps a line of many labels linear
_NO_DIGITS = str.maketrans("", "", DIGITS)
_CANNOT_RUN = "has an acceptance that cannot be run; put the command between two backticks"
_meant_by: dict[str, str | None] = {"project": None, "alter": None}


class Fields:
    """Give it a card's lines one by one, then call `finish`."""

    def __init__(self) -> None:
        self.values: dict[str, list[str]] = {}
        self.faults: dict[str, None] = {}  # each could make `verify` run less than the writer meant
        self._last = ""  # the field that ended the line above
        self._list_margin: str | None = None
        self._strays: list[str] = []  # code that is introduced as a check, or stands where one would

    def get(self, name: str) -> str:
        return "; ".join(filter(None, self.values.get(name, ())))

    def read(self, text: str) -> str:
        """Returns the text before the first field."""
        masked = mask_code(text).replace("：", ":")
        found = self._find_labels(text, masked)
        ends = [start for start, _, _ in found] + [len(text)]
        lead = _trim(text[: ends[0]]) if found else text.strip(SPACES)
        if promises_a_check(masked[: ends[0]]):
            self._strays += code_in(text[: ends[0]])
        if text.count("`") % 2 and _names_acceptance(text) and not _names_acceptance(masked):
            self.faults["has a lone backtick that hides its acceptance; remove it, or write it as `` ` ``"] = None
        self._continue_last(_trim(text[: ends[0]]) if found else text)
        for (_, field, start), end in zip(found, ends[1:], strict=True):
            value = _trim(text[start:end]) if end < len(text) else text[start:]
            self.values.setdefault(field, []).append(value.strip(SPACES))
            self._last, self._list_margin = field, None
        return lead

    def _continue_last(self, line: str) -> None:
        """A value may start on the next line, and an acceptance may wrap or be a list."""
        text = line.lstrip(SPACES + BULLETS).lstrip(DIGITS + ".)" if "`" in line else "").strip(SPACES)
        if not self._last or not text:
            return
        if self._last == "evidence" and self.get("acceptance").endswith(_OPEN_ENDS) and only_commands(text):
            self._last = "acceptance"  # the evidence was typed in the middle of it
        values, margin = self.values[self._last], line[: line.index(text)].translate(_NO_DIGITS)
        listed = margin == self._list_margin and (margin.strip(SPACES) or only_commands(text))
        wrapped = values[-1].endswith(_OPEN_ENDS) or text.startswith(("and ", "then "))
        if not values[-1]:
            values[-1], self._list_margin = text, margin
        elif self._last != "acceptance":
            self._last = ""
        elif listed or (wrapped and only_commands(text)):
            values.append(text)
        else:
            if text[0] == "`" and (only_commands(text) or "`" not in values[-1]):
                self._strays += filter(looks_like_command, code_in(text))
            if self._list_margin is None or indent_of(line) <= indent_of(self._list_margin):
                self._last = ""  # otherwise it is a note on a listed command

    def read_fence(self) -> None:
        if self._last == "acceptance" and "`" not in self.get("acceptance"):
            self.faults[_CANNOT_RUN] = None

    def _find_labels(self, text: str, masked: str) -> list[tuple[int, str, int]]:
        """For each field: where its label starts, its name, and where its value starts."""
        found = []
        colon = masked.find(":")
        while colon >= 0:
            window = masked[max(colon - 40, 0) : colon]
            written = window.translate(_LABEL_BREAKS).rpartition("\0")[2]
            before, label = window.removesuffix(written), written.strip(SPACES + "*_").lower()
            start = (
                colon + 1 + 2 * (masked.startswith(("**", "__"), colon + 1) and ("**" in written or "__" in written))
            )
            code_follows = masked[start : start + 9].lstrip(SPACES).startswith("`")
            if label not in _LABELS and (bare := _unseparated_label(label, code_follows)):
                label, written = bare, written[written.lower().rindex(bare) :]
            hyphenated = before[-1:] == "-" and before[-2:-1].isalpha() and written[:1] in LETTERS  # "un-verified"
            set_off = before.endswith(("--", "—", "–")) or not before.strip(SPACES + BULLETS)
            if label in _LABELS and not hyphenated:
                found.append((colon - len(written), _LABELS[label], start))
            elif code_follows and (
                (set_off and (label in _CHECK_WORDS or _names_acceptance(label))) or _meant(label) == "acceptance"
            ):
                self._strays += code_in(text[start : start + _STRAY_REACH])[:1] or [""]
            elif set_off and (meant := _meant(label)):
                self.faults[f'has the unknown field "{label}"; write "{meant}:"'] = None
            colon = masked.find(":", colon + 1)
        return found

    def finish(self) -> str | None:
        """The command. Several are joined so that each starts afresh, and none hides another's failure."""
        commands: dict[str, None] = {}
        for value in self.values.get("acceptance", ()):
            spans = code_spans(value)
            commands |= dict.fromkeys(code_in(value, spans))
            if len(spans) > 1 and not only_commands(value[: spans[-1][1]]):
                self.faults["has several `spans` in its acceptance; keep backticks for the command alone"] = None
            elif not spans and (not value or "`" in value or looks_like_command(value)):
                self.faults[_CANNOT_RUN] = None
        if any(each.split()[0] in ("cd", "export", "source", ".") and "&&" not in each for each in list(commands)[:-1]):
            self.faults["has commands that build on each other; join them with && between one pair of backticks"] = None
        if any(not commands or (each not in commands and looks_like_command(each)) for each in self._strays):
            self.faults['seems to have a check that would not be run; write "acceptance:" before it'] = None
        return " && ".join(f"( {each} )" for each in commands) if len(commands) > 1 else next(iter(commands), None)


def _names_acceptance(text: str) -> bool:
    return "acceptance" in text.lower() or "验收" in text


def promises_a_check(masked: str, with_colon: bool = False) -> bool:
    """Whether the word acceptance, in any dress, comes just before a code span."""
    if "`" not in masked:
        return False
    before = (
        each for each in masked.split("`")[:-1] if not with_colon or each.rstrip(SPACES + "*_").endswith((":", "："))
    )
    leads = (lead.rstrip(SPACES + "*_:：=-").lower() for lead in before)
    return any(
        (lead.rpartition("(")[0].rstrip() if lead.endswith(")") else lead).endswith(("acceptance", "验收"))
        for lead in leads
    )


def _unseparated_label(words: str, code_follows: bool) -> str | None:
    """ "not verified:" is no label, but an acceptance before a command is one, and so is a Chinese word of its own."""
    if code_follows and words.endswith(("acceptance", "验收")):
        return "acceptance" if words.endswith("acceptance") else "验收"
    last = words.rpartition(" ")[2]
    return last if last in _LABELS and not last.isascii() else None


def _meant(label: str) -> str | None:
    if label not in _meant_by:
        alike = [known for known in ("acceptance", "protect", "after") if known[0] == label[:1]]
        _meant_by[label] = closest(label, alike, 0.8) if alike else None
    return _meant_by[label]


def _trim(text: str) -> str:
    """Drops the separator before the next label."""
    return text.rstrip(SPACES).rstrip(_SEPARATORS).rstrip(SPACES)
