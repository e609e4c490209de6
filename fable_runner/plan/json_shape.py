"""Checks the shape of JSON values, and gathers every problem with its place."""

import json
import re
from collections import Counter
from typing import Any

from fable_runner.text import clip, suggestion

# JSON can spell a NUL or half of a surrogate pair, but no path or argument can hold one.
_UNUSABLE_CHARACTER = re.compile("[\0\ud800-\udfff]")
_LONGEST_QUOTE = 80


class JsonObject(dict[str, Any]):
    """Remembers repeated keys, of which `json` would silently keep the last."""

    def __init__(self, pairs: list[tuple[str, Any]]) -> None:
        super().__init__(pairs)
        self.repeated: list[str] = []
        if len(self) < len(pairs):
            counts = Counter(key for key, _ in pairs)
            self.repeated = [key for key, count in counts.items() if count > 1]


class Checker:
    """A value of the wrong shape is reported and read as empty, so that checking can go on.

    A place is a path such as `tasks[2].role`, and is empty for the top level.
    """

    def __init__(self, file_name: str) -> None:
        self.file_name = file_name
        self.problems: list[str] = []

    def report(self, place: str, message: str) -> None:
        self.problems.append(f"{self.file_name}: {place}: {message}")

    def report_wrong(self, place: str, value: Any, wanted: str) -> None:
        quoted = clip(json.dumps(value, ensure_ascii=False), _LONGEST_QUOTE)
        self.report(place, f"must be {wanted}, not {quoted}")

    def object(
        self, place: str, value: Any, required: tuple[str, ...], optional: tuple[str, ...] = ()
    ) -> dict[str, Any]:
        if not isinstance(value, JsonObject):
            self.report_wrong(place or "the top level", value, f"an object with {', '.join(required)}")
            return {}
        known = [*required, *optional]
        for key in value:
            if key not in known:
                hint = suggestion(key, known) or f"; use {', '.join(known)}"
                self.report(_inside(place, clip(key, _LONGEST_QUOTE)), f"unknown key{hint}")
        for key in value.repeated:
            self.report(_inside(place, key), "appears twice; keep one")
        for key in required:
            if key not in value:
                self.report(_inside(place, key), "missing; add it")
        return value

    def text(self, place: str, holder: dict[str, Any], key: str) -> str:
        if key not in holder:  # `object` has reported it
            return ""
        value = holder[key]
        if not _is_text(value) or not value.strip():
            self.report_wrong(_inside(place, key), value, "a non-empty string")
            return ""
        return str(value)

    def texts(self, place: str, holder: dict[str, Any], key: str) -> list[str]:
        value = holder.get(key, [])
        if not isinstance(value, list) or not all(map(_is_text, value)):
            self.report_wrong(_inside(place, key), value, "a list of strings")
            return []
        return value


def _inside(place: str, key: str) -> str:
    if not place:
        return key
    return f"{place}.{key}"


def _is_text(value: Any) -> bool:
    return isinstance(value, str) and not _UNUSABLE_CHARACTER.search(value)
