"""The files in which Codex looks for hooks, and the hooks in them, whoever wrote them."""

import json
import sys
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from fable_runner import places
from fable_runner.codex.config import config_values, read_config
from fable_runner.errors import FableError
from fable_runner.install.config import registered


@dataclass(frozen=True)
class DeclaredHook:
    source: str
    event: str
    command: str


def personal_files() -> list[Path]:
    home = Path(places.codex_home())
    return [home / "config.toml", home / "hooks.json", *sorted(home.glob("*.config.toml"))]


def project_layers(folder: str) -> list[Path]:
    """The folders that add to a session in `folder`: itself, and those above it as far as the Git root."""
    root = Path(places.find_git_root(folder) or folder)
    return [each for each in (Path(folder), *Path(folder).parents) if each.is_relative_to(root)]


def project_files(folder: str) -> list[Path]:
    return [layer / ".codex" / name for layer in project_layers(folder) for name in ("config.toml", "hooks.json")]


def declared_hooks(files: list[Path]) -> list[DeclaredHook]:
    return [
        DeclaredHook(str(file), event, _command(handler))
        for file in files
        for event, _, _, handler in registered(_values(file))
        if isinstance(handler, dict)
    ]


def _command(handler: dict[str, Any]) -> str:
    keys = ("command_windows", "commandWindows", "command") if sys.platform == "win32" else ("command",)
    return next((str(handler[key]) for key in keys if key in handler), "")


def _values(file: Path) -> dict[str, Any]:
    """Codex takes no hooks from a file that it cannot read."""
    try:
        text = read_config(str(file)) or ""
        values = json.loads(text) if file.suffix == ".json" else config_values(text, str(file))
    except FableError, OSError, ValueError, RecursionError:
        return {}
    return values if isinstance(values, dict) else {}
