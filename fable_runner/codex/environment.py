"""Getting our variables to a command, past the person's `shell_environment_policy`."""

import os
from collections import ChainMap
from collections.abc import Mapping
from typing import Any

from fable_runner.codex.config import Table, override

POLICY = "shell_environment_policy"
_INCLUDE = "include"


def own_variables(policy: Mapping[str, Any]) -> Mapping[str, str]:
    """What the person's commands have, before we add anything."""
    return ChainMap(policy.get("set", {}), os.environ)


def setting(variables: Mapping[str, str], policy: Mapping[str, Any]) -> list[str]:
    """Codex merges `set` with the person's, and then drops whatever an include list does not name."""
    if not variables:
        return []
    ours: Table = {"set": dict(variables)}
    if listed := policy.get("include_only"):
        ours["include_only"] = [*listed, *variables]
    if _INCLUDE in policy.get("filters", {}).values():
        ours["filters"] = dict.fromkeys(map(str.lower, variables), _INCLUDE)  # two spellings of a name are an error
    return override(POLICY, ours)
