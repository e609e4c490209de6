"""Takes a snapshot at each edge of a turn, and binds each card to the start of the turn in which it appeared."""

import os
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager

from fable_runner import places
from fable_runner.codex.session import denied_in, latest_turn
from fable_runner.errors import FableError
from fable_runner.guards.authorship import RECENT_SECONDS
from fable_runner.guards.event import Event
from fable_runner.guards.log import LOCK_SECONDS, Log
from fable_runner.guards.turn import Turn
from fable_runner.ledger.model import Card, Mark
from fable_runner.proof.bindings import (
    Binding,
    Bindings,
    Edit,
    OpenTurn,
    RunPlans,
    bind,
    edits_before,
    follow,
    forget_bindings,
    read_bindings,
    snapshots_in,
    write_bindings,
)
from fable_runner.proof.current import HOOK_SECONDS, ProjectFiles
from fable_runner.proof.listing import Listing, content_at
from fable_runner.proof.scope import holds_home
from fable_runner.proof.snapshots import Shelf, Snapshot, changes, hash_in, top_of, written_at
from fable_runner.proof.standing import Round, Standing
from fable_runner.system.lock import Lock
from fable_runner.system.memory import SESSION_DAYS, Memory, expire
lazy from fable_runner.proof.guarded import lift


def at_prompt(event: Event, log: Log, previous: Turn, files: ProjectFiles, current: Round | None) -> None:
    """`previous` is the session's turn before this one. `current` is None if the round could not be read."""
    root = log.root
    with _forgetting_on_failure(root), _locked(root):
        stored = read_bindings(root)
        cards: Sequence[Card] = current.ledger.cards if current else ()
        start = _start(event, files, cards)
        earlier = [previous, *log.others_since(stored.noted_at - RECENT_SECONDS)]
        unended = _unended(earlier, stored, previous)
        if unended:
            origin = _earliest_start(stored, [turn.began.turn_id for turn in unended])
        elif not stored.noted_at and any(turn.saw_open_card for turn in earlier):
            origin = None  # the cards are older than anything that is remembered
        else:
            origin = start

        bound, away = _apart(stored.cards, current)
        if current:
            away += _left_unbound(root, current, away, None if origin is start else origin)
            cards = _here(current)
            followed = follow(bound, cards)
            if not _may_be_the_models(os.path.join(root, places.LEDGER), unended):
                followed = _with_protect_as_written(root, current, followed)
            bound = _bound(root, cards, followed, origin)
            bound = _with_finished(bound, cards, current)
        bound = _with_edits(root, bound, stored.latest, start, files, unended)
        _keep(root, Bindings(_together(bound, away), _turns(stored, event, start), start, time.time()))


def at_unarmed_prompt(event: Event, folder: str) -> None:
    """The turn may arm its own folder or the Git root, and by then its start would be gone."""
    top = places.find_git_root(folder)
    if not top or holds_home(top):
        return
    expire()
    for root in {folder, top}:
        _keep_unarmed_start(event, root)


def _keep_unarmed_start(event: Event, root: str) -> None:
    with _forgetting_on_failure(root), _locked(root):
        stored = read_bindings(root)
        turn = stored.turns.get(event.session_id)
        if turn and event.turn_id and turn.turn_id == event.turn_id:  # typed while the model works
            return
        start = _start(event, ProjectFiles(root, seconds=HOOK_SECONDS), ())
        # If a ledger comes back, nobody knows who has changed what meanwhile.
        bound = [binding._replace(start=None) for binding in stored.cards if not binding.ticked]
        _keep(root, Bindings(bound, _turns(stored, event, start), start, time.time()))


def at_twins(root: str, turn_id: str, twins: Sequence[Card]) -> None:
    """Binds open cards that have a finished card's title. Once they are ticked, they could not be told from it."""
    with _forgetting_on_failure(root), _locked(root):
        stored = read_bindings(root)
        followed = follow(stored.cards, twins)
        new = [card for card in twins if card not in followed]
        origin = _earliest_start(stored, [turn_id])
        if new and origin:
            taken = {card.key for card in new}
            kept = [binding for binding in stored.cards if binding.is_away or binding.key not in taken]
            write_bindings(root, stored._replace(cards=[*kept, *_bound(root, new, {}, origin)]))


def at_end(event: Event, log: Log, files: ProjectFiles, current: Round | None) -> None:
    """`current` is None if the round could not be read."""
    root = log.root
    with _forgetting_on_failure(root), _locked(root):
        stored = read_bindings(root)
        others = _unended(log.others_since(stored.noted_at - RECENT_SECONDS), stored)
        origin = _earliest_start(stored, [event.turn_id, *(turn.began.turn_id for turn in others if turn.wrote_at)])
        bound, away = _apart(stored.cards, current)
        if current:
            away += _left_unbound(root, current, away, origin)
            cards = _here(current)
            bound = _with_finished(_bound(root, cards, follow(bound, cards), origin), cards, current)
        is_needed = any(binding.start for binding in bound) or bool(others)
        latest = _snapshot(files) if is_needed else None
        had_no_prompt = not (log.turn.began.prompted or origin)
        seen = Shelf(root).listing(stored.latest) if stored.latest and had_no_prompt else None
        if latest and seen is not None:
            _, began = latest_turn(event.get("transcript_path"))
            edits = edits_before(began, places.find_git_root(root) or root, seen, files.look.listing)
            bound = [each if each.is_away else each._replace(edits={**each.edits, **edits}) for each in bound]
        _keep(root, Bindings(_together(bound, away), _turns(stored, event, None), latest, time.time()))


def _apart(bindings: Sequence[Binding], current: Round | None) -> tuple[list[Binding], list[Binding]]:
    """Those of this branch, and those whose work it lacks. These stay as they are, since a switch is nobody's edit."""
    here: list[Binding] = []
    away: list[Binding] = []
    for binding in bindings:
        is_away = current.waits_on(binding.key, binding.command) if current else binding.is_away
        (away if is_away else here).append(binding)
    return here, away


def _left_unbound(root: str, current: Round, away: Sequence[Binding], origin: Snapshot | None) -> list[Binding]:
    """For the cards whose branch was left before the turn that wrote them had ended."""
    known = {(binding.key.title, binding.command) for binding in away}
    return _bound(root, [card for card in current.elsewhere if (card.title, card.command) not in known], {}, origin)


def _together(here: Sequence[Binding], away: Sequence[Binding]) -> list[Binding]:
    return [*(each._replace(is_away=False) for each in here), *(each._replace(is_away=True) for each in away)]


def _here(current: Round) -> list[Card]:
    return [card for card in current.ledger.cards if card not in current.elsewhere]


@contextmanager
def _forgetting_on_failure(root: str) -> Iterator[None]:
    """Then no card has a start, since one that missed a turn's edge could bring a false doubt."""
    try:
        yield
    except FableError, OSError:
        forget_bindings(root)


def _locked(root: str) -> Lock:
    memory = Memory(root)
    os.makedirs(memory.folder, 0o700, exist_ok=True)
    return Lock(memory.path("starts.lock"), LOCK_SECONDS)


def _keep(root: str, bindings: Bindings) -> None:
    write_bindings(root, bindings)
    edited = [edit.content for binding in bindings.cards for edit in binding.edits.values()]
    adopted = [content for binding in bindings.cards for content in binding.adopted.values()]
    Shelf(root).keep_only(snapshots_in(bindings), map(hash_in, {*edited, *adopted}))


def _snapshot(files: ProjectFiles) -> Snapshot | None:
    at = time.time()
    try:
        if not places.find_git_root(files.root) or not top_of(files.root, files.look):
            return None
        Shelf(files.root).put(files.look, files.fingerprint)
    except FableError, OSError:
        return None
    return Snapshot(files.fingerprint, at)


def _start(event: Event, files: ProjectFiles, cards: Sequence[Card]) -> Snapshot | None:
    snapshot = _snapshot(files)
    top = places.find_git_root(files.root)
    if not (snapshot and top):
        return None
    denied = denied_in(event.get("transcript_path"), event.turn_id)
    try:
        head, saved = Shelf(files.root).save_contents(top, files.look, denied)
    except FableError, OSError:
        return None
    done = [card.title for card in cards if card.mark is Mark.DONE]
    return snapshot._replace(head=head, saved=saved, denied=denied or (), done=done)


def _turns(stored: Bindings, event: Event, start: Snapshot | None) -> dict[str, OpenTurn]:
    oldest = time.time() - SESSION_DAYS * 86400
    turns = {session: turn for session, turn in stored.turns.items() if turn.start.at > oldest}
    turns.pop(event.session_id, None)
    return turns | {event.session_id: OpenTurn(event.turn_id, start)} if start else turns


def _unended(turns: Sequence[Turn], stored: Bindings, own: Turn | None = None) -> list[Turn]:
    """The turns that were interrupted, or are still under way. One of another session counts only for a while."""
    recent = stored.noted_at - RECENT_SECONDS
    begun = [turn for turn in turns if turn.began.at and not turn.has_ended]
    return [turn for turn in begun if turn is own or max(turn.began.at, turn.wrote_at) > recent]


def _earliest_start(stored: Bindings, turn_ids: Sequence[str]) -> Snapshot | None:
    """A new card may come from any of these turns."""
    starts = {turn.turn_id: turn.start for turn in stored.turns.values()}
    if not starts.keys() >= set(turn_ids):
        return None
    return min((starts[turn_id] for turn_id in turn_ids), key=lambda start: start.at)


def _bound(
    root: str, cards: Sequence[Card], followed: Mapping[Card, Binding], origin: Snapshot | None
) -> list[Binding]:
    runs = RunPlans(root)
    bound = []
    for card in cards:
        binding = followed.get(card) or bind(card, origin)
        if binding.start and (runs.mention(binding.key) or runs.mention(card.key)):
            binding = binding._replace(start=None)
        bound.append(binding.seen_as(card))
    return bound


def _with_finished(bound: Sequence[Binding], cards: Sequence[Card], current: Round) -> list[Binding]:
    return [_finished(binding, card, current) for binding, card in zip(bound, cards, strict=True)]


def _finished(binding: Binding, card: Card, current: Round) -> Binding:
    """A card that was set aside may be taken up again, and a doubt may yet be answered. Those keep their starts."""
    if not (binding.ticked and current.is_sealed(card)):
        return binding
    if current.lasting_standing(card) is Standing.DOUBTED:
        return binding._replace(is_finished=True)
    return binding._replace(start=None, edits={}, adopted={}, is_finished=True)


def _with_protect_as_written(root: str, current: Round, followed: dict[Card, Binding]) -> dict[Card, Binding]:
    """Only the person can take a pattern off."""
    eased = [card for card, binding in followed.items() if not set(binding.written_protect) <= set(card.protect)]
    # After an interrupted turn, `verify` may have refused a card that no hook has seen yet.
    unseen = [card for card in current.refused if card not in followed and not card.protect]
    for card in [*eased, *unseen]:
        lift(root, card)
    return followed | {card: followed[card]._replace(protect=card.protect) for card in eased}


def _may_be_the_models(file: str, unended: Sequence[Turn]) -> bool:
    """Whether it was last written while a model was known to be at work."""
    return bool(unended) and written_at(file) <= max(turn.wrote_at for turn in unended)


def _with_edits(
    root: str,
    bound: list[Binding],
    latest: Snapshot | None,
    now: Snapshot | None,
    files: ProjectFiles,
    unended: Sequence[Turn],
) -> list[Binding]:
    """Notes what the person has changed since the `latest` snapshot."""
    older = [binding.start for binding in bound if binding.start and _has_stayed(binding, now)]
    if not older or (now and latest and now.fingerprint == latest.fingerprint):
        return bound
    shelf = Shelf(root)
    seen = shelf.listing(latest) if latest else None
    if now is None or seen is None:  # so the person's edits cannot be told from the cards'
        return [binding._replace(start=None) if _has_stayed(binding, now) else binding for binding in bound]

    top = places.find_git_root(root) or root
    edited = changes(seen, files.look.listing)
    edited = {path: both for path, both in edited.items() if not _may_be_the_models(os.path.join(top, path), unended)}
    edits = {path: Edit(new, now.at) for path, (_, new) in edited.items()}
    listings = {start.at: shelf.listing(start) or [] for start in {start.at: start for start in older}.values()}
    noted = []
    for binding in bound:
        if binding.start and _has_stayed(binding, now):
            # An interrupted command may have gone on writing, so then the start stays as it is.
            adopted = {} if unended else _untouched(binding, listings[binding.start.at], edited)
            binding = binding._replace(edits={**binding.edits, **edits}, adopted={**binding.adopted, **adopted})
        noted.append(binding)
    return noted


def _has_stayed(binding: Binding, now: Snapshot | None) -> bool:
    """Whether it was on this branch at the latest snapshot, so that what has changed since is the person's."""
    return binding.start is not now and not binding.is_away


def _untouched(binding: Binding, start: Listing, edited: Mapping[str, tuple[str, str]]) -> dict[str, str]:
    """The person's version of each path that the card had not changed."""
    untouched = {}
    for path, (old, new) in edited.items():
        if old == binding.adopted.get(path, content_at(start, os.fsencode(path)).decode()):
            untouched[path] = new
    return untouched
