"""The `label: value` fields of a card, and the command that its acceptance gives."""

from fable_runner.ledger.command_shape import is_call, looks_like_command, only_commands
from fable_runner.ledger.markdown import BULLETS, DIGITS, LETTERS, SPACES, code_in, code_spans, indent_of, mask_code
from fable_runner.text import closest

_SPELLINGS = {
    "acceptance": ("acceptance", "acceptance criteria", "acceptance command", "验收", "验收标准", "验收命令"),
    "evidence": ("evidence", "verified", "证据"),
    "reason": ("deferred", "blocked", "blocked on", "blocked by", "reason", "推迟", "搁置", "阻塞", "原因"),
    "after": ("after", "depends on", "依赖"),
    "role": ("role", "角色"),
    "protect": ("protect", "保护"),
}
_LABELS = {spelling: field for field, spellings in _SPELLINGS.items() for spelling in spellings}
_SEPARATORS = "-–—―－|,;(，；（。•+"
_LABEL_BREAKS = str.maketrans(dict.fromkeys(_SEPARATORS + ".>`:)", "\0"))
_CHECK_WORDS = ("accept", "verify", "verification", "check", "test", "tests", "acceptance test", "验证", "验收方式")
_JOINERS, _PAUSES = (" and", " then", "&&", "和", "且"), (",", ";", "，", "；", "、")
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
        self._names_a_check = False
        self._strays: set[str] = set()  # commands that stand where an acceptance would, but are not read as one

    def get(self, name: str) -> str:
        return "; ".join(filter(None, self.values.get(name, ())))

    def read(self, text: str) -> str:
        """Returns the text before the first field."""
        masked = mask_code(text).replace("：", ":")
        found = self._find_labels(masked)
        ends = [start for start, _, _ in found] + [len(text)]
        lead = _trim(text[: ends[0]]) if found else text
        if promises_a_check(masked[: ends[0]]):
            self._names_a_check = True
            self._strays.update(filter(is_call, code_in(text[: ends[0]])))
        if text.count("`") % 2 and _has_acceptance_label(text) and not _has_acceptance_label(masked):
            self.faults["has a lone backtick that hides its acceptance; remove it, or write it as `` ` ``"] = None
        self._continue_last(lead)
        for (_, field, start), end in zip(found, ends[1:], strict=True):
            value = _trim(text[start:end]) if end < len(text) else text[start:]
            self.values.setdefault(field, []).append(value.strip(SPACES))
            self._last, self._list_margin = field, None
        return lead if found else lead.strip(SPACES)

    def _continue_last(self, line: str) -> None:
        """A value may start on the next line, and an acceptance may wrap or be a list."""
        text = line.lstrip(SPACES + BULLETS).lstrip(DIGITS + ".)" if "`" in line else "").strip(SPACES)
        if not self._last or not text:
            return
        values, margin = self.values[self._last], line[: line.index(text)].translate(_NO_DIGITS)
        if not values[-1]:
            values[-1], self._list_margin = text, margin
        elif self._last == "acceptance" or self.values.get("acceptance", [""])[-1].endswith(_JOINERS):
            self._continue_acceptance(text, margin)
        else:
            self._last = ""

    def _continue_acceptance(self, text: str, margin: str) -> None:
        values, bulleted, bare = self.values["acceptance"], bool(margin.strip(SPACES)), only_commands(text)
        listed = margin == self._list_margin and (bulleted or bare)
        wrapped = values[-1].endswith(_JOINERS + _PAUSES * (not bulleted)) or text.startswith(("and ", "then "))
        if (wrapped and bare) or (listed and ("`" not in text or text.lower().removeprefix("run ")[0] == "`")):
            values.append(text)
            return
        if listed or (text[0] == "`" and (bare or "`" not in values[-1])):
            self._strays.update(filter(is_call, code_in(text)))
        is_a_note = self._list_margin is not None and indent_of(margin) > indent_of(self._list_margin)
        if not listed and not is_a_note:
            self._last = ""

    def read_fence(self) -> None:
        if self._last == "acceptance" and "`" not in self.get("acceptance"):
            self.faults[_CANNOT_RUN] = None

    def _find_labels(self, masked: str) -> list[tuple[int, str, int]]:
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
            elif code_follows and ((set_off and label in _CHECK_WORDS) or _meant(label) == "acceptance"):
                self._names_a_check = True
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
        run = " && ".join(f"( {each} )" for each in commands) if len(commands) > 1 else next(iter(commands), "")
        if (self._names_a_check and not commands) or any(each not in run for each in self._strays - commands.keys()):
            self.faults['seems to have a check that would not be run; write "acceptance:" before it'] = None
        return run or None


def _has_acceptance_label(text: str) -> bool:
    return any(label in text.lower().replace("*", "") for label in ("acceptance:", "验收:", "验收："))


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
