"""Why a turn failed. Only the thread's transcript has Codex's kind of error, so wording serves where that has none."""

import re
import time
from collections.abc import Mapping
from contextlib import suppress
from datetime import date, datetime
from enum import StrEnum
from typing import Any, NamedTuple

from fable_runner.codex import races, transcript


class Cause(StrEnum):
    USAGE_LIMIT = "usage limit reached"
    TOKEN_RACE = "sign-in failed: the refresh token was spent"
    SIGN_IN = "sign-in failed"
    RATE_LIMIT = "rate limit (429)"
    OVERLOAD = "service overloaded"
    DISCONNECTED = "the connection to the service broke"
    NO_NETWORK = "no network"
    START_RACE = "start-up race in Codex"
    NO_SANDBOX = "Codex's sandbox did not start"
    MODEL = "model unavailable"
    LOST_THREAD = "Codex cannot continue the thread"
    BROKEN_JSONL = "broken JSONL from Codex"
    TIMEOUT = "timeout: Codex timed out"
    FORCED_SANDBOX = "your administrator's Codex settings forced another sandbox; ask them to allow workspace-write"
    OTHER = "Codex failed"


class Failure(NamedTuple):
    cause: Cause
    detail: str = ""
    resets_at: float | None = None  # of a usage limit


_BY_KIND = {
    "usage_limit_exceeded": Cause.USAGE_LIMIT,  # also no credits, a spend cap, and a plan without Codex
    "rate_limit_exceeded": Cause.RATE_LIMIT,
    "server_overloaded": Cause.OVERLOAD,
    "internal_server_error": Cause.OVERLOAD,
    "unauthorized": Cause.SIGN_IN,
    "http_connection_failed": Cause.DISCONNECTED,
    "response_stream_connection_failed": Cause.DISCONNECTED,
    "response_stream_disconnected": Cause.DISCONNECTED,
    "response_too_many_failed_attempts": Cause.DISCONNECTED,
}
_BY_STATUS = {
    401: Cause.SIGN_IN,
    402: Cause.USAGE_LIMIT,
    429: Cause.RATE_LIMIT,
    **dict.fromkeys((408, 500, 502, 503, 504, 520, 521, 522, 523, 524, 529), Cause.OVERLOAD),
}
# Patterns, in order: a usage limit also comes as a 429, and a spent token as a 401.
_SIGNS = {
    Cause.USAGE_LIMIT: ("usage limit", "quota exceeded", "out of credits", "spend cap", "upgrade to plus"),
    Cause.TOKEN_RACE: ("refresh token", "refresh_token"),
    Cause.SIGN_IN: ("401 unauthorized", "not logged in"),
    Cause.RATE_LIMIT: ("status: 429", "429 too many", "rate limit"),
    Cause.OVERLOAD: ("high demand", "at capacity", "overloaded", "status 408", "status 5"),
    Cause.DISCONNECTED: ("stream disconnected",),
    Cause.START_RACE: ("database is locked",),
    Cause.NO_SANDBOX: races.SIGNS,
    Cause.MODEL: ("does not exist or you do not have access", "is not supported"),
    Cause.LOST_THREAD: (
        "no rollout found",
        "failed to read thread",
        "rollout is empty",
        "is archived",
        "already has an active writer",
    ),
}
_WITHOUT_A_KIND = (Cause.DISCONNECTED, Cause.START_RACE, Cause.NO_SANDBOX, Cause.MODEL)
_TRY_AGAIN = re.compile(r"again at (?:(\w{3} \d+)\w\w(, \d{4}) )?(\d+:\d\d [AP]M)")
_FURTHEST_RESET_SECONDS = 400 * 86400


def from_wording(said: str, among: tuple[Cause, ...] = tuple(_SIGNS)) -> Cause:
    """`said` must be Codex's own words."""
    said = said.lower()
    return next((cause for cause in among if any(re.search(sign, said) for sign in _SIGNS[cause])), Cause.OTHER)


def of_a_turn(message: str, transcript_path: str) -> Failure:
    """For the thread's latest turn, which failed with `message`."""
    events = transcript.last_turn_events(transcript_path, "task_complete", "token_count")
    error = _table(events.get("task_complete"), "error")
    if error.get("message") != message:  # this turn was not recorded
        events, error = {}, {}
    kind = error.get("codex_error_info")
    cause = _from_kind(kind, message) if kind else from_wording(message)
    if cause is not Cause.USAGE_LIMIT:
        return Failure(cause, message)
    resets_at = _end_of_full_windows(_table(events.get("token_count"), "rate_limits")) or _time_in(message)
    is_plausible = resets_at and abs(resets_at - time.time()) < _FURTHEST_RESET_SECONDS
    return Failure(cause, message, resets_at if is_plausible else None)


def _from_kind(kind: Any, message: str) -> Cause:
    """A kind is a name, or a table of one name that may hold an HTTP status."""
    name = str(next(iter(kind)) if isinstance(kind, dict) else kind)
    status = _table(kind, name).get("http_status_code")
    cause = _BY_STATUS.get(status) if isinstance(status, int) else _BY_KIND.get(name)
    if cause is Cause.SIGN_IN and from_wording(message, (Cause.TOKEN_RACE,)) is Cause.TOKEN_RACE:
        return Cause.TOKEN_RACE
    # The service may quote the request, so wording must not give a cause that would have had a kind.
    return cause or from_wording(message, _WITHOUT_A_KIND)


def _end_of_full_windows(rate_limits: Mapping[str, Any]) -> float | None:
    ends = []
    for name in ("primary", "secondary"):
        window = _table(rate_limits, name)
        with suppress(KeyError, TypeError, ValueError):
            if window["used_percent"] >= 100:
                ends.append(float(window["resets_at"]))
    return max(ends, default=None)


def _time_in(message: str) -> float | None:
    """Codex gives local time, cut to the minute, and leaves out today's date."""
    found = _TRY_AGAIN.search(message)
    if not found:
        return None
    day = found[1] + found[2] if found[1] else f"{date.today():%b %d, %Y}"
    try:
        return datetime.strptime(f"{day} {found[3]}", "%b %d, %Y %I:%M %p").timestamp() + 60
    except ValueError, OverflowError, OSError:
        return None


def _table(holder: Any, key: str) -> Mapping[str, Any]:
    value = holder.get(key) if isinstance(holder, dict) else None
    return value if isinstance(value, dict) else {}
