"""Telling when Codex's sandbox is in the way."""

import os
import re

from fable_runner import places
from fable_runner.errors import FableError

ESCALATE = "Ask for escalation (sandbox_permissions: require_escalated) and run the same command again."
_DENIAL = re.compile(
    r"read-only file system|operation not permitted|permission denied|access is denied|network is unreachable"
    r"|\bEPERM\b|\bEROFS\b|\bEACCES\b|failure in name resolution|could not resolve host|EAI_AGAIN|sandbox",
    re.IGNORECASE,
)


def is_inside() -> bool:
    """Codex's variables cannot tell: an escalated command keeps them."""
    try:
        with open("/proc/1/cmdline", "rb") as file:
            return b"codex-linux-sandbox" in file.read(4096)
    except OSError:
        under_codex = "CODEX_THREAD_ID" in os.environ or "CODEX_SANDBOX" in os.environ
        return under_codex and not _can_write(places.codex_home())


def refuse_inside() -> None:
    if is_inside():
        raise FableError(f"the runner cannot work inside Codex's sandbox, where `codex exec` cannot start. {ESCALATE}")


def looks_denied(output: str) -> bool:
    return bool(_DENIAL.search(output))


def _can_write(folder: str) -> bool:
    # os.access ignores Windows ACLs.
    probe = os.path.join(folder, f".fable-mode-{os.getpid()}")
    try:
        os.mkdir(probe)
        os.rmdir(probe)
    except OSError:
        return False
    return True
