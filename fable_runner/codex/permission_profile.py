"""Reading the permission profile that `default_permissions` chooses."""

import os
from typing import Any, NamedTuple

from fable_runner.codex.config import Table, merged
from fable_runner.codex.layers import Config
from fable_runner.codex.path_rules import DENY, READ, WRITE, Rules, combined, slashed
from fable_runner.errors import FableError

READ_ONLY, WORKSPACE, _FULL_ACCESS = ":read-only", ":workspace", ":danger-full-access"
WORKSPACE_ROOTS = ":workspace_roots"
_SCAN_DEPTH = "glob_scan_max_depth"


class PermissionProfile(NamedTuple):
    """A permission profile, with all that it extends."""

    name: str
    relative: Rules  # to the folder that a command starts in
    absolute: Rules  # also Codex's own names, such as :root
    rest: Table  # its other settings, such as the network's


def chosen_profile(config: Config) -> PermissionProfile | None:
    """Codex lets `sandbox_mode` in a later layer hide it. That could be full access, so children keep the profile."""
    name = config.values.get("default_permissions")
    name = name or config.requirements.get("defaultPermissions")
    if not name or name in (READ_ONLY, WORKSPACE, _FULL_ACCESS):  # the plain modes say all that these do
        return None
    return _resolve(str(name), config)


def plain_mode(config: Config) -> PermissionProfile:
    """`-s workspace-write` as a profile, so that it can take deny rules."""
    settings = config.values.get("sandbox_workspace_write", {})
    filesystem = dict.fromkeys(settings.get("writable_roots", ()), WRITE)
    if settings.get("exclude_slash_tmp"):
        filesystem[":slash_tmp"] = READ
    if settings.get("exclude_tmpdir_env_var"):
        filesystem[":tmpdir"] = READ
    own = {"filesystem": filesystem, "network": {"enabled": bool(settings.get("network_access"))}}
    return _from_table(WORKSPACE, merged(_inherited(WORKSPACE, {}, ()), own), config.folder)


def _resolve(name: str, config: Config) -> PermissionProfile:
    try:
        return _from_table(name, _inherited(name, config.values.get("permissions", {}), ()), config.folder)
    except AttributeError, TypeError, ValueError:
        raise FableError(f'the permission profile "{name}" is malformed; start codex to see why') from None


def _inherited(name: str, defined: Table, heirs: tuple[str, ...]) -> Table:
    if name == READ_ONLY:
        return {"extends": READ_ONLY, "filesystem": {":root": READ}}
    if name == WORKSPACE:
        return {"extends": WORKSPACE, "filesystem": {":root": READ, WORKSPACE_ROOTS: {".": WRITE}}}
    if name in heirs:
        raise FableError(f'the permission profile "{name}" extends itself; correct it in Codex\'s config')
    if name not in defined:
        raise FableError(f'the permission profile "{name}" is not defined; add [permissions.{name}] to Codex\'s config')
    own = dict(defined[name])
    parent = own.pop("extends", None)
    return merged(_inherited(parent, defined, (*heirs, name)), own) if parent else own


def _from_table(name: str, table: Table, folder: str) -> PermissionProfile:
    rest = {key: value for key, value in table.items() if key not in ("filesystem", "description")}
    if "workspace_roots" in rest:
        rest["workspace_roots"] = {_absolute(path, folder): is_on for path, is_on in rest["workspace_roots"].items()}
    filesystem = dict(table.get("filesystem", {}))
    if _SCAN_DEPTH in filesystem:
        rest["filesystem"] = {_SCAN_DEPTH: filesystem.pop(_SCAN_DEPTH)}
    relative, absolute = [], []
    for base, entry in filesystem.items():
        for path, access in _entries(entry).items():
            if base in (WORKSPACE_ROOTS, ":project_roots"):
                relative.append({path: access})
            elif not base.startswith(":"):
                absolute.append({_absolute(os.path.join(base, path), folder): access})
            elif path == ".":
                absolute.append({base: access})
    return PermissionProfile(name, combined(*relative), combined(*absolute), rest)


def _entries(entry: Any) -> Rules:
    """An entry is an access, or a table of them for the paths below it."""
    rules = {}
    for path, access in ({".": entry} if isinstance(entry, str) else entry).items():
        if access in (DENY, "none"):
            rules[slashed(path).rstrip("/")] = DENY
        else:
            rules[slashed(path).removesuffix("/**").rstrip("/")] = access
    return rules


def _absolute(path: str, folder: str) -> str:
    return slashed(os.path.normpath(os.path.join(folder, os.path.expanduser(path))))
