"""Reads the files of other tools. One that is missing or broken says nothing."""

import glob
import os
import sys
import tomllib
from collections.abc import Mapping

_MOST_BYTES = 2**20


def read(path: str, most_bytes: int = _MOST_BYTES) -> str:
    """Empty for what is no readable file."""
    try:
        if os.path.isfile(path):  # opening a pipe would wait for a writer
            with open(path, "rb") as file:
                return file.read(most_bytes).decode(errors="surrogateescape")
    except OSError:
        pass
    return ""


def names_in(folder: str) -> list[str]:
    try:
        return sorted(os.listdir(folder))
    except OSError:
        return []


def matching(folder: str, pattern: str) -> list[str]:
    return sorted(glob.glob(os.path.join(glob.escape(folder), pattern)))


def home_of(env: Mapping[str, str]) -> str:
    return env.get("USERPROFILE" if sys.platform == "win32" else "HOME") or os.path.expanduser("~")


def toml_setting(file: str, dotted_key: str) -> str | None:
    try:
        value: object = tomllib.loads(read(file))
    except tomllib.TOMLDecodeError:
        return None
    for key in dotted_key.split("."):
        value = value.get(key) if isinstance(value, dict) else None
    return value if isinstance(value, str) else None
