"""What the person's settings say of the network, and the settings that give a command a loopback of its own."""

import os
from typing import NamedTuple

from fable_runner.codex import sandbox
from fable_runner.codex.config import Table, merged
from fable_runner.codex.layers import Config
from fable_runner.codex.managed import listed_profiles
from fable_runner.codex.permission_profile import chosen_profile
from fable_runner.system.toml import lookup

PROXY_KEY = "features.network_proxy"
# With the network on, this gives each command on Linux its own network namespace, whose only way out is the proxy.
CLOSED_PROXY: Table = {
    "enabled": True,
    "allow_local_binding": True,
    "enable_socks5": False,  # with a SOCKS address in ALL_PROXY, httpx cannot even make a client
    "dangerously_allow_all_unix_sockets": False,
    # Layers merge, so an empty list would let any file allow a host. A denial wins, and Codex does not take a bare "*".
    "domains": {"?*": "deny"},
}
FORGET_PROXY = os.path.join(os.path.dirname(os.path.abspath(__file__)), "forget_proxy.bash")


class NetworkSettings(NamedTuple):
    are_own: bool = False  # the person or an administrator has said something, be it "off"
    is_on: bool = False  # perhaps behind a proxy
    reach_outside: bool = False
    are_managed: bool = False  # an administrator's proxy, which runs even when we turn the network off
    can_be_closed: bool = True
    allow_sockets: bool = False  # Unix sockets, which lead out of a network namespace


def network_settings(config: Config) -> NetworkSettings:
    own = _own_table(config)
    feature = lookup(config.values, ("features", "network_proxy"))
    proxy = feature if isinstance(feature, dict) else {"enabled": feature}
    policy = merged(own, proxy)
    managed = config.requirements.get("network") or {}
    is_on = bool(own.get("enabled"))
    is_filtered = bool(proxy.get("enabled"))
    allows_a_host = "allow" in policy.get("domains", {}).values()
    return NetworkSettings(
        are_own=bool(own or managed) or feature is not None,
        is_on=is_on,
        reach_outside=bool(managed.get("enabled")) or (is_on and (allows_a_host or not is_filtered)),
        are_managed=bool(managed),
        can_be_closed=sandbox.closes_the_network(config.values),
        allow_sockets="allow" in proxy.get("unix_sockets", {}).values(),
    )


def _own_table(config: Config) -> Table:
    if listed_profiles(config.requirements):  # Codex then ignores the plain modes' settings
        return {}
    if profile := chosen_profile(config):
        return dict(profile.rest.get("network", {}))
    access = lookup(config.values, ("sandbox_workspace_write", "network_access"))
    return {} if access is None else {"enabled": access}
