"""Whether this branch has the work of an open round. On the round's own branch, no Git process is needed."""

import os
from functools import cached_property
from typing import NamedTuple
lazy from collections.abc import Callable

from fable_runner import places
from fable_runner.errors import FableError
from fable_runner.proof.seal import Home
from fable_runner.system.files import read_text
lazy from fable_runner.proof.look import Look
lazy from fable_runner.system.git import Git

_HEADS = "refs/heads/"
_IN_A_REFTABLE = ".invalid"  # what the file HEAD names there
_MOST_BYTES = 2**16
_MOST_STASHED_FILES = 50
_SECONDS_UNSEEN = 60  # one command may write the cards and commit work before a hook sees them


class _Position(NamedTuple):
    commit: str
    at: int


class Branches:
    """The repository at one moment. Where Git fails, the work counts as being here, so that it stays guarded."""

    def __init__(self, root: str, look: Callable[[], Look] | None = None) -> None:
        """Without `look`, any file may be uncommitted work."""
        self._root = root
        self._look = look
        self._answers: dict[Home, str | None] = {}

    @cached_property
    def _top(self) -> str | None:
        return places.find_git_root(self._root)

    @cached_property
    def _git(self) -> Git:
        return Git(self._top or self._root, settings={"log.showSignature": "false"})

    @cached_property
    def current(self) -> str:
        """Empty outside a repository and on a detached HEAD, as in a rebase or a bisection."""
        try:
            head = _read_head(self._top).removeprefix("ref: ") if self._top else ""
            if head == _HEADS + _IN_A_REFTABLE:
                head = self._git.line("symbolic-ref", "--quiet", "HEAD", allow=1)
        except FableError, OSError:
            return ""
        return head.removeprefix(_HEADS) if head.startswith(_HEADS) else ""

    def waits_on(self, home: Home) -> str | None:
        """The branch that has the work, if this one lacks it."""
        if home.branch == self.current:
            return None
        if home not in self._answers:
            try:
                self._answers[home] = self._ask(home)
            except FableError, OSError:
                self._answers[home] = None
        return self._answers[home]

    def _ask(self, home: Home) -> str | None:
        branch = home.branch if self._tip(home.branch) else self._new_name(home.branch)
        if not branch or branch == self.current:
            return None
        tip = self._tip(branch)
        if (self.current, tip) == (home.merged_from, home.merged_at):
            return None
        reasons = (self._lacks_commits, self._is_stashed, self._was_left_before_any_work)
        return branch if any(reason(tip, home.since) for reason in reasons) else None

    def _was_left_before_any_work(self, tip: str, since: float) -> bool:
        """Whether this branch is older than the round, and got neither a commit nor a file of it."""
        then = next((each.commit for each in self._past if each.at < int(since)), None)
        if not (then and self._top and self._look) or self._git.line("rev-list", "-1", tip, f"^{then}", "--"):
            return False
        if self._has_stashed(since):  # the work may have come along that way, after the switch
            return False
        switched_at = os.stat(_head_file(self._top)).st_mtime
        uncommitted = (os.path.join(self._top, os.fsdecode(path)) for path in self._look().versions)
        return not any(os.path.lexists(path) and os.lstat(path).st_mtime <= switched_at for path in uncommitted)

    def _has_stashed(self, since: float) -> bool:
        """A stash that was popped leaves no trace but the reset that it began with."""
        reset = "--grep-reflog=reset: moving to HEAD"
        entry = self._git.line("log", "--walk-reflogs", "-1", "--date=unix", "--format=%gd", "-F", reset, "HEAD", "--")
        return bool(entry) and _time_in(entry) >= int(since)

    def _lacks_commits(self, tip: str, since: float) -> bool:
        """Whether commits that may hold the round's work never reached this branch."""
        if not self._git.head():
            return True
        if not self._git.line("rev-list", "-1", tip, "^HEAD", "--"):
            return False
        past = self._past
        if not past or past[-1].at < int(since):
            return True
        # This branch was made during the round. An amend or a rebase has since given its commits other names.
        if tip in (each.commit for each in past):
            return False
        # Or it was made from elsewhere before any work was committed, and the working tree came along.
        return int(self._git.line("log", "-1", "--format=%ct", tip, "--")) > since - _SECONDS_UNSEEN

    @cached_property
    def _past(self) -> list[_Position]:
        """Where this branch has been, the latest first."""
        if not self.current:
            return []
        log = self._git.line("log", "--walk-reflogs", "--date=unix", "--format=%H %gd", _HEADS + self.current, "--")
        entries = (line.split() for line in log.splitlines())
        return [_Position(commit, _time_in(name)) for commit, name in entries]

    def moved_here(self, home: Home) -> Home:
        """For a home whose work this branch has."""
        moved = Home(self.current, home.since)
        try:
            tip = self._tip(home.branch)
            own = self._git.line("rev-list", "--first-parent", "--parents", f"{tip}..HEAD", "--") if tip else ""
        except FableError, OSError:
            return moved
        commits = [line.split() for line in own.splitlines()]
        if commits and commits[-1][1:2] != [tip]:  # so it was not made from there
            return moved._replace(merged_from=home.branch, merged_at=commits[0][0])
        return moved

    def tracks_the_ledger(self, branch: str) -> bool:
        path = os.path.relpath(os.path.join(self._root, places.LEDGER), self._top).replace(os.sep, "/")
        try:
            return bool(self._git.line("rev-parse", "--quiet", "--verify", f"{_HEADS}{branch}:{path}", allow=1))
        except FableError, OSError:
            return False

    def _tip(self, branch: str) -> str:
        return self._git.line("rev-parse", "--quiet", "--verify", _HEADS + branch, allow=1)

    def _new_name(self, branch: str) -> str:
        """Empty if it was deleted. A renamed branch takes its reflog along."""
        renamed = f"--grep-reflog=renamed {_HEADS}{branch} to "
        entry = self._git.line("log", "--walk-reflogs", "--branches", "-1", "-F", renamed, "--format=%gD", "--")
        return entry.rpartition("@{")[0].removeprefix(_HEADS)

    def _is_stashed(self, tip: str, since: float) -> bool:
        for line in self._git.line("stash", "list", "--format=%ct %H %P").splitlines():
            at, stash, base, _index, *untracked = line.split()
            if base == tip and int(at) >= int(since) and not self._was_applied(base, stash, untracked):
                return True
        return False

    def _was_applied(self, base: str, stash: str, untracked: list[str]) -> bool:
        """Whether some file is as the stash has it, since `git stash apply` keeps the entry."""
        stashed: dict[str, str] = {}
        for commits in [(base, stash), *(("--root", commit) for commit in untracked)]:
            fields = self._git.line("diff-tree", "-r", "-z", "--no-commit-id", *commits, "--").split("\0")[:-1]
            stashed |= {path: header.split()[3] for header, path in zip(fields[::2], fields[1::2], strict=True)}
        paths = [path for path in stashed if os.path.isfile(os.path.join(self._git.folder, path))]
        paths = paths[:_MOST_STASHED_FILES]
        found = self._git.line("hash-object", "--no-filters", "--", *paths).split()
        return any(stashed[path] == name for path, name in zip(paths, found, strict=True))


def _time_in(reflog_name: str) -> int:
    return int(reflog_name.rpartition("@{")[2].rstrip("}"))


def _read_head(top: str) -> str:
    return read_text(_head_file(top), "HEAD", _MOST_BYTES).strip()


def _head_file(top: str) -> str:
    folder = os.path.join(top, ".git")
    if os.path.isfile(folder):  # a worktree or a submodule
        folder = os.path.join(top, read_text(folder, ".git", _MOST_BYTES).removeprefix("gitdir:").strip())
    return os.path.join(folder, "HEAD")
