"""report: a round and its run, as one HTML page or as Markdown."""

from argparse import Namespace
from pathlib import Path

from fable_runner.errors import FableError
from fable_runner.history import keeping, showing
from fable_runner.history.showing import Shown
from fable_runner.project import hide_from_git, require_project
from fable_runner.proof.current import current_round
from fable_runner.proof.standing import Round
from fable_runner.run.doubts import as_it_stands
from fable_runner.run.state import Run
from fable_runner.run.store import RunFolder, run_ids
from fable_runner.system.files import write_atomic
from fable_runner.views import account, markdown, report
from fable_runner.views.console import say


def main(args: Namespace) -> int:
    root = require_project()
    folder = RunFolder.find(root, args.run_id) if args.run_id or run_ids(root) else None
    run = as_it_stands(root, folder) if folder and not args.list else None
    try:
        current = current_round(root)
    except FableError:  # a run can be shown without its ledger
        if args.round or not run:
            raise
        shown = None
    else:
        keeping.note(root, current)
        if args.list:
            say(*account.list_lines(showing.all_rounds(root, current).values()))
            return 0
        shown, run = _choose(root, current, run, args)
    if not shown and not run:
        raise FableError("there is nothing to report: the ledger has no cards, and there is no earlier round or run")

    text = markdown.render(shown, run) + "\n" if args.markdown else report.render(shown, run)
    if args.output:
        path = Path(args.output)
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(text.encode(errors="replace"))
    elif args.markdown:
        say(text.rstrip("\n"))
        return 0
    else:
        hide_from_git(root)
        path = (folder.path if folder and run else Path(root, ".fable")) / "report.html"
        write_atomic(str(path), text.encode(errors="replace"), 0o600, durable=False)  # a worker could have left a link
    say(str(path.absolute()))
    return 0


def _choose(root: str, current: Round, run: Run | None, args: Namespace) -> tuple[Shown | None, Run | None]:
    """A run goes with the round whose cards it worked on. The latest also goes with a round that began before it."""
    titles = {task.title for task in run.tasks.values()} if run else set()
    if args.round:
        asked = showing.numbered_round(root, current, args.round)
        return asked, run if args.run_id or asked.record.has_any(titles) else None
    if args.run_id:
        return showing.round_with(root, current, titles), run
    shown = showing.present_round(root, current)
    if shown and run and run.started < shown.record.began and not shown.record.has_any(titles):
        return shown, None
    return shown, run
