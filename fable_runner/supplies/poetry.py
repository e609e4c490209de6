"""Poetry keeps a project's environment elsewhere, under a name made from the project's path."""

import base64
import hashlib
import os
import sys
from collections.abc import Mapping

from fable_runner.supplies.tool_files import home_of, matching, names_in, toml_setting

FOLDER_VARIABLE = "POETRY_VIRTUALENVS_PATH"
CHOICES = "envs.toml"  # what `poetry env use` chose, by the names of the environments
_PROJECTS = ("pyproject.toml", "*/pyproject.toml", "*/*/pyproject.toml")


def folder(top: str, env: Mapping[str, str]) -> str:
    """Where the environments are."""
    home = home_of(env)
    if sys.platform == "darwin":
        config, cache = f"{home}/Library/Application Support", f"{home}/Library/Caches"
    else:
        config, cache = env.get("XDG_CONFIG_HOME") or f"{home}/.config", env.get("XDG_CACHE_HOME") or f"{home}/.cache"
    files = [f"{top}/poetry.toml", f"{env.get('POETRY_CONFIG_DIR') or f'{config}/pypoetry'}/config.toml"]

    def configured(variable: str, key: str) -> str | None:
        return env.get(variable) or next(filter(None, (toml_setting(file, key) for file in files)), None)

    cache_dir = configured("POETRY_CACHE_DIR", "cache-dir") or f"{cache}/pypoetry"
    path = configured(FOLDER_VARIABLE, "virtualenvs.path") or "{cache-dir}/virtualenvs"
    return os.path.expanduser(path.replace("{cache-dir}", cache_dir))


def renames(environments: str, original: str, copy: str) -> dict[str, str]:
    """The part of a name that stands for a folder of the project, and the one that Poetry will look for in the copy."""
    names = names_in(environments)
    if not names:
        return {}
    projects = [os.path.dirname(path) for pattern in _PROJECTS for path in matching(original, pattern)]
    marks = {_mark(project): _mark(copy + project.removeprefix(original)) for project in projects}
    return {old: new for old, new in marks.items() if any(old in name for name in names)}


def _mark(project: str) -> str:
    digest = hashlib.sha256(os.fsencode(os.path.normcase(project))).digest()
    return "-" + base64.urlsafe_b64encode(digest).decode()[:8]
