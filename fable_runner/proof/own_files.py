"""Which files each card changed. Cards of one turn share a start, so each gets what the cards before it left over."""

import os
import time
import zlib
from collections.abc import Callable, Collection, Mapping

from fable_runner.ledger.model import Card, Mark
from fable_runner.proof.comparison import Contents, Work
from fable_runner.proof.snapshots import written_at
from fable_runner.proof.standing import Round
from fable_runner.proof.starts import Starts
from fable_runner.proof.store import Changed

MOST_NAMES = 100
_MOST_NAMES_AT_ONCE = 5000  # cards that pass together each get the same list


def in_a_run(work: Work, files: Contents) -> Changed:
    def content(path: str) -> str:
        return files.get(path, "")

    return _listed(_not_theirs(work, content), content, MOST_NAMES)


def in_a_session(
    current: Round, works: Mapping[Card, Work | None], answered: Collection[Card], starts: Starts
) -> dict[Card, Changed]:
    """For the cards that have just passed. One that is only checked again is left out, so its list stays."""
    started = {card: work for card, work in works.items() if work}
    due = [card for card, work in started.items() if _is_first_pass(card, work, current)]
    earlier: dict[Card, Changed | None] = dict.fromkeys(due)
    if not due:  # then what has changed can only be more work on a card that had passed
        redone = [card for card in started if card in answered or current.open_cards == [card]]
        earlier = {card: changed for card in redone if (changed := _changed_by(card, current))}
    passes = [each.changed for each in current.proofs.comparisons if each.changed]
    room = min(MOST_NAMES, max(_MOST_NAMES_AT_ONCE // max(len(earlier), 1), 1))
    by_start: dict[float, set[str]] = {}
    found = {}
    for card, before in earlier.items():
        work = started[card]
        if work.began not in by_start:
            by_start[work.began] = _since_the_last_pass(work, passes, starts)
        paths = by_start[work.began]
        changed = _listed(paths.union(before.files) if before else paths, starts.content_now, room)
        found[card] = changed._replace(total=max(changed.total, before.total)) if before else changed
    return found


def _is_first_pass(card: Card, work: Work, current: Round) -> bool:
    if card.mark is Mark.DONE:
        return current.comparison(card) is None
    changed = _changed_by(card, current)
    return changed is None or changed.at < work.began


def _changed_by(card: Card, current: Round) -> Changed | None:
    comparison = current.comparison(card)
    return comparison.changed if comparison else None


def _since_the_last_pass(work: Work, passes: list[Changed], starts: Starts) -> set[str]:
    since_its_start = sorted((each for each in passes if each.at >= work.began), key=lambda each: each.at)
    as_left = {path: digest for each in since_its_start for path, digest in each.files.items()}
    # Of the files that a list had no room for, only their times can tell.
    cut_at = max((each.at for each in since_its_start if each.is_cut), default=None)

    def is_new(path: str) -> bool:
        if as_left.get(path) == _digest(starts.content_now(path)):
            return False
        return cut_at is None or written_at(os.path.join(starts.top, path)) > cut_at

    return set(filter(is_new, _not_theirs(work, starts.content_now)))


def _not_theirs(work: Work, content: Callable[[str], str]) -> list[str]:
    return [path for path in work.before if path not in work.theirs or work.theirs[path] != content(path)]


def _listed(paths: Collection[str], content: Callable[[str], str], room: int) -> Changed:
    return Changed({path: _digest(content(path)) for path in sorted(paths)[:room]}, len(paths), time.time())


def _digest(content: str) -> str:
    return f"{zlib.crc32(content.encode()):08x}"
