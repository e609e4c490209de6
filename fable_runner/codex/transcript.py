"""Facts that only Codex's transcript has. It can be very long, so it is searched from the end."""

import mmap

from fable_runner.system.peek import peek

_COMMAND_REACH = 2**21
_TURN_REACH = 2**25


def _last_record(path: str, wanted: bytes, also: bytes, reach: int) -> bytes:
    try:
        with open(path, "rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data:
            floor, end = max(len(data) - reach, 0), len(data)
            while (at := data.rfind(wanted, floor, end)) >= 0:
                end = max(data.rfind(b"\n", floor, at), floor)
                line_end = data.find(b"\n", at)
                record = data[end : line_end if line_end >= 0 else len(data)]
                if also in record:
                    return record
    except (OSError, ValueError):  # an ephemeral session has no transcript, and a new one is empty
        pass
    return b""


def command_result(path: str, tool_use_id: str) -> tuple[int | None, bool]:
    """The exit code, if Codex recorded one, and whether Codex took the command for a mere read or search."""
    record = _last_record(path, b'"%s"' % tool_use_id.encode(), b'"exit_code"', _COMMAND_REACH) if tool_use_id else b""
    code = peek(record, b"exit_code")
    return int(code) if code else None, b'"parsed_cmd":[{' in record and b'"type":"unknown"' not in record


def is_plan_mode(path: str, turn_id: str) -> bool:
    record = _last_record(path, b'"task_started"', turn_id.encode(), _TURN_REACH)
    return peek(record, b"collaboration_mode_kind") == "plan"


def is_read_only(path: str) -> bool:
    record = _last_record(path, b'"sandbox_policy"', b'"turn_context"', _TURN_REACH)
    return peek(record.partition(b'"sandbox_policy"')[2], b"type") == "read-only"


def first_record(path: str) -> bytes:
    """It says what kind of thread this is."""
    try:
        with open(path, "rb") as file:
            return file.readline(_COMMAND_REACH)
    except (OSError, ValueError):
        return b""


def last_turn_event(path: str) -> str:
    """`task_started`, `task_complete` or `turn_aborted`, which are the events that have `started_at`."""
    record = _last_record(path, b'"started_at"', b'"event_msg"', _TURN_REACH)
    return peek(record.partition(b'"payload"')[2], b"type")


def last_turn_context(path: str) -> bytes:
    return _last_record(path, b'"permission_profile"', b'"type":"turn_context"', _TURN_REACH)


def provider(path: str) -> str:
    """The id of the session's model provider, or ""."""
    settings = _last_record(path, b'"model_provider_id"', b'"type":"thread_settings_applied"', _TURN_REACH)
    if settings:
        return peek(settings, b"model_provider_id")
    return peek(first_record(path), b"model_provider")
