"""The config that Codex would use in a folder: the system's, the person's, a `-p` profile's and a trusted project's."""

import glob
import os
from collections.abc import Sequence
from typing import Any, NamedTuple

from fable_runner import places
from fable_runner.codex import sandbox
from fable_runner.codex.client import Ask, Codex
from fable_runner.codex.config import Table, merged, read_values
from fable_runner.codex.profile import read_profile
from fable_runner.errors import FableError
from fable_runner.system.toml import lookup

PROJECT_FILE = os.path.join(".codex", "config.toml")
_ABOVE_THE_PROFILE = ("project", "legacyManagedConfigTomlFromFile", "legacyManagedConfigTomlFromMdm")
_DEFAULT_PROVIDER = "openai"


class Config(NamedTuple):
    folder: str
    values: Table
    requirements: Table  # what an administrator has fixed
    has_project_layer: bool = False  # Codex loads a `.codex/` folder of the project

    @property
    def model(self) -> str:
        """Empty if the choice is left to Codex."""
        return str(self.values.get("model") or "")

    @property
    def trust_level(self) -> str | None:
        """None if the person has not said."""
        if self.has_project_layer:
            return "trusted"
        folders = _up_to(places.find_git_root(self.folder) or self.folder, self.folder)
        return next(filter(None, (lookup(self.values, ("projects", each, "trust_level")) for each in folders)), None)

    @property
    def provider(self) -> str:
        return str(self.requirements.get("modelProvider") or self.values.get("model_provider") or _DEFAULT_PROVIDER)


def read_configs(codex: Codex, folders: Sequence[str]) -> list[Config]:
    profile = read_profile(codex.profile) if codex.profile is not None else {}
    try:
        with codex.app_server() as ask:
            requirements = ask("configRequirements/read", {}).get("requirements") or {}
            return [_from_codex(ask, folder, profile, requirements) for folder in folders]
    except FableError as error:
        # Inside the sandbox only a dry run gets this far, and it starts nothing.
        if codex.is_genuine() and not sandbox.is_inside():
            raise FableError(f"cannot read Codex's config, so its permissions are unknown: {error}") from None
    return [Config(folder, _from_files(folder, profile), {}) for folder in folders]


def nearest_configured(folder: str, top: str) -> str | None:
    """The folder of the project file that Codex would read last."""
    return next((each for each in _up_to(top, folder) if os.path.isfile(os.path.join(each, PROJECT_FILE))), None)


def has_project_files(folder: str, top: str) -> bool:
    """Whether trust would make Codex load anything. The sandbox's own `.codex` is empty."""
    return any(glob.glob("*", root_dir=os.path.join(each, ".codex")) for each in _up_to(top, folder))


def _from_codex(ask: Ask, folder: str, profile: Table, requirements: Table) -> Config:
    strongest_first: list[dict[str, Any]] = ask("config/read", {"cwd": folder, "includeLayers": True})["layers"]
    below, above = [], []
    has_project_layer = False
    for layer in reversed(strongest_first):
        kind = layer["name"]["type"]
        if layer.get("disabledReason") or kind == "sessionFlags":  # the flags are ours, and repeat the profile
            continue
        has_project_layer |= kind == "project"
        if kind in _ABOVE_THE_PROFILE:
            above.append(layer["config"])
        else:
            below.append(layer["config"])
    return Config(folder, merged(*below, profile, *above), requirements, has_project_layer)


def _from_files(folder: str, profile: Table) -> Table:
    """For a stand-in for Codex, which has no app server."""
    own = merged(read_values(os.path.join(places.codex_home(), "config.toml")), profile)
    folders = _up_to(places.find_git_root(folder) or folder, folder)
    if not any(lookup(own, ("projects", each, "trust_level")) == "trusted" for each in folders):
        return own
    project = merged(*(read_values(os.path.join(each, PROJECT_FILE)) for each in reversed(folders)))
    project.pop("model_provider", None)  # Codex does not let a project choose it
    return merged(own, project)


def _up_to(top: str, folder: str) -> list[str]:
    folders = [folder]
    while folder != top and (folder := os.path.dirname(folder)) != folders[-1]:
        folders.append(folder)
    return folders
