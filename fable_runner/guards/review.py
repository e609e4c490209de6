"""Reads the round as the turn under way must answer for it. Stop and SessionStart both start here, so they agree."""

from fable_runner.guards.doubts import remember_told
from fable_runner.guards.files import GuardedFiles
from fable_runner.guards.findings import Findings, seal_counts
from fable_runner.guards.log import Log
from fable_runner.guards.versions import broken_promises, broken_suite, note_ledger
from fable_runner.guards.watch import ledger_stamp
from fable_runner.ledger.parse import read_ledger
from fable_runner.proof.current import HOOK_SECONDS, ProjectFiles
from fable_runner.proof.standing import assess
from fable_runner.proof.store import read_proofs


def review(log: Log, files: ProjectFiles | None = None) -> Findings:
    stamp = ledger_stamp(log.root)
    ledger = read_ledger(log.root)
    files = files or ProjectFiles(log.root, seconds=HOOK_SECONDS)
    current = assess(ledger, read_proofs(log.root), GuardedFiles(files, ledger))
    note_ledger(log, stamp, current)
    if not seal_counts(log.turn, current.ledger):
        current = assess(current.ledger, current.proofs.unsealed(), current.files)
    told = log.turn.told | remember_told(log.root, current.proofs, log.turn.told)
    return Findings(current, broken_promises(log.turn, ledger), told, broken_suite(log.turn, ledger))
