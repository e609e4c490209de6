"""A round as Markdown for a pull request.

GitHub finds mentions, issues and links after it has read the backslashes, and spares only code. So each word that
could mean anything to it goes into a code span. Lists are used, since in a table a pipe ends even a code span.
"""

import re
from collections.abc import Iterable
from itertools import groupby

from fable_runner.history.record import Entry
from fable_runner.history.showing import Shown
from fable_runner.run.state import Run
from fable_runner.text import size
from fable_runner.views import account
from fable_runner.views.account import Code, Phrase
from fable_runner.views.run import tally

MOST_BYTES = 60_000  # GitHub takes 65,536 characters, and the person may add some
_FILES_PER_CARD = (30, 5, 0)  # the first that fits is used
_MEANINGFUL = re.compile(r"[\\`*_~\[\]<>&|#@$^{}]|://|:.*:|www\.|gh-\d|[0-9a-f]{7}", re.IGNORECASE)


def render(shown: Shown | None, run: Run | None) -> str:
    if shown:
        return _round(shown, f"{_about(run)}." if run else "")
    assert run, "there is nothing to report"
    tasks = (_item(task.status, [account.short(f"{name}. {task.title}")]) for name, task in run.tasks.items())
    return f"## {_about(run)}\n\n{_cut(tasks, MOST_BYTES)}"


def _about(run: Run) -> str:
    return _phrase(["Run ", Code(account.short(run.run_id)), f": {tally(run)}"])


def _round(shown: Shown, about_the_run: str) -> str:
    record = shown.record
    head = f"## {account.heading(record)}\n\n{_text(account.summary(shown))} {about_the_run}".rstrip()
    suite = f"**SUITE** {_phrase(account.suite(record))}" if record.suite else ""
    remarks = _cut((_item(kind, phrase) for kind, phrase in account.remarks(record)), MOST_BYTES // 2)
    tail = ["### For the reviewer", remarks or account.NOTHING_TO_REMARK]
    room = MOST_BYTES - size("".join([head, suite, *tail]))
    return "\n\n".join(filter(None, [head, _cards(record.entries, room), suite, *tail]))


def _cards(entries: Iterable[Entry], room: int) -> str:
    for most_files in _FILES_PER_CARD:
        cards = [_card(entry, most_files) for entry in entries]
        if size("\n".join(cards)) <= room:
            break
    return _cut(cards, room)


def _card(entry: Entry, most_files: int) -> str:
    facts = (f"  - {name}: {_phrase(phrase)}" for name, phrase in account.facts(entry, most_files))
    return "\n".join([_item(entry.standing, [account.title(entry)]), *facts])


def _item(name: str, phrase: Phrase) -> str:
    return f"- **{name.capitalize()}** {_phrase(phrase)}"


def _cut(items: Iterable[str], room: int) -> str:
    every = list(items)
    for index, item in enumerate(every):
        room -= size(item) + 1
        if room < -1:
            return "\n".join([*every[:index], f"- And {len(every) - index:,} more, which the HTML report has."])
    return "\n".join(every)


def _phrase(phrase: Phrase) -> str:
    return "".join(_span(piece.text) if isinstance(piece, Code) else _text(piece) for piece in phrase)


def _text(text: str) -> str:
    runs = groupby(text.split(" "), lambda word: bool(_MEANINGFUL.search(word)))
    return " ".join(_span(" ".join(words)) if is_meaningful else " ".join(words) for is_meaningful, words in runs)


def _span(text: str) -> str:
    fence = "`" * (max(map(len, re.findall("`+", text)), default=0) + 1)
    padding = " " if "`" in text or text != text.strip() else ""
    return f"{fence}{padding}{text}{padding}{fence}"
