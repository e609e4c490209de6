"""What Codex sends a hook, and the replies that it understands."""

lazy import json
lazy from typing import Any

from fable_runner.system.peek import peek

Reply = dict[str, object] | None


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
        return dict(json.loads(self.payload.decode(errors="replace")))


def tell_model(event_name: str, text: str) -> Reply:
    return {"hookSpecificOutput": {"hookEventName": event_name, "additionalContext": text}}


def tell_person(text: str) -> Reply:
    return {"systemMessage": f"fable: {text}"}


def together(first: Reply, second: Reply) -> Reply:
    """For two replies that tell something. Where both tell the same reader, that reader gets two lines."""
    if not first or not second:
        return first or second
    both: dict[str, Any] = first | second
    if "systemMessage" in first and "systemMessage" in second:
        both["systemMessage"] = f"{first['systemMessage']}\n{second['systemMessage']}"
    earlier = first.get("hookSpecificOutput")
    if isinstance(earlier, dict) and "hookSpecificOutput" in second:
        later = both["hookSpecificOutput"]  # it may be a denial, which has no context
        text = "\n".join(each["additionalContext"] for each in (earlier, later) if "additionalContext" in each)
        both["hookSpecificOutput"] = later | {"additionalContext": text}
    return both


def deny(reason: str) -> Reply:
    decision = {"hookEventName": "PreToolUse", "permissionDecision": "deny", "permissionDecisionReason": reason}
    return {"hookSpecificOutput": decision}


def block(reason: str) -> Reply:
    return {"decision": "block", "reason": reason}
