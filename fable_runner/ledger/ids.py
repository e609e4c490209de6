"""The id that starts a card's title."""

import re

from fable_runner.ledger.markdown import DIGITS, LETTERS, SPACES, split_leading

_ID_CHARACTERS = DIGITS + LETTERS + "._-"
_ID_ENDINGS = (")", ":", "：", "、", "．", "）")
_AFTER_ID = SPACES + "*"
_LONGEST_ID = 64

# With no dot or colon after it, only its shape tells an id from a title's first word.
# Few ledgers need these patterns, so they are left for `re` to compile on first use.
_SURE_CODE = r"(T|TASK)-?\d+(\.\d+)*[a-z]?|[A-Z]+-?0\d+[a-z]?|\d+(\.\d+)+[a-c]"
_POSSIBLE_CODE = r"[A-Z]+-?\d+(\.\d+)*[a-z]?|\d+(\.\d+)*[a-j]"
_TECHNICAL_NAME = r"S3|EC2|MD5|MP[34]|H26\d|X(11|86|509)|[23]d|(UTF|SHA|AES|ISO|RFC|PEP|HTTP|HTML|CSS|ES|TLS|V)-?\d.*"
_DASHES = tuple(f"{dash} " for dash in ("-", "--", "–", "—", "/", "|"))


def split_id(text: str) -> tuple[str, str]:
    """The id that starts the text, which may be empty, and the rest.

    `1. Title`, `2.3 Title`, `T4: Title`, `T010 Title` and `api. Title` have ids.
    `Fix: title`, `3 tests fail` and `S3 uploads` do not.
    """
    for split in (_split_marked_id, _split_code):
        name, rest = split(text)
        if name:
            return name, rest
    return "", text


def may_be_a_tag(text: str) -> bool:
    """Whether several cards may start as this one does, like `P1 Fix login` and `P1 Fix logout`."""
    if _split_marked_id(text)[0]:
        return False
    return not re.fullmatch(_SURE_CODE, _split_code(text)[0])


def _split_marked_id(text: str) -> tuple[str, str]:
    """One that its punctuation marks as an id."""
    if text[1:2].isdigit():
        text = text.removeprefix("#")
    word, rest = split_leading(text, _ID_CHARACTERS)
    name = word.rstrip(".")
    if not name[:1].isalnum() or len(name) > _LONGEST_ID:
        return "", text

    if rest.startswith(_ID_ENDINGS):
        has_digit = any(character in DIGITS for character in name)
        number_goes_on = rest[1:2].isdigit()  # 10:30
        if has_digit and not number_goes_on:
            return name, rest[1:].lstrip(_AFTER_ID)

    is_number = not name.strip(DIGITS + ".")
    ends_with_dot = word == name + "."
    stands_apart = not rest or rest[0] in _AFTER_ID
    if is_number and (ends_with_dot or "." in name):
        return name, rest.lstrip(_AFTER_ID)
    if ends_with_dot and stands_apart:
        return name, rest.lstrip(_AFTER_ID)
    return "", text


def _split_code(text: str) -> tuple[str, str]:
    """`T010 title`, `[T010] title`, `2.1a title` or `W1 Title`."""
    is_bracketed = text.startswith("[")
    name, rest = split_leading(text.removeprefix("["), _ID_CHARACTERS)
    if is_bracketed:
        rest = rest.removeprefix("]")
    stands_apart = not rest or rest[0] in _AFTER_ID
    if not stands_apart or name.isalpha() or len(name) > _LONGEST_ID:
        return "", text

    title = rest.lstrip(_AFTER_ID)
    starts_afresh = not title or title[0].isupper() or title.startswith(("[", "(", *_DASHES))
    if title.startswith(_DASHES):
        title = title.partition(" ")[2].lstrip(_AFTER_ID)
    if re.fullmatch(_SURE_CODE, name):
        return name, title
    if is_bracketed or not starts_afresh or re.fullmatch(_TECHNICAL_NAME, name):
        return "", text
    if re.fullmatch(_POSSIBLE_CODE, name):
        return name, title
    return "", text
