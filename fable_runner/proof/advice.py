"""How to answer an objection, a doubt or a SUITE that is due, in words for the person or the model."""

import os
import shlex
import stat
import sys
from typing import NamedTuple

from fable_runner import places
from fable_runner.ledger.model import Card
from fable_runner.proof.comparison import Conclusion
from fable_runner.proof.listing import EXECUTABLE, SYMLINK
from fable_runner.proof.standing import Refusal
from fable_runner.proof.store import Ground
from fable_runner.system.shell import redirected, tool_command, word
from fable_runner.text import plain, some
from fable_runner.workspace.folders import git_dir_of

_IF_WANTED = "Only the person may accept the change instead, by taking `protect` off the card and starting a new run."
_IF_WANTED_IN_A_SESSION = "Only the person may accept the change instead, by taking `protect` off between two turns."
_IF_KILLED = "The runner has not seen who made these edits. Undo only your own, and ask the person about the rest."


class Saved(NamedTuple):
    """Where the protected files are, as they should be."""

    run_id: str
    tree: str | None
    folders: tuple[str, ...] = ()  # with plain files, each named by its hash

    def reading(self, path: str, expected: str) -> list[str]:
        """A command that prints one of them."""
        for folder in self.folders:
            copy = os.path.join(folder, expected.split()[1])
            if os.path.isfile(copy):
                return ["cmd", "/c", "type", copy] if sys.platform == "win32" else ["cat", copy]
        git_dir = git_dir_of(self.run_id)
        if self.run_id and git_dir.exists():
            return ["git", "--git-dir", str(git_dir), "cat-file", "blob", f"{self.tree}:{path}"]
        # Its run was cleaned, but the person's repository has the file if it was ever staged.
        return ["git", "cat-file", "--filters", f"--path={path}", expected.split()[1]]


def remedy(card: Card, refusal: Refusal) -> str:
    tool = tool_command()
    if refusal.objection.ground is Ground.PROTECT:
        return f"Put them back; this says how: {tool} verify {card.id}"
    run_id = refusal.objection.run  # earlier releases did not note it
    where = f" (`{tool} status --findings --run-id {word(plain(run_id))}`)" if run_id else ""
    fix = f"Fix what it found{where}"
    if card.role == "verifier":
        return f"{fix}, leave the card open, and have it look again: {tool} run"
    return f"{fix}, and have a verifier look again: run its manifest, or a verifier card after this one."


def doubt_advice(card: Card, conclusion: Conclusion) -> str:
    return f"{conclusion}. {doubt_remedy(card, conclusion)}"


def doubt_remedy(card: Card, conclusion: Conclusion) -> str:
    waiver = "For a refactor or an intended change, add `-- waiver: why` to the card."
    return f"{conclusion.to_do}, then verify {card.id} again. {waiver}"


def suite_remedy(has_failed: bool) -> str:
    step = "Fix what broke, then run" if has_failed else "Run"
    return f"{step}: {tool_command()} verify"


def how_to_put_back(root: str, refusal: Refusal) -> list[str]:
    """The commands can be typed in the current folder."""
    top = os.path.realpath(places.find_git_root(root) or root)
    objection = refusal.objection
    saved = Saved(objection.run, objection.tree, objection.saved)
    steps = []
    for path in refusal.paths:
        steps += put_back(saved, top, path, objection.expected.get(path, ""), os.getcwd())
    lines = ["Put them back, then verify it again:", some(steps, 3000, "\n")]
    if objection.saved:  # `verify` raised it, in a session
        return [*lines, _IF_WANTED_IN_A_SESSION]
    lines.append(_IF_WANTED)
    return lines if objection.tree_as_left else [_IF_KILLED, *lines]


def put_back(saved: Saved, top: str, path: str, expected: str, folder: str) -> list[str]:
    """Commands to type in `folder`. `expected` is "mode hash", or empty for a file that must not exist.

    `git restore` would be shorter, but it locks the index, which the sandbox does not allow.
    """
    full = os.path.join(top, path)
    local = os.path.relpath(full, folder)
    if not expected:
        return [f"delete {word(local)}"]
    mode = expected.split()[0].encode()
    reading = saved.reading(path, expected)
    steps = []
    if not os.path.isdir(os.path.dirname(full)):
        steps.append(f"mkdir -p {word(os.path.dirname(local))}")
    if mode == SYMLINK:
        return [*steps, f'ln -sfn "$({shlex.join(reading)})" {word(local)}']
    is_a_plain_file = os.path.isfile(full) and not os.path.islink(full)
    if os.path.lexists(full) and not is_a_plain_file:
        steps.append(f"delete {word(local)}")
    steps.append(redirected(reading, local))
    is_executable = is_a_plain_file and bool(os.stat(full).st_mode & stat.S_IXUSR)
    if sys.platform != "win32" and is_executable != (mode == EXECUTABLE):
        steps.append(f"chmod {'-x' if is_executable else '+x'} {word(local)}")
    return steps
