"""What a pull brought in is not a card's work. HEAD's log says when there was one."""

import os
import re
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from typing import NamedTuple

from fable_runner.proof.comparison import Contents, Work
from fable_runner.proof.scope import is_left_out
from fable_runner.proof.snapshots import GIT_SETTINGS
from fable_runner.system.files import read_bytes
from fable_runner.system.git import Git, GitError
from fable_runner.system.trees import differences

_ENTRY = re.compile(r"([0-9a-f]{40,64}) ([0-9a-f]{40,64}) [^\t]*> (\d+) [-+]\d+\t(.*)")
_PULL = re.compile(r"pull(?! (?:-\S+ )*\. )|commit \(merge\): Merge (?:remote-tracking branch|branch '[^']*' of )")
_FROM_A_BRANCH = re.compile(r"merge (\S+):|rebase.* \(start\): checkout (\S+)|reset: moving to (\S+)")
_UPSTREAM = re.compile(r"FETCH_HEAD|refs/remotes/.*|.*@\{(?:u|upstream)\}")
_REBASE_STEP = re.compile(r"(?:pull|rebase)[^(]*\((\w+)\): ")


class _Move(NamedTuple):
    """Of HEAD. A whole rebase is one."""

    old: str
    new: str
    at: int
    message: str


class _Pulled(NamedTuple):
    """One path's history."""

    versions: list[str]  # before and after each pull
    committed: set[str]  # the versions that had been committed here by the last pull


def without_pulls(top: str, work: Work, now: Callable[[str], str], known: Mapping[str, float] = frozendict()) -> Work:
    """`now` gives a path's present content. `known` has the paths for which `work` is right up to a later time."""
    moves = _moves_since(top, work.began)
    if not any(_PULL.match(move.message) or _FROM_A_BRANCH.match(move.message) for move in moves):
        return work
    pulled = _pulled(Git(top, settings=GIT_SETTINGS), moves, known)
    pulled = {path: history for path, history in pulled.items() if not is_left_out(top, path)}
    before, theirs = _taking_in(pulled, work.before, now)
    theirs = {path: content for path, content in {**work.theirs, **theirs}.items() if path in before}
    at_last_commit = None if work.at_last_commit is None else _taking_in(pulled, work.at_last_commit, now)[0]
    return work._replace(before=before, theirs=theirs, at_last_commit=at_last_commit)


def _taking_in(
    pulled: Mapping[str, _Pulled], start: Contents, now: Callable[[str], str]
) -> tuple[dict[str, str], dict[str, str]]:
    before = dict(start)
    theirs = {}
    for path, (versions, committed) in pulled.items():
        present = now(path)
        was = start.get(path, present)
        # The card's own commit may have been pushed, and have come back with the pull.
        if was in versions and committed <= {was}:
            before[path] = versions[-1]
        elif versions[-1] not in committed:
            theirs[path] = versions[-1]
        if before.get(path) == present:
            del before[path]
    return before, theirs


def _pulled(git: Git, moves: list[_Move], known: Mapping[str, float]) -> dict[str, _Pulled]:
    remote_branches = git.line("for-each-ref", "--format=%(refname:lstrip=2)", "refs/remotes").splitlines()
    pulls = [move for move in moves if _is_a_pull(move.message, remote_branches)]
    committed: dict[str, set[str]] = defaultdict(set)
    pulled: dict[str, _Pulled] = {}
    for move in moves[: moves.index(pulls[-1]) + 1] if pulls else []:
        if move in pulls:
            for path, old, new in _changes(git, move, known):
                earlier = pulled[path].versions if path in pulled else []
                pulled[path] = _Pulled([*earlier, old, new], set(committed[path]))
        elif move.message.startswith("commit"):
            for path, _, new in _changes(git, move, known):
                committed[path].add(new)
    return pulled


def _is_a_pull(message: str, remote_branches: list[str]) -> bool:
    named = _FROM_A_BRANCH.match(message)
    if not named:
        return bool(_PULL.match(message))
    branch = "".join(named.groups(""))
    return branch.removeprefix("remotes/") in remote_branches or bool(_UPSTREAM.fullmatch(branch))


def _changes(git: Git, move: _Move, known: Mapping[str, float]) -> Iterator[tuple[str, str, str]]:
    try:
        found = differences(git, move.old, move.new)
    except GitError:  # the first commit has none before it
        return
    for path, old, new in found:
        if move.at >= int(known.get(path, 0)):
            yield path, (old or b"").decode(), (new or b"").decode()


def _moves_since(top: str, began: float) -> list[_Move]:
    moves: list[_Move] = []
    is_rebasing = False
    for line in _log_since(top, began):
        entry = _ENTRY.fullmatch(line)
        if not entry or int(entry[3]) < int(began):
            continue
        step = _REBASE_STEP.match(entry[4])
        if is_rebasing and not (step and step[1] == "start"):
            moves[-1] = moves[-1]._replace(new=entry[2])
        else:
            moves.append(_Move(entry[1], entry[2], int(entry[3]), entry[4]))
        if step:
            is_rebasing = step[1] not in ("finish", "abort")
    return moves


def _log_since(top: str, began: float) -> list[str]:
    """Empty if it has not been written since."""
    git_dir = os.path.join(top, ".git")
    try:
        if os.path.isfile(git_dir):  # a linked worktree, or a submodule
            git_dir = os.path.join(top, os.fsdecode(read_bytes(git_dir)).removeprefix("gitdir:").strip())
        log = os.path.join(git_dir, "logs", "HEAD")
        if os.path.getmtime(log) < int(began):
            return []
        return read_bytes(log).decode(errors="replace").split("\n")
    except OSError:
        return []
