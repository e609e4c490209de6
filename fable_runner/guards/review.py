"""Reads the round as the turn under way must answer for it. Stop and SessionStart both start here, so they agree."""

from fable_runner.guards.doubts import remember_told
from fable_runner.guards.files import GuardedFiles
from fable_runner.guards.findings import Findings
from fable_runner.guards.log import Log
from fable_runner.guards.versions import broken_promises, broken_suite, note_ledger
from fable_runner.guards.watch import ledger_stamp
from fable_runner.ledger.compare import Breach
from fable_runner.ledger.parse import read_ledger
from fable_runner.proof.current import HOOK_SECONDS, ProjectFiles
from fable_runner.proof.standing import Round, assess
from fable_runner.proof.store import read_proofs


def review(log: Log, files: ProjectFiles | None = None) -> Findings:
    stamp = ledger_stamp(log.root)
    ledger = read_ledger(log.root)
    files = files or ProjectFiles(log.root, seconds=HOOK_SECONDS)
    current = assess(ledger, read_proofs(log.root), GuardedFiles(files, ledger))
    note_ledger(log, stamp, current)
    told = log.turn.told | remember_told(log.root, current.proofs, log.turn.told)
    broken = broken_promises(log.turn, ledger)
    breaches = [breach for breach in broken if not _stayed_behind(breach, current)]
    # The SUITE stayed behind with the cards.
    suite_breach = broken_suite(log.turn, ledger) if len(breaches) == len(broken) else None
    return Findings(current, breaches, told, suite_breach)


def _stayed_behind(breach: Breach, current: Round) -> bool:
    """A tracked ledger changes with the branch, and no card is lost by that."""
    branch = current.waits_on(breach.promise.key, breach.promise.command)
    return branch is not None and current.files.branches.tracks_the_ledger(branch)
