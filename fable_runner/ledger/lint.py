"""Whether the round is written down well enough to be carried on and proved."""

import os
import re

from fable_runner.errors import FableError
from fable_runner.ledger.box import DONE, OPEN
from fable_runner.ledger.markdown import Blocks, split_lines
from fable_runner.ledger.model import says_something
from fable_runner.ledger.parse import MOST_BYTES, Ledger, Problem
from fable_runner.places import SPEC
from fable_runner.system.files import read_text
from fable_runner.text import clip, plain

_TAG = re.compile(r"\[(measured|inferred|not-shown)[]:]", re.IGNORECASE)
_TAGS = "[measured], [inferred] or [not-shown]"
# At the end of the command, or of one of several.
_HIDES_FAILURE = re.compile(r"((?<![|\\])\|\s*(?:tail|head|tee|cat)\b[^|&;'\")]*|\|\|\s*true|\s&)(?: \) && \( | \)$|$)")


def lint_ledger(ledger: Ledger) -> list[str]:
    problems = list(ledger.problems)
    for card in ledger.cards:
        if (
            card.state == OPEN
            and not card.faults
            and not card.command
            and not says_something(card.fields.get("acceptance"))
        ):
            problems.append(Problem(card.line, f'card {card.id} has no acceptance; add "-- acceptance: `command`"'))
        if card.command and "pipefail" not in card.command and (ending := _HIDES_FAILURE.search(card.command)):
            fix = f"remove `{clip(plain(ending[1].strip()), 40)}`"
            problems.append(Problem(card.line, f"card {card.id} has an acceptance that hides its failure; {fix}"))
        if card.state == DONE and not card.has_evidence:
            fix = f"run verify {card.id}" if card.command else 'add "-- evidence: what you saw"'
            problems.append(Problem(card.line, f"card {card.id} is ticked with no evidence; {fix}"))
    return [str(problem) for problem in sorted(problems, key=lambda problem: problem.line)]


def lint_spec(root: str) -> list[str]:
    try:
        text = read_text(os.path.join(root, SPEC), SPEC, 16 * MOST_BYTES)
    except (FileNotFoundError, NotADirectoryError):
        return [f"{SPEC}: missing; write it, starting from the skill's templates/SPEC.template.md"]
    except FableError as error:
        return [str(error)]
    blocks = Blocks()
    if any(_TAG.search(blocks.visible(line.rstrip("\r\n"), 0) or "") for line in split_lines(text)):
        return []
    return [f"{SPEC}: no decision is tagged; mark each one {_TAGS}"]
