"""The cards that a turn has seen, so that none is dropped or weakened in silence."""

from __future__ import annotations

from fable_runner.errors import FableError
from fable_runner.ledger.box import DONE, OPEN
from fable_runner.ledger.model import Card
from fable_runner.ledger.parse import Ledger, read_ledger
from fable_runner.text import clip, plain

TYPE_CHECKING = False
if TYPE_CHECKING:
    from fable_runner.guards.session import Turn
    from fable_runner.proof.standing import Round


def note_cards(root: str, turn: Turn, ledger: Ledger | None = None) -> None:
    try:
        cards = (ledger or read_ledger(root)).cards
    except FableError:  # the Stop guard reports it
        return
    moment = len(turn.promises)
    for card in cards:
        name, ticked = (card.own_id, card.title), card.state == DONE
        turn.saw_open_card |= card.state == OPEN
        if ticked and name not in turn.promises and (turn.was_sealed or not card.command):
            continue
        command, written, _, first_seen = turn.promises.get(name, ("", "", False, moment))
        turn.promises[name] = (
            command or card.command or "",
            written or card.fields.get("acceptance"),
            ticked,
            first_seen,
        )


class _Successors:
    """Finds what became of a card that may have been renumbered or reworded."""

    def __init__(self, cards: list[Card], turn: Turn) -> None:
        self.first_seen = {name: promise[3] for name, promise in turn.promises.items()}
        ids_of: dict[str, set[str]] = {}
        for own_id, title in turn.promises:
            ids_of.setdefault(title, set()).add(own_id)
        self.exact = {(card.own_id, card.title): card for card in cards}
        self.by_title = sorted(cards, key=lambda card: card.title)
        self.by_command = {card.command: card for card in cards if not card.own_id}
        # A card that moved up into a deleted card's number does not stand in for it.
        self.by_id = {c.own_id: c for c in cards if c.own_id and ids_of.get(c.title, {c.own_id}) == {c.own_id}}

    def find(self, own_id: str, title: str, command: str) -> Card | None:
        if card := self.exact.get((own_id, title)):
            return card
        from bisect import bisect_left

        at = bisect_left(self.by_title, title, key=lambda card: card.title)
        titled = [
            c for c in self.by_title[at : at + 1] if c.title == title or (not own_id and c.title.startswith(title))
        ]
        for card in (*titled, self.by_id.get(own_id) if own_id else self.by_command.get(command)):
            # One that stood beside it is another card, however alike.
            if card and self.first_seen.get((card.own_id, card.title)) != self.first_seen[own_id, title]:
                return card
        return None


def _was_proved(now: Round, turn: Turn, command: str) -> bool:
    """Later work may have made the receipt stale, but not one that Stop has already found so."""
    receipt = now.receipts.get(command, {})
    files = receipt.get("fingerprint")
    return receipt.get("exit_code") == 0 and (files != turn.stale_receipts.get(command) or files == now.files)


def broken(now: Round, turn: Turn) -> tuple[list[str], list[str]]:
    """The unfinished cards that vanished, and the cards whose acceptance changed, each described."""
    successors = _Successors(now.ledger.cards, turn)
    vanished, changed = {}, {}
    for (own_id, title), (command, written, ticked, _) in turn.promises.items():
        card = successors.find(own_id, title, command)
        finished = ticked and (not command or _was_proved(now, turn, command))
        if finished and not (card and card.title == title):
            continue  # cleared away, perhaps for a new round with the same ids
        if card is None:
            vanished[own_id or title] = clip(plain(f"{own_id}. {title}" if own_id else title), 70)
        elif command and card.command != command:
            changed[card.id] = f"{card.id} (was `{clip(plain(command), 90)}`)"
        elif written and not command and not card.command and card.fields.get("acceptance") != written:
            changed[card.id] = f"{card.id} (was {clip(plain(written), 90)})"
    return list(vanished.values()), list(changed.values())
