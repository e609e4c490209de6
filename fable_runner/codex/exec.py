"""One `codex exec` turn: its arguments, its event stream, and why it failed."""

import json
import re
from collections import Counter
from collections.abc import Callable
from enum import StrEnum
from typing import Any

from fable_runner.codex.session import THREAD_ID
from fable_runner.system.process import Exit

_EVENT_TYPE = re.compile(r"[a-z_.]{1,40}")
_FORCED_SANDBOX = re.compile(r"`(?:permission_profile|sandbox_mode)` is disallowed by requirements")
_MOST_LINE_BYTES = 2**22
_MOST_EVENT_TYPES = 32


class Cause(StrEnum):
    USAGE_LIMIT = "usage limit reached"
    TOKEN_RACE = "sign-in failed: the refresh token was spent"
    SIGN_IN = "sign-in failed"
    RATE_LIMIT = "rate limit (429)"
    OVERLOAD = "service overloaded"
    START_RACE = "start-up race in Codex"
    MODEL = "model unavailable"
    LOST_THREAD = "Codex no longer has the thread"
    BROKEN_JSONL = "broken JSONL from Codex"
    TIMEOUT = "timeout: Codex timed out"
    FORCED_SANDBOX = "your administrator's Codex settings forced another sandbox; ask them to allow workspace-write"
    OTHER = "Codex failed"


# In order: a usage limit also comes as a 429, and a spent token as a 401.
_SIGNS = {
    Cause.USAGE_LIMIT: ("usage limit", "quota exceeded"),
    Cause.TOKEN_RACE: ("refresh token", "refresh_token"),
    Cause.SIGN_IN: ("401 unauthorized", "not logged in"),
    Cause.RATE_LIMIT: ("status: 429", "429 too many", "rate limit"),
    Cause.OVERLOAD: ("high demand", "at capacity", "overloaded", "status 502", "status 503", "stream disconnected"),
    # One sandbox may remove the placeholder for a missing path just as another mounts it.
    Cause.START_RACE: ("database is locked", "bwrap: can't find source", "bwrap: can't get type", "bwrap: can't bind"),
    Cause.MODEL: ("does not exist or you do not have access", "is not supported"),
    Cause.LOST_THREAD: ("no rollout found", "failed to read thread", "rollout is empty"),
}


class BrokenStream(Exception):
    pass


def exec_args(
    folder: str, rights: list[str], model: str | None, thread_id: str | None, schema_file: str | None
) -> list[str]:
    # Without these, `resume` forgets its sandbox and returns to the thread's first folder. No approval may lift them.
    args = ["exec", "--json", "-C", folder, *rights, "-c", "approval_policy=never"]
    args += ["-c", "agents.enabled=false", "-c", "features.multi_agent_v2=false"]
    args += ["-m", model] if model else []
    args += ["--output-schema", schema_file] if schema_file else []
    return [*args, *(["resume", thread_id] if thread_id else []), "-"]


class Events:
    """A sink for `--json` output that keeps only what the runner needs."""

    def __init__(self, on_thread: Callable[[str], None], on_activity: Callable[[str], None]) -> None:
        self.on_thread, self.on_activity = on_thread, on_activity
        self.types: Counter[str] = Counter()
        self.answer = self.error = ""
        self._forced_sandbox = ""  # Codex only warns of it, and goes on
        self.tokens: int | None = None  # over the whole thread
        self._line = bytearray()

    def __call__(self, chunk: bytes) -> None:
        *ended, rest = chunk.split(b"\n")  # not splitlines: strings hold raw U+2028
        for piece in ended:
            self._line += piece
            self.end_line()
        if len(self._line) <= _MOST_LINE_BYTES:
            self._line += rest

    def end_line(self) -> None:
        line, self._line = self._line, bytearray()
        if not line.strip() or (len(line) > _MOST_LINE_BYTES and re.match(rb'\{\s*"type":\s*"item\.', line)):
            return
        try:
            self._handle(json.loads(line.decode(errors="replace")))
        except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
            raise BrokenStream(line[:200].decode(errors="replace")) from None

    def _handle(self, event: dict[str, Any]) -> None:
        kind = event["type"]
        if _EVENT_TYPE.fullmatch(kind) and (kind in self.types or len(self.types) < _MOST_EVENT_TYPES):
            self.types[kind] += 1
        if kind == "thread.started":
            if not THREAD_ID.fullmatch(event["thread_id"]):
                raise ValueError
            self.on_thread(event["thread_id"])
        elif kind == "turn.completed":
            usage = event.get("usage") or {}
            self.tokens = int(usage.get("input_tokens", 0)) + int(usage.get("output_tokens", 0))
        elif kind == "turn.failed":
            self.error = str(event["error"]["message"])
        elif kind == "error":  # a mere warning, if the turn goes on to complete
            self.error = str(event.get("message"))
        elif kind.startswith("item."):
            self._handle_item(event["item"])

    def _handle_item(self, item: dict[str, Any]) -> None:
        if item.get("type") == "error":
            if _FORCED_SANDBOX.search(message := str(item.get("message"))):
                self._forced_sandbox = message[-2000:]
            return
        if item.get("type") == "agent_message":
            self.answer = str(item.get("text", ""))
        self.on_activity(_describe(item))

    def failure(self, exit: Exit, stderr: str) -> tuple[Cause, str] | None:
        if self._forced_sandbox:
            return Cause.FORCED_SANDBOX, self._forced_sandbox
        if exit.timed_out:
            return Cause.TIMEOUT, ""
        if exit.code == 0 and self.tokens is not None and not self.types["turn.failed"]:
            return None
        said = self.error or stderr
        if exit.code == 0 and not self.error:
            return Cause.BROKEN_JSONL, "the stream ended before turn.completed"
        cause = next((cause for cause, signs in _SIGNS.items() if any(s in said.lower() for s in signs)), Cause.OTHER)
        return cause, said[-2000:] or f"exit {exit.code}"


def _describe(item: dict[str, Any]) -> str:
    if item.get("type") == "command_execution" and item.get("status") == "in_progress":
        return "$ " + re.sub(r"^\S+ -l?c (['\"]?)(.*)\1$", r"\2", str(item.get("command"))[:400], flags=re.DOTALL)
    if item.get("type") == "file_change":
        return "editing " + ", ".join(re.split(r"[/\\]", change["path"])[-1] for change in item.get("changes", [])[:5])
    return str(item.get("text", ""))[:200] or "thinking"
