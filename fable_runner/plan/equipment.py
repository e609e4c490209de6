"""What a run adds to the person's sandbox: private caches, and a private loopback."""

import shlex

from fable_runner.codex import loopback
from fable_runner.codex.client import Codex
from fable_runner.codex.environment import own_variables
from fable_runner.codex.permissions import Caches, Rights
from fable_runner.plan.tasks import Plan
from fable_runner.workspace import caches


def equip(codex: Codex, rights: Rights, root: str, plan: Plan) -> Rights:
    is_private = loopback.probe_meanwhile(codex, rights)
    return rights._replace(caches=_caches(rights, root, plan), loopback_is_private=is_private())


def _caches(rights: Rights, root: str, plan: Plan) -> Caches:
    if rights.listed_profiles:  # we cannot add a folder to any of them
        return Caches()
    checks = [task.check if isinstance(task.check, str) else shlex.join(task.check) for task in plan.tasks]
    needs = caches.Needs(
        root,
        commands=[*checks, plan.setup or "", plan.suite or ""],
        variables=own_variables(rights.environment_policy),
        access=rights.access_to,
        can_download=bool(plan.setup) or rights.has_network,
    )
    return caches.for_a_run(needs)
