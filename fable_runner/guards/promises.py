"""The cards that a turn has seen, so that none is dropped or weakened in silence."""

from __future__ import annotations

from fable_runner.core.card import DONE, Card
from fable_runner.core.ledger import Ledger, read_ledger
from fable_runner.errors import FableError

TYPE_CHECKING = False
if TYPE_CHECKING:
    from fable_runner.core.round import Round
    from fable_runner.guards.session import Turn


def note_cards(root: str, turn: Turn, ledger: Ledger | None = None) -> None:
    try:
        cards = (ledger or read_ledger(root)).cards
    except FableError:  # the Stop guard reports it
        return
    for card in cards:
        name = (card.own_id, card.title)
        if card.state == DONE and name not in turn.promises and (turn.was_sealed or not card.command):
            continue
        command, prose, _ = turn.promises.get(name, ("", "", False))
        turn.promises[name] = (command or card.command or "", prose or card.field("acceptance"), card.state == DONE)


def broken(now: Round, turn: Turn) -> tuple[list[str], list[str]]:
    """The unfinished cards that vanished, and the cards whose acceptance changed, each described."""
    from fable_runner.text import clip, plain

    ids_of: dict[str, set[str]] = {}
    for own_id, title in turn.promises:
        ids_of.setdefault(title, set()).add(own_id)
    exact = {(card.own_id, card.title): card for card in now.ledger.cards}
    by_title = {card.title: card for card in now.ledger.cards}
    by_command = {card.command: card for card in now.ledger.cards if card.command and not card.own_id}
    # A card that moved up into a deleted card's number does not stand in for it.
    by_id = {c.own_id: c for c in now.ledger.cards if c.own_id and ids_of.get(c.title, {c.own_id}) == {c.own_id}}
    vanished, changed = {}, {}
    for (own_id, title), (command, prose, ticked) in turn.promises.items():
        card: Card | None = exact.get((own_id, title)) or by_title.get(title) or by_id.get(own_id)
        card = card or (None if own_id else by_command.get(command))
        if card is None:
            if not ticked or (command and now.receipts.get(command, {}).get("exit_code") != 0):
                vanished[own_id or title] = clip(plain(f"{own_id}. {title}" if own_id else title), 70)
        elif command and card.command != command:
            changed[card.id] = f"{card.id} (was `{clip(plain(command), 90)}`)"
        elif prose and not command and not card.command and card.field("acceptance") != prose:
            changed[card.id] = f"{card.id} (was {clip(plain(prose), 90)})"
    return list(vanished.values()), list(changed.values())
