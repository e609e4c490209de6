"""init: arms a project, or brings back a ledger that was deleted."""

import os
from argparse import Namespace
from pathlib import Path

from fable_runner import places
from fable_runner.errors import FableError
from fable_runner.project import create, hide_from_git, restore_command
from fable_runner.spare import Spare, find_lost, has_cards, read_file
from fable_runner.system.files import remove, replace
from fable_runner.system.shell import is_inside, tool_command
from fable_runner.text import some_names
from fable_runner.views.console import say

_REPLACED = ".fable/LEDGER.replaced.md"


def main(args: Namespace) -> int:
    here = os.getcwd()
    lost = find_lost(here)
    # A folder above may have been disarmed on purpose, so only --restore goes back to it.
    root = _choose_root(here, lost if args.restore else None)
    if args.restore:
        _restore(root)
    else:
        _arm(root)
        if lost and lost.root != root:
            say(f"{lost.root} had a ledger, and a copy was kept. To bring it back, run there: {restore_command()}")
    Spare(root).keep()
    say(
        "The guards work in Codex sessions that start in that folder or below it,",
        "but not above it, in another worktree, or in a repository inside it.",
        f"See the round with: {tool_command()} status",
    )
    return 0


def _choose_root(here: str, lost: Spare | None) -> str:
    armed = places.find_project(here)
    # A home folder that is kept in Git, or was once armed, is not the project.
    for root in (lost.root if lost else None, armed, places.find_git_root(here), here):
        if root and not _holds_everything(root):
            return root
    raise FableError(f"a ledger in {here} would apply to every folder below it; run init in a project's own folder")


def _holds_everything(folder: str) -> bool:
    folder = os.path.realpath(folder)
    is_a_root = os.path.dirname(folder) == folder
    return is_a_root or is_inside(os.path.realpath(os.path.expanduser("~")), folder)


def _template() -> bytes:
    return Path(places.bundle(), "templates", "LEDGER.template.md").read_bytes()


def _make_folder(root: str) -> None:
    Path(root, ".fable").mkdir(exist_ok=True)
    hide_from_git(root)


def _arm(root: str) -> None:
    ledger = os.path.join(root, places.LEDGER)
    _make_folder(root)
    if create(ledger, _template()):
        say(f"Armed {root}", f"Add cards to {places.LEDGER}, or ask Codex to plan in fable mode.")
    else:
        say(f"{root} is armed: {places.LEDGER} is already there, and was left as it is.")
    if has_cards(read_file(Spare(root).ledger) or b"") and not has_cards(read_file(ledger) or b""):
        say(f"This project had a ledger with cards, and a copy was kept. To bring it back: {restore_command()}")


def _restore(root: str) -> None:
    spare = Spare(root)
    ledger = os.path.join(root, places.LEDGER)
    kept = read_file(spare.ledger)
    present = read_file(ledger)
    if kept is None:
        raise FableError(f"no copy of a ledger was kept for {root}; {_instead_of_restoring(root)}")
    if present is not None and has_cards(present):
        raise FableError(f"{places.LEDGER} has cards, so it was left as it is; the copies are in {spare.folder}")
    _make_folder(root)
    for name, copy in spare.proof_files().items():
        if data := read_file(copy):
            create(os.path.join(root, name), data)
    if present and present not in (kept, _template()):
        replace(ledger, os.path.join(root, _REPLACED))
        say(f"The ledger that was there had no cards, and is now {_REPLACED}")
    remove(ledger)
    if not _link_again(spare, ledger):
        create(ledger, kept)
    say(f"Restored {places.LEDGER} and its receipts in {root}")


def _instead_of_restoring(root: str) -> str:
    """`git clean` at the top of a repository also deletes the ledger of a project in a subfolder."""
    below = [each for each in places.known_projects_below(root) if find_lost(each)]
    if below:
        return f"run this in the project's own folder: {some_names(below, 300)}"
    return f"start a new one with: {tool_command()} init"


def _link_again(spare: Spare, ledger: str) -> bool:
    """If the ledger was a link and its file is still there, that file is the ledger's last state."""
    target = os.fsdecode(read_file(spare.link) or b"")
    if not target or not has_cards(read_file(os.path.join(os.path.dirname(ledger), target)) or b""):
        return False
    os.symlink(target, ledger)
    return True
