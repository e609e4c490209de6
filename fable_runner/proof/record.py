"""Writes down what checks found: receipts, and the marks in the ledger. `verify` and the runner both end here."""

import time
from collections.abc import Callable, Hashable, Iterable, Mapping
from enum import Enum, auto

from fable_runner.ledger.compare import Promise, Successors, note, promise_of
from fable_runner.ledger.edit import with_marks, with_question, with_waiver
from fable_runner.ledger.model import Card, Ledger, Mark
from fable_runner.ledger.parse import parse
from fable_runner.places import LEDGER
from fable_runner.project import hide_from_git, live_run
from fable_runner.proof.comparisons import with_ticks, without_the_gone
from fable_runner.proof.current import ProjectFiles
from fable_runner.proof.keeper import Keeper
from fable_runner.proof.seal import Seal
from fable_runner.proof.standing import Round, assess, is_about
from fable_runner.proof.store import Proofs, Receipt, locked, read_proofs, write_proofs
from fable_runner.proof.sweep import Swept, Trial
from fable_runner.system.files import decode, rewrite


class Ending(Enum):
    """What became of a card whose check was run."""

    TICKED = auto()
    FAILED = auto()
    REFUSED = auto()  # an objection stands
    OVERTAKEN = auto()  # a run of its command that started later has failed
    FILES_MOVED = auto()  # files were still being edited during the last sweep
    CARD_CHANGED = auto()  # it was removed meanwhile, or its command was changed
    SET_ASIDE = auto()  # it was deferred or blocked meanwhile


def ensure_writable(root: str) -> None:
    """Fails before any check has run if nothing could be recorded."""
    with locked(root):
        hide_from_git(root)


def record[Name: Hashable](
    keeper: Keeper, ledger: Ledger, checks: Mapping[Card, Name], swept: Swept[Name]
) -> dict[Card, Ending]:
    """`ledger` is as it was before the checks. A check named by a string is that command, and gets a receipt."""
    root = keeper.root
    trials = {card: swept.trials[name] for card, name in checks.items() if name in swept.trials}
    files = ProjectFiles(root, swept.fingerprint)
    endings: dict[Card, Ending] = {}

    def mark(data: bytes) -> bytes:
        text = decode(data, LEDGER)
        current = assess(ledger if text == ledger.text else parse(text), proofs, files)
        now = _follow(ledger, trials, current.ledger)
        for card, trial in trials.items():
            endings[card] = ending(card, now[card], trial, bool(swept.unseen), current)
        # A finished round keeps its ticks and their evidence, whatever its checks say now.
        cards = {card: found for card, found in now.items() if found and _may_be_marked(found, endings[card], current)}
        tick = [cards[card] for card in cards if endings[card] is Ending.TICKED]
        reopen = [cards[card] for card in cards if endings[card] in (Ending.FAILED, Ending.OVERTAKEN)]
        marked = with_marks(current.ledger, tick, reopen, _new_stamp(proofs.seal))
        # At its end, a run asks whether the cards that were deleted during it were free to go.
        kept = earlier if live_run(root) else _without_the_deleted(earlier, current.ledger, files)
        compared = with_ticks(kept, current.ledger, tick)
        if compared.comparisons != proofs.comparisons:
            write_proofs(root, proofs._replace(comparisons=compared.comparisons))
        return marked.encode()

    with locked(root):
        earlier = read_proofs(root)
        proofs = with_receipts(earlier, swept, time.time())
        write_proofs(root, proofs)
        rewrite(keeper.ledger_path, mark)
        _drop_answered(root, proofs, [card for card in endings if endings[card] is Ending.TICKED])
    return endings


def _may_be_marked(card: Card, ending: Ending, current: Round) -> bool:
    if current.is_sealed(card):
        return card.mark is Mark.DEFERRED and ending is Ending.TICKED
    return card not in current.elsewhere


def _without_the_deleted(proofs: Proofs, ledger: Ledger, files: ProjectFiles) -> Proofs:
    """A card that is missing from a tracked ledger may be in that of its own branch."""
    kept = without_the_gone(proofs, ledger, files.fingerprint).comparisons
    if len(kept) == len(proofs.comparisons):
        return proofs
    branches = {(each.key.title, each.command): each.branch for each in proofs.seal.cards}
    branches |= {name: home.branch for name, home in proofs.seal.homes.items()}
    others = set(branches.values()) - {files.branches.current, ""}
    gone = [each for each in proofs.comparisons if each not in kept]
    away = {each: branch for each in gone if (branch := branches.get((each.card.title, each.command), "")) in others}
    tracking = set(filter(files.branches.tracks_the_ledger, set(away.values())))
    return proofs._replace(comparisons=(*(each for each in away if away[each] in tracking), *kept))


def with_receipts[Name: Hashable](proofs: Proofs, swept: Swept[Name], now: float) -> Proofs:
    receipts = dict(proofs.receipts)
    for command, trial in swept.trials.items():
        if not isinstance(command, str) or (trial.result.passed and swept.unseen):
            continue
        stored = receipts.get(command)
        # One from the future was written before the clock was put back.
        if stored and trial.started < stored.started <= now:
            continue
        receipts[command] = Receipt(
            command,
            trial.result.exit_code,
            _now(),
            trial.started,
            swept.fingerprint,
            needs_comparison=True,
            tests=trial.result.tests,
            in_a_copy=trial.in_a_copy,
            is_flaky=trial.is_flaky,
        )
    return proofs._replace(receipts=receipts)


def ending(before: Card, now: Card | None, trial: Trial, files_moved: bool, current: Round) -> Ending:
    """`current` has the trial's receipt, unless a later one took its place."""
    if now is None:
        return Ending.CARD_CHANGED
    if now.mark.is_set_aside and now.mark is not before.mark:
        return Ending.SET_ASIDE
    if not trial.result.passed:
        return Ending.FAILED
    if current.refusal(now):
        return Ending.REFUSED
    if files_moved:
        return Ending.FILES_MOVED
    if now.command and not current.has_passed(now.command):
        return Ending.OVERTAKEN
    return Ending.TICKED


def _follow(before: Ledger, cards: Iterable[Card], now: Ledger) -> dict[Card, Card | None]:
    if now is before:
        return {card: card for card in cards}
    successors = Successors(note([], before.cards), now.cards)
    found = {card: successors.find_intact(promise_of(card)) for card in cards}
    return {card: None if successor and successor.faults else successor for card, successor in found.items()}


def _drop_answered(root: str, proofs: Proofs, ticked: list[Card]) -> None:
    """Once the files are back and the card has passed, later edits to them are not its doing."""
    answered = [each for each in proofs.objections if any(is_about(each, card) for card in ticked)]
    if answered and live_run(root):  # a worker may verify its own card, and then go on
        answered = [each for each in answered if not each.patterns]
    if answered:
        left = tuple(each for each in proofs.objections if each not in answered)
        write_proofs(root, read_proofs(root)._replace(objections=left))


def reopen(keeper: Keeper, promises: list[Promise], promise: Promise) -> None:
    """Takes the tick off one of the promised cards."""
    _edit(keeper, promises, promise, lambda ledger, card: with_marks(ledger, [], [card], _now()))


def waive(keeper: Keeper, promises: list[Promise], promise: Promise, why: str) -> None:
    _edit(keeper, promises, promise, lambda ledger, card: with_waiver(ledger, card, why))


def block(keeper: Keeper, promises: list[Promise], promise: Promise, question: str) -> None:
    """A card that was deferred meanwhile keeps that mark."""

    def ask(ledger: Ledger, card: Card) -> str:
        return ledger.text if card.mark is Mark.DEFERRED else with_question(ledger, card, question)

    _edit(keeper, promises, promise, ask)


def _edit(keeper: Keeper, promises: list[Promise], promise: Promise, change: Callable[[Ledger, Card], str]) -> None:
    def edited(data: bytes) -> bytes:
        ledger = parse(decode(data, LEDGER))
        card = Successors(promises, ledger.cards).find(promise)
        return (change(ledger, card) if card else ledger.text).encode()

    with locked(keeper.root):
        rewrite(keeper.ledger_path, edited)


def _new_stamp(seal: Seal) -> str:
    """Never that of a sealed card, which a new card with the same words would be taken for."""
    taken = {each.stamp for each in seal.cards}
    seconds = 0
    while (stamp := _now(seconds)) in taken:
        seconds += 1
    return stamp


def _now(plus_seconds: int = 0) -> str:
    return time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(time.time() + plus_seconds))
