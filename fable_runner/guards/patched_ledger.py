"""The ledger as a patch will leave it. No hook runs after a patch, and the next command may be `git clean`."""

import os

_ADD, _UPDATE = "*** Add File:", "*** Update File:"
_FILE_HEADERS = (_ADD, _UPDATE, "*** Delete File:", "*** End Patch")


def after_patch(text: str, patch: str, cwd: str, ledger_path: str) -> str | None:
    """None if the patch leaves the ledger alone, or does not fit it."""
    for header, body in _sections(patch):
        path = os.path.join(cwd, header.partition(":")[2].strip())
        if os.path.normcase(os.path.realpath(path)) != os.path.normcase(os.path.realpath(ledger_path)):
            continue
        if header.startswith(_ADD):
            return "".join(f"{line[1:]}\n" for line in body if line.startswith("+"))
        if header.startswith(_UPDATE):
            return _updated(text, body)
    return None


def _sections(patch: str) -> list[tuple[str, list[str]]]:
    sections: list[tuple[str, list[str]]] = []
    for line in patch.split("\n"):
        if line.lstrip().startswith(_FILE_HEADERS):
            sections.append((line.strip(), []))
        elif sections and not line.startswith("*** "):
            sections[-1][1].append(line)
    return sections


def _updated(text: str, body: list[str]) -> str | None:
    lines = text.removesuffix("\n").split("\n") if text else []
    position = 0
    for anchor, hunk in _hunks(body):
        old = [line[1:] for line in hunk if not line.startswith("+")]
        new = [line[1:] for line in hunk if not line.startswith("-")]
        if anchor:
            found = _find(lines, [anchor], position)
            if found is None:
                return None
            position = found + 1
        if not old:  # Codex appends a hunk that has no context
            lines += new
            continue
        start = _find(lines, old, position)
        if start is None:
            return None
        lines[start : start + len(old)] = new
        position = start + len(new)
    return "".join(f"{line}\n" for line in lines)


def _hunks(body: list[str]) -> list[tuple[str, list[str]]]:
    """Each with the line that its `@@` names, if it names one."""
    hunks: list[tuple[str, list[str]]] = [("", [])]
    for line in body:
        if line.startswith("@@"):
            hunks.append((line[2:].strip(), []))
        else:
            hunks[-1][1].append(line)
    return hunks


def _find(lines: list[str], wanted: list[str], start: int) -> int | None:
    """As in Codex, an exact match comes first, and then one that differs in the space around its lines."""
    for form in (str, str.strip):
        have, want = list(map(form, lines)), list(map(form, wanted))
        for index in range(start, len(have) - len(want) + 1):
            if have[index] == want[0] and have[index : index + len(want)] == want:
                return index
    return None
