"""One card of the ledger."""

from fable_runner.ledger.box import BLOCKED, DEFERRED, Box, split_id
from fable_runner.ledger.fields import Fields
from fable_runner.ledger.markdown import SPACES, code_in, mask_code
from fable_runner.text import clip, plain

ROLES = ("explorer", "worker", "verifier")
STAMP_START, STAMP_END = " -- evidence: exit 0 at ", " (fable verify)"
_PLACEHOLDERS = frozenset(
    {"", "todo", "tbd", "tba", "n/a", "na", "none", "null", "xxx", "无", "待定", "待补充"}
    | {"why", "question", "what you saw"}  # from our own messages
)
_EMPTY_CLAIMS = frozenset(
    {"ok", "okay", "done", "yes", "true", "pass", "passed", "passes", "works", "it works", "good", "looks good", "lgtm"}
    | {"fixed", "verified", "tested", "checked", "complete", "completed", "pending", "later", "no", "false", "untested"}
    | {"完成", "已完成", "通过", "已通过", "已验证", "好", "是", "否"}
)
_ADMISSIONS = ("not yet", "not run", "not tested", "not verified", "not checked", "tests not run", "未验证", "未测试")


def says_something(text: str) -> bool:
    bare = _bare(text)
    placeholder = bare in _PLACEHOLDERS or bare.startswith(("todo:", "todo ", "tbd "))
    return not placeholder and any(c.isalnum() for c in bare) and not (bare[0] == "<" and bare[-1] == ">")


def _bare(text: str) -> str:
    return text.lower().strip(SPACES + "`*_\"'.!。！()[]✓✔✅")


def _is_evidence(text: str) -> bool:
    return says_something(text) and _bare(text) not in _EMPTY_CLAIMS and not _bare(text).startswith(_ADMISSIONS)


class Card:
    def __init__(self, number: int, line: str, box: Box, indent: int) -> None:
        self.line, self.box, self.state, self.indent = number, box, box.state, indent
        self.end = len(line.rstrip(SPACES))
        self.details: list[str] = []
        self.fields = Fields()
        self.command: str | None = None
        self.faults: list[str] = []
        self.own_id, text = split_id(line[box.end + 1 :].lstrip(SPACES + "*_|").replace("\ufeff", ""))
        self.id = self.own_id
        # What `verify` appended must not end an acceptance that goes on below.
        written, start, rest = text.rstrip(SPACES).rpartition(STAMP_START)
        stamped = start and rest.partition("Z")[2] == STAMP_END
        self.title = self.fields.read(written if stamped else text)
        if stamped:
            self.fields.values.setdefault("evidence", []).append(start.partition(": ")[2] + rest)

    def finish(self) -> None:
        """Call it once all of the card's lines are in."""
        self.command = self.fields.finish()
        self.faults = list(self.fields.faults)

    @property
    def key(self) -> str:
        """What stays the same when other cards are added or removed."""
        return self.own_id or self.title

    @property
    def label(self) -> str:
        return f"{self.id}. {clip(plain(self.title), 70)}"

    @property
    def has_evidence(self) -> bool:
        return any(_is_evidence(value) for value in self.fields.values.get("evidence", ()))

    @property
    def lacks_reason(self) -> bool:
        return self.state in (DEFERRED, BLOCKED) and not says_something(self.fields.get("reason"))

    @property
    def role(self) -> str:
        return _bare(self.fields.get("role")) or "worker"

    @property
    def after(self) -> list[str]:
        words = self.fields.get("after").translate(str.maketrans(",，、;`#&", "       ")).split()
        ids = (word.rstrip(".)") for word in words if word.lower() not in ("and", "none", "-", "card", "cards"))
        return list(dict.fromkeys(ids))

    @property
    def protect(self) -> list[str]:
        text = self.fields.get("protect")
        quoted = code_in(text)
        unquoted = mask_code(text).translate(str.maketrans("`,，、;", "     ")).split()
        return quoted + [word for word in unquoted if not quoted or "/" in word or "*" in word]
