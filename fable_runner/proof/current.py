"""Gives the judge a real project: its ledger, its proofs and its files as they are now."""

import os
from functools import cached_property
from typing import TYPE_CHECKING

from fable_runner import places
from fable_runner.ledger.parse import read_ledger
from fable_runner.proof.seal import write_seal
from fable_runner.proof.standing import Round, assess
from fable_runner.proof.store import Objection, read_proofs
from fable_runner.system.deadline import Deadline

if TYPE_CHECKING:
    from fable_runner.proof.look import Look

HOOK_SECONDS = 10  # for a look; Codex kills a hook after 30


class ProjectFiles:
    """Looks at the files when it is first asked, and keeps the answer. A finished round never asks."""

    def __init__(self, root: str, fingerprint: str | None = None, seconds: float | None = None) -> None:
        """Looking raises FableError once `seconds` have passed since the first question."""
        self.root = root
        self._seconds = seconds
        self._known_fingerprint = fingerprint
        self._differing: dict[int, list[str]] = {}

    @cached_property
    def _deadline(self) -> Deadline:
        complaint = f"listing the project's files took over {self._seconds} s; add large folders to .gitignore"
        return Deadline(self._seconds, complaint)

    @cached_property
    def fingerprint(self) -> str:
        if self._known_fingerprint:
            return self._known_fingerprint
        return self.look.fingerprint

    @cached_property
    def look(self) -> "Look":
        from fable_runner.proof.fingerprint import look_at

        return look_at(self.root, self._deadline)

    def differing(self, objection: Objection) -> list[str]:
        from fable_runner.proof.objections import differing

        if id(objection) not in self._differing:
            top = os.path.realpath(places.find_git_root(self.root) or self.root)
            self._differing[id(objection)] = differing(top, objection, self._deadline)
        return self._differing[id(objection)]


def current_round(root: str) -> Round:
    return assess(read_ledger(root), read_proofs(root), ProjectFiles(root))


def update_seal(root: str, current: Round) -> None:
    """Sealing a finished round again keeps its seal from expiring."""
    if current.checks_are_done:
        write_seal(root, current.checked, current.final_suite)
    else:
        write_seal(root, [])
