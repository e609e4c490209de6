"""Tells text that says something from placeholders and empty claims."""

import re

from fable_runner.ledger.markdown import SPACES, with_plain_spaces

_DECORATION = SPACES + "`*_\"'.!。！()[]✓✔✅"
_PLACEHOLDERS = frozenset(
    {"", "todo", "tbd", "tba", "n/a", "na", "none", "null", "xxx", "无", "待定", "待补充"}
    | {"why", "reason", "question", "what you saw"}  # from our own messages
)
_PLACEHOLDER_STARTS = ("todo:", "todo ", "tbd ")
_EMPTY_CLAIMS = frozenset(
    {"ok", "okay", "done", "yes", "true", "pass", "passed", "passes", "works", "it works", "good", "looks good", "lgtm"}
    | {"fixed", "verified", "tested", "checked", "complete", "completed", "pending", "later", "no", "false", "untested"}
    | {"完成", "已完成", "通过", "已通过", "已验证", "好", "是", "否"}
)
_ADMISSIONS = ("not yet", "not run", "not tested", "not verified", "not checked", "tests not run", "未验证", "未测试")
_PROMISES = (
    *("awaiting ", "waiting for ", "waiting on ", "to be ", "to follow", "to come", "yet to ", "none yet"),
    *("will ", "i will ", "i'll ", "we will ", "coming soon", "needs testing", "needs verif"),
    *("待验证", "待测试", "待确认", "待运行", "待补", "尚未", "等待", "稍后"),
)
# Each of these may also start an observation, as in "pending jobs fell to 0".
_UNFINISHED = r"(still )?(pending|in progress|wip|unverified|untested)\b(?![_=.]\w)"
_UNTIL = r"\b(until|once|when|while)\b"
_OBSERVED = (
    r"\b(is|are|was|were|now|shows?|showed|lists?|drops?|dropped|fell|went|returns?|returned)\b"
    r"|\b(has|gets?|got) \d"
)
# Each starts as a promise does, and goes on to say what was seen.
_SEEN_AFTER_ALL = (
    r"will (?!need|proceed|feed|embed|seed|speed|exceed|succeed)[a-z]+ed\b"  # a person called Will
    r"|(awaiting|waiting (for|on)) [^,;:(]{1,40} (fell|dropped|went) (from|to) \d"
    r"|等待(时间|时长|队列)|尚未(发现|出现)"
)
_SOMETHING_PENDING = r"(?!no |none |nothing |zero )([a-z]+ ){1,2}(is |still )?pending"


def bare(text: str) -> str:
    """In lower case, without the emphasis and punctuation around it."""
    return with_plain_spaces(text).lower().strip(_DECORATION)


def says_something(text: str) -> bool:
    words = bare(text)
    if words in _PLACEHOLDERS or words.startswith(_PLACEHOLDER_STARTS):
        return False
    if words.startswith("<") and words.endswith(">"):  # left over from a template
        return False
    return any(map(str.isalnum, words))


def is_a_reason(text: str) -> bool:
    return says_something(text) and bare(text) not in _EMPTY_CLAIMS


def is_evidence(text: str) -> bool:
    words = bare(text)
    if words in _EMPTY_CLAIMS or words.startswith(_ADMISSIONS) or _is_still_to_come(words):
        return False
    return says_something(text)


def _is_still_to_come(words: str) -> bool:
    if words.startswith(_PROMISES):
        return not re.match(_SEEN_AFTER_ALL, words)
    if words.endswith(" pending") and re.fullmatch(_SOMETHING_PENDING, words):
        return words.endswith(" is pending") or not re.search(_OBSERVED, words)
    if not words.startswith(("still", "pending", "in progress", "wip", "un")) or not re.match(_UNFINISHED, words):
        return False
    claim = re.split(_UNTIL, words)[0]
    return not re.search(_OBSERVED, claim)
