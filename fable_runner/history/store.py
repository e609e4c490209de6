"""A project's records, one file a round. They lie beside the spare ledger, so they never expire."""

import json
import os
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from fable_runner.errors import FableError
from fable_runner.history.record import Entry, FileList, Kind, Pass, Record, Remark
from fable_runner.ledger.model import CardKey
from fable_runner.proof.standing import Standing
from fable_runner.proof.store import decode_conclusion, encode_conclusion, encode_marks
from fable_runner.spare import Spare
from fable_runner.system.files import read_bytes, write_atomic
from fable_runner.system.lock import Lock

VERSION = 1


class Records:
    def __init__(self, root: str) -> None:
        self.folder = os.path.join(Spare(root).folder, "rounds")

    def locked(self) -> Lock:
        """Hold it from reading a record to writing it."""
        for folder in (os.path.dirname(self.folder), self.folder):
            os.makedirs(folder, 0o700, exist_ok=True)
        return Lock(os.path.join(self.folder, "lock"), wait=3)

    def numbers(self) -> list[int]:
        """The latest first."""
        names = os.listdir(self.folder) if os.path.isdir(self.folder) else []
        stems = [name.removesuffix(".json") for name in names if name.endswith(".json")]
        return sorted((int(stem) for stem in stems if stem.isdecimal()), reverse=True)

    def next_number(self) -> int:
        return max(self.numbers(), default=0) + 1

    def latest(self, most: int | None = None) -> Iterator[Record]:
        """Each is read only when it is reached. One that cannot be read is passed over, and never overwritten."""
        for number in self.numbers()[:most]:
            with suppress(FableError, OSError):
                yield self.read(number)

    def read(self, number: int) -> Record:
        path = self._path(number)
        try:
            stored = json.loads(read_bytes(path))
            if stored["version"] > VERSION:
                raise FableError(f"{path} was written by a newer fable-mode; update this one")
            return _decode(number, stored)
        except ValueError, LookupError, TypeError:
            raise FableError(f"{path} is damaged, so round {number} cannot be shown") from None

    def write(self, record: Record) -> None:
        write_atomic(self._path(record.number), json.dumps(_encode(record)).encode() + b"\n", 0o600)

    def _path(self, number: int) -> str:
        return os.path.join(self.folder, f"{number}.json")


def _encode(record: Record) -> dict[str, Any]:
    return {
        "version": VERSION,
        "began": record.began,
        "branch": record.branch,
        "finished": record.finished,
        "replaced": record.is_replaced,
        "cards": list(map(_encode_entry, record.entries)),
        "suite": record.suite,
        "suite_passed": _encode_pass(record.suite_passed),
        "remarks": list(map(_encode_remark, record.remarks)),
    }


def _decode(number: int, stored: dict[str, Any]) -> Record:
    return Record(
        number=number,
        began=float(stored["began"]),
        branch=stored["branch"],
        finished=stored["finished"],
        is_replaced=stored["replaced"],
        entries=tuple(map(_decode_entry, stored["cards"])),
        suite=stored["suite"],
        suite_passed=_decode_pass(stored["suite_passed"]),
        remarks=tuple(map(_decode_remark, stored["remarks"])),
    )


def _encode_entry(entry: Entry) -> dict[str, Any]:
    return {
        "id": entry.id,
        "own_id": entry.key.own_id,
        "title": entry.key.title,
        "standing": entry.standing,
        "command": entry.command,
        "acceptance": entry.acceptance,
        "evidence": entry.evidence,
        "passed": _encode_pass(entry.passed),
        "conclusion": encode_conclusion(entry.conclusion) if entry.conclusion else None,
        "files": {"names": entry.files.names, "total": entry.files.total} if entry.files else None,
        "cleared": entry.is_cleared,
    }


def _decode_entry(stored: dict[str, Any]) -> Entry:
    files = stored["files"]
    return Entry(
        id=stored["id"],
        key=CardKey(stored["own_id"], stored["title"]),
        standing=Standing(stored["standing"]),
        command=stored["command"],
        acceptance=stored["acceptance"],
        evidence=stored["evidence"],
        passed=_decode_pass(stored["passed"]),
        conclusion=decode_conclusion(stored["conclusion"]) if stored["conclusion"] else None,
        files=FileList(tuple(files["names"]), files["total"]) if files else None,
        is_cleared=stored["cleared"],
    )


def _encode_pass(passed: Pass | None) -> dict[str, Any] | None:
    if passed is None:
        return None
    return {"time": passed.time, "tests": passed.tests, **encode_marks(passed.in_a_copy, passed.is_flaky)}


def _decode_pass(stored: dict[str, Any] | None) -> Pass | None:
    if not stored:
        return None
    return Pass(stored["time"], stored["tests"], bool(stored.get("in_a_copy")), bool(stored.get("flaky")))


def _encode_remark(remark: Remark) -> dict[str, Any]:
    card = {"own_id": remark.card.own_id, "title": remark.card.title} if remark.card else None
    return {"kind": remark.kind, "card": card, "why": remark.why, "old": remark.old, "new": remark.new}


def _decode_remark(stored: dict[str, Any]) -> Remark:
    card = CardKey(stored["card"]["own_id"], stored["card"]["title"]) if stored["card"] else None
    return Remark(Kind(stored["kind"]), card, stored["why"], stored["old"], stored["new"])
