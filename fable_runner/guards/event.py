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
        after = record[at : at + 4096].lstrip()
        if after.startswith(b":"):
            value = after[1:].lstrip()
            if not value.startswith(b'"'):
                return value.replace(b"}", b",").partition(b",")[0].strip().decode().replace("null", "")
            text = value[1:].partition(b'"')[0]
            if b"\\" not in text:
                return text.decode()
            import json

            return str(json.JSONDecoder().raw_decode(value.decode(errors="replace"))[0])
        at = record.find(quoted, at)
    return ""


class Event:
    def __init__(self, payload: bytes) -> None:
        self.payload = payload.strip()
        if not (self.payload.startswith(b"{") and self.payload.endswith(b"}")):
            raise ValueError("the payload is not a JSON object")
        self.session_id = peek(payload, b"session_id")
        self.turn_id = peek(payload, b"turn_id")
        self.agent_id = peek(payload, b"agent_id")

    def get(self, key: str) -> str:
        """A short value whose key appears once. For anything else, use `parse`."""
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
