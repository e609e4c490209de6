"""Codex stores a hook's trust under its position, so when a hook moves, its record has to move too."""

import re
from collections.abc import Callable
from typing import Any

from fable_runner.install.document import Document
from fable_runner.system.toml import Statement, lookup

TABLE = ("hooks", "state")
Records = dict[str, Any]
Moves = dict[str, str | None]  # from old to new, or to None for a hook that is gone
_KEY = re.compile(r"(?P<file>.*):(?P<place>\w+:\d+:\d+)", re.DOTALL)


def place(event: str, group_index: int, index: int) -> str:
    """How a record's key ends."""
    snake_case = re.sub(r"(?<=.)([A-Z])", r"_\1", event).lower()
    return f"{snake_case}:{group_index}:{index}"


def read(data: dict[str, Any]) -> Records:
    records = lookup(data, TABLE)
    return records if isinstance(records, dict) else {}


def move(document: Document, places: Moves, is_this_file: Callable[[str], bool]) -> Records:
    """Returns the records that should result. No hash changes, so nothing gains trust that it did not have."""
    records = read(document.data)
    keys = {key: _new_key(key, places, is_this_file) for key in records}
    wanted = {new: records[old] for old, new in keys.items() if new}
    if wanted == records:
        return wanted
    if document.holder(TABLE):
        document.set(TABLE, wanted)
        return wanted
    statements = [each for each in document.statements if each.is_content and each.path[:2] == TABLE]
    if not wanted:
        document.remove(statements)
        return wanted
    for statement in statements:
        if len(statement.path) > len(TABLE):
            old = statement.path[len(TABLE)]
            _rename(document, statement, old, keys[old])
    return wanted


def _new_key(key: str, places: Moves, is_this_file: Callable[[str], bool]) -> str | None:
    parts = _KEY.fullmatch(key)
    if not parts or not is_this_file(parts["file"]):
        return key
    old = parts["place"]
    if old not in places:
        return None if old in places.values() else key  # a record of no hook must not pass to one that moves in
    new = places[old]
    return new and f"{parts['file']}:{new}"


def _rename(document: Document, statement: Statement, old: str, new: str | None) -> None:
    spells_the_key = statement.is_header or len(statement.table) <= len(TABLE)
    if new is None:
        document.remove([statement])
    elif spells_the_key:
        old_ending, new_ending = (":".join(key.split(":")[-3:]) for key in (old, new))
        statement.text = statement.text.replace(old_ending, new_ending, 1)
