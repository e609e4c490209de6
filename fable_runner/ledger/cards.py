"""Makes cards from their lines, gives each an id, and says what is wrong with them."""

from fable_runner.ledger.acceptance import read_acceptance
from fable_runner.ledger.box import MARKS, split_id
from fable_runner.ledger.fields import Fields
from fable_runner.ledger.markdown import SPACES, code_in, mask_code
from fable_runner.ledger.model import ROLES, Card, CardKey, Columns, Mark, Problem
from fable_runner.ledger.outline import Item
from fable_runner.ledger.wording import bare, is_evidence, says_something
from fable_runner.text import clip, plain

_DEFAULT_ROLE = "worker"
_BETWEEN_IDS = str.maketrans(dict.fromkeys(",，、;`#&", " "))
_NOT_IDS = ("and", "none", "-", "card", "cards")
_BETWEEN_PATTERNS = str.maketrans(dict.fromkeys("`,，、;", " "))


def read_cards(items: list[Item]) -> tuple[list[Card], list[Problem]]:
    headings = [_split_heading(item) for item in items]
    # Typed ids are claimed first, so that a card with none cannot take the id of one further down.
    line_of: dict[str, int] = {}
    for item, (own_id, _) in zip(items, headings, strict=True):
        line_of.setdefault(own_id, item.first.number)

    cards = []
    problems = []
    for index, item in enumerate(items):
        own_id, text = headings[index]
        card_id = own_id
        if not own_id:
            card_id = _free_id(item, index + 1, line_of)
            line_of[card_id] = item.first.number
        card = _make_card(item, card_id, own_id, Fields(text, item.later))
        cards.append(card)
        problems += _problems(card, item.box.written, line_of[card_id])
    return cards, problems


def _split_heading(item: Item) -> tuple[str, str]:
    """The id that was typed after the box, and the rest of that line."""
    after_box = item.first.visible[item.box.end + 1 :]
    without_comments = after_box.replace("\ufeff", "")
    return split_id(without_comments.lstrip(SPACES + "*_|"))


def _free_id(item: Item, position: int, taken: dict[str, int]) -> str:
    for candidate in (item.box.list_number, str(position)):
        if candidate and candidate not in taken:
            return candidate
    return f"line-{item.first.number}"


def _make_card(item: Item, card_id: str, own_id: str, fields: Fields) -> Card:
    mark = MARKS.get(item.box.written, Mark.OPEN)
    text_end = len(item.first.visible.rstrip(SPACES))
    reason = fields.text("reason")
    acceptance = fields.values.get("acceptance", [])
    command, acceptance_faults = read_acceptance(acceptance, fields.names_a_check, fields.stray_commands)
    return Card(
        id=card_id,
        key=CardKey(own_id, fields.title),
        mark=mark,
        line=item.first.number,
        columns=Columns(item.box.start, item.box.end, text_end),
        acceptance=fields.text("acceptance"),
        command=command,
        evidence=_evidence(fields),
        reason=reason,
        lacks_reason=mark.is_set_aside and not says_something(reason),
        role=bare(fields.text("role")) or _DEFAULT_ROLE,
        after=_ids_in(fields.text("after")),
        protect=_patterns_in(fields.text("protect")),
        details=tuple(item.details),
        faults=tuple(dict.fromkeys(fields.faults + acceptance_faults)),
    )


def _evidence(fields: Fields) -> str:
    if any(map(is_evidence, fields.values.get("evidence", ()))):
        return fields.text("evidence")
    return ""


def _ids_in(text: str) -> tuple[str, ...]:
    """`1, #2 and card 4.` names 1, 2 and 4."""
    if not text:
        return ()
    words = text.translate(_BETWEEN_IDS).split()
    ids = [word.rstrip(".)") for word in words if word.lower() not in _NOT_IDS]
    return tuple(dict.fromkeys(ids))


def _patterns_in(text: str) -> tuple[str, ...]:
    if not text:
        return ()
    quoted = code_in(text)
    unquoted = mask_code(text).translate(_BETWEEN_PATTERNS).split()
    if quoted:  # then the other words are prose, unless they look like paths
        unquoted = [word for word in unquoted if "/" in word or "*" in word]
    return (*quoted, *unquoted)


def _problems(card: Card, written_mark: str, line_with_its_id: int) -> list[Problem]:
    mistakes = []
    if line_with_its_id != card.line:
        mistakes.append(f"has the same id as the card on line {line_with_its_id}; give it its own")
    if written_mark not in MARKS:
        mistakes.append(f"has the unknown mark [{plain(written_mark)}] and counts as open; use [ ], [x], [~] or [?]")
    if card.lacks_reason:
        mistakes.append(f'is {card.mark} with no reason; add "-- {card.mark}: why"')
    if card.role not in ROLES:
        mistakes.append(f'has the role "{clip(plain(card.role), 40)}"; use one of {", ".join(ROLES)}')

    problems = []
    for mistake in mistakes:
        problems.append(Problem(card.line, f"card {card.id} {mistake}"))
    for fault in card.faults:
        # A deferred card is out of the round, so its faults hide no work.
        problems.append(Problem(card.line, f"card {card.id} {fault}", hides_work=card.mark is not Mark.DEFERRED))
    return problems
