"""`protect` in a session: the files must be as they were when the cards that a card comes after were done."""

import json
import os
import time
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from typing import NamedTuple

from fable_runner.ledger.compare import promise_of
from fable_runner.ledger.model import Card, Mark
from fable_runner.proof import objections
from fable_runner.proof.bindings import Binding
from fable_runner.proof.comparison import Contents, Work
from fable_runner.proof.fingerprint import contents
from fable_runner.proof.globs import protected_by
from fable_runner.proof.snapshots import Snapshot, hash_in, keep_only, save_files
from fable_runner.proof.standing import Round
from fable_runner.proof.starts import Starts
from fable_runner.proof.store import Ground, Objection, locked
from fable_runner.spare import read_file
from fable_runner.system.files import write_atomic

# These are in the project, because `verify` writes them from inside the sandbox.
_NOTES = ".fable/protected.json"
_CONTENTS = ".fable/protected"


class _Freed(NamedTuple):
    """The moment at which the cards that a card comes after were all done."""

    at: float  # 0 while it waits for them
    changed: Contents  # the protected files that differed from the card's start, as they were then


class _Guarded(NamedTuple):
    card: Card
    binding: Binding
    start: Snapshot
    work: Work  # only the protected paths, with what pulls brought in
    is_protected: Callable[[str], object]
    earlier: list[Card]  # those that it comes after

    @property
    def name(self) -> str:
        """Of its note, which outlasts the cards that it came after, since they may be cleared away."""
        return json.dumps([self.work.began, self.card.title, self.binding.protect])

    @property
    def is_waiting(self) -> bool:
        return any(card.mark is not Mark.DONE for card in self.earlier)

    @property
    def was_free_at_its_start(self) -> bool:
        return sum(card.title in self.start.done for card in self.earlier) == len(self.card.after)


def object_to_changes(root: str, current: Round, starts: Starts, cards: Iterable[Card]) -> bool:
    """Says whether it raised, changed or lifted an objection."""
    guarded = _guarded(root, current, starts, cards)
    notes = _read_notes(root) if guarded else {}
    has_changed = False
    for each in guarded:
        promise = promise_of(each.card)
        standing = objections.find(root, Ground.PROTECT, promise)
        if standing and not standing.saved:  # a run raised it
            continue
        note = notes.get(each.name)
        if each.is_waiting or not (note.at if note else each.was_free_at_its_start):
            continue
        objection = None
        if expected := _expected(each, note, starts):
            saved = (*each.work.saved, os.path.join(root, _CONTENTS))
            objection = Objection(Ground.PROTECT, each.card.key, each.card.command, expected, saved=saved)
        if objection != standing:
            objections.replace(root, Ground.PROTECT, promise, objection)
            has_changed = True
    return has_changed


def note_freed(root: str, current: Round, starts: Starts) -> None:
    """Call it after the ticks. It keeps the protected files of each card that no longer waits for another."""
    guarded = _guarded(root, current, starts, current.ledger.cards)
    if not guarded and not os.path.exists(os.path.join(root, _NOTES)):
        return
    folder = os.path.join(root, _CONTENTS)
    with suppress(OSError), locked(root):  # with no note, nothing is objected to
        earlier = _read_notes(root)
        notes = {}
        for each in guarded:
            note = earlier.get(each.name)
            if each.is_waiting:
                notes[each.name] = _Freed(0, {})
            elif note and note.at:
                notes[each.name] = note
            elif note or not each.was_free_at_its_start:
                notes[each.name] = _Freed(time.time(), {path: starts.content_now(path) for path in each.work.before})
        if notes == earlier or os.path.islink(folder):
            return
        kept = [(path, hash_in(content)) for note in notes.values() for path, content in note.changed.items()]
        keep_only(folder, {name for _, name in kept})
        save_files(
            starts.top,
            {path: name for path, name in kept if name and name == hash_in(starts.content_now(path))},
            folder,
        )
        write_atomic(os.path.join(root, _NOTES), json.dumps(notes).encode(), 0o644)


def lift(root: str, card: Card) -> None:
    """The person has taken `protect` off. An objection that a run raised stands until the next run."""
    standing = objections.find(root, Ground.PROTECT, promise_of(card))
    if standing and standing.saved:
        objections.replace(root, Ground.PROTECT, promise_of(card), None)


def _guarded(root: str, current: Round, starts: Starts, cards: Iterable[Card]) -> list[_Guarded]:
    """Once a card has passed with no doubt, later edits are not its doing. A run's card has no start."""
    by_id = {card.id: card for card in current.ledger.cards}
    guarded = []
    for card in cards:
        binding = None if current.comparison(card) and not current.doubt(card) else starts.binding_of(card)
        work = starts.work_with_pulls(binding) if binding and binding.protect else None
        if binding and binding.start and work:
            folder = os.path.relpath(root, starts.top).replace(os.sep, "/")
            is_protected = protected_by(binding.protect, folder).fullmatch
            work = work._replace(before={path: was for path, was in work.before.items() if is_protected(path)})
            earlier = [by_id[name] for name in card.after if name in by_id]
            guarded.append(_Guarded(card, binding, binding.start, work, is_protected, earlier))
    return guarded


def _expected(guarded: _Guarded, note: _Freed | None, starts: Starts) -> dict[str, str]:
    """The protected files that differ, as they should be."""
    since, changed = note or _Freed(guarded.work.began, {})
    edits = {path: edit.content for path, edit in guarded.binding.edits.items() if edit.seen_at > since}
    work = starts.without_pulls(Work({**guarded.work.before, **changed, **edits}, began=since), guarded.binding)
    wanted = {path: work.theirs.get(path, was) for path, was in work.before.items() if guarded.is_protected(path)}
    # A large file's stamp could never be put back, and a file that is ignored now is listed no more.
    plain = {path: content for path, content in wanted.items() if not content or hash_in(content)}
    differing = starts.differing(plain, guarded.start)
    on_disk = contents(starts.top, differing) if differing else {}
    return {path: plain[path] for path in differing if plain[path] != on_disk[path]}


def _read_notes(root: str) -> Mapping[str, _Freed]:
    try:
        stored = json.loads(read_file(os.path.join(root, _NOTES)) or b"{}")
        return {
            name: _Freed(float(at), {path: str(content) for path, content in changed.items()})
            for name, (at, changed) in stored.items()
        }
    except OSError, ValueError, TypeError, AttributeError:
        return {}
