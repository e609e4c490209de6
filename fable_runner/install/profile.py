"""The `fable-strict` profile: no native subagents, and the runner importable from the model's shell."""

import os
from collections.abc import Iterator
from typing import Any

from fable_runner.codex.config import config_values
from fable_runner.errors import FableError
from fable_runner.install import predecessor, skill
from fable_runner.install.document import Document
from fable_runner.system.toml import Path, lookup

FILE_NAME = "fable-strict.config.toml"
HEADER = "# Written by fable-mode for `codex -p fable-strict`. Its --uninstall removes this file."
PYTHONPATH = ("shell_environment_policy", "set", "PYTHONPATH")
# `multi_agent` alone leaves current models their spawn tool.
SWITCHES = (("features", "multi_agent"), ("features", "multi_agent_v2"), ("agents", "enabled"))


def is_ours(text: str) -> bool:
    """The predecessor's counts too."""
    return HEADER in text or predecessor.PROFILE_HEADER in text or _has_our_settings(text)


def is_inherited(text: str) -> bool:
    """Whether the predecessor wrote it, and no install has taken it over."""
    if HEADER in text or not is_ours(text):
        return False
    return predecessor.PROFILE_HEADER in text or lookup(config_values(text, FILE_NAME), ("agents", "enabled")) is None


def _has_our_settings(text: str) -> bool:
    """Other tools strip comments, and the header with them."""
    try:
        data = config_values(text, FILE_NAME)
    except FableError:
        return False
    folder = python_path(data)[0]
    is_the_skill = os.path.basename(folder) == skill.NAME or os.path.isdir(os.path.join(folder, "fable_runner"))
    return os.path.isabs(folder) and is_the_skill and lookup(data, ("features", "multi_agent")) is False


def python_path(data: dict[str, Any]) -> list[str]:
    return str(lookup(data, PYTHONPATH) or "").split(os.pathsep)


def render(existing: str | None, name: str, folder: str, config: dict[str, Any]) -> str:
    """Keeps whatever Codex or the person added to the profile."""
    text = existing or HEADER + "\n"
    others = str(lookup(config, PYTHONPATH) or os.environ.get("PYTHONPATH", "")).split(os.pathsep)
    if is_inherited(text):
        others += python_path(config_values(text, name))[1:]
        text = text.replace(predecessor.PROFILE_HEADER, HEADER)
    folders = os.pathsep.join(dict.fromkeys(filter(None, [folder, *others])))
    wanted: dict[Path, str | bool] = {**dict.fromkeys(SWITCHES, False), PYTHONPATH: folders}
    for path, value in wanted.items():
        document = Document(text, name)
        if lookup(document.data, path) != value:
            document.set(path, value)
            text = Document(document.render(), name).render()
    return text


def has_additions(text: str, name: str) -> bool:
    return any(path not in (*SWITCHES, PYTHONPATH) for path in _settings(config_values(text, name)))


def _settings(table: dict[str, Any], above: Path = ()) -> Iterator[Path]:
    for key, value in table.items():
        if isinstance(value, dict):
            yield from _settings(value, (*above, key))
        else:
            yield (*above, key)
