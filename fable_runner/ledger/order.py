"""Which cards a card comes after.

`after:` always names cards. Other words, such as `needs:` or "(depends on T010)", often lead to prose instead, so
they count only before a list of ids.
"""

import re
from collections.abc import Iterable, Iterator

from fable_runner.ledger.markdown import mask_code, with_plain_spaces

_BETWEEN_IDS = str.maketrans(dict.fromkeys(",，、;`#&[]", " "))
_NOT_IDS = ("and", "none", "-", "card", "cards", "task", "tasks")

_WORDS = (
    r"depends(?:[ _-]?(?:up)?on)?|dependenc(?:y|ies)|deps?|needs|requires|blocked[ _-]?(?:by|on)"
    r"|prereq(?:uisite)?s?|wait(?:s|ing)?[ _-](?:for|on)|(?:comes |runs )?after|依赖于?|前置(?:任务|条件)?"
)
_ID = r"(?:(?:cards?|tasks?) )?[#`\[]{0,2}[a-z0-9](?:[a-z0-9._-]{0,62}[a-z0-9])?[`\]]{0,2}"
# It starts a clause, and its list ends one. Few ledgers need it, so it is left for `re` to compile on first use.
_PHRASE = (
    r"(?i)(?:^|[(\[（|,;，；。—–•+]|[-.*] |--)\s{0,8}"
    rf"(?P<label>[*_]{{0,2}}(?:{_WORDS}))[*_]{{0,2}}(?: ?(?P<colon>[:：])[*_]{{0,2}} {{0,8}}| )"
    rf"(?P<ids>{_ID}(?:(?: ?[,，、&] ?(?:and )?| and | (?=[a-z]{{0,4}}\d)){_ID}){{0,200}})"
    r"(?=\s{0,8}(?:$|[()\]（）|;；。—–]|--|- |[.,_*](?:\s|$)))"
)
_HINTS = ("dep", "needs", "requires", "blocked", "prereq", "wait", "after", "依赖", "前置")


def loose_labels(line: str) -> dict[int, int]:
    """Where each other word for `after:` starts, by the column of its colon. Only numbered ids make it a label."""
    labels = {}
    for phrase in _phrases(line):
        is_numbered = all(re.match(r"([A-Z]+-?)?\d", name) for name in _ids_in(phrase["ids"]))
        is_an_aside = phrase[0].startswith(("(", "[", "（"))  # the title may go on after it
        if phrase["colon"] and is_numbered and not is_an_aside:
            labels[phrase.start("colon")] = phrase.start("label")
    return labels


class Order:
    """Reads the order of one ledger's cards."""

    def __init__(self, ids: list[str]) -> None:
        self._ids = ids
        self._position = {name: index for index, name in enumerate(ids)}

    def after(self, card_id: str, field: str, lines: Iterable[str]) -> tuple[str, ...]:
        """`field` is the value of the card's `after:`, and `lines` are all of its text."""
        names = self._expanded(_ids_in(field))
        for line in lines:
            for phrase in _phrases(line):
                names += self._cards_in(phrase, card_id)
        return tuple(dict.fromkeys(names))

    def _cards_in(self, phrase: re.Match[str], card_id: str) -> list[str]:
        names = []
        for name in self._expanded(_ids_in(phrase["ids"])):
            # An id that no card has, but that is shaped like this card's, is kept so that the runner reports it.
            is_mistyped = phrase["colon"] and _shape(name) == _shape(card_id)
            if name != card_id and (name in self._position or is_mistyped):
                names.append(name)
        return names

    def _expanded(self, names: list[str]) -> list[str]:
        """`T010-T012` names the cards from the one to the other."""
        expanded = []
        for name in names:
            first, _, last = name.partition("-")
            is_range = first in self._position and self._position.get(last, -1) > self._position[first]
            if is_range and name not in self._position:
                expanded += self._ids[self._position[first] : self._position[last] + 1]
            else:
                expanded.append(name)
        return expanded


def _phrases(line: str) -> Iterator[re.Match[str]]:
    lowered = line.lower().replace("after:", "")  # that is read as a field
    if not any(hint in lowered for hint in _HINTS):
        return
    text = with_plain_spaces(line).rstrip()
    masked = mask_code(text)
    for phrase in re.finditer(_PHRASE, text):
        if masked[phrase.start("label")] != "`":
            yield phrase


def _ids_in(text: str) -> list[str]:
    """`1, #2 and card 4.` names 1, 2 and 4."""
    words = text.translate(_BETWEEN_IDS).split()
    return [word.rstrip(".)") for word in words if word.lower() not in _NOT_IDS]


def _shape(name: str) -> str:
    return re.sub(r"\d+", "0", name)
