"""Reading Codex's config files."""

import os
import re
import tomllib
from typing import Any

from fable_runner import places
from fable_runner.errors import FableError
from fable_runner.system import toml
from fable_runner.system.files import read_text

MOST_BYTES = 16 * 2**20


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


def default_model() -> str:
    """Empty if the choice is left to Codex."""
    path = os.path.join(places.codex_home(), "config.toml")
    return str(config_values(read_config(path) or "", path).get("model", ""))
