"""Makes other people's text safe and short enough to show."""

lazy import re
lazy from difflib import get_close_matches

# Emoji need these, and so does the spelling of Persian, Thai, Mongolian and the scripts of India.
_JOINERS = "\u180e\u200b\u200c\u200d\u2060"
# Python knows only the emoji and ideographs that are older than itself.
_NEWER_PLANES = range(0x1F000, 0x40000)
_REGIONAL_FLAG = "(\U0001f3f4[\U000e0030-\U000e007a]{3,6}\U000e007f)"


def plain(text: str) -> str:
    """One line with no control codes."""
    return harmless(" ".join(text.split()))


def harmless(text: str) -> str:
    """With a `?` for each character that could move the cursor, reorder the text or hide in it."""
    if text.isprintable():
        return text
    pieces = re.split(_REGIONAL_FLAG, text)
    pieces[::2] = ["".join(_shown(piece, index) for index in range(len(piece))) for piece in pieces[::2]]
    return "".join(pieces)


def _shown(text: str, index: int) -> str:
    character = text[index]
    if character in _JOINERS:  # within ASCII, one could only disguise a word
        neighbours = text[max(index - 1, 0) : index + 2]
        is_text = any(_is_visible(each) and not each.isascii() for each in neighbours)
    else:
        is_text = _is_visible(character)
    return character if is_text else "?"


def _is_visible(character: str) -> bool:
    return character.isprintable() or ord(character) in _NEWER_PLANES


def plain_lines(text: str) -> str:
    """Like `plain`, but it keeps lines and indentation, and drops colour codes whole."""
    text = re.sub(r"\x1b\[[0-9;?]*[A-Za-z]|\r(?=\n|\Z)", "", text).replace("\r", "\n")
    return re.sub("[\0-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]", "?", text)


def size(text: str) -> int:
    return len(text.encode(errors="replace"))


def clip(text: str, most_bytes: int) -> str:
    data = text.encode(errors="replace")
    return text if len(data) <= most_bytes else data[: max(most_bytes - 3, 0)].decode(errors="ignore") + "..."


def some(items: list[str], most_bytes: int, separator: str = ", ") -> str:
    """As many of the items as fit, and a count of the rest."""
    room = most_bytes - size(f"{separator}+{len(items)} more")
    shown = clip(items[0], room) if items else ""
    for index in range(1, len(items)):
        longer = shown + separator + items[index]
        if size(longer) > room:
            return f"{shown}{separator}+{len(items) - index} more"
        shown = longer
    return shown


def some_names(names: list[str], most_bytes: int = 200) -> str:
    """Like `some`, for paths and other names that someone else chose."""
    return some([plain(name) for name in names], most_bytes)


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def closest(word: str, known: list[str], cutoff: float = 0.6) -> str | None:
    return next(iter(get_close_matches(word, known, 1, cutoff)), None)


def suggestion(word: str, known: list[str]) -> str:
    match = closest(word.lower(), known) or closest(word, known)
    return f"; did you mean {match}?" if match else ""
