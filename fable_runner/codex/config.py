"""Reading Codex's config files, and writing the overrides of `-c`."""

import os
import re
import tomllib
from typing import Any

from fable_runner.errors import FableError
from fable_runner.system import toml
from fable_runner.system.files import read_text

MOST_BYTES = 16 * 2**20
Table = dict[str, Any]


def read_config(path: str) -> str | None:
    return read_text(path, path, MOST_BYTES) if os.path.exists(path) else None


def config_values(text: str, name: str) -> dict[str, Any]:
    try:
        return toml.parse(text.removeprefix("\ufeff"))
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        found = re.search(r"at line (\d+)", str(error))
        line = int(found[1]) if found else text.count("\n") + 1
        written = text.removeprefix("\ufeff").split("\n")[line - 1].removesuffix("\r").expandtabs()
        unseen = next((character for character in written if not character.isprintable()), None)
        hint = f" It has the invisible character U+{ord(unseen):04X}." if unseen else ""
        advice = "Fix that line; nothing was changed."
        raise FableError(f"{name}:{line}: not valid TOML: {error}.{hint} {advice}") from None


def read_values(path: str) -> Table:
    return config_values(read_config(path) or "", path)


def merged(*layers: Table) -> Table:
    """As Codex merges its layers: a later one wins, table by table."""
    result: Table = {}
    for layer in layers:
        for key, value in layer.items():
            if isinstance(value, dict) and isinstance(result.get(key), dict):
                result[key] = merged(result[key], value)
            else:
                result[key] = value
    return result


def override(key: str, value: Any) -> list[str]:
    return ["-c", f"{key}={_inline(value)}"]


def assignment(key: str, value: Any) -> str:
    """A line of a config file."""
    return f"{key} = {_inline(value)}"


def _inline(value: Any) -> str:
    if isinstance(value, dict):
        return "{" + ",".join(f"{_inline(key)}={_inline(each)}" for key, each in value.items()) + "}"
    if isinstance(value, list):
        return "[" + ",".join(map(_inline, value)) + "]"
    if isinstance(value, str) and value.isprintable() and "'" not in value:
        return f"'{value}'"  # CMD would rewrite double quotes
    return toml.literal(value)
