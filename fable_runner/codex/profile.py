"""The config file that `codex -p NAME` lays over the person's own."""

import glob
import os
import re
from contextlib import suppress
from typing import Any

from fable_runner import places
from fable_runner.codex.config import override, read_values
from fable_runner.errors import FableError
from fable_runner.text import suggestion

_NAME = re.compile(r"\w[\w-]*", re.ASCII)
_SUFFIX = ".config.toml"
_PATH_KEYS = ("model_catalog_json", "sqlite_home")
# What decides the catalog, the threads, and which project files Codex loads.
_PLAIN_KEYS = (
    "model_provider",
    "openai_base_url",
    "chatgpt_base_url",
    "cli_auth_credentials_store",
    "projects",
    "project_root_markers",
    "default_permissions",
    "permissions",
    "sandbox_mode",
)
# A provider's other keys may hold a token, and anyone on the machine can read a command line.
_PROVIDER_KEYS = (
    "name",
    "base_url",
    "model_catalog_url",
    "wire_api",
    "env_key",
    "env_http_headers",
    "requires_openai_auth",
)


def read_profile(name: str) -> dict[str, Any]:
    """Codex itself ignores a profile that does not exist, and would use the base provider without a word."""
    if not _NAME.fullmatch(name):
        raise FableError(f'--profile: "{name}" is not a profile name; give the NAME of `codex -p NAME`')
    path = os.path.join(places.codex_home(), name + _SUFFIX)
    if not os.path.isfile(path):
        hint = suggestion(name, _names()) or "; create it, or correct the name"
        raise FableError(f"--profile {name}: {path} does not exist{hint}")
    return read_values(path)


def profiles_with_provider(provider: str) -> list[str]:
    found = []
    for name in _names():
        with suppress(FableError):
            if read_profile(name).get("model_provider") == provider:
                found.append(name)
    return found


def as_overrides(name: str) -> list[str]:
    """`codex app-server` and `codex debug models` refuse `-p`, so they get what they need of it through `-c`."""
    values = read_profile(name)
    chosen = {key: values[key] for key in _PLAIN_KEYS if key in values}
    for key in _PATH_KEYS:
        if key in values:
            chosen[key] = os.path.join(places.codex_home(), os.path.expanduser(str(values[key])))
    providers = values.get("model_providers")
    if isinstance(providers, dict):
        chosen["model_providers"] = {each: _without_secrets(table) for each, table in providers.items()}
    return [word for key, value in chosen.items() for word in override(key, value)]


def _without_secrets(provider: Any) -> Any:
    if not isinstance(provider, dict):
        return provider  # Codex will say what is wrong with it
    return {key: provider[key] for key in _PROVIDER_KEYS if key in provider}


def _names() -> list[str]:
    return sorted(file.removesuffix(_SUFFIX) for file in glob.glob("*" + _SUFFIX, root_dir=places.codex_home()))
