"""verify: a card is done when its command passes."""

from argparse import Namespace
from functools import partial

from fable_runner.codex import sandbox
from fable_runner.errors import FableError
from fable_runner.ledger.model import Card
from fable_runner.ledger.parse import Ledger, read_ledger
from fable_runner.places import LEDGER
from fable_runner.project import require_project
from fable_runner.proof.prove import Verification
from fable_runner.proof.standing import Round
from fable_runner.system.process import TIMED_OUT, Stopped, Supervisor
from fable_runner.system.shell import shell_argv, tool_command
from fable_runner.text import count, plain, some
from fable_runner.views.check_output import CheckOutput
from fable_runner.views.console import say


def main(args: Namespace) -> int:
    root = require_project()
    ledger = read_ledger(root)
    cards = _select(ledger, args.ids)
    supervisor = Supervisor()
    verification = Verification(root, partial(_check, supervisor, root, args.timeout))
    try:
        with supervisor, supervisor.stop_on_signals():
            if cards:
                verification.run(cards)
            else:
                verification.run_stale(ledger)
            verification.recheck()
    except Stopped:
        raise FableError("interrupted; nothing was recorded", 1) from None
    gone = verification.record()
    for key, _ in gone:
        say(f"Card {plain(key)} changed while its check ran, so it was not ticked; verify it again.")
    now = Round(root, read_ledger(root), verification.files)
    still_open = now.ledger.open_cards
    faulty = [] if cards else [card for card in now.checked if card.faults]
    say(*(f"{LEDGER}:{card.line}: card {card.id} was not checked: it {card.faults[0]}" for card in faulty))
    if not verification.receipts and not faulty:
        say("No ticked card needs checking." + (" To close an open card, give its id." if still_open else ""))
    if still_open:
        say(f"{count(len(still_open), 'open card')}. Next: {still_open[0].label}")
    elif verification.files and (stale := now.stale()):  # said here, it saves the model a hold
        say(f"{count(len(stale), 'earlier receipt')} went stale. Finish with: {tool_command()} verify")
    return 1 if gone or faulty or any(verification.exit_codes.values()) else 0


def _select(ledger: Ledger, ids: list[str]) -> list[Card]:
    by_id: dict[str, list[Card]] = {}
    for card in ledger.cards:
        by_id.setdefault(card.id, []).append(card)
    cards = []
    for wanted in dict.fromkeys(name.rstrip(".") for given in ids for name in given.replace(",", " ").split()):
        if wanted not in by_id:
            raise FableError(f"{LEDGER} has no card {plain(wanted)}; its ids are: {some(list(by_id), 200) or 'none'}")
        card, *twins = by_id[wanted]
        place = f"{LEDGER}:{card.line}: card {card.id}"
        if twins:
            raise FableError(f"{place} shares its id with line {twins[0].line}; give each card its own")
        if card.faults:
            raise FableError(f"{place} {card.faults[0]}")
        if not card.command:
            raise FableError(
                f'{place} has no command; add "-- acceptance: `command`", or tick it with "-- evidence: ..."'
            )
        cards.append(card)
    return cards


def _check(supervisor: Supervisor, root: str, timeout: int, cards: list[Card]) -> int:
    command = cards[0].command or ""
    names = f"card{'s' * (len(cards) > 1)} {some([card.id for card in cards], 80)}"
    say(f"$ {command}")
    output = CheckOutput()
    code, timed_out = supervisor.run(shell_argv(command), root, timeout, output)
    output.finish()
    if timed_out:
        say(f"FAILED {names}: timed out after {timeout} s (see --timeout). It stays open.")
        return TIMED_OUT
    say(f"FAILED {names}: exit {code}. It stays open." if code else f"PASSED {names}")
    if code and sandbox.looks_denied(output.tail.text()) and sandbox.is_inside():
        say(
            f"Codex's sandbox may be the cause: it blocks sockets, and writes outside the workspace. {sandbox.ESCALATE}"
        )
    return code
