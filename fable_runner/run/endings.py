"""Reads the two things that a worker may end its answer with: a question, and a waiver."""

import re
from typing import NamedTuple

from fable_runner.text import clip, plain

MOST_BYTES = 1000
_FENCE = re.compile(r"\s*(```|~~~)")
_LABEL = re.compile(
    r"""(?P<before>.*?[.!?。！？]\s*|[^\w"'“‘]*)
    (?P<opening>[*_`]*)(?P<label>BLOCKED|WAIVER)(?P<closing>[*_`]*)\s*[:：](?P<text>.*)""",
    re.VERBOSE | re.IGNORECASE,
)
_NOTHING = re.compile(
    r"""\W*(none|no|nothing|n/?a|nil|false|无|没有|不需要|not\ (needed|required|blocked|applicable)
    |(none|no\ waivers?)(\ is)?\ (needed|required)|no\ (blockers?|questions?))?\W*""",
    re.VERBOSE | re.IGNORECASE,
)
_NONE_AND_A_REMARK = re.compile(r"\W*(none|n/a|no|无)\s*([.,;(—–。，；（]|-+\s)", re.IGNORECASE)
# What follows a question's first paragraph is still a part of it if it offers choices, or asks more.
_GOES_ON = re.compile(r"\s*([-*•]|\(?\w[.)])\s|.*[?？:：]", re.DOTALL)


class Ending(NamedTuple):
    question: str = ""
    waiver: str = ""


def read_ending(answer: str) -> Ending:
    lines = answer.strip().splitlines()
    said: dict[str, str] = {}
    for number, match in reversed(_labelled(lines)):
        text = "\n".join([_after_the_label(match), *lines[number + 1 :]]).strip()
        if not _is_the_end(text):
            break
        said.setdefault(match["label"].upper(), "" if _says_nothing(text) else clip(plain(text), MOST_BYTES))
        del lines[number:]
    return Ending(said.get("BLOCKED", ""), said.get("WAIVER", ""))


def _labelled(lines: list[str]) -> list[tuple[int, re.Match[str]]]:
    """Quoted output may have such a line too."""
    found = []
    is_quoted = False
    for number, line in enumerate(lines):
        is_quoted ^= bool(_FENCE.match(line))
        match = None if is_quoted else _LABEL.match(line)
        if match and (match["label"].isupper() or _starts_the_last_line(match, number, lines)):
            found.append((number, match))
    return found


def _starts_the_last_line(match: re.Match[str], number: int, lines: list[str]) -> bool:
    return number == len(lines) - 1 and not re.search(r"\w", match["before"])


def _after_the_label(match: re.Match[str]) -> str:
    """Bold or code marks that opened before the label close after its colon, or at the end of the line."""
    marks = "" if match["closing"] else re.sub(r".*?([*_`]*)$", r"\1", match["before"] + match["opening"], count=1)
    closing = marks[::-1]
    text = match["text"]
    return text.removeprefix(closing) if text.startswith(closing) else text.rstrip().removesuffix(closing)


def _is_the_end(text: str) -> bool:
    first, *later = re.split(r"\n\s*\n", text)
    return bool(re.search("[?？]", first)) or all(map(_GOES_ON.match, later))


def _says_nothing(text: str) -> bool:
    if _NOTHING.fullmatch(text.partition("\n")[0]):
        return True
    return bool(_NONE_AND_A_REMARK.match(text)) and not re.search("[?？]", text)
