"""Splits one line of a card at its labels, as in `Title -- acceptance: ... -- after: 2`."""

import re
from functools import cache
from itertools import pairwise

from fable_runner.ledger.command_shape import calls_in, command_at_start
from fable_runner.ledger.markdown import BULLETS, LETTERS, MARGIN, SPACES, mask_code, with_plain_spaces
from fable_runner.ledger.order import loose_labels
from fable_runner.text import closest

_SPELLINGS = {
    "acceptance": ("acceptance", "acceptance criteria", "acceptance command", "验收", "验收标准", "验收命令"),
    "evidence": ("evidence", "verified", "证据"),
    "reason": ("deferred", "blocked", "blocked on", "blocked by", "reason", "推迟", "搁置", "阻塞", "原因"),
    "after": ("after", "depends on", "依赖"),
    "role": ("role", "角色"),
    "protect": ("protect", "保护"),
    "waiver": ("waiver", "waived", "豁免"),
}
_FIELD_OF = {spelling: field for field, spellings in _SPELLINGS.items() for spelling in spellings}
_ACCEPTANCE_WORDS = ("acceptance", "验收")
# These are no labels, but a command after one was probably meant as the acceptance.
_CHECK_WORDS = frozenset(
    {"accept", "acceptance test", "acceptance check", "verify", "verify with", "verify by", "verification"}
    | {"check", "checks", "check with", "test", "tests", "test with", "validate", "validation", "proof", "gate"}
    | {"run", "command", "cmd", "check command", "test command", "verify command", "done when"}
    | {"验证", "验收方式", "验证命令", "检查", "测试", "运行", "命令"}
)
_LOOSE_ORDER = "loose order"  # a field only so that it ends the one before it; see `order`
# A typo in one of these labels would drop a rule in silence, so it is reported.
_GUARDED_LABELS = ("acceptance", "protect", "after")
_NOT_TYPOS = ("project", "alter")

_SEPARATORS = "-–—―－|,;(，；（。•+"  # between one field and the next
# A label reaches back from its colon to one of these, or to another colon.
_BREAKS_AS_COLONS = str.maketrans(dict.fromkeys(_SEPARATORS + ".>`)", ":"))
_COLON = re.compile(":")
_LONGEST_LABEL = 40
_LONGEST_COMMAND = 400  # of one that is only reported
_CODE_LOOKAHEAD = 9  # how far after a colon a command may start

_LONE_BACKTICK = "has a lone backtick that hides its acceptance; remove it, or write it as `` ` ``"


class LabelledLine:
    """What one line of a card says, whatever the lines around it say."""

    def __init__(self) -> None:
        self.lead = ""  # the text before the first label
        self.fields: list[tuple[str, str]] = []  # each name and value
        self.named_checks: list[str] = []  # commands after a label that we do not read; "" for one not made out
        self.stray_commands: list[str] = []
        self.faults: list[str] = []


class _Phrase:
    """The words before a colon, which may be a label."""

    def __init__(self, masked: str, colon: int) -> None:
        window = masked[max(colon - _LONGEST_LABEL, 0) : colon]
        last_break = window.translate(_BREAKS_AS_COLONS).rfind(":")
        self.before = window[: last_break + 1]
        written = window[last_break + 1 :]
        self.words = written.strip(SPACES + "*_").lower()

        self.value_start = colon + 1
        is_bold = "**" in written or "__" in written
        if is_bold and masked.startswith(("**", "__"), self.value_start):  # "**Acceptance:** ..."
            self.value_start += 2
        value = masked[self.value_start : self.value_start + _CODE_LOOKAHEAD]
        self.code_follows = value.lstrip(SPACES).startswith("`")

        if self.words not in _FIELD_OF and (label := _label_at_end(self.words, self.code_follows)):
            self.words = label
            written = written[written.lower().rindex(label) :]
        self.written = written
        self.start = colon - len(written)
        self.field = _FIELD_OF.get(self.words, _LOOSE_ORDER)

    def is_label(self) -> bool:
        if self.words not in _FIELD_OF:
            return False
        follows_hyphen = self.before.endswith("-") and self.before[-2:-1].isalpha()
        is_part_of_a_word = follows_hyphen and self.written[:1] in LETTERS  # "un-verified:"
        return not is_part_of_a_word

    def is_a_waiver(self, masked: str, follows_a_field: bool) -> bool:
        """Titles and evidence use these words too, as in "Fees (waived: 2)", so the label needs a clear separator."""
        before = masked[max(self.start - _LONGEST_LABEL, 0) : self.start].rstrip(SPACES + "*_")
        if before.endswith(("--", "—", "–", "―", "－", " -", "|")):
            return True
        return follows_a_field and before.rstrip(SPACES + _SEPARATORS + ".").endswith("`")

    def is_set_off(self) -> bool:
        """Whether it stands where a label would: after a dash, or first on its line."""
        return self.before.endswith(("--", "—", "–")) or not self.before.strip(SPACES + BULLETS)

    def named_check(self, text: str) -> str | None:
        """The command after it, if it seems meant as the acceptance."""
        value = text[self.value_start : self.value_start + _LONGEST_COMMAND]
        if self.words in _CHECK_WORDS and self.is_set_off():
            return command_at_start(value)
        if self.code_follows and _meant_by(self.words) == "acceptance":
            return command_at_start(value) or ""
        return None


def split_at_labels(text: str, is_detail: bool = False) -> LabelledLine:
    """A detail is a line below a card's first."""
    line = LabelledLine()
    masked = with_plain_spaces(mask_code(text)).replace("：", ":")
    labels: list[_Phrase] = []
    margin = len(masked) - len(masked.lstrip(MARGIN + BULLETS + "_"))
    loose_starts = loose_labels(text)
    for colon in _COLON.finditer(masked):
        phrase = _Phrase(masked, colon.start())
        if phrase.field == "waiver":
            starts_a_detail = is_detail and phrase.start <= margin
            if starts_a_detail or phrase.is_a_waiver(masked, follows_a_field=bool(labels)):
                labels.append(phrase)
        elif phrase.is_label():
            labels.append(phrase)
        elif colon.start() in loose_starts:
            phrase.start = loose_starts[colon.start()]
            labels.append(phrase)
        elif (command := phrase.named_check(text)) is not None:
            line.named_checks.append(command)
        elif phrase.is_set_off() and (meant := _meant_by(phrase.words)):
            line.faults.append(f'has the unknown field "{phrase.words}"; write "{meant}:"')

    if labels:
        lead_end = labels[0].start
        line.lead = _drop_separator(text[:lead_end])
        line.fields = _fields(text, labels)
    else:
        lead_end = len(text)
        line.lead = text

    if promises_a_check(masked[:lead_end]):
        line.named_checks.append("")
        line.stray_commands = calls_in(text[:lead_end])
    has_lone_backtick = text.count("`") % 2 == 1
    if has_lone_backtick and _has_acceptance_label(text) and not _has_acceptance_label(masked):
        line.faults.append(_LONE_BACKTICK)
    return line


def promises_a_check(masked: str, with_colon: bool = False) -> bool:
    """Whether the word acceptance, however it is styled, comes just before a code span."""
    for before_code in masked.split("`")[:-1]:
        if with_colon and not before_code.rstrip(SPACES + "*_").endswith((":", "：")):
            continue
        words = before_code.rstrip(SPACES + "*_:：=-").lower()
        if words.endswith(")"):  # "acceptance (on Linux)"
            words = words.rpartition("(")[0].rstrip()
        if words.endswith(_ACCEPTANCE_WORDS):
            return True
    return False


def _fields(text: str, labels: list[_Phrase]) -> list[tuple[str, str]]:
    """Each value reaches to the next label, and the last one to the end of the line."""
    fields = []
    for label, following in pairwise(labels):
        value = _drop_separator(text[label.value_start : following.start])
        fields.append((label.field, value.strip(SPACES)))
    last = labels[-1]
    fields.append((last.field, text[last.value_start :].strip(SPACES)))
    return fields


def _drop_separator(text: str) -> str:
    return text.rstrip(SPACES).rstrip(_SEPARATORS).rstrip(SPACES)


def _label_at_end(words: str, code_follows: bool) -> str | None:
    """A label needs a separator before it, or "not verified:" would be one.

    Two kinds do not: an acceptance before a command, and a Chinese label that is a word of its own.
    """
    if code_follows:
        for label in _ACCEPTANCE_WORDS:
            if words.endswith(label):
                return label
    last_word = words.rpartition(" ")[2]
    if last_word in _FIELD_OF and not last_word.isascii():
        return last_word
    return None


def _has_acceptance_label(text: str) -> bool:
    unstyled = text.lower().replace("*", "")
    return any(label in unstyled for label in ("acceptance:", "验收:", "验收："))


@cache
def _meant_by(words: str) -> str | None:
    """The label that these words are a typo of."""
    # Most words stop at their first letter, which spares the import of difflib.
    alike = [label for label in _GUARDED_LABELS if label[0] == words[:1]]
    if not alike or words in _NOT_TYPOS:
        return None
    return closest(words, alike, 0.8)
