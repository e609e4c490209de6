"""Makes cards from their lines, gives each an id, and says what is wrong with them."""

from collections import Counter

from fable_runner.ledger.acceptance import read_acceptance, would_not_run
from fable_runner.ledger.box import MARKS
from fable_runner.ledger.fields import Fields
from fable_runner.ledger.ids import may_be_a_tag, split_id
from fable_runner.ledger.labels import split_at_labels
from fable_runner.ledger.markdown import BLANK, SPACES, code_in, mask_code
from fable_runner.ledger.model import ROLES, Card, CardKey, Columns, Mark, Problem
from fable_runner.ledger.order import Order
from fable_runner.ledger.outline import Item
from fable_runner.ledger.wording import bare, is_a_reason, is_evidence, says_something
from fable_runner.text import clip, plain

_DEFAULT_ROLE = "worker"
_EMPTY_WAIVER = "has a waiver with no reason, so it is ignored; say why its check cannot show the work, or remove it"
_BETWEEN_PATTERNS = str.maketrans(dict.fromkeys("`,，、;", " "))


def read_cards(items: list[Item]) -> tuple[list[Card], list[Problem]]:
    headings = [split_id(_heading(item)) for item in items]
    ids = _ids(items, [own_id for own_id, _ in headings])
    order = Order(ids)
    line_of: dict[str, int] = {}
    cards = []
    problems = []
    for item, card_id, (own_id, text) in zip(items, ids, headings, strict=True):
        fields = Fields(text, item.later)
        after = order.after(card_id, fields.text("after"), [text, *(line.text.strip() for line in item.later)])
        card = _make_card(item, card_id, own_id, fields, after)
        cards.append(card)
        problems += _problems(card, item.box.written, line_of.setdefault(card_id, card.line))
        problems += _checks_below(card, item)
        if "waiver" in fields.values and not card.waiver:
            problems.append(Problem(card.line, f"card {card.id} {_EMPTY_WAIVER}"))
    return cards, problems


def as_read_now(key: CardKey) -> CardKey:
    """The key of a card that an earlier release stored, which knew fewer ids and labels and left them in the title."""
    own_id, text = key
    if not own_id:
        own_id, text = split_id(text)
    return CardKey(own_id, Fields(text, []).title)


def _heading(item: Item) -> str:
    """What follows the box."""
    after_box = item.first.visible[item.box.end + 1 :]
    return after_box.replace(BLANK, "").lstrip(SPACES + "*_|")


def _ids(items: list[Item], own_ids: list[str]) -> list[str]:
    # Typed ids are claimed first, so that a card with none cannot take the id of one further down.
    uses = Counter(own_ids)
    taken = set(own_ids)
    ids = []
    for position, (item, own_id) in enumerate(zip(items, own_ids, strict=True), 1):
        if not own_id or (uses[own_id] > 1 and may_be_a_tag(_heading(item))):
            ids.append(_free_id(item, position, taken))
        else:
            ids.append(own_id)
        taken.add(ids[-1])
    return ids


def _free_id(item: Item, position: int, taken: set[str]) -> str:
    for candidate in (item.box.list_number, str(position)):
        if candidate and candidate not in taken:
            return candidate
    return f"line-{item.first.number}"


def _make_card(item: Item, card_id: str, own_id: str, fields: Fields, after: tuple[str, ...]) -> Card:
    mark = MARKS.get(item.box.written, Mark.OPEN)
    text_end = len(item.first.visible.rstrip(SPACES))
    reason = fields.text("reason")
    acceptance = fields.values.get("acceptance", [])
    command, acceptance_faults = read_acceptance(acceptance, fields.named_checks, fields.stray_commands)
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
        after=after,
        protect=_patterns_in(fields.text("protect")),
        details=tuple(item.details),
        faults=tuple(dict.fromkeys(fields.faults + acceptance_faults)),
        waiver="; ".join(filter(is_a_reason, fields.values.get("waiver", ()))),
    )


def _evidence(fields: Fields) -> str:
    if any(map(is_evidence, fields.values.get("evidence", ()))):
        return fields.text("evidence")
    return ""


def _patterns_in(text: str) -> tuple[str, ...]:
    if not text:
        return ()
    quoted = code_in(text)
    unquoted = mask_code(text).translate(_BETWEEN_PATTERNS).split()
    if quoted:  # then the other words are prose, unless they look like paths
        unquoted = [word for word in unquoted if "/" in word or "*" in word]
    return (*quoted, *unquoted)


def _checks_below(card: Card, item: Item) -> list[Problem]:
    """A line such as "Run: `make check`" in the prose under a card that has no command."""
    if card.command or card.faults:
        return []
    for line in item.prose_below:
        for command in split_at_labels(line.text).named_checks:
            if command and "fable" not in command:  # advice on our own tool is about the whole ledger
                message = f"card {card.id} {would_not_run(command)}, and indent it"
                return [Problem(line.number, message, hides_work=card.mark is not Mark.DEFERRED)]
    return []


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
