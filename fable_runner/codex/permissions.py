"""What the runner's children may read and write.

`-s` and `sandbox_mode` would drop the person's permission profile, deny rules included. So each child gets a profile
of its own, written out in full: a worktree outside the project need not load the files that define the person's.
"""

import os
import sys
from collections.abc import Callable, Mapping, Sequence
from enum import Enum, auto
from typing import Any, NamedTuple

from fable_runner import places
from fable_runner.codex import environment, managed
from fable_runner.codex.config import Table, merged, override
from fable_runner.codex.hiding import hideable, hiding
from fable_runner.codex.layers import Config, has_project_files
from fable_runner.codex.mounts import guarded_by_codex, mountable_around
from fable_runner.codex.network import CLOSED_PROXY, FORGET_PROXY, PROXY_KEY, NetworkSettings, network_settings
from fable_runner.codex.path_rules import (
    DENY,
    READ,
    WRITE,
    Rules,
    anchored,
    combined,
    is_below,
    is_glob,
    judge,
    only,
    slashed,
    with_real_paths,
    within,
    without_writes,
)
from fable_runner.codex.permission_profile import (
    READ_ONLY,
    WORKSPACE,
    WORKSPACE_ROOTS,
    PermissionProfile,
    chosen_profile,
    plain_mode,
)
from fable_runner.errors import FableError

_CHILD_PROFILE = "fable-mode-child"
_TEMP_FOLDERS = {":tmpdir": WRITE, ":slash_tmp": WRITE}


class Network(Enum):
    AS_CONFIGURED = auto()
    OPEN = auto()
    CLOSED = auto()  # to the outside, whatever the person's settings say


class Caches(NamedTuple):
    folder: str = ""  # workers and checks may write it
    variables: Mapping[str, str] = {}
    in_a_copy: Mapping[str, str] = {}  # more variables


class Rights(NamedTuple):
    """Read once for a run. With no profile, children get Codex's plain sandbox modes."""

    profile: PermissionProfile | None
    tops: tuple[str, ...]  # the person's worktrees; a child in any other works in a copy
    in_project: Rules  # the profile's relative rules, as they fall on the person's own files
    adds_write: bool  # the profile grants no write in the project, so a worker is given its folder
    trust_level: str | None = None  # of the project
    git_dir: str = ""  # of the copies
    plain: PermissionProfile | None = None  # `workspace-write` with the person's settings, as a profile
    listed_profiles: tuple[str, ...] = ()  # the only ones that an administrator allows
    allows_writes: bool = True  # an administrator may not
    network: NetworkSettings = NetworkSettings()
    environment_policy: Mapping[str, Any] = {}
    needed: tuple[str, ...] = ()  # Codex's own files
    loopback_is_private: bool = False  # a probe has shown it
    caches: Caches = Caches()
    spares_the_project: bool = False  # a command in a copy cannot write it, even where the person's settings allow it
    own_temp: str = ""  # a folder that a command may write in place of the shared temp folders

    def denies(self, top: str) -> Callable[[str], bool]:
        """Says whether a path is denied for reading. It has forward slashes, and is relative to the Git root `top`."""
        if self.profile is None:
            return lambda path: False
        top = os.path.realpath(top)
        rules = combined(*self._rules_in(self.profile, top))
        if is_glob(top):  # such a folder has only deny rules
            rules[":root"] = READ
        access = judge(with_real_paths(rules))
        prefix = slashed(top).rstrip("/") + "/"
        return lambda path: access(prefix + path) == DENY

    @property
    def denied_globs(self) -> list[str]:
        rules = combined(self.profile.absolute, self.in_project) if self.profile else {}
        return [path for path in only(DENY, rules) if is_glob(path)]

    @property
    def has_network(self) -> bool:
        """Whether the person's settings give workers and checks the outside network, or some of it."""
        return self.network.reach_outside

    @property
    def can_close_network(self) -> bool:
        """If not, `Network.CLOSED` leaves open what an administrator's proxy allows."""
        return self.network.can_be_closed and (self.loopback_is_private or not self.network.are_managed)

    @property
    def can_spare_the_project(self) -> bool:
        """That takes a profile of our own."""
        return not (self.listed_profiles and self.writable_in_the_project)

    @property
    def can_give_own_temp(self) -> bool:
        """That takes a profile of our own too, and Windows can hide no folder from one command."""
        return bool(self.plain) and not self.listed_profiles and sys.platform != "win32"

    @property
    def grants_other_folders(self) -> bool:
        """Whether a trial may write more than its copy, the temp folders and the private caches."""
        profile = self.profile or self.plain
        if profile is None:
            return False
        granted = (path for path in only(WRITE, profile.absolute) if path not in _TEMP_FOLDERS)
        others = {slashed(os.path.realpath(path)) for path in granted}
        others -= {*self._shared_temp_folders, *self.writable_in_the_project}
        return bool(others or profile.rest.get("workspace_roots"))

    @property
    def _shared_temp_folders(self) -> list[str]:
        folders = {slashed(os.path.realpath(path)) for path in ("/tmp", os.environ.get("TMPDIR")) if path}
        return sorted(folder for folder in folders if self.access_to(folder) == WRITE)

    @property
    def offline(self) -> Network:
        """The setting that closes the outside network, and is otherwise as near to the real rights as can be."""
        return Network.CLOSED if self.network.is_on or self.network.are_managed else Network.AS_CONFIGURED

    @property
    def writable_in_the_project(self) -> list[str]:
        """What a command in a copy could write there, as when the project lies in the temp folder."""
        profile = self.profile or self.plain
        tops = [slashed(os.path.realpath(top)) for top in self.tops]
        granted = only(WRITE, with_real_paths(profile.absolute)) if profile else {}
        inner = [path for path in granted if any(is_below(path, top) for top in tops)]
        return [path for path in [*tops, *inner] if self.access_to(path) == WRITE]

    def access_to(self, path: str) -> str:
        """A worker's access to a real path outside the project."""
        profile = self.profile or self.plain
        if profile is None:
            return READ
        rules = profile.absolute
        if self.adds_write or profile.rest.get("extends") == WORKSPACE:
            rules = _TEMP_FOLDERS | rules
        temp = {":slash_tmp": "/tmp", ":tmpdir": os.environ.get("TMPDIR", "")}
        by_path = combined(rules, *({temp[name]: rules[name]} for name in temp if temp[name] and name in rules))
        return judge(with_real_paths(by_path))(slashed(path))

    def for_exec(self, folder: str, writes: bool, variables: Mapping[str, str] = frozendict()) -> list[str]:
        """`variables` are those of a copy."""
        args = self._for_worker(folder, Network.AS_CONFIGURED, ()) if writes else self._for_reader(folder)
        # A model must find the programs that its check finds, and start-up files would reset PATH. Bash reads
        # .bashrc too, if it is the first shell and the sandbox keeps it from telling that its input is no socket.
        args += override("allow_login_shell", False)
        variables = {"SHLVL": "1", **variables}
        if writes:
            variables = {**self._own_variables(folder, Network.AS_CONFIGURED), **variables}
        return [*args, *environment.setting(variables, self.environment_policy), *self._trust(folder)]

    def for_sandbox(
        self,
        folder: str,
        network: Network = Network.AS_CONFIGURED,
        variables: Mapping[str, str] = frozendict(),
        hidden: Sequence[str] = (),
    ) -> list[str]:
        """A worker's rights, for a check or for --setup. It cannot read the `hidden` paths, if Codex can do that."""
        args = self._for_worker(folder, network, hidden)
        variables = {**self._own_variables(folder, network), **variables}
        return [*args, *environment.setting(variables, self.environment_policy), *self._trust(folder)]

    def _for_reader(self, folder: str) -> list[str]:
        if self.profile:
            return _selecting(self._child_profile(self.profile, folder, writes=False))
        if READ_ONLY in self.listed_profiles:
            return override("default_permissions", READ_ONLY)
        return ["-s", "read-only"]

    def _for_worker(self, folder: str, network: Network, hidden: Sequence[str]) -> list[str]:
        if self.listed_profiles:  # Codex then ignores the plain modes and their settings
            return override("default_permissions", WORKSPACE)
        is_private = self._gets_private_loopback(network)
        proxy = override(PROXY_KEY, CLOSED_PROXY) if is_private else []
        is_on = is_private or self._is_on(network)
        shared = self._shared_temp_folders if self.own_temp else []
        hidden = hideable([*shared, *hidden], [os.path.realpath(folder), *self.needed])
        spared = self.writable_in_the_project if self.spares_the_project else []
        if self.profile:
            table = self._child_profile(self.profile, folder, writes=True, spared=spared)
        elif self.plain and (hidden or spared or self.own_temp):
            table = merged(self.plain.rest, {"filesystem": self.plain.absolute})
        else:
            return self._workspace_write(is_on) + proxy
        filesystem = hiding(_read_only(table["filesystem"], [*spared, *shared]), hidden)
        if self.own_temp:
            filesystem |= without_writes(_TEMP_FOLDERS) | {slashed(self.own_temp): WRITE}
        if self.caches.folder:
            filesystem[slashed(self.caches.folder)] = WRITE
        policy = {} if is_private else table.get("network", {})
        return _selecting(table | {"filesystem": filesystem, "network": policy | {"enabled": is_on}}) + proxy

    def _workspace_write(self, network_is_on: bool) -> list[str]:
        """The network is set even when it is off, since a worker could have written a config file that turns it on."""
        settings: Table = {"network_access": network_is_on}
        if self.caches.folder and self.plain:
            settings["writable_roots"] = [*only(WRITE, self.plain.absolute), self.caches.folder]  # it replaces theirs
        return [*override("sandbox_mode", "workspace-write"), *override("sandbox_workspace_write", settings)]

    def _is_on(self, network: Network) -> bool:
        return network is Network.OPEN or (network is Network.AS_CONFIGURED and self.network.is_on)

    def _gets_private_loopback(self, network: Network) -> bool:
        is_wanted = network is Network.CLOSED or (network is Network.AS_CONFIGURED and not self.network.are_own)
        return is_wanted and self.loopback_is_private

    def _own_variables(self, folder: str, network: Network) -> dict[str, str]:
        variables = dict(self.caches.variables)
        if self.caches.in_a_copy and self._copy_around(folder):
            variables |= self.caches.in_a_copy
        has_own_start_up = "BASH_ENV" in environment.own_variables(self.environment_policy)
        if self._gets_private_loopback(network) and not has_own_start_up:
            variables["BASH_ENV"] = FORGET_PROXY
        return variables

    def _copy_around(self, folder: str) -> str | None:
        top = folder if folder in self.tops else places.find_git_root(os.path.realpath(folder))
        return None if top in self.tops else top

    def _trust(self, folder: str) -> list[str]:
        """A copy belongs to another repository, so Codex must be told that it is trusted as the project is."""
        copy = self._copy_around(folder)
        if copy is None:
            return []
        level = self.trust_level
        if level is None and not has_project_files(os.path.realpath(folder), copy):
            level = "trusted"  # it changes nothing, but keeps Codex 0.160 from adding each copy to config.toml
        return override("projects", {copy: {"trust_level": level}}) if level else []

    def _for_git_in_a_copy(self) -> Rules:
        git_dir = slashed(os.path.realpath(self.git_dir))
        if self.denied_above(git_dir):  # only a write reopens it, and the folder around it holds nothing else
            return {os.path.dirname(git_dir): WRITE, git_dir: READ}
        return {git_dir: READ}

    def denied_above(self, folder: str) -> str | None:
        """On Linux, Codex reopens a folder inside a denied one only for a command that may write it."""
        denied = with_real_paths(only(DENY, self.profile.absolute)) if self.profile else {}
        return next((path for path in denied if is_below(slashed(folder), path)), None)

    def _child_profile(
        self, profile: PermissionProfile, folder: str, writes: bool, spared: Sequence[str] = ()
    ) -> Table:
        folder = os.path.realpath(folder)
        by_full_path, in_project = self._rules_in(profile, places.find_git_root(folder) or folder)
        # A write that the profile grants in the project is granted only in the child's own folder.
        own = anchored(within(in_project, folder), folder)
        around = mountable_around(without_writes(in_project), by_full_path, folder, spared)
        absolute = combined(by_full_path, around, own)
        copy = self._copy_around(folder)
        if self.git_dir and copy:
            absolute = combined(absolute, self._for_git_in_a_copy())
        relative = profile.relative
        rest = profile.rest
        if not writes:
            absolute = without_writes(absolute)
            relative = without_writes(relative)
            if "extends" in rest:
                rest = rest | {"extends": READ_ONLY}
        elif self.adds_write:
            absolute = combined(_TEMP_FOLDERS | absolute, anchored({".": WRITE}, folder))
        if copy:
            guarded = guarded_by_codex(absolute, copy)
            absolute = {path: access for path, access in absolute.items() if path not in guarded}
            relative = {path: access for path, access in relative.items() if f"{folder}/{path}" not in guarded}
        filesystem = {**absolute, WORKSPACE_ROOTS: relative} if relative else absolute
        return merged(rest, {"filesystem": filesystem})

    def _rules_in(self, profile: PermissionProfile, top: str) -> tuple[Rules, Rules]:
        """The absolute rules and the relative ones. What holds for the person's files holds for their copies."""
        if top in self.tops:
            return profile.absolute, self.in_project
        real = with_real_paths(profile.absolute)
        by_full_path = combined(profile.absolute, self._moved(real, top))
        in_project = combined(self.in_project, self._moved(self.in_project, top))
        from_above = judge(real)(slashed(self.tops[0]))
        if from_above == WRITE and "." not in profile.relative:
            by_full_path = combined(by_full_path, anchored({".": WRITE}, top))
        elif from_above != DENY:
            in_project = combined(in_project, anchored({".": READ}, top))
        return by_full_path, in_project

    def _moved(self, rules: Rules, copy: str) -> Rules:
        return combined(*(anchored(within(rules, original), copy) for original in self.tops))


NO_PROFILE = Rights(None, (), {}, adds_write=False)


def rights_for(project: Config, tops: Sequence[str], nested: Sequence[Config], denied: Sequence[str]) -> Rights:
    """`tops` starts with the project's own worktree.

    `nested` is the config of other folders that the run touches, and `denied` is what the calling session may not
    read. They only take rights away, since a worker could have written a nested file.
    """
    others = [dict.fromkeys(map(slashed, denied), DENY)]
    for config in nested:
        if other := chosen_profile(config):
            others.append(only(DENY, other.absolute | anchored(other.relative, config.folder)))
    also_denied = combined(*others)
    profile = chosen_profile(project)
    rights = NO_PROFILE._replace(
        tops=tuple(tops),
        trust_level=project.trust_level,
        plain=plain_mode(project),
        listed_profiles=managed.listed_profiles(project.requirements),
        allows_writes=managed.allows_writes(project.requirements),
        network=network_settings(project),
        environment_policy=project.values.get(environment.POLICY, {}),
    )
    if profile is None and not also_denied:
        return rights
    if rights.listed_profiles:
        raise FableError(
            "your administrator allows only listed permission profiles, and the runner must make its own "
            "to keep your deny rules; work through the cards in a Codex session instead"
        )
    profile = profile or plain_mode(project)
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
    return rights._replace(profile=profile, in_project=in_project, adds_write=adds_write)


def _without_full_access(profile: PermissionProfile) -> PermissionProfile:
    everything = [path for path in only(WRITE, profile.absolute) if _is_whole_disk(path)]
    if not everything:
        return profile
    absolute = _TEMP_FOLDERS | profile.absolute | dict.fromkeys(everything, READ)
    return profile._replace(absolute=absolute, relative={".": WRITE} | profile.relative)


def _is_whole_disk(path: str) -> bool:
    return path == ":root" or not os.path.splitdrive(path)[1].removesuffix("**").strip("/")


def _grants_write(profile: PermissionProfile, folder: str) -> bool:
    absolute = with_real_paths(profile.absolute)
    if WRITE in profile.relative.values() or WRITE in within(absolute, folder).values():
        return True
    return "." not in profile.relative and judge(absolute)(slashed(folder)) == WRITE


def _read_only(filesystem: Table, paths: Sequence[str]) -> Table:
    """`paths` are real, and a rule may name one through a link."""
    aliases = [rule for rule in filesystem if os.path.isabs(rule) and slashed(os.path.realpath(rule)) in paths]
    return {rule: access for rule, access in filesystem.items() if rule not in aliases} | dict.fromkeys(paths, READ)


def _selecting(table: Table) -> list[str]:
    return [*override("default_permissions", _CHILD_PROFILE), *override(f"permissions.{_CHILD_PROFILE}", table)]
