"""Config text in, config text out: adding and removing our hooks without touching anything else."""

import copy
import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from fable_runner.errors import FableError
from fable_runner.install import predecessor, trust_records
from fable_runner.install.document import Document
from fable_runner.install.hook_commands import HOOKS, Hook, hook_of, is_ours
from fable_runner.system.toml import Statement, lookup, sections

BEGIN, END = "# BEGIN fable-mode", "# END fable-mode"
# Notes on the BEGIN line tell uninstall how to give the earlier bytes back.
NEW_FILE, NO_FINAL_NEWLINE = "new-file", "no-final-newline"
SWITCHES = ("hooks", "codex_hooks")  # under [features]; Codex still honours the older name
Handlers = dict[Hook, dict[str, Any]]
IsThisFile = Callable[[str], bool]  # whether a path in a trust record means this config


@dataclass
class Removal:
    text: str | None
    hooks_turned_off: bool = False


@dataclass
class _Place:
    statements: list[Statement]
    value: dict[str, Any]
    handler: dict[str, Any]  # a group's first
    matcher: str | None
    is_group: bool


def registered(data: dict[str, Any]) -> list[tuple[str, int, int, Any]]:
    """Every hook handler in a parsed config, with its event and its position."""
    found = []
    for event, groups in (data["hooks"] if isinstance(data.get("hooks"), dict) else {}).items():
        for group_index, group in enumerate(groups if isinstance(groups, list) else []):
            handlers = lookup(group, ("hooks",))
            for index, handler in enumerate(handlers if isinstance(handlers, list) else []):
                found.append((event, group_index, index, handler))
    return found


def our_hooks(data: dict[str, Any]) -> list[tuple[str, int, int, Any]]:
    return [each for each in registered(data) if is_ours(each[3])]


def predecessor_hooks(data: dict[str, Any]) -> list[tuple[str, int, int, Any]]:
    return [each for each in registered(data) if predecessor.is_its_hook(each[3])]


def _is_managed(handler: Any) -> bool:
    """Whether we may replace or remove it."""
    return is_ours(handler) or predecessor.is_its_hook(handler)


def _managed_hooks(data: dict[str, Any]) -> list[tuple[str, int, int, Any]]:
    return [each for each in registered(data) if _is_managed(each[3])]


def install(text: str | None, name: str, handlers: Handlers, is_this_file: IsThisFile) -> str:
    document = Document(text or "", name)
    _adopt_markers(document)
    notes = [NEW_FILE] * (text is None) + [NO_FINAL_NEWLINE] * document.lacks_final_newline()
    neighbours = len(_neighbours(document.data))
    switched = [_off_note(key, neighbours) for key in SWITCHES if _switch_hooks(document, key, on=True)]
    # The places are all found first, since `document.data` is not read again after an edit.
    places = {hook: _places_of(document, hook) for hook in HOOKS}
    missing = [hook for hook in HOOKS if not _update_in_place(document, hook, places[hook], handlers[hook])]
    for event in {event for event, *_ in _managed_hooks(document.data)} - {hook.event for hook in HOOKS}:
        _remove_ours(document, event)
    for hook in missing:
        document.refuse_inline(("hooks", hook.event))
    added = document.newline.join(_group_text(document, hook, handlers[hook]) for hook in missing)
    begin, end = _marker(document, BEGIN), _closing_marker(document)
    if begin and switched:
        begin.text = document.lines(" ".join(dict.fromkeys([*begin.text.split(), *switched])))
    if added and end:
        document.append(document.newline + added, before=end)
    elif added:
        gap = document.newline * bool(document.statements)
        document.append(gap + document.lines(" ".join([BEGIN, "v1", *notes, *switched])) + added + document.lines(END))
    result = _checked(document, _carry_trust(document, is_this_file))
    ours = [(hook_of(event, handler), handler) for event, _, _, handler in _managed_hooks(result.data)]
    if len(ours) != len(handlers) or dict(ours) != handlers:
        raise _cannot_edit(name)
    return result.render()


def uninstall(text: str, name: str, is_this_file: IsThisFile) -> Removal:
    document = Document(text, name)
    events = {event for event, *_ in _managed_hooks(document.data)}
    if not events and not _marker(document, BEGIN):
        return Removal(text)
    _adopt_markers(document)
    for event in events:
        _remove_ours(document, event)
    records = _carry_trust(document, is_this_file)
    ends_the_file = _closing_marker(document) is not None
    notes = _remove_markers(document)
    neighbours = len(_neighbours(document.data))
    turned_off = [
        key for key in SWITCHES if _off_note(key, neighbours) in notes and _switch_hooks(document, key, on=False)
    ]
    result = _checked(document, records)
    if _managed_hooks(result.data):
        raise _cannot_edit(name)
    after = result.render()
    if NO_FINAL_NEWLINE in notes and ends_the_file:
        after = after.removesuffix(document.newline)
    return Removal(None if NEW_FILE in notes and not after else after, bool(turned_off))


def trust(text: str, name: str, hashes: dict[str, str]) -> str:
    """Records what `/hooks` would, for the given keys alone."""
    for key, digest in hashes.items():
        document = Document(text, name)
        path = ("hooks", "state", key, "trusted_hash")
        if lookup(document.data, path) != digest:
            document.set(path, digest, before=_closing_marker(document))
            records = copy.deepcopy(trust_records.read(document.data))
            records.setdefault(key, {})["trusted_hash"] = digest
            text = _checked(document, records).render()
    return text


def _carry_trust(edited: Document, is_this_file: IsThisFile) -> trust_records.Records:
    """Makes each trust record follow its hook, or go with it. Returns the records that should result."""
    before, after = edited.data, _reparsed(edited).data
    if len(_neighbours(before)) != len(_neighbours(after)):
        raise _cannot_edit(edited.name)
    pairs = list(zip(_neighbours(before), _neighbours(after), strict=True))
    for new in our_hooks(after):
        earlier = [old for old in our_hooks(before) if hook_of(old[0], old[3]) == hook_of(new[0], new[3])]
        pairs += [(old, new) for old in earlier[:1]]
    moves: trust_records.Moves = {trust_records.place(*old[:3]): None for old in _managed_hooks(before)}
    moves |= {trust_records.place(*old[:3]): trust_records.place(*new[:3]) for old, new in pairs}
    return trust_records.move(edited, moves, is_this_file)


def _neighbours(data: dict[str, Any]) -> list[tuple[str, int, int, Any]]:
    return sorted((each for each in registered(data) if not _is_managed(each[3])), key=lambda each: each[:3])


def _group_text(document: Document, hook: Hook, handler: dict[str, Any]) -> str:
    group = document.table(f"[[hooks.{hook.event}]]", {"matcher": hook.matcher} if hook.matcher else {})
    return group + document.table(f"[[hooks.{hook.event}.hooks]]", handler)


def _places(document: Document, event: str) -> list[_Place]:
    """Our statements for an event: a whole group where it holds only ours, and otherwise one handler."""
    groups: list[list[list[Statement]]] = []
    for section in sections(document.statements):
        table = section[0].table
        if table == ("hooks", event):
            groups.append([section])
        elif table == ("hooks", event, "hooks") and groups:
            groups[-1].append(section)
    found = []
    values = lookup(document.data, ("hooks", event))
    for group, value in zip(groups, values if isinstance(values, list) else [], strict=False):
        handlers = value["hooks"] if isinstance(value.get("hooks"), list) else []
        matcher = value.get("matcher")
        if handlers and all(map(_is_managed, handlers)):
            statements = [statement for section in group for statement in section]
            found.append(_Place(statements, value, handlers[0], matcher, is_group=True))
            continue
        for section, handler in zip(group[1:], handlers, strict=False):
            if _is_managed(handler):
                found.append(_Place(section, handler, handler, matcher, is_group=False))
    return found


def _places_of(document: Document, hook: Hook) -> list[_Place]:
    return [place for place in _places(document, hook.event) if hook_of(hook.event, place.handler) == hook]


def _update_in_place(document: Document, hook: Hook, places: list[_Place], handler: dict[str, Any]) -> bool:
    """Trust goes by position, so the hook takes its earlier place, or the predecessor's. Says whether it had one."""
    if not places:
        return any(hook_of(event, each) == hook for event, _, _, each in our_hooks(document.data))
    # In a group that others share, the matcher is not ours to change.
    kept = next((place for place in places if place.is_group or place.matcher == hook.matcher), None)
    document.remove([statement for place in places if place is not kept for statement in place.statements])
    if kept is None:
        return False
    if kept.is_group:
        wanted = {"hooks": [handler]} | ({"matcher": hook.matcher} if hook.matcher else {})
        text = _group_text(document, hook, handler)
    else:
        wanted = handler
        text = document.table(f"[[hooks.{hook.event}.hooks]]", handler)
    if kept.value != wanted:
        document.remove(kept.statements[1:])
        kept.statements[0].text = text
    return True


def _remove_ours(document: Document, event: str) -> None:
    places = _places(document, event)
    if not places:
        document.refuse_inline(("hooks", event, "hooks"))
    document.remove([statement for place in places for statement in place.statements])


def _adopt_markers(document: Document) -> None:
    """The predecessor's block becomes ours."""
    begin = None
    for statement in document.statements:
        if _is_marker(statement, predecessor.BEGIN):
            statement.text = statement.text.replace(predecessor.BEGIN, f"{BEGIN} v1")
            begin = statement
        elif _is_marker(statement, predecessor.END):
            statement.text = statement.text.replace(predecessor.END, END)
        elif _is_marker(statement, predecessor.EARLIER_SWITCH):
            if begin and statement.text.split()[-1] == "false":
                # It did not count the other hooks, so any of them may rely on the switch by now.
                begin.text = document.lines(f"{begin.text.strip()} {_off_note('hooks', neighbours=0)}")
            statement.text = ""


def _marker(document: Document, marker: str) -> Statement | None:
    return next((statement for statement in document.statements if _is_marker(statement, marker)), None)


def _is_marker(statement: Statement, marker: str) -> bool:
    return not statement.is_content and (statement.text.strip() + " ").startswith(marker + " ")


def _closing_marker(document: Document) -> Statement | None:
    """The END marker, if nothing follows it."""
    last = next((statement for statement in reversed(document.statements) if statement.text.strip()), None)
    return last if last and _is_marker(last, END) else None


def _remove_markers(document: Document) -> list[str]:
    notes: list[str] = []
    for above, statement in zip([None, *document.statements], document.statements, strict=False):
        if _is_marker(statement, BEGIN):
            # An upgrade may have added a second block, and only the last one knows how the file ended.
            notes = [note for note in notes if note != NO_FINAL_NEWLINE] + statement.text.split()
            if above and not above.text.strip():
                above.text = ""
        if _is_marker(statement, BEGIN) or _is_marker(statement, END):
            statement.text = ""
    return notes


def _off_note(key: str, neighbours: int) -> str:
    """It counts the other hooks, because one that was added since relies on the switch too."""
    return f"{key}-were-off:{neighbours}"


def _switch_hooks(document: Document, key: str, on: bool) -> bool:
    """Flips a switch where it is written, and says whether it did."""
    if lookup(document.data, ("features", key)) is not (not on):
        return False
    inline = next((each for each in document.statements if each.key and each.path == ("features",)), None)
    if inline:
        pattern = rf"""([{{,]\s*["']?{key}["']?\s*=\s*)(true|false)"""
        inline.text = re.sub(pattern, r"\1true" if on else r"\1false", inline.text, count=1)
    else:
        document.set(("features", key), on)
    return True


def _reparsed(edited: Document) -> Document:
    try:
        return Document(edited.render(), edited.name)
    except FableError:
        raise _cannot_edit(edited.name) from None


def _checked(edited: Document, records: trust_records.Records) -> Document:
    """The edited text, once it is shown to have these trust records, and every value that is not ours as before."""
    result = _reparsed(edited)
    # By repr, because nan differs from itself and 1 equals true.
    if repr(_theirs(edited.data)) != repr(_theirs(result.data)) or trust_records.read(result.data) != records:
        raise _cannot_edit(edited.name)
    return result


def _theirs(data: dict[str, Any]) -> list[tuple[str, Any]]:
    data = copy.deepcopy(data)
    for key in SWITCHES:
        if isinstance(lookup(data, ("features", key)), bool):
            del data["features"][key]
    for event, group_index, index, _ in reversed(_managed_hooks(data)):
        groups = data["hooks"][event]
        del groups[group_index]["hooks"][index]
        if not groups[group_index]["hooks"]:
            del groups[group_index]
    if isinstance(data.get("hooks"), dict):
        hooks = data["hooks"]
        if isinstance(hooks.get("state"), dict):
            del hooks["state"]
        data["hooks"] = sorted((key, value) for key, value in hooks.items() if value not in ([], {}))
    return sorted((key, value) for key, value in data.items() if key != "hooks" or value != [])


def _cannot_edit(name: str) -> FableError:
    return FableError(
        f"{name}: its hooks or features are laid out in a way that cannot be edited safely. "
        "Write them as tables with [headers] and run this again; nothing was changed."
    )
