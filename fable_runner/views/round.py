"""The round, as text and as JSON."""

import time
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from datetime import datetime

from fable_runner.history.entries import pass_of
from fable_runner.history.record import FLAKY, Entry, Pass, Record
from fable_runner.ledger.model import Card, CardKey, Mark
from fable_runner.proof.advice import doubt_advice, remedy, suite_remedy
from fable_runner.proof.comparison import Conclusion, Finding, not_compared
from fable_runner.proof.standing import Need, Round, Standing, SuiteState
from fable_runner.system.shell import tool_command
from fable_runner.text import clip, count, plain, some_names

INDENT = " " * 17  # to a card's title
_TIME_FORMAT = "%Y-%m-%dT%H:%M:%SZ"
_OLD_RECEIPT = not_compared("an earlier release verified it")
_SUITE_STATES = {
    SuiteState.PASSED: "passed",
    SuiteState.STALE: "passed before the files changed",
    SuiteState.FAILED: "failed",
    SuiteState.NOT_RUN: "not run yet",
}


def round_lines(current: Round, record: Record | None, on_record: int) -> list[str]:
    """`record` is the round's own, and `on_record` counts it among all that the project has."""
    ledger = current.ledger
    waiting = "waiting; " if _state(current) == "waiting" else ""
    lines = [f"Round: {waiting}{current.tally()}. ROUTING: {ledger.routing}, TIER: {ledger.tier}"]
    if ledger.paused:
        lines.append(f"PAUSED: {plain(ledger.paused)}")
    entries = _entries(record)
    for card in current.cards:
        lines += _card_lines(card, entries.get(card.key), current)
    if state := current.suite_state:
        flaky = f"; flaky: it {FLAKY}" if _suite_is_flaky(current) else ""
        lines.append(f"SUITE: `{clip(plain(ledger.suite or ''), 120)}` ({_SUITE_STATES[state]}{flaky})")
    lines += _other_cards(current)
    lines += map(str, ledger.problems)
    lines += _finish_lines(current)
    if others := on_record - bool(record):
        lines.append(f"{count(others, 'other round')} on record: {tool_command()} report --list")
    if advice := _advice(current):
        lines.append(advice)
    return lines


def _suite_is_flaky(current: Round) -> bool:
    passed = pass_of(current.ledger.suite, current)
    return bool(passed and passed.is_flaky)


def _entries(record: Record | None) -> Mapping[CardKey, Entry]:
    return {entry.key: entry for entry in record.entries} if record else {}


def _state(current: Round) -> str:
    if not current.cards:
        return "none"
    if current.was_finished:
        return "finished"
    return "waiting" if current.blocked and not current.open_cards else "open"


def _card_lines(card: Card, entry: Entry | None, current: Round) -> Iterator[str]:
    note = _note(card, current)
    label = f"{card.label} ({note})" if note else card.label
    yield f"  {current.lasting_standing(card):<13}  {label}"
    if card.command:
        yield f"{INDENT}`{clip(plain(card.command), 240)}`"
    if passed := _pass(card, entry, current):
        tests = "" if passed.tests is None else f", {count(passed.tests, 'test')}"
        conclusion = _conclusion(card, current)
        proof = "; fails without the work" if conclusion and conclusion.finding is Finding.SHOWN else ""
        where = ", in a copy of the same files" if passed.in_a_copy else ""
        yield f"{INDENT}passed {_local_time_of(passed)}{tests}{where}{proof}"
        if passed.is_flaky:
            yield f"{INDENT}flaky: it {FLAKY}"


def _pass(card: Card, entry: Entry | None, current: Round) -> Pass | None:
    """The record has a finished card's own pass, whatever its command has done since."""
    if entry and entry.command == card.command:
        return entry.passed
    return pass_of(card.command, current) if current.was_verified(card) else None


def _local_time_of(passed: Pass) -> str:
    try:
        return _local(datetime.fromisoformat(passed.time).timestamp())
    except ValueError, OverflowError, OSError:  # the receipts were edited
        return "at an unknown time"


def _local(moment: float) -> str:
    return time.strftime("%Y-%m-%d %H:%M", time.localtime(moment))


def _other_cards(current: Round) -> Iterator[str]:
    own = set(current.cards)
    if earlier := [card.id for card in current.ledger.cards if card not in own and current.is_sealed(card)]:
        yield f"Finished in earlier rounds: {count(len(earlier), 'card')} ({some_names(earlier, 40)})"
    yield from elsewhere_lines(current)


def elsewhere_lines(current: Round) -> Iterator[str]:
    by_branch = defaultdict(list)
    for card, branch in current.elsewhere.items():
        by_branch[branch].append(card.id)
    for branch, ids in by_branch.items():
        yield f"Waiting on branch {clip(plain(branch), 100)}: {named_cards(ids)}."


def named_cards(ids: list[str]) -> str:
    return f"{'card' if len(ids) == 1 else 'cards'} {some_names(ids, 80)}"


def _files_changed(current: Round) -> bool:
    """Since a finished round's checks last ran."""
    commands = [*(card.command for card in current.checked), current.final_suite]
    receipts = [current.proofs.receipts.get(command) for command in commands if command]
    return any(receipt and receipt.fingerprint != current.files.fingerprint for receipt in receipts)


def _finish_lines(current: Round) -> list[str]:
    proved_at = current.finish
    if proved_at is None:
        return []
    how = "ended with a doubt" if current.doubted else "was proved"
    finished = f"The round is finished. It {how} on {_local(proved_at)}"
    again = f"To check it again: {tool_command()} verify"
    if _files_changed(current):
        return [f"{finished}, and files have changed since.", again]
    if current.stale or (current.final_suite and current.suite_is_due):
        return [f"{finished}, but not all of its checks pass now.", again]
    return [f"{finished}."]


def _note(card: Card, current: Round) -> str:
    if card.mark.is_set_aside:
        return clip(plain(card.reason), 80) or "no reason"
    if refusal := current.refusal(card):
        return str(refusal)
    if card.mark is Mark.DONE and not card.command:
        return clip(plain(card.evidence), 80) or "no evidence"
    if current.was_ticked_by_hand(card) and current.has_passed(card.command):
        return "its command passed, but not for this card"
    return _comparison_note(card, current)


def _comparison_note(card: Card, current: Round) -> str:
    conclusion = _conclusion(card, current)
    if conclusion is None:
        return ""
    if conclusion.finding is Finding.SHOWN:
        return "compared"
    if not conclusion.finding.is_a_doubt:
        return clip(plain(str(conclusion)), 200)
    if not card.waiver:
        return doubt_advice(card, conclusion)
    when = ", added only after the doubt" if _was_waived_late(card, current) else ""
    return f"{conclusion}; waiver{when}: {clip(plain(card.waiver), 400)}"


def _conclusion(card: Card, current: Round) -> Conclusion | None:
    is_finished = card.mark is Mark.DONE and current.is_sealed(card)
    if not (is_finished or current.was_verified(card)):
        return None
    if comparison := current.comparison(card):
        return comparison.conclusion
    return _OLD_RECEIPT if card.must_show_work and current.was_verified(card) else None


def _was_waived_late(card: Card, current: Round) -> bool:
    doubt = current.doubt(card)
    return bool(card.waiver and doubt and doubt.was_doubted)


def _advice(current: Round) -> str | None:
    for need, cards in current.actions:
        if need is Need.ANSWER_OBJECTION and (refusal := current.refusal(cards[0])):
            return f"Next: card {cards[0].id} was refused: {refusal}. {remedy(cards[0], refusal)}"
        if need is Need.FINISH_CARD and cards[0].command:
            return f"Next: finish card {cards[0].id}, then {tool_command()} verify {cards[0].id}"
        if need is Need.VERIFY:
            return f"Next: {tool_command()} verify"
        if need is Need.RUN_SUITE:
            return f"Next: SUITE must pass. {suite_remedy(current.suite_state is SuiteState.FAILED)}"
    return None


def round_json(root: str, current: Round, record: Record | None) -> dict[str, object]:
    ledger = current.ledger
    entries = _entries(record)
    own = set(current.cards)
    standings = Counter(map(current.lasting_standing, current.cards))
    proved_at = current.finish
    return {
        "root": root,
        "routing": ledger.routing,
        "tier": ledger.tier,
        "paused": ledger.paused is not None,
        "pause_reason": ledger.paused,
        "round": record.number if record else None,
        "state": _state(current),
        "proved_at": None if proved_at is None else time.strftime(_TIME_FORMAT, time.gmtime(proved_at)),
        "files_changed": proved_at is not None and _files_changed(current),
        "counts": {standing: standings[standing] for standing in Standing},
        "doubted": [card.id for card in current.doubted],
        "waived": [card.id for card in current.waived],
        "suite": {"command": ledger.suite, "status": current.suite_state} if ledger.suite else None,
        "suite_flaky": _suite_is_flaky(current),
        "cards": [
            _card_json(card, entries.get(card.key), current) | {"in_round": card in own} for card in ledger.cards
        ],
        "problems": [{"line": problem.line, "message": problem.message} for problem in ledger.problems],
    }


def _card_json(card: Card, entry: Entry | None, current: Round) -> dict[str, object]:
    passed = _pass(card, entry, current)
    files = entry.files if entry else None
    refusal = current.refusal(card)
    return {
        "id": card.id,
        "line": card.line,
        "title": card.title,
        "status": current.lasting_standing(card),
        "acceptance": card.command,
        "evidence": card.evidence or None,
        "reason": card.reason or None,
        "objection": str(refusal) if refusal else None,
        "comparison": _comparison_json(card, current),
        "waiver": card.waiver or None,
        "waiver_after_doubt": _was_waived_late(card, current),
        "passed_at": passed.time if passed else None,
        "tests": passed.tests if passed else None,
        "passed_in": ("copy" if passed.in_a_copy else "project") if passed else None,
        "flaky": bool(passed and passed.is_flaky),
        "passes_now": bool(card.command and current.passes_now(card.command)),
        "files": {"names": files.names, "total": files.total} if files else None,
        "waits_on": current.elsewhere.get(card),
    }


def _comparison_json(card: Card, current: Round) -> dict[str, object] | None:
    conclusion = _conclusion(card, current)
    if conclusion is None:
        return None
    is_unanswered = conclusion.finding.is_a_doubt and not card.waiver
    return {
        "finding": conclusion.finding,
        "message": str(conclusion),
        "paths": list(conclusion.paths),
        "to_do": conclusion.to_do if is_unanswered else None,
    }
