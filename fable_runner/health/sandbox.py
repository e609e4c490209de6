"""Whether loopback works in the sandbox, for the runner and for a session."""

import os
import sys
from collections.abc import Iterator

from fable_runner.codex import loopback, sandbox
from fable_runner.codex.client import Codex
from fable_runner.codex.config import assignment
from fable_runner.codex.layers import read_configs
from fable_runner.codex.managed import NO_WRITES
from fable_runner.codex.network import CLOSED_PROXY, PROXY_KEY
from fable_runner.codex.permissions import Rights, rights_for
from fable_runner.errors import FableError
from fable_runner.health.finding import NOTE, Check

_SYMPTOMS = "in a session's sandbox, loopback servers fail and asyncio.to_thread hangs"


def check_sandbox(codex: Codex) -> Iterator[Check]:
    folder = os.path.realpath(os.getcwd())
    try:
        (config,) = read_configs(codex, [folder])
        rights = rights_for(config, [folder], [], [])
    except FableError:  # the other checks report a broken config, and `run` what only it minds
        return
    if not rights.allows_writes:
        yield Check("sandbox", NOTE, NO_WRITES)
    elif sys.platform == "linux" and not rights.network.are_own and not sandbox.is_inside():
        yield _loopback(codex, rights)


def _loopback(codex: Codex, rights: Rights) -> Check:
    is_private = loopback.probe_meanwhile(codex, rights)
    if not is_private():
        return Check("loopback", NOTE, f"{_SYMPTOMS}; so they do in a run, since Codex gave no private loopback")
    detail = (
        f"{_SYMPTOMS}. A run has a private loopback. For the same in a session, put all of these settings "
        "in config.toml, each table once (the first setting alone opens the whole network)"
    )
    return Check("loopback", NOTE, detail, lines=_session_lines(rights))


def _session_lines(rights: Rights) -> list[str]:
    if rights.profile:
        network = [f'[permissions."{rights.profile.name}".network]', assignment("enabled", True)]
    else:
        network = ["[sandbox_workspace_write]", assignment("network_access", True)]
    return [*network, f"[{PROXY_KEY}]", *(assignment(key, value) for key, value in CLOSED_PROXY.items())]
