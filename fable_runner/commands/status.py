"""status: the round, then the latest run."""

import os
from argparse import Namespace

from fable_runner import places
from fable_runner.ledger.parse import read_ledger
from fable_runner.project import require_project
from fable_runner.proof.standing import Round
from fable_runner.views.console import say, say_json
from fable_runner.views.round import round_json, round_lines


def main(args: Namespace) -> int:
    root = require_project()
    now = None if args.run_id else Round(root, read_ledger(root))
    run_as_json, run_as_lines = None, []
    if args.run_id or os.path.isdir(os.path.join(root, places.RUNS)):
        from fable_runner.run.store import RunFolder, run_ids
        from fable_runner.views.run import run_json, run_lines

        if args.run_id or run_ids(root):
            run = RunFolder.find(root, args.run_id).view()
            run_as_json, run_as_lines = (run_json(run), []) if args.json else (None, run_lines(run))
    if args.json:
        say_json(round_json(now) | {"run": run_as_json} if now else run_as_json)
    else:
        say(*(round_lines(now) if now else []), *([""] if now and run_as_lines else []), *run_as_lines)
    return 0
