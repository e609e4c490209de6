"""What the runner's children may read and write.

`-s` and `sandbox_mode` would drop the person's permission profile, deny rules included. So each child gets a profile
of its own, written out in full: a worktree outside the project need not load the files that define the person's.
"""

import os
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from fable_runner import places
from fable_runner.codex.config import Table, merged, override
from fable_runner.codex.layers import Config
from fable_runner.codex.path_rules import (
    DENY,
    READ,
    WRITE,
    Rules,
    anchored,
    combined,
    is_glob,
    judge,
    only,
    slashed,
    with_real_paths,
    within,
    without_writes,
)
from fable_runner.errors import FableError

_CHILD_PROFILE = "fable-mode-child"
_READ_ONLY, _WORKSPACE, _FULL_ACCESS = ":read-only", ":workspace", ":danger-full-access"
_WORKSPACE_ROOTS = ":workspace_roots"
_TEMP_FOLDERS = {":tmpdir": WRITE, ":slash_tmp": WRITE}
_SCAN_DEPTH = "glob_scan_max_depth"


class Profile(NamedTuple):
    """A permission profile, with all that it extends."""

    name: str
    relative: Rules  # to the folder that a command starts in
    absolute: Rules  # also Codex's own names, such as :root
    rest: Table  # its other settings, such as the network's


class Rights(NamedTuple):
    """Read once for a run. With no profile, children get Codex's plain sandbox modes."""

    profile: Profile | None
    tops: tuple[str, ...]  # the person's worktrees; a child in any other works in a copy
    in_project: Rules  # the profile's relative rules, as they fall on the person's own files
    adds_write: bool  # the profile grants no write in the project, so a worker is given its folder

    def denies(self, top: str) -> Callable[[str], bool]:
        """Says whether a path is denied for reading. It has forward slashes, and is relative to the Git root `top`."""
        if self.profile is None:
            return lambda path: False
        top = os.path.realpath(top)
        rules = combined(self.profile.absolute, self.in_project, self._moved_to_copy(self.profile, top))
        if is_glob(top):  # such a folder has only deny rules
            rules[":root"] = READ
        access = judge(with_real_paths(rules))
        prefix = slashed(top).rstrip("/") + "/"
        return lambda path: access(prefix + path) == DENY

    def for_exec(self, folder: str, writes: bool) -> list[str]:
        if self.profile is None:
            return ["-s", "workspace-write" if writes else "read-only"]
        return _selecting(self._child_profile(self.profile, folder, writes))

    def for_sandbox(self, folder: str, network: bool = False) -> list[str]:
        """A worker's rights, for a check or for --setup."""
        if self.profile is None:
            online = ["-c", "sandbox_workspace_write.network_access=true"] if network else []
            return ["-c", "sandbox_mode=workspace-write", *online]
        table = self._child_profile(self.profile, folder, writes=True)
        return _selecting(merged(table, {"network": {"enabled": True}}) if network else table)

    def denied_above(self, folder: str) -> str | None:
        """On Linux, Codex reopens a folder inside a denied one only for a command that may write it."""
        denied = with_real_paths(only(DENY, self.profile.absolute)) if self.profile else {}
        return next((path for path in denied if slashed(folder).startswith(path + "/")), None)

    def _child_profile(self, profile: Profile, folder: str, writes: bool) -> Table:
        folder = os.path.realpath(folder)
        # A write that the profile grants in the project is granted only in the child's own folder.
        own = anchored(within(self.in_project, folder), folder)
        moved = self._moved_to_copy(profile, places.find_git_root(folder) or folder)
        absolute = combined(profile.absolute, without_writes(self.in_project), own, moved)
        relative = profile.relative
        rest = profile.rest
        if not writes:
            absolute = without_writes(absolute)
            relative = without_writes(relative)
            if "extends" in rest:
                rest = rest | {"extends": _READ_ONLY}
        elif self.adds_write:
            absolute = combined(_TEMP_FOLDERS | absolute, anchored({".": WRITE}, folder))
        filesystem = {**absolute, _WORKSPACE_ROOTS: relative} if relative else absolute
        return merged(rest, {"filesystem": filesystem})

    def _moved_to_copy(self, profile: Profile, top: str) -> Rules:
        """What holds for the person's files holds for their copies."""
        if top in self.tops:
            return {}
        rules = with_real_paths(combined(profile.absolute, self.in_project))
        moved = [anchored(within(rules, original), top) for original in self.tops]
        from_above = judge(rules)(slashed(self.tops[0]))
        if from_above != DENY:
            moved.append(anchored({".": from_above}, top))
        return combined(*moved)


NO_PROFILE = Rights(None, (), {}, adds_write=False)


def rights_for(project: Config, tops: Sequence[str], nested: Sequence[Config], denied: Sequence[str]) -> Rights:
    """`tops` starts with the project's own worktree.

    `nested` is the config of other folders that the run touches, and `denied` is what the calling session may not
    read. They only take rights away, since a worker could have written a nested file.
    """
    others = [dict.fromkeys(map(slashed, denied), DENY)]
    for config in nested:
        if other := _chosen_profile(config):
            others.append(only(DENY, other.absolute | anchored(other.relative, config.folder)))
    also_denied = combined(*others)
    profile = _chosen_profile(project)
    if profile is None and not also_denied:
        return NO_PROFILE
    if project.requirements.get("allowedPermissionProfiles"):
        raise FableError(
            "your administrator allows only listed permission profiles, and the runner must make its own "
            "to keep your deny rules; work through the cards in a Codex session instead"
        )
    profile = profile or _plain_mode(project)
    profile = profile._replace(absolute=combined(profile.absolute, also_denied))
    profile = _without_full_access(profile)

    place = os.path.relpath(project.folder, tops[0])
    roots = [os.path.normpath(os.path.join(top, place)) for top in tops]
    extra_roots = [path for path, is_on in profile.rest.get("workspace_roots", {}).items() if is_on]
    in_project = combined(
        *(anchored(profile.relative, root) for root in roots),
        *(anchored(only(DENY, profile.relative), folder) for folder in [*tops, *extra_roots]),
    )
    adds_write = not _grants_write(profile, project.folder)
    if adds_write:
        in_project = combined(in_project, *(anchored({".": READ}, root) for root in roots))
    return Rights(profile, tuple(tops), in_project, adds_write)


def _chosen_profile(config: Config) -> Profile | None:
    """Codex lets `sandbox_mode` in a later layer hide it. That could be full access, so children keep the profile."""
    name = config.values.get("default_permissions")
    name = name or config.requirements.get("defaultPermissions")
    if not name or name in (_READ_ONLY, _WORKSPACE, _FULL_ACCESS):  # the plain modes say all that these do
        return None
    return _resolve(str(name), config)


def _plain_mode(config: Config) -> Profile:
    """`-s workspace-write` as a profile, so that it can take deny rules."""
    settings = config.values.get("sandbox_workspace_write", {})
    filesystem = dict.fromkeys(settings.get("writable_roots", ()), WRITE)
    if settings.get("exclude_slash_tmp"):
        filesystem[":slash_tmp"] = READ
    if settings.get("exclude_tmpdir_env_var"):
        filesystem[":tmpdir"] = READ
    own = {"filesystem": filesystem, "network": {"enabled": bool(settings.get("network_access"))}}
    return _from_table(_WORKSPACE, merged(_inherited(_WORKSPACE, {}, ()), own), config.folder)


def _resolve(name: str, config: Config) -> Profile:
    try:
        return _from_table(name, _inherited(name, config.values.get("permissions", {}), ()), config.folder)
    except (AttributeError, TypeError, ValueError):
        raise FableError(f'the permission profile "{name}" is malformed; start codex to see why') from None


def _inherited(name: str, defined: Table, heirs: tuple[str, ...]) -> Table:
    if name == _READ_ONLY:
        return {"extends": _READ_ONLY, "filesystem": {":root": READ}}
    if name == _WORKSPACE:
        return {"extends": _WORKSPACE, "filesystem": {":root": READ, _WORKSPACE_ROOTS: {".": WRITE}}}
    if name in heirs:
        raise FableError(f'the permission profile "{name}" extends itself; correct it in Codex\'s config')
    if name not in defined:
        raise FableError(f'the permission profile "{name}" is not defined; add [permissions.{name}] to Codex\'s config')
    own = dict(defined[name])
    parent = own.pop("extends", None)
    return merged(_inherited(parent, defined, (*heirs, name)), own) if parent else own


def _from_table(name: str, table: Table, folder: str) -> Profile:
    rest = {key: value for key, value in table.items() if key not in ("filesystem", "description")}
    if "workspace_roots" in rest:
        rest["workspace_roots"] = {_absolute(path, folder): is_on for path, is_on in rest["workspace_roots"].items()}
    filesystem = dict(table.get("filesystem", {}))
    if _SCAN_DEPTH in filesystem:
        rest["filesystem"] = {_SCAN_DEPTH: filesystem.pop(_SCAN_DEPTH)}
    relative, absolute = [], []
    for base, entry in filesystem.items():
        for path, access in _entries(entry).items():
            if base in (_WORKSPACE_ROOTS, ":project_roots"):
                relative.append({path: access})
            elif not base.startswith(":"):
                absolute.append({_absolute(os.path.join(base, path), folder): access})
            elif path == ".":
                absolute.append({base: access})
    return Profile(name, combined(*relative), combined(*absolute), rest)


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


def _without_full_access(profile: Profile) -> Profile:
    everything = [path for path in only(WRITE, profile.absolute) if _is_whole_disk(path)]
    if not everything:
        return profile
    absolute = _TEMP_FOLDERS | profile.absolute | dict.fromkeys(everything, READ)
    return profile._replace(absolute=absolute, relative={".": WRITE} | profile.relative)


def _is_whole_disk(path: str) -> bool:
    return path == ":root" or not os.path.splitdrive(path)[1].removesuffix("**").strip("/")


def _grants_write(profile: Profile, folder: str) -> bool:
    absolute = with_real_paths(profile.absolute)
    if WRITE in profile.relative.values() or WRITE in within(absolute, folder).values():
        return True
    return "." not in profile.relative and judge(absolute)(slashed(folder)) == WRITE


def _selecting(table: Table) -> list[str]:
    return [*override("default_permissions", _CHILD_PROFILE), *override(f"permissions.{_CHILD_PROFILE}", table)]
