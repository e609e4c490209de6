"""Receipts: which command ran when, with what result, on which files. One for each command."""

import json
import os

from fable_runner.errors import FableError
from fable_runner.system.files import read_bytes, write_atomic

RECEIPTS = ".fable/receipts.json"
VERSION = 1
Receipt = dict[str, str | int]


def read_receipts(root: str) -> dict[str, Receipt]:
    """A damaged file proves nothing, so it reads as empty, and the next `verify` replaces it."""
    try:
        stored = json.loads(read_bytes(os.path.join(root, RECEIPTS)))
        if stored["version"] > VERSION:
            raise FableError(f"{RECEIPTS} was written by a newer fable-mode; update this one")
        return {receipt["command"]: receipt for receipt in stored["receipts"]}
    except (FileNotFoundError, ValueError, LookupError, TypeError):
        return {}


def write_receipts(root: str, receipts: dict[str, Receipt]) -> None:
    stored = {"version": VERSION, "receipts": list(receipts.values())}
    write_atomic(os.path.join(root, RECEIPTS), json.dumps(stored).encode() + b"\n", 0o644)
