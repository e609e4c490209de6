"""Makes other people's text safe and short enough to show."""


def plain(text: str) -> str:
    """One line with no control codes."""
    line = " ".join(text.split())
    return line if line.isprintable() else "".join(c if c.isprintable() else "?" for c in line)


def plain_lines(text: str) -> str:
    """Like `plain`, but it keeps lines and indentation, and drops colour codes whole."""
    import re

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
    from difflib import get_close_matches

    return next(iter(get_close_matches(word, known, 1, cutoff)), None)


def suggestion(word: str, known: list[str]) -> str:
    match = closest(word.lower(), known) or closest(word, known)
    return f"; did you mean {match}?" if match else ""
