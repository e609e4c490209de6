"""What follows from writing the ledger, so that a round needs neither `init` nor `lint`.

No hook runs after a patch. So the ledger that a patch will leave is linted beforehand, and the next hook logs it.
"""

import os

from fable_runner import places
from fable_runner.codex.transcript import was_applied
from fable_runner.guards.event import Event
from fable_runner.guards.facts import SawLedger
from fable_runner.guards.log import Log
from fable_runner.guards.watch import must_parse_now, outline, watch_ledger
from fable_runner.system.memory import Memory, session_file
lazy from fable_runner.guards.lost_ledger import note_sighting
lazy from fable_runner.ledger.lint import lint_ledger
lazy from fable_runner.ledger.parse import parse
lazy from fable_runner.project import hide_from_git
lazy from fable_runner.spare import Spare, read_file
lazy from fable_runner.text import some

MOST_FINDINGS_BYTES = 600


def see_ledger(log: Log) -> None:
    """For the hooks of commands and patches."""
    is_first_sight = not _last_seen(log).stamp
    _log_patched_version(log)
    watch_ledger(log)
    if is_first_sight and _last_seen(log).stamp:
        _hide(log.root)


def before_command(event: Event, root: str) -> None:
    """The command that follows the first patch may be `git add -A`."""
    if Memory(root).load(session_file(event.session_id, "patched")):
        with Log(root, event.session_id) as log:
            log.follow(event)
            see_ledger(log)


def at_stop(root: str, session_id: str) -> None:
    """For a turn whose last act was the patch that wrote the ledger."""
    if _take_expected(root, session_id):
        _hide(root)


def expect(event: Event, log: Log, text: str) -> None:
    """A patch is about to write this."""
    if os.path.exists(os.path.join(log.root, places.LEDGER)):
        Spare(log.root).keep(text.encode(errors="replace"))
    else:  # the patch may fail or be refused, and then a copy would look like a lost ledger
        try:
            places.add_known_project(log.root)  # so that Stop looks here
        except OSError:
            pass
    expected = {
        "text": text,
        "turn": log.turn.began.turn_id,
        "transcript": event.get("transcript_path"),
        "patch": event.get("tool_use_id"),
    }
    Memory(log.root).save(session_file(log.session_id, "patched"), expected)


def keep_unseen_ledger(folder: str, session_id: str) -> None:
    """For a first ledger that a command deleted before any hook saw it."""
    for root in places.up_to_git_root(folder):
        expected = _take_expected(root, session_id)
        if expected and was_applied(expected["transcript"], expected["patch"]):
            Spare(root).keep(expected["text"].encode(errors="replace"))
            note_sighting(root, session_id, expected["turn"])


def seen_text(log: Log) -> str:
    return _last_seen(log).text or ""


def new_findings(log: Log, before: str, after: str) -> str:
    """What lint says and has not said before. Parsing is slow, so it waits until a card or a setting is written."""
    if os.environ.get(places.CHILD_VARIABLE) == "1":  # a runner's worker must leave the ledger alone
        return ""
    if after == before or _planning_lines(after) <= _planning_lines(before):
        return ""
    ledger = parse(after)
    if ledger.paused:
        return ""
    memory = Memory(log.root)
    name = session_file(log.session_id, "linted")
    told = memory.load(name)
    findings = {_without_line_number(finding): finding for finding in lint_ledger(ledger)}
    if findings.keys() != told.keys():
        memory.save(name, findings)
    new = [finding for words, finding in findings.items() if words not in told]
    if not new:
        return ""
    return "fable-mode: mend this in the ledger with your next edit:\n" + some(new, MOST_FINDINGS_BYTES, "\n")


def _planning_lines(text: str) -> set[str]:
    lines = [line for line in text.splitlines() if "[x]" not in line]
    words = ("[ ]", "[]", "[~]", "[?]", "acceptance", "SUITE", "ROUTING", "TIER")
    return {line for word in words if word in text for line in lines if word in line}


def _without_line_number(finding: str) -> str:
    return finding.partition(": ")[2]


def _last_seen(log: Log) -> SawLedger:
    return log.turn.last(SawLedger) or SawLedger(0, [], "")


def _log_patched_version(log: Log) -> None:
    """The command that has just run may have dropped one of its cards already."""
    expected = _take_expected(log.root, log.session_id)
    if not expected or expected["turn"] != log.turn.began.turn_id:  # between turns, the person may edit it
        return
    on_disk = read_file(os.path.join(log.root, places.LEDGER))
    if on_disk == expected["text"].encode(errors="replace"):
        return
    if was_applied(expected["transcript"], expected["patch"]):
        log.append(SawLedger(log.turn.version + 1, [], expected["text"]))
        if must_parse_now(log.turn):
            outline(log)


def _take_expected(root: str, session_id: str) -> dict[str, str]:
    memory = Memory(root)
    name = session_file(session_id, "patched")
    expected = memory.load(name)
    if expected:
        memory.forget(name)
    return expected


def _hide(root: str) -> None:
    """A hook is outside the sandbox, so it follows no link of the project's."""
    if os.path.islink(os.path.join(root, ".fable")) or places.is_hidden_from_git(root):
        return
    try:
        hide_from_git(root)
    except OSError:
        pass
