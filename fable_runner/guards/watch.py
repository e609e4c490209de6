"""Logs each version of the ledger. Importing the parser takes longer than a whole hook, so parsing is put off."""

import os

from fable_runner.errors import FableError
from fable_runner.guards.facts import Outline, SawLedger, Stamp
from fable_runner.guards.log import Log
from fable_runner.guards.turn import Turn
from fable_runner.places import LEDGER, MOST_LEDGER_BYTES
from fable_runner.system.files import read_text
lazy from fable_runner.guards.lost_ledger import keep_ledger
lazy from fable_runner.guards.versions import parse_versions
lazy from fable_runner.spare import Spare

# These bound the log, and the parsing that is left for Stop.
MOST_UNPARSED_VERSIONS = 24
MOST_UNPARSED_CHARACTERS = 2**15


def watch_ledger(log: Log) -> None:
    stamp = ledger_stamp(log.root)
    previous = log.turn.last(SawLedger)
    if previous and previous.stamp == stamp:
        return
    log.append(SawLedger(log.turn.version + 1, stamp, _read(log.root)))
    _keep(log, is_first_sight=not (previous and previous.stamp))
    if must_parse_now(log.turn):
        _parse(log)


def outline(log: Log) -> Outline:
    """Of the version that `watch_ledger` saw last."""
    return log.turn.outline or _parse(log)


def ledger_stamp(root: str) -> Stamp:
    """Take it before reading the text. It follows a link, since the ledger may be one."""
    try:
        found = os.stat(os.path.join(root, LEDGER))
    except OSError:
        return []
    return [found.st_mtime_ns, found.st_ctime_ns, found.st_size, found.st_ino]


def must_parse_now(turn: Turn) -> bool:
    """Whether the version that was just logged cannot wait."""
    *earlier, latest = turn.all(SawLedger)
    before = earlier[-1].text if earlier else ""
    # A card that was opened must leave the seal and get its branch even if the turn is interrupted and no Stop comes.
    if _count_open(latest.text) > _count_open(before):
        return True
    # Whether a ticked card may go depends on the files as they are at this moment.
    if _maybe_ticked(before) - _maybe_ticked(latest.text):
        return True
    waiting = [len(seen.text or "") for seen in turn.unparsed[:-1]]
    return len(waiting) >= MOST_UNPARSED_VERSIONS or sum(waiting) > MOST_UNPARSED_CHARACTERS


def _count_open(text: str | None) -> int:
    return (text or "").count("[ ]")


def _maybe_ticked(text: str | None) -> set[str]:
    """Lines that could be ticked cards, less their evidence, which each `verify` writes anew. It errs towards more."""
    lines = (text or "").splitlines()
    heads = {line.partition(" -- evidence:")[0] for line in lines if not line.startswith("- [ ]")}
    return {head for head in heads if "x" in head or "X" in head}


def _read(root: str) -> str | None:
    try:
        return read_text(os.path.join(root, LEDGER), LEDGER, MOST_LEDGER_BYTES)
    except FileNotFoundError:
        return ""
    except FableError, OSError:
        return None


def _keep(log: Log, is_first_sight: bool) -> None:
    if is_first_sight:
        keep_ledger(log.root, log.session_id, log.turn.began.turn_id)
    else:
        Spare(log.root).keep()


def _parse(log: Log) -> Outline:
    parse_versions(log)
    return log.turn.all(Outline)[-1]
