"""What Codex sends a hook, and the replies that it understands."""

from __future__ import annotations

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

Reply = dict[str, object] | None


def peek(record: bytes, key: bytes) -> str:
    """The first string, number or constant under `key` in a JSON record, or "".

    Importing `json` would double the time of the hooks that run on every command. A quote inside a JSON string
    is escaped, so a quoted name before a colon is always a key.
    """
    quoted = b'"%s"' % key
    at = record.find(quoted)
    while at >= 0:
        at += len(quoted)
        after = record[at : at + 64].lstrip()
        if after.startswith(b":"):
            if after[1:].lstrip().startswith(b'"'):
                return _string(record, record.index(b'"', at) + 1)
            return after[1:].replace(b"}", b",").partition(b",")[0].strip().decode().replace("null", "")
        at = record.find(quoted, at)
    return ""


def _string(record: bytes, start: int) -> str:
    written = record[start : record.index(b'"', start)]
    if b"\\" not in written:
        return written.decode(errors="replace")
    # JSON's escapes are Python's, but for "\/" and surrogate pairs.
    rest = record[start:].replace(b"\\\\", b"\\x5c").replace(b'\\"', b"\\x22").replace(b"\\/", b"/")
    text = (
        rest[: rest.index(b'"')].decode(errors="replace").encode("ascii", "backslashreplace").decode("unicode_escape")
    )
    return text if text.isascii() else text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")


class Event:
    def __init__(self, payload: bytes) -> None:
        self.payload = payload.strip()
        if not (self.payload.startswith(b"{") and self.payload.endswith(b"}")):
            raise ValueError("the payload is not a JSON object")
        self.session_id = peek(payload, b"session_id")
        self.turn_id = peek(payload, b"turn_id")
        self.agent_id = peek(payload, b"agent_id")

    def get(self, key: str) -> str:
        """For a key that appears once. Where one may also be nested, use `parse`."""
        return peek(self.payload, key.encode())

    def parse(self) -> dict[str, Any]:
        import json

        return dict(json.loads(self.payload.decode(errors="replace")))


def tell_model(event_name: str, text: str) -> Reply:
    return {"hookSpecificOutput": {"hookEventName": event_name, "additionalContext": text}}


def tell_person(text: str) -> Reply:
    return {"systemMessage": f"fable: {text}"}


def deny(reason: str) -> Reply:
    decision = {"hookEventName": "PreToolUse", "permissionDecision": "deny", "permissionDecisionReason": reason}
    return {"hookSpecificOutput": decision}


def block(reason: str) -> Reply:
    return {"decision": "block", "reason": reason}
