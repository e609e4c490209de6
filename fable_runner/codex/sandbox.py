"""Telling when Codex's sandbox is in the way."""

import os
import re
import sys
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

from fable_runner import places
from fable_runner.errors import FableError
lazy from fable_runner.codex.config import read_values

ESCALATE = "Ask for escalation (sandbox_permissions: require_escalated) and run the same command again."
_DENIAL = re.compile(
    r"read-only file system|operation not permitted|permission denied|access is denied|network is unreachable"
    r"|\bEPERM\b|\bEROFS\b|\bEACCES\b|failure in name resolution|could not resolve host|EAI_AGAIN|sandbox",
    re.IGNORECASE,
)

# What tools print when the sandbox stops them. Each must match a line from its start, so quoted source does not.
_EXCEPTION = r"(?:E +)?[\w.]*(?:Error|error|Exception): "  # pytest puts an E before it
_NODE_ERROR = r"(?:\[cause\]: |\[|error: \x22|[\w ]{0,30}[eE]rror:? (?:rofs )?|pnpm: ){0,4}"
_TOOL = r"[\w./-]+(?::\d+)?: .*"
_LIBCURL = r"(?:curl: \(\d+\)|fatal: unable to access|\[\d+\]) .*"  # in curl, Git and Cargo
_WRITE_DENIALS = (
    _EXCEPTION + r"\[Errno 30\] Read-only file system: ",
    _NODE_ERROR + r"EROFS: read-only file system, \w+ '",
    _TOOL + r"/.*: [Rr]ead-only file system$",
    r"(?:open|mkdir) /.*: read-only file system$",
    r"failed to initialize build cache at .*: (?:read-only file system|operation not permitted)$",
    r"(?:\w+: .*|[├╰]─▶ )?Read-only file system \(os error 30\)",
    r"called `Result::unwrap\(\)` on an `Err` value: Os \{ code: 30, kind: ReadOnlyFilesystem",
    r"ERROR: Could not install packages due to an OSError: \[Errno 30\]",
)
_NETWORK_DENIALS = (
    _EXCEPTION + r".*(?:\[Errno -3\] Temporary failure in name resolution|\[Errno 101\] Network is unreachable)",
    _EXCEPTION + r".*Tunnel connection failed: 403",
    _NODE_ERROR + r"(?:getaddrinfo EAI_AGAIN|(?:listen|connect) EPERM|connect (?:ENETUNREACH|EACCES) \d+\.)",
    r"(?:npm (?:error|ERR!)|\w+) +(?:request to|GET) \S+.* getaddrinfo EAI_AGAIN",
    _TOOL + r"(?:dial|listen) (?:tcp|udp).*: (?:operation not permitted|network is unreachable)",
    _TOOL + r"connectex: An attempt was made to access a socket in a way forbidden",
    r'go: .*: Get "https://\S+": Forbidden$',
    _LIBCURL + r"(?:Could not resolve host|CONNECT tunnel failed, response 403)",
    r"(?:[\w ]+: |[├╰]─▶ )(?:failed to lookup address information: Temporary failure|tunnel error: unsuccessful)",
    r'\{"status":"blocked","host":.*"decision":"deny"',
)
# These say too little alone, and count only if the second pattern is found near them.
_NETWORK_DENIALS_IN_CONTEXT = {
    _EXCEPTION + r"\[Errno 1\] Operation not permitted$": r"\bsocket(?:server)?\.py\b",
    r"ERROR: Could not find a version .*\(from versions: none\)": r"Retrying .* after connection broken",
}
_CONTEXT_LINES = 4
_MOST_LINE_CHARACTERS = 600
# Go goes on when it cannot write its stat cache.
_WARNING = r"(?i)\bwarn|warning|^go: writing stat cache"
_ASSERTION = r"(?i)assert|\b(?:expected|expect|want|wanted|got|actual|received|left|right)\b[ :=]"


class Denial(NamedTuple):
    line: str
    is_network: bool


def is_inside() -> bool:
    """Codex's variables cannot tell: an escalated command keeps them."""
    try:
        with open("/proc/1/cmdline", "rb") as file:
            return b"codex-linux-sandbox" in file.read(4096)
    except OSError:
        under_codex = "CODEX_THREAD_ID" in os.environ or "CODEX_SANDBOX" in os.environ
        return under_codex and not _can_write(places.codex_home())


def network_is_closed() -> bool:
    """For a process that `is_inside`. Behind a proxy it is not known to be, since the policy cannot be read here."""
    is_off = os.environ.get("CODEX_SANDBOX_NETWORK_DISABLED") == "1"
    config = read_values(os.path.join(places.codex_home(), "config.toml")) if sys.platform == "win32" else {}
    return is_off and closes_the_network(config)


def closes_the_network(config: Mapping[str, Any]) -> bool:
    """On Windows only the elevated sandbox has a firewall rule. The other merely sets variables."""
    return sys.platform != "win32" or bool(config.get("windows", {}).get("sandbox") == "elevated")


def refuse_inside() -> None:
    if is_inside():
        raise FableError(f"the runner cannot work inside Codex's sandbox, where `codex exec` cannot start. {ESCALATE}")


def looks_denied(output: str) -> bool:
    """Enough for a hint."""
    return bool(_DENIAL.search(output))


def denial(output: str) -> Denial | None:
    """The first line that only the sandbox explains. In doubt there is none, since a model could then mend it."""
    lines = [line[:_MOST_LINE_CHARACTERS] for line in re.sub(r"\x1b\[[\d;]*m", "", output).splitlines()]
    for number, line in _errors(lines):
        if any(re.match(pattern, line) for pattern in _WRITE_DENIALS):
            return Denial(line, is_network=False)
        if any(re.match(pattern, line) for pattern in _NETWORK_DENIALS):
            return Denial(line, is_network=True)
        nearby = "\n".join(lines[max(number - _CONTEXT_LINES, 0) : number + _CONTEXT_LINES])
        for pattern, context in _NETWORK_DENIALS_IN_CONTEXT.items():
            if re.match(pattern, line) and re.search(context, nearby):
                return Denial(line, is_network=True)
    return None


def _errors(lines: list[str]) -> Iterator[tuple[int, str]]:
    """Without warnings and assertions, or the indented lines that continue them."""
    is_harmless = False
    for number, line in enumerate(lines):
        says_harmless = bool(re.search(_WARNING, line) or re.search(_ASSERTION, line))
        if line[:1].strip() and line != "Caused by:":
            is_harmless = says_harmless
        if not (is_harmless or says_harmless):
            yield number, line.strip()


def _can_write(folder: str) -> bool:
    # os.access ignores Windows ACLs.
    probe = os.path.join(folder, f".fable-mode-{os.getpid()}")
    try:
        os.mkdir(probe)
        os.rmdir(probe)
    except OSError:
        return False
    return True
