"""Config text in, config text out: adding and removing our hooks without touching anything else."""

import copy
import re
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from fable_runner.errors import FableError
from fable_runner.install.document import Document
from fable_runner.install.hook_commands import HOOKS, Hook, is_ours, state_name
from fable_runner.system.toml import Statement, lookup, sections

BEGIN, END = "# BEGIN fable-mode", "# END fable-mode"
# Notes on the BEGIN line tell uninstall how to give the earlier bytes back.
NEW_FILE, NO_FINAL_NEWLINE = "new-file", "no-final-newline"
SWITCHES = ("hooks", "codex_hooks")  # under [features]; Codex still honours the older name
Handlers = dict[str, dict[str, Any]]
IsOurRecord = Callable[[str], bool]


@dataclass
class Removal:
    text: str | None
    moved_neighbours: list[str] = field(default_factory=list)
    hooks_turned_off: bool = False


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


def install(text: str | None, name: str, handlers: Handlers) -> str:
    document = Document(text or "", name)
    notes = [NEW_FILE] * (text is None) + [NO_FINAL_NEWLINE] * document.lacks_final_newline()
    switched = [_off_note(document, key) for key in SWITCHES if _switch_hooks(document, key, on=True)]
    missing = [hook for hook in HOOKS if not _update_in_place(document, hook, handlers[hook.event])]
    for event in {event for event, *_ in our_hooks(document.data)} - set(handlers):
        _remove_ours(document, event)
    for hook in missing:
        document.refuse_inline(("hooks", hook.event))
    added = document.newline.join(_group_text(document, hook, handlers[hook.event]) for hook in missing)
    begin, end = _marker(document, BEGIN), _closing_marker(document)
    if begin and switched:
        begin.text = document.lines(" ".join(dict.fromkeys([*begin.text.split(), *switched])))
    if added and end:
        document.append(document.newline + added, before=end)
    elif added:
        gap = document.newline * bool(document.statements)
        document.append(gap + document.lines(" ".join([BEGIN, "v1", *notes, *switched])) + added + document.lines(END))
    result = _checked(document, lambda key: False)
    ours = [(event, handler) for event, _, _, handler in our_hooks(result.data)]
    if len(ours) != len(handlers) or any(handler != handlers[event] for event, handler in ours):
        raise _cannot_edit(name)
    return result.render()


def uninstall(text: str, name: str, is_this_file: Callable[[str], bool]) -> Removal:
    """`is_this_file` says whether a path in a trust record means this config."""
    document = Document(text, name)
    ours = [(e, f"{state_name(e)}:{g}:{h}") for e, g, h, _ in our_hooks(document.data)]
    if not ours and not _marker(document, BEGIN):
        return Removal(text)

    def is_our_record(key: str) -> bool:
        return any(key.endswith(f":{place}") and is_this_file(key.removesuffix(f":{place}")) for _, place in ours)

    for event in {event for event, _ in ours}:
        _remove_ours(document, event)
    _remove_records(document, is_our_record)
    ends_the_file = _closing_marker(document) is not None
    notes = _remove_markers(document)
    turned_off = [
        key for key in SWITCHES if _off_note(document, key) in notes and _switch_hooks(document, key, on=False)
    ]
    result = _checked(document, is_our_record)
    if our_hooks(result.data):
        raise _cannot_edit(name)
    after = result.render()
    if NO_FINAL_NEWLINE in notes and ends_the_file:
        after = after.removesuffix(document.newline)
    pairs = zip(_neighbours(document.data), _neighbours(result.data), strict=True)
    moved = [f"{old[0]}: {lookup(old[3], ('command',))}" for old, new in pairs if old[:3] != new[:3]]
    return Removal(None if NEW_FILE in notes and not after else after, moved, bool(turned_off))


def trust(text: str, name: str, hashes: dict[str, str]) -> str:
    """Records what `/hooks` would, for the given keys alone."""
    for key, digest in hashes.items():
        document = Document(text, name)
        path = ("hooks", "state", key, "trusted_hash")
        if lookup(document.data, path) != digest:
            document.set(path, digest, before=_closing_marker(document))
            text = _checked(document, hashes.__contains__).render()
    return text


def _neighbours(data: dict[str, Any]) -> list[tuple[str, int, int, Any]]:
    return sorted((each for each in registered(data) if not is_ours(each[3])), key=lambda each: each[:3])


def _group_text(document: Document, hook: Hook, handler: dict[str, Any]) -> str:
    group = document.table(f"[[hooks.{hook.event}]]", {"matcher": hook.matcher} if hook.matcher else {})
    return group + document.table(f"[[hooks.{hook.event}.hooks]]", handler)


def _places(document: Document, event: str) -> list[tuple[list[Statement], dict[str, Any], bool]]:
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
        if handlers and all(map(is_ours, handlers)):
            found.append(([statement for section in group for statement in section], value, True))
        else:
            found += [(own, each, False) for own, each in zip(group[1:], handlers, strict=False) if is_ours(each)]
    return found


def _update_in_place(document: Document, hook: Hook, handler: dict[str, Any]) -> bool:
    """Trust goes by position, so nothing may move. Says whether the hook was there."""
    places = _places(document, hook.event)
    if not places:
        return any(event == hook.event for event, *_ in our_hooks(document.data))
    (statements, value, is_group), *copies = places
    group = {"hooks": [handler]} | ({"matcher": hook.matcher} if hook.matcher else {})
    if value != (group if is_group else handler):
        own_table = document.table(f"[[hooks.{hook.event}.hooks]]", handler)
        document.remove(statements[1:])
        statements[0].text = _group_text(document, hook, handler) if is_group else own_table
    document.remove([statement for statements, _, _ in copies for statement in statements])
    return True


def _remove_ours(document: Document, event: str) -> None:
    places = _places(document, event)
    if not places:
        document.refuse_inline(("hooks", event, "hooks"))
    document.remove([statement for statements, _, _ in places for statement in statements])


def _remove_records(document: Document, is_our_record: IsOurRecord) -> None:
    records = [s for s in document.statements if s.is_content and s.path[:2] == ("hooks", "state")]
    ours = [statement for statement in records if len(statement.path) > 2 and is_our_record(statement.path[2])]
    only_ours = ours and all(map(is_our_record, document.data["hooks"]["state"]))
    document.remove(records if only_ours else ours)


def _marker(document: Document, marker: str) -> Statement | None:
    return next((statement for statement in document.statements if _is_marker(statement, marker)), None)


def _is_marker(statement: Statement, marker: str) -> bool:
    return not statement.is_content and (statement.text.strip() + " ").startswith(marker + " ")


def _closing_marker(document: Document) -> Statement | None:
    """The END marker, if nothing follows it."""
    last = next((statement for statement in reversed(document.statements) if statement.text.strip()), None)
    return last if last and _is_marker(last, END) else None


def _remove_markers(document: Document) -> list[str]:
    notes = []
    for above, statement in zip([None, *document.statements], document.statements, strict=False):
        if _is_marker(statement, BEGIN):
            notes += statement.text.split()
            if above and not above.text.strip():
                above.text = ""
        if _is_marker(statement, BEGIN) or _is_marker(statement, END):
            statement.text = ""
    return notes


def _off_note(document: Document, key: str) -> str:
    """It counts the other hooks, because one that was added since relies on the switch too."""
    return f"{key}-were-off:{len(_neighbours(document.data))}"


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


def _checked(edited: Document, is_our_record: IsOurRecord) -> Document:
    """The edited text, once it is shown that every value that is not ours parses as it did before."""
    try:
        result = Document(edited.render(), edited.name)
    except FableError:
        raise _cannot_edit(edited.name) from None
    # By repr, because nan differs from itself and 1 equals true.
    if repr(_theirs(edited.data, is_our_record)) != repr(_theirs(result.data, is_our_record)):
        raise _cannot_edit(edited.name)
    return result


def _theirs(data: dict[str, Any], is_our_record: IsOurRecord) -> list[tuple[str, Any]]:
    data = copy.deepcopy(data)
    for key in SWITCHES:
        if isinstance(lookup(data, ("features", key)), bool):
            del data["features"][key]
    for event, group_index, index, _ in reversed(our_hooks(data)):
        groups = data["hooks"][event]
        del groups[group_index]["hooks"][index]
        if not groups[group_index]["hooks"]:
            del groups[group_index]
    if isinstance(data.get("hooks"), dict):
        hooks = data["hooks"]
        if isinstance(hooks.get("state"), dict):
            hooks["state"] = {key: value for key, value in hooks["state"].items() if not is_our_record(key)}
        data["hooks"] = sorted((key, value) for key, value in hooks.items() if value not in ([], {}))
    return sorted((key, value) for key, value in data.items() if key != "hooks" or value != [])


def _cannot_edit(name: str) -> FableError:
    return FableError(
        f"{name}: its hooks or features are laid out in a way that cannot be edited safely. "
        "Write them as tables with [headers] and run this again; nothing was changed."
    )
