"""lint: names everything that is missing from the plan."""

from argparse import Namespace

from fable_runner.errors import FableError
from fable_runner.ledger.lint import MOST_CARDS_WITHOUT_A_SPEC, lint_ledger, lint_spec
from fable_runner.ledger.parse import read_ledger
from fable_runner.project import require_project
from fable_runner.text import count
from fable_runner.views.console import say


def main(args: Namespace) -> int:
    root = require_project()
    try:
        ledger = read_ledger(root)
    except FableError as error:
        findings = [str(error)]
    else:
        findings = lint_ledger(ledger)
        if len(ledger.open_cards) > MOST_CARDS_WITHOUT_A_SPEC:
            findings += lint_spec(root)
    say(*findings, count(len(findings), "finding") if findings else "No findings.")
    return 1 if findings else 0
