"""One `codex exec` turn: its arguments and its event stream."""

import json
import re
from collections import Counter
from collections.abc import Callable
from typing import Any

from fable_runner.codex.failure import Cause, Failure, from_wording, of_a_turn
from fable_runner.codex.session import THREAD_ID, transcript_of
from fable_runner.system.process import Exit

_EVENT_TYPE = re.compile(r"[a-z_.]{1,40}")
_FORCED_SANDBOX = re.compile(r"`(?:permission_profile|sandbox_mode)` is disallowed by requirements")
_NO_NETWORK = "Reconnecting... waiting for network"
_MOST_LINE_BYTES = 2**22
_MOST_EVENT_TYPES = 32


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

    def __init__(
        self, on_thread: Callable[[str], None], on_activity: Callable[[str], None], on_offline: Callable[[], None]
    ) -> None:
        self.on_thread, self.on_activity, self.on_offline = on_thread, on_activity, on_offline
        self._thread_id = ""
        self._is_offline = False  # Codex then tries for ever, and only its next item shows that it got through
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
        except ValueError, LookupError, TypeError, AttributeError, RecursionError:
            raise BrokenStream(line[:200].decode(errors="replace")) from None

    def _handle(self, event: dict[str, Any]) -> None:
        kind = event["type"]
        if _EVENT_TYPE.fullmatch(kind) and (kind in self.types or len(self.types) < _MOST_EVENT_TYPES):
            self.types[kind] += 1
        if kind == "thread.started":
            if not THREAD_ID.fullmatch(event["thread_id"]):
                raise ValueError
            self._thread_id = event["thread_id"]
            self.on_thread(self._thread_id)
        elif kind == "turn.completed":
            usage = event.get("usage") or {}
            self.tokens = int(usage.get("input_tokens", 0)) + int(usage.get("output_tokens", 0))
        elif kind == "turn.failed":
            self.error = str(event["error"]["message"])
        elif kind == "error":  # a mere warning, if the turn goes on to complete
            self.error = str(event.get("message"))
            if self.error.startswith(_NO_NETWORK) and not self._is_offline:
                self._is_offline = True
                self.on_offline()
        elif kind.startswith("item."):
            self._handle_item(event["item"])

    def _handle_item(self, item: dict[str, Any]) -> None:
        if item.get("type") == "error":
            if _FORCED_SANDBOX.search(message := str(item.get("message"))):
                self._forced_sandbox = message[-2000:]
            return
        self._is_offline = False
        if item.get("type") == "agent_message":
            self.answer = str(item.get("text", ""))
        self.on_activity(_describe(item))

    def failure(self, exit: Exit, stderr: str) -> Failure | None:
        if self._forced_sandbox:
            return Failure(Cause.FORCED_SANDBOX, self._forced_sandbox)
        if exit.timed_out:
            return Failure(Cause.NO_NETWORK, self.error) if self._is_offline else Failure(Cause.TIMEOUT)
        if self.types["turn.failed"]:
            return of_a_turn(self.error, transcript_of(self._thread_id))
        if exit.code == 0 and self.tokens is not None:
            return None
        if exit.code == 0 and not self.error:
            return Failure(Cause.BROKEN_JSONL, "the stream ended before turn.completed")
        # Once a turn has begun, Codex logs failed tool calls on stderr, with the model's text in them.
        own_words = self.error or ("" if self.types["turn.started"] else stderr)
        return Failure(from_wording(own_words), self.error or stderr or f"exit {exit.code}")


def _describe(item: dict[str, Any]) -> str:
    if item.get("type") == "command_execution" and item.get("status") == "in_progress":
        return "$ " + re.sub(r"^\S+ -l?c (['\"]?)(.*)\1$", r"\2", str(item.get("command"))[:400], flags=re.DOTALL)
    if item.get("type") == "file_change":
        return "editing " + ", ".join(re.split(r"[/\\]", change["path"])[-1] for change in item.get("changes", [])[:5])
    return str(item.get("text", ""))[:200] or "thinking"
