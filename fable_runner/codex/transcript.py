"""Facts that only Codex's transcript has. It can be very long, so it is searched from the end."""

import mmap
lazy import json

from fable_runner.system.peek import peek

_COMMAND_REACH = 2**21
_TURN_REACH = 2**25
_TURN_START_REACH = 2**20
_HEAD_BYTES = 160
_EVENT = b'"type":"event_msg","payload":{"type":"'
_TURN_START = b'"type":"task_started"'
_GOAL_SET = b'"type":"thread_goal_updated"'
_GOAL_PROMPT = rb'"text":"<codex_internal_context source=\"goal\">'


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
    except OSError, ValueError:  # an ephemeral session has no transcript, and a new one is empty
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


def has_run_a_command(path: str, turn_id: str) -> bool:
    record = _last_record(path, b'"type":"CommandExecution"', b'"item_completed"', _TURN_START_REACH)
    return peek(record, b"turn_id") == turn_id


def was_applied(path: str, tool_use_id: str) -> bool:
    """Whether Codex recorded that this patch succeeded."""
    record = _last_record(path, b'"%s"' % tool_use_id.encode(), b'"type":"FileChange"', _TURN_REACH)
    return bool(tool_use_id) and b'"status":"completed"' in record


def last_plan(path: str) -> str:
    """The text of the latest plan that plan mode proposed, or ""."""
    return peek(_last_record(path, b'"type":"Plan"', b'"item_completed"', _TURN_REACH), b"text")


def goal_turn_id(path: str) -> str:
    """The id of the latest turn if a goal started it, and otherwise "".

    Every command asks, and only a turn's first hook needs to know, so a turn that began far back gives "".
    """
    record = _last_record(path, _TURN_START, b'"turn_id"', _TURN_START_REACH)
    if b'"turn_attribution"' in record:
        is_a_goals = peek(record, b"turn_trigger") == "goal"
    else:
        is_a_goals = bool(record) and _shows_signs_of_a_goal(path)
    return peek(record, b"turn_id") if is_a_goals else ""


def _shows_signs_of_a_goal(path: str) -> bool:
    """Codex 0.160 does not record what started a turn. At SessionStart the goal's prompt is not written yet."""
    with open(path, "rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data:
        start = data.rfind(_TURN_START)
        if data.find(_GOAL_PROMPT, start, start + _COMMAND_REACH) >= 0:
            return True
        line_start = max(data.rfind(b"\n", 0, start), 0)
        record_before = data[data.rfind(b"\n", 0, line_start) + 1 : line_start]
    return _GOAL_SET in record_before and peek(record_before, b"status") == "active"


def last_goal(path: str) -> tuple[str, str]:
    """When the person last set, edited or resumed a goal, and its objective. What the model does is not recorded."""
    record = _last_record(path, _GOAL_SET, b'"objective"', _TURN_REACH)
    return peek(record, b"timestamp"), peek(record, b"objective")


def first_record(path: str) -> bytes:
    """It says what kind of thread this is."""
    try:
        with open(path, "rb") as file:
            return file.readline(_COMMAND_REACH)
    except OSError, ValueError:
        return b""


def is_an_aside(path: str) -> bool:
    """A `/side` chat or a review."""
    record = first_record(path)
    return b'"tui_side_chat"' in record or b'"subagent":"review"' in record


def is_exec_turn(path: str) -> bool:
    """Whether `codex exec` runs the latest turn, and so exits when that ends."""
    record = _last_record(path, _TURN_START, b'"turn_id"', _TURN_REACH)
    if b'"turn_attribution"' in record:
        return peek(record, b"turn_trigger") == "exec"
    return peek(first_record(path), b"source") == "exec"  # Codex 0.160 records only what began the thread


def last_turn_event(path: str) -> str:
    """`task_started`, `task_complete` or `turn_aborted`, which are the events that have `started_at`."""
    record = _last_record(path, b'"started_at"', b'"event_msg"', _TURN_REACH)
    return peek(record.partition(b'"payload"')[2], b"type")


def last_turn_events(path: str, *kinds: str) -> dict[str, object]:
    """The latest turn's last event of each kind that it has."""
    found: dict[str, object] = {}
    try:
        with open(path, "rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data:
            floor, end = max(len(data) - _TURN_REACH, 0), len(data)
            while end > floor and len(found) < len(kinds):
                start = max(data.rfind(b"\n", floor, end), floor)
                # Only a record's head says what it is: a tool's result may hold any keys.
                head = data[start : min(start + _HEAD_BYTES, end)]
                kind = head.partition(_EVENT)[2].partition(b'"')[0].decode(errors="replace")
                if kind == "task_started":
                    break
                if kind in kinds and kind not in found:
                    found[kind] = json.loads(data[start:end])["payload"]
                end = start
    except OSError, ValueError:
        pass
    return found


def last_turn_context(path: str) -> bytes:
    return _last_record(path, b'"permission_profile"', b'"type":"turn_context"', _TURN_REACH)


def provider(path: str) -> str:
    """The id of the session's model provider, or ""."""
    settings = _last_record(path, b'"model_provider_id"', b'"type":"thread_settings_applied"', _TURN_REACH)
    if settings:
        return peek(settings, b"model_provider_id")
    return peek(first_record(path), b"model_provider")
