"""What is known of the cards' checks, and the only code that reads or writes it.

Receipts, objections and comparisons are in `.fable/`, where `verify` can write from inside the sandbox. The seal is
under CODEX_HOME, where a model cannot.
"""

import json
import os
from collections.abc import Mapping
from enum import StrEnum
from typing import Any, NamedTuple

from fable_runner.errors import FableError
from fable_runner.ledger.exit_status import could_pass_wrongly
from fable_runner.ledger.model import CardKey
from fable_runner.places import RECEIPTS
from fable_runner.proof.comparison import Conclusion, Finding
from fable_runner.proof.seal import NO_SEAL, Seal, read_seal
from fable_runner.system.files import read_bytes, write_atomic
from fable_runner.system.lock import Lock
from fable_runner.system.object_id import object_id

VERSION = 4


class Receipt(NamedTuple):
    """The latest run of one command."""

    command: str
    exit_code: int
    time: str
    started: float  # of two runs that overlap, the one that started later counts
    fingerprint: str
    needs_comparison: bool = False  # False for one that was written before cards were compared
    tests: int | None = None  # how many passed, if its output said
    in_a_copy: bool = False  # it ran in a copy of these files, not in the project
    is_flaky: bool = False  # it had just failed, and then passed on the same files


class Ground(StrEnum):
    PROTECT = "protect"
    VERDICT = "verdict"


class Objection(NamedTuple):
    """A reason to refuse a card that its command cannot show."""

    ground: Ground
    card: CardKey
    command: str | None
    # For protected files, which stand against the card only while they differ. Paths are from the Git root.
    expected: Mapping[str, str] = {}  # each one's content, or "" for one that must not exist
    tree: str | None = None  # the Git tree that they can be put back from
    tree_as_left: str | None = None  # None if the runner was killed, so that nobody knows whose an edit is
    # While a worker is at work, nobody knows which files it adds, so any other match of its patterns counts.
    folder: str = ""
    patterns: tuple[str, ...] = ()
    run: str = ""  # whose store has the trees
    saved: tuple[str, ...] = ()  # folders with the contents that Git does not have, each named by its hash


class Basis(NamedTuple):
    """Digests of what a comparison rests on, which say when it must be made again."""

    tests: str = ""
    work: str = ""


class Changed(NamedTuple):
    """The files that one card changed. Paths are from the Git root."""

    files: Mapping[str, str]  # the first of them, each with a short digest of how the card left it
    total: int
    at: float  # when the card passed

    @property
    def is_cut(self) -> bool:
        return self.total > len(self.files)


class Comparison(NamedTuple):
    card: CardKey
    command: str
    conclusion: Conclusion
    basis: Basis = Basis()
    was_doubted: bool = False  # at some time, while the card had no waiver
    doubts: tuple[Conclusion, ...] = ()  # the first of each kind that it has had with no waiver, answered or not
    changed: Changed | None = None  # None if nobody saw its start


class Proofs(NamedTuple):
    receipts: Mapping[str, Receipt] = {}  # by command
    objections: tuple[Objection, ...] = ()
    seal: Seal = NO_SEAL
    comparisons: tuple[Comparison, ...] = ()


def locked(root: str) -> Lock:
    """Hold it from reading the ledger or the proofs to writing them."""
    return Lock(os.path.join(root, ".fable", "ledger.lock"), wait=60)


def read_proofs(root: str) -> Proofs:
    seal = read_seal(root)
    try:
        stored = json.loads(read_bytes(os.path.join(root, RECEIPTS)))
        if stored["version"] > VERSION:
            raise FableError(f"{RECEIPTS} was written by a newer fable-mode; update this one")
        if stored["version"] == 1:
            stored = _from_version_1(stored)
        if stored["version"] <= 2:
            stored = _from_version_2(stored)
        if stored["version"] <= 3:
            stored = _from_version_3(stored)
        receipts = {each["command"]: _decode_receipt(each) for each in stored["receipts"]}
        objections = tuple(map(_decode_objection, stored["objections"]))
        return Proofs(receipts, objections, seal, tuple(map(_decode_comparison, stored["comparisons"])))
    except FileNotFoundError, ValueError, LookupError, TypeError:
        return Proofs(seal=seal)  # a damaged file proves nothing, and the next `verify` replaces it


def write_proofs(root: str, proofs: Proofs) -> None:
    """All but the seal."""
    stored = {
        "version": VERSION,
        "receipts": list(map(_encode_receipt, proofs.receipts.values())),
        "objections": list(map(_encode_objection, proofs.objections)),
        "comparisons": list(map(_encode_comparison, proofs.comparisons)),
    }
    write_atomic(os.path.join(root, RECEIPTS), json.dumps(stored).encode() + b"\n", 0o644)


def _from_version_1(stored: dict[str, Any]) -> dict[str, Any]:
    for receipt in stored["receipts"]:
        receipt["started"] = 0
        if could_pass_wrongly(receipt["command"]):  # its exit code may have been that of `tail`
            receipt["fingerprint"] = ""
    return stored | {"objections": []}


def _from_version_2(stored: dict[str, Any]) -> dict[str, Any]:
    for receipt in stored["receipts"]:
        receipt["needs_comparison"] = False
    for objection in stored["objections"]:
        objection["saved"] = []
    return stored | {"comparisons": []}


def _from_version_3(stored: dict[str, Any]) -> dict[str, Any]:
    for receipt in stored["receipts"]:
        receipt["passed_tests"] = None
    for comparison in stored["comparisons"]:
        comparison["doubts"] = [dict(comparison)] if comparison["was_doubted"] else []
        comparison["changed"] = None
    return stored


def _encode_receipt(receipt: Receipt) -> dict[str, Any]:
    return {
        "command": receipt.command,
        "exit_code": receipt.exit_code,
        "time": receipt.time,
        "started": receipt.started,
        "fingerprint": receipt.fingerprint,
        "needs_comparison": receipt.needs_comparison,
        "passed_tests": receipt.tests,
        **encode_marks(receipt.in_a_copy, receipt.is_flaky),
    }


def encode_marks(in_a_copy: bool, is_flaky: bool) -> dict[str, bool]:
    """Few passes have either, so they are left out unless they hold."""
    marks = {"in_a_copy": in_a_copy, "flaky": is_flaky}
    return {name: True for name in marks if marks[name]}


def _decode_receipt(stored: dict[str, Any]) -> Receipt:
    return Receipt(
        command=stored["command"],
        exit_code=stored["exit_code"],
        time=str(stored["time"]),
        started=float(stored["started"]),
        fingerprint=stored["fingerprint"],
        needs_comparison=bool(stored["needs_comparison"]),
        tests=None if stored["passed_tests"] is None else int(stored["passed_tests"]),
        in_a_copy=bool(stored.get("in_a_copy")),
        is_flaky=bool(stored.get("flaky")),
    )


def _encode_objection(objection: Objection) -> dict[str, Any]:
    return {
        "ground": objection.ground,
        "id": objection.card.own_id,
        "title": objection.card.title,
        "command": objection.command,
        "expected": objection.expected,
        "tree": objection.tree,
        "tree_as_left": objection.tree_as_left,
        "folder": objection.folder,
        "patterns": objection.patterns,
        "run": objection.run,
        "saved": objection.saved,
    }


def _decode_objection(stored: dict[str, Any]) -> Objection:
    return Objection(
        ground=Ground(stored["ground"]),
        card=CardKey(stored["id"], stored["title"]),
        command=stored["command"],
        expected=dict(stored["expected"]),
        tree=object_id(stored["tree"]),
        tree_as_left=object_id(stored["tree_as_left"]),
        folder=stored["folder"],
        patterns=tuple(stored["patterns"]),
        run=os.path.basename(stored["run"]),
        saved=tuple(map(str, stored["saved"])),
    )


def _encode_comparison(comparison: Comparison) -> dict[str, Any]:
    return {
        "id": comparison.card.own_id,
        "title": comparison.card.title,
        "command": comparison.command,
        **encode_conclusion(comparison.conclusion),
        "tests": comparison.basis.tests,
        "work": comparison.basis.work,
        "was_doubted": comparison.was_doubted,
        "doubts": list(map(encode_conclusion, comparison.doubts)),
        "changed": _encode_changed(comparison.changed) if comparison.changed else None,
    }


def _decode_comparison(stored: dict[str, Any]) -> Comparison:
    return Comparison(
        card=CardKey(str(stored["id"]), str(stored["title"])),
        command=str(stored["command"]),
        conclusion=decode_conclusion(stored),
        basis=Basis(stored["tests"], stored["work"]),
        was_doubted=bool(stored["was_doubted"]),
        doubts=tuple(map(decode_conclusion, stored["doubts"])),
        changed=_decode_changed(stored["changed"]) if stored["changed"] else None,
    )


def encode_conclusion(conclusion: Conclusion) -> dict[str, Any]:
    return {"finding": conclusion.finding, "why": conclusion.why, "paths": list(conclusion.paths)}


def decode_conclusion(stored: dict[str, Any]) -> Conclusion:
    return Conclusion(Finding(stored["finding"]), str(stored["why"]), tuple(map(str, stored["paths"])))


def _encode_changed(changed: Changed) -> dict[str, Any]:
    return {"files": changed.files, "total": changed.total, "at": changed.at}


def _decode_changed(stored: dict[str, Any]) -> Changed:
    files = {str(path): str(digest) for path, digest in dict(stored["files"]).items()}
    return Changed(files, int(stored["total"]), float(stored["at"]))
