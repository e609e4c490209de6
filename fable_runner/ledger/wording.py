"""Tells text that says something from placeholders and empty claims."""

from fable_runner.ledger.markdown import SPACES

_DECORATION = SPACES + "`*_\"'.!。！()[]✓✔✅"
_PLACEHOLDERS = frozenset(
    {"", "todo", "tbd", "tba", "n/a", "na", "none", "null", "xxx", "无", "待定", "待补充"}
    | {"why", "question", "what you saw"}  # from our own messages
)
_PLACEHOLDER_STARTS = ("todo:", "todo ", "tbd ")
_EMPTY_CLAIMS = frozenset(
    {"ok", "okay", "done", "yes", "true", "pass", "passed", "passes", "works", "it works", "good", "looks good", "lgtm"}
    | {"fixed", "verified", "tested", "checked", "complete", "completed", "pending", "later", "no", "false", "untested"}
    | {"完成", "已完成", "通过", "已通过", "已验证", "好", "是", "否"}
)
_ADMISSIONS = ("not yet", "not run", "not tested", "not verified", "not checked", "tests not run", "未验证", "未测试")


def bare(text: str) -> str:
    """In lower case, without the emphasis and punctuation around it."""
    return text.lower().strip(_DECORATION)


def says_something(text: str) -> bool:
    words = bare(text)
    if words in _PLACEHOLDERS or words.startswith(_PLACEHOLDER_STARTS):
        return False
    if words.startswith("<") and words.endswith(">"):  # left over from a template
        return False
    return any(map(str.isalnum, words))


def is_evidence(text: str) -> bool:
    words = bare(text)
    if words in _EMPTY_CLAIMS or words.startswith(_ADMISSIONS):
        return False
    return says_something(text)
