"""The one ledger parser. What it cannot read for certain, it reports as a problem.

It works in steps, each with its own module:

    blocks      hides what is in fences and comments, and what nobody sees (see unseen)
    outline     sorts the lines into cards (see box), settings and prose (see strays)
    cards       makes each card from its fields (see ids, labels, fields, acceptance, order and wording)
    settings    gives each setting one value (see suite)
"""

import os
from functools import lru_cache

from fable_runner.errors import FableError
from fable_runner.ledger.blocks import read_lines
from fable_runner.ledger.cards import read_cards
from fable_runner.ledger.model import Ledger
from fable_runner.ledger.outline import outline
from fable_runner.ledger.settings import models_in, settle
from fable_runner.places import LEDGER, MOST_LEDGER_BYTES
from fable_runner.system.files import read_text


@lru_cache(maxsize=1)  # a run asks again and again about a ledger that has not changed
def parse(text: str) -> Ledger:
    lines, unclosed_blocks = read_lines(text)
    items, settings, line_problems = outline(lines)
    cards, card_problems = read_cards(items)
    values, conflicts = settle(settings)
    problems = line_problems + unclosed_blocks + card_problems + conflicts
    return Ledger(
        text=text,
        cards=tuple(cards),
        problems=tuple(sorted(problems, key=lambda problem: problem.line)),
        paused=values["PAUSED"] or None,
        routing=values["ROUTING"],
        tier=values["TIER"],
        models=models_in(values["MODELS"]),
        suite=values["SUITE"] or None,
        suite_line=next((each.line for each in settings if each.name == "SUITE" and each.value), 0),
    )


def read_ledger_text(root: str) -> str:
    """A project with no ledger file has an empty ledger."""
    try:
        return read_text(os.path.join(root, LEDGER), LEDGER, MOST_LEDGER_BYTES)
    except FileNotFoundError:
        return ""
    except OSError as error:
        raise FableError(f"{LEDGER}: cannot be read ({error.strerror}); fix its permissions") from None


def read_ledger(root: str) -> Ledger:
    return parse(read_ledger_text(root))
