"""What a report says of a round, in pieces that Markdown and HTML each make safe in their own way."""

import time
from collections import Counter
from collections.abc import Iterable, Mapping
from typing import NamedTuple

from fable_runner.history.record import PROVED, Entry, FileList, Kind, Pass, Record, Remark
from fable_runner.history.showing import Shown
from fable_runner.proof.comparison import Finding
from fable_runner.proof.standing import Standing
from fable_runner.text import clip, count, harmless, plain


class Code(NamedTuple):
    text: str


Phrase = list[str | Code]  # joined with no space

NOTHING_TO_REMARK = (
    "Nothing was waived, doubted, flaky, deferred, blocked, paused or removed, and no acceptance changed."
)
_MOST_BYTES = 1000  # of one piece of a person's text
_WITHOUT_THE_WORK = {
    Finding.SHOWN: "fails, as it should",
    Finding.UNCHANGED: "the same, since no file changed",
    Finding.PASSES_WITHOUT: "passes too",
}


def heading(record: Record) -> str:
    return f"Round {record.number}: {tally(entry.standing for entry in record.entries)}"


def tally(standings: Iterable[Standing]) -> str:
    found = Counter(standings)
    return ", ".join(f"{found[each]} {each}" for each in Standing if found[each]) or "no cards"


def state(record: Record) -> str:
    standings = {entry.standing for entry in record.entries}
    if record.finished is not None:
        if Standing.DOUBTED in standings:
            return f"Ended with a doubt on {utc(record.finished)}"
        if standings.isdisjoint((Standing.VERIFIED, Standing.WAIVED)) and not record.suite_passed:
            return f"Ended on {utc(record.finished)}, with no check run"
        return f"Proved on {utc(record.finished)}"
    if record.is_replaced and not record.is_settled:
        return "Left unfinished"
    if Standing.BLOCKED in standings and Standing.OPEN not in standings:
        return "Waiting for an answer"
    return "No card is open" if record.is_settled else "Not finished"


def summary(shown: Shown) -> str:
    changed = " Files have changed since its checks passed." if shown.files_changed else ""
    return f"{state(shown.record)}.{changed}"


def utc(moment: float) -> str:
    return time.strftime("%Y-%m-%d %H:%M UTC", time.gmtime(moment))


def title(entry: Entry) -> str:
    return short(f"{entry.id}. {entry.key.title}")


def short(text: str) -> str:
    return clip(plain(text), _MOST_BYTES)


def _code(text: str) -> Code:
    """Spaces count in a command or a path, so they are kept."""
    return Code(harmless(clip(text, _MOST_BYTES)))


def facts(entry: Entry, most_files: int) -> list[tuple[str, Phrase]]:
    if not entry.command:
        said = (("Acceptance", entry.acceptance), ("Evidence", entry.evidence))
        return [(name, [short(text)]) for name, text in said if text]
    found: list[tuple[str, Phrase]] = [("Command", [_code(entry.command)])]
    if entry.passed:
        found.append(("With the work", [_result(entry.passed)]))
        found.append(_comparison(entry))
        found.append(("Files", _files(entry.files, most_files)))
    return found


def _result(passed: Pass) -> str:
    tests = "" if passed.tests is None else f", {count(passed.tests, 'test')}"
    where = ", in a copy of the same files" if passed.in_a_copy else ""
    return f"passed on {short(passed.time[:16].replace('T', ' '))} UTC{tests}{where}"


def _comparison(entry: Entry) -> tuple[str, Phrase]:
    conclusion = entry.conclusion
    if conclusion is None:
        return "Without it", ["not compared"]
    if conclusion.finding is Finding.BREAKS_EARLIER:
        return "With the earlier tests", ["fails: ", *_listed(conclusion.paths)]
    return "Without it", [_WITHOUT_THE_WORK.get(conclusion.finding) or short(str(conclusion))]


def _files(files: FileList | None, most: int) -> Phrase:
    if files is None:
        return ["not known"]
    names = files.names[:most]
    if not names:
        return [count(files.total, "file") if files.total else "none of its own"]
    left_out = files.total - len(names)
    return [*_listed(names), f" and {left_out:,} more"] if left_out else _listed(names)


def _listed(names: Iterable[str]) -> Phrase:
    phrase: Phrase = []
    for name in names:
        phrase += [", ", _code(name)]
    return phrase[1:]


def suite(record: Record) -> Phrase:
    if not record.suite:
        return []
    return [_code(record.suite), f" {_result(record.suite_passed)}" if record.suite_passed else " has not passed yet"]


def remarks(record: Record) -> list[tuple[Kind, Phrase]]:
    standings = {entry.key.title: entry.standing for entry in record.entries}
    return [(each.kind, _remark(each) + _since(each, standings)) for each in record.remarks]


def _since(each: Remark, standings: Mapping[str, Standing]) -> Phrase:
    """So that what is over does not read as if it still stood."""
    now = standings.get(each.card.title) if each.card else None
    is_over = each.kind in (Kind.DOUBTED, Kind.DEFERRED, Kind.BLOCKED) and now in PROVED
    return [f"; {now} since"] if is_over else []


def _remark(each: Remark) -> Phrase:
    subject = "the round" if each.kind is Kind.PAUSED else "SUITE"
    phrase: Phrase = [each.card.label if each.card else subject]
    if each.why:
        phrase.append(f" ({short(each.why)})")
    if each.old:
        phrase += [", was ", _code(each.old)]
    if each.kind is Kind.CHANGED:
        phrase += [", now ", _code(each.new) if each.new else "none"]
    return phrase


def list_lines(records: Iterable[Record]) -> list[str]:
    lines = []
    for record in records:
        first = record.entries[0].key.label if record.entries else ""
        lines += [f"{heading(record)}. {state(record)}", f"  {first}"]
    return lines or ["No round has been recorded."]
