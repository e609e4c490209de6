"""report: one HTML page about a run."""

from argparse import Namespace
from pathlib import Path

from fable_runner.project import require_project
from fable_runner.run.doubts import as_it_stands
from fable_runner.run.store import RunFolder
from fable_runner.system.files import write_atomic
from fable_runner.views.console import say
from fable_runner.views.report import render


def main(args: Namespace) -> int:
    root = require_project()
    folder = RunFolder.find(root, args.run_id)
    page = render(as_it_stands(root, folder)).encode(errors="replace")
    path = Path(args.output) if args.output else folder.path / "report.html"
    if args.output:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(page)
    else:  # a worker could have left a link of that name
        write_atomic(str(path), page, 0o600, durable=False)
    say(str(path.absolute()))
    return 0
