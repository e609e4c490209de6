"""status: the round, then the latest run."""

import os
import sys
from argparse import Namespace
lazy import shutil
lazy import textwrap

from fable_runner import places
from fable_runner.errors import FableError
from fable_runner.history import keeping
from fable_runner.history.store import Records
from fable_runner.project import describe_loss, require_project
from fable_runner.proof.current import current_round
from fable_runner.views import gate
from fable_runner.views.console import say, say_json
from fable_runner.views.round import INDENT, round_json, round_lines
lazy from fable_runner.commands.findings import show
lazy from fable_runner.run.doubts import as_it_stands
lazy from fable_runner.run.state import Run
lazy from fable_runner.run.store import RunFolder, run_ids
lazy from fable_runner.views.run import run_json, run_lines


def main(args: Namespace) -> int:
    if args.check and args.findings:
        raise FableError("give either --check or --findings")
    if args.check:
        return _check(args.json)
    root = require_project()
    if args.findings:
        return show(root, args.run_id, args.json)
    run = _find_run(root, args.run_id)
    if args.json:
        run_part = run_json(run) if run else None
        say_json(run_part if args.run_id else _round_json(root) | {"run": run_part})
        return 0
    lines = [] if args.run_id else _fitted(_round_lines(root))
    if lines and run:
        lines.append("")
    say(*lines, *(run_lines(run) if run else []))
    return 0


def _round_json(root: str) -> dict[str, object]:
    current = current_round(root)
    return round_json(root, current, keeping.note_and_read(root, current).present)


def _round_lines(root: str) -> list[str]:
    current = current_round(root)
    record = keeping.note_and_read(root, current).present
    numbers = {*Records(root).numbers(), *([record.number] if record else [])}
    return round_lines(current, record, len(numbers))


def _fitted(lines: list[str]) -> list[str]:
    """On a terminal, a card's long line goes on under its title. A pipe gets whole lines."""
    if not sys.stdout.isatty():
        return lines
    width = max(shutil.get_terminal_size().columns - 1, 40)
    wrapper = textwrap.TextWrapper(width, subsequent_indent=INDENT, break_long_words=False, break_on_hyphens=False)
    return [wrapper.fill(line) if line.startswith(" ") else line for line in lines]


def _check(as_json: bool) -> int:
    is_fine, why = _verdict()
    if as_json:
        say_json({"ok": is_fine, "why": why})
    else:
        say(f"fable-mode: {why}" if is_fine else f"fable-mode: not proved; {why}")
    return 0 if is_fine else 1


def _verdict() -> tuple[bool, str]:
    if loss := describe_loss(os.getcwd()):
        return False, loss
    if places.find_project(os.getcwd()) is None:
        return False, "the project is not armed"
    root = require_project()
    try:
        current = current_round(root)
        why_not = gate.why_not(current, keeping.note_and_read(root, current).left)
    except FableError as error:
        return False, str(error)
    if why_not:
        return False, why_not
    return True, f"proved on the current files: {current.tally()}"


def _find_run(root: str, run_id: str | None) -> Run | None:
    if not run_id and not os.path.isdir(os.path.join(root, places.RUNS)):  # most projects are spared the imports
        return None
    return as_it_stands(root, RunFolder.find(root, run_id)) if run_id or run_ids(root) else None
