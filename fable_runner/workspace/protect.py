"""Checks that cannot be edited away: protected files, and files that an acceptance names."""

import os
import re
import tempfile
from contextlib import suppress
from typing import Any

from fable_runner.run.context import Failure, Job
from fable_runner.system.files import content_digest
from fable_runner.system.git import Git, GitError, join, split
from fable_runner.system.shell import redirected, word
from fable_runner.system.trees import SKIP_CACHES, Change, differences, index_entries
from fable_runner.text import plain, some

_WHOSE_EDIT = (
    "by the card before its runner died or by you since; put back what is not yours, as a retry keeps the rest"
)


def baseline(job: Job) -> dict[str, Any]:
    """The state to record before the model starts."""
    named = (
        {name: content_digest(os.path.join(job.folder, name)) for name in _named_files(job)} if job.task.writes else {}
    )
    tree = _protected_tree(job) if job.task.protect else None
    return {"protected_tree": tree, "protected_as_left": None, "named_files": named}


def put_down(job: Job) -> None:
    """For a card that stops unfinished."""
    if job.state.protected_tree:
        with suppress(GitError, OSError):  # without it, the baseline simply stays
            job.record(protected_as_left=_protected_tree(job))


def pick_up(job: Job) -> None:
    """What the person or other cards did to protected files meanwhile joins the baseline. Its own edits do not."""
    before, left = job.state.protected_tree, job.state.protected_as_left
    if not before or (job.state.worktree and not left):  # in a worktree of ours, every edit is the card's
        return
    git, now = Git(job.worktree, job.context.supervisor.env), _protected_tree(job)
    changes = differences(git, left or before, now)
    unsure = [c for c in changes if c.old or _local(job, c.path) not in job.state.check_outputs]
    if unsure and not left and job.task.writes:
        job.record(protected_tree=now, protected_as_left=now)
        violation = _violation(git, {_local(job, each.path): each for each in unsure}, before, now)
        raise Failure(f"{violation.cause}, {_WHOSE_EDIT}", violation.detail)
    with tempfile.TemporaryDirectory() as scratch:
        index = os.path.join(scratch, "index")
        git("read-tree", before, index=index)
        git(
            "update-index",
            "--force-remove",
            "-z",
            "--stdin",
            data=join(os.fsencode(c.path) for c in changes),
            index=index,
        )
        git("update-index", "-z", "--index-info", data=index_entries({c.path: c.new for c in changes}), index=index)
        job.record(protected_tree=git.line("write-tree", index=index), protected_as_left=None)


def check(job: Job, after_acceptance: bool = False) -> Failure | None:
    state = job.state
    if state.protected_tree and (now := _protected_tree(job)) != state.protected_tree:
        git = Git(job.worktree, job.context.supervisor.env)
        changes = {_local(job, each.path): each for each in differences(git, state.protected_tree, now)}
        if after_acceptance:  # a new file is the check's own output, such as a log
            job.record(check_outputs=sorted({*state.check_outputs, *(n for n, c in changes.items() if not c.old)}))
        if changes := {name: each for name, each in changes.items() if each.old or name not in state.check_outputs}:
            return _violation(git, changes, state.protected_tree, now)
    named = {} if after_acceptance else state.named_files or {}
    if edited := [name for name, then in named.items() if content_digest(os.path.join(job.folder, name)) != then]:
        job.note(f"changed {some(edited, 200)}, which its own acceptance names; review that, or protect it")
    return None


def _local(job: Job, path: str) -> str:
    return os.path.relpath(os.path.join(job.worktree, path), job.folder)


def _violation(git: Git, changes: dict[str, Change], before: str, after: str) -> Failure:
    steps = [
        redirected(["git", "cat-file", "--filters", f"{before}:{each.path}"], name)
        if each.old
        else f"delete {word(name)}"
        for name, each in changes.items()
    ]
    difference = git("diff-tree", "-p", "--no-textconv", "--no-ext-diff", after, before)[:3000].decode(errors="replace")
    detail = f"To put them back:\n{some(steps, 3000, chr(10))}\n\nThat amounts to:\n{difference}"
    return Failure(f"protected files changed: {some(list(map(plain, changes)), 200)}", detail, repairable=True)


def _protected_tree(job: Job) -> str:
    git = Git(job.folder, job.context.supervisor.env)
    paths: set[bytes] = set()
    for written in job.task.protect:
        pattern = written.replace("\\", "/").removeprefix("./")
        pathspec = ":(glob)" + ("**/" if "/" not in pattern and "*" in pattern else "") + pattern
        listing = ("ls-files", "-z", "--cached", "--others", *SKIP_CACHES)
        # Ignored files count only for a pattern that can mean nothing else.
        found = split(git(*listing, "--exclude-standard", "--", pathspec) or git(*listing, "--", pathspec))
        if not found and job.state.named_files is None:
            job.note(f"protect: {plain(written)} matched no file when the card started")
        paths.update(found)
    folder = os.fsencode(job.folder)
    present = [p for p in paths if os.path.islink(full := os.path.join(folder, p)) or os.path.isfile(full)]
    with tempfile.TemporaryDirectory() as scratch:
        index = os.path.join(scratch, "index")
        git("update-index", "--add", "-z", "--stdin", data=join(sorted(present)), index=index)
        return git.line("write-tree", index=index)


def _named_files(job: Job) -> list[str]:
    words = [*job.task.argv, *re.findall(r"(?<=[\"'])[^\"']+(?=[\"'])", job.task.command or "")]
    words += [
        part for text in [job.task.command or "", *job.task.argv] for part in re.split(r"[\s\"'=;&|<>()]+|::", text)
    ]
    for parts in [text.split(".") for text in words if re.fullmatch(r"\w+(\.\w+){0,9}", text)]:
        words += ["/".join(parts[:length]) + ".py" for length in range(1, len(parts) + 1)]  # a Python module
    return [
        name
        for name in dict.fromkeys(words)
        if not os.path.isabs(name) and os.path.isfile(os.path.join(job.folder, name))
    ]
