"""The `fable-strict` profile: no native subagents, and the runner importable from the model's shell."""

import os
from typing import Any

from fable_runner.install.document import Document
from fable_runner.system.toml import Path, lookup

FILE_NAME = "fable-strict.config.toml"
HEADER = "# Written by fable-mode for `codex -p fable-strict`. Its --uninstall removes this file."
PYTHONPATH = ("shell_environment_policy", "set", "PYTHONPATH")
# `multi_agent` alone leaves current models their spawn tool.
SWITCHES = (("features", "multi_agent"), ("features", "multi_agent_v2"), ("agents", "enabled"))


def is_ours(text: str) -> bool:
    return HEADER in text


def render(existing: str | None, name: str, skill: str, config: dict[str, Any]) -> str:
    """Keeps whatever Codex or the person added to the profile."""
    inherited = str(lookup(config, PYTHONPATH) or os.environ.get("PYTHONPATH", "")).split(os.pathsep)
    folders = os.pathsep.join(dict.fromkeys(filter(None, [skill, *inherited])))
    wanted: dict[Path, str | bool] = {**dict.fromkeys(SWITCHES, False), PYTHONPATH: folders}
    text = existing or HEADER + "\n"
    for path, value in wanted.items():
        document = Document(text, name)
        if lookup(document.data, path) != value:
            document.set(path, value)
            text = Document(document.render(), name).render()
    return text


def has_additions(text: str, name: str) -> bool:
    return any(each.key and each.path not in (*SWITCHES, PYTHONPATH) for each in Document(text, name).statements)
