"""Git object ids in files that a worker can write. They reach a command line, so they are checked on the way in."""

import re


def object_id(stored: str | None) -> str | None:
    if stored is not None and not re.fullmatch(r"[0-9a-f]{40,64}", stored):
        raise ValueError("an object id is malformed")
    return stored
