"""Telling our runs from those that another tool, such as the predecessor, stored in the same folder."""

import os
import re

# Every version of ours begins its files so. Either one will do, so that a damaged run can still be cleaned.
_BEGINNINGS = {
    "plan.json": re.compile(rb'{"version": \d+, "'),
    "run.json": re.compile(rb'{"version": \d+, "status": "\w+", "run_id": '),
}


def is_our_run(folder: str) -> bool:
    """Reads only a few bytes, since there may be hundreds of large runs."""
    if not os.path.isfile(os.path.join(folder, "run.json")):
        return False
    return any(beginning.match(_first_bytes(os.path.join(folder, name))) for name, beginning in _BEGINNINGS.items())


def _first_bytes(path: str) -> bytes:
    if not os.path.isfile(path):
        return b""
    try:
        with open(path, "rb", buffering=0) as file:
            return file.read(80)
    except OSError:
        return b""
