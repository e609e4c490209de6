"""What a run adds to the person's sandbox: private caches, and a private loopback."""

import shlex
from collections.abc import Sequence

from fable_runner.codex import loopback
from fable_runner.codex.client import Codex
from fable_runner.codex.environment import own_variables
from fable_runner.codex.permissions import Rights
from fable_runner.plan.tasks import Plan
from fable_runner.workspace import caches


def equip(codex: Codex, rights: Rights, root: str, plan: Plan) -> Rights:
    checks = [task.check if isinstance(task.check, str) else shlex.join(task.check) for task in plan.tasks]
    commands = [*checks, plan.setup or "", plan.suite or ""]
    return equip_for(codex, rights, root, commands, can_download=bool(plan.setup) or rights.has_network)


def equip_for(codex: Codex, rights: Rights, root: str, commands: Sequence[str], can_download: bool) -> Rights:
    is_private = loopback.probe_meanwhile(codex, rights)
    if not rights.listed_profiles:  # we cannot add a folder to any of those
        variables = own_variables(rights.environment_policy)
        needs = caches.Needs(root, commands, variables, rights.access_to, can_download)
        rights = rights._replace(caches=caches.for_a_run(needs))
    return rights._replace(loopback_is_private=is_private())
