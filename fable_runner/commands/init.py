"""init: arms a project."""

import os
from argparse import Namespace
from pathlib import Path

from fable_runner import places
from fable_runner.project import create, hide_from_git
from fable_runner.system.shell import tool_command
from fable_runner.views.console import say


def main(args: Namespace) -> int:
    here = os.getcwd()
    git_root = places.find_git_root(here)
    # A home folder kept in Git is not the project.
    in_repository = git_root and not os.path.samefile(git_root, Path.home() if Path.home().exists() else os.sep)
    root = places.find_project(here) or (git_root if git_root and in_repository else here)
    ledger = Path(root, places.LEDGER)
    ledger.parent.mkdir(exist_ok=True)
    hide_from_git(root)
    if create(str(ledger), Path(places.bundle(), "templates", "LEDGER.template.md").read_bytes()):
        say(f"Armed {root}", f"Add cards to {places.LEDGER}, or ask Codex to plan in fable mode.")
    else:
        say(f"{ledger} is already there, and was left as it is.")
    say(f"See the round with: {tool_command()} status")
    return 0
