"""Whether the round is written down well enough to be carried on and proved."""

import os
import re

from fable_runner.errors import FableError
from fable_runner.ledger.blocks import read_lines
from fable_runner.ledger.exit_status import masking_ending, refusal, wrong_shell
from fable_runner.ledger.model import Card, Ledger, Mark, Problem
from fable_runner.ledger.unseen import ESCAPE
from fable_runner.ledger.wording import says_something
from fable_runner.places import MOST_LEDGER_BYTES, SPEC
from fable_runner.system.files import read_text

MOST_CARDS_WITHOUT_A_SPEC = 5
# "[measured]", or "[measured: how]"
_TAG = re.compile(r"\[(measured|inferred|not-shown)[]:]", re.IGNORECASE)
_TAGS = "[measured], [inferred] or [not-shown]"


def lint_ledger(ledger: Ledger) -> list[str]:
    problems = list(ledger.problems)
    for card in ledger.cards:
        for finding in _findings(card):
            problems.append(Problem(card.line, f"card {card.id} {finding}"))
    if ledger.suite and (fault := refusal(ledger.suite)):
        problems.append(Problem(ledger.suite_line, f"SUITE has a command that {fault}"))
    problems.sort(key=lambda problem: problem.line)
    return [str(problem) for problem in problems]


def _findings(card: Card) -> list[str]:
    findings = []
    has_acceptance = card.command or says_something(card.acceptance)
    # A card with faults is already told what to do about its acceptance.
    if card.mark is Mark.OPEN and not has_acceptance and not card.faults:
        findings.append('has no acceptance; add "-- acceptance: `command`"')
    if card.command and (fault := wrong_shell(card.command)):
        findings.append(f"has an acceptance that {fault}")
    elif card.command and (fix := masking_ending(card.command)):
        findings.append(f"has an acceptance that hides its failure; {fix}")
    if card.command and ESCAPE in card.command:
        findings.append("has a terminal's colour code in its command; delete it, or spell it \\033 if it is meant")
    if card.mark is Mark.DONE and not card.evidence:
        if card.command:
            findings.append(f"is ticked with no evidence; run verify {card.id}")
        else:
            findings.append('is ticked with no evidence; add "-- evidence: what you saw"')
    return findings


def lint_spec(root: str) -> list[str]:
    try:
        text = read_text(os.path.join(root, SPEC), SPEC, 16 * MOST_LEDGER_BYTES)
    except FileNotFoundError, NotADirectoryError:
        return [f"{SPEC}: missing; write it, starting from the skill's templates/SPEC.template.md"]
    except FableError as error:
        return [str(error)]
    lines, _ = read_lines(text)
    if any(_TAG.search(line.visible) for line in lines):
        return []
    return [f"{SPEC}: no decision is tagged; mark each one {_TAGS}"]
