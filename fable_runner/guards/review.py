"""Reads the round as the turn under way must answer for it. Stop and SessionStart both start here, so they agree."""

from fable_runner.guards.findings import Findings, seal_counts
from fable_runner.guards.log import Log
from fable_runner.guards.versions import broken_promises, note_ledger
from fable_runner.guards.watch import ledger_stamp
from fable_runner.proof.current import current_round
from fable_runner.proof.standing import assess


def review(log: Log) -> Findings:
    stamp = ledger_stamp(log.root)
    current = current_round(log.root)
    note_ledger(log, stamp, current)
    if not seal_counts(log.turn, current.ledger):
        current = assess(current.ledger, current.proofs.unsealed(), current.files)
    return Findings(current, broken_promises(log.turn, current.ledger), log.turn.told)
