"""Paths as Git lists them: from the root, with forward slashes, and with one at the end of a folder."""

import os
import re
from collections.abc import Iterator


def folders_above(path: str) -> Iterator[str]:
    """The outermost first, each with a slash at its end. A folder is among its own."""
    return (path[: slash.end()] for slash in re.finditer("/", path))


def is_covered(path: str, listed: set[str]) -> bool:
    """Whether it is listed, or lies in a folder that is."""
    path = path.rstrip("/")
    return path in listed or not listed.isdisjoint(folders_above(path + "/"))


def outermost(paths: set[str]) -> list[str]:
    return sorted(path for path in paths if paths.isdisjoint(folders_above(path.rstrip("/"))))


def path_within(top: str, path: str) -> str | None:
    """As Git would list it. None if it is not below `top`."""
    if not path.startswith(os.path.join(top, "")):
        return None
    relative = os.path.relpath(path, top).replace(os.sep, "/")
    return relative + "/" if os.path.isdir(path) else relative
