"""status: the round, then the latest run."""

from __future__ import annotations

import os
from argparse import Namespace
from typing import TYPE_CHECKING

from fable_runner import places
from fable_runner.project import require_project
from fable_runner.proof.current import current_round
from fable_runner.views.console import say, say_json
from fable_runner.views.round import round_json, round_lines

if TYPE_CHECKING:
    from fable_runner.run.state import Run


def main(args: Namespace) -> int:
    root = require_project()
    run = _find_run(root, args.run_id)
    if args.json:
        run_part = _as_json(run) if run else None
        say_json(run_part if args.run_id else round_json(root, current_round(root)) | {"run": run_part})
        return 0
    lines = [] if args.run_id else round_lines(current_round(root))
    if lines and run:
        lines.append("")
    say(*lines, *(_as_lines(run) if run else []))
    return 0


# Most projects have no run, and are spared these imports.
def _find_run(root: str, run_id: str | None) -> Run | None:
    if not run_id and not os.path.isdir(os.path.join(root, places.RUNS)):
        return None
    from fable_runner.run.doubts import as_it_stands
    from fable_runner.run.store import RunFolder, run_ids

    return as_it_stands(root, RunFolder.find(root, run_id)) if run_id or run_ids(root) else None


def _as_json(run: Run) -> dict[str, object]:
    from fable_runner.views.run import run_json

    return run_json(run)


def _as_lines(run: Run) -> list[str]:
    from fable_runner.views.run import run_lines

    return run_lines(run)
