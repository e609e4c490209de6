"""The ignored files that a copy gets by name: what `.worktreeinclude` lists, and the project's rules for Codex."""

import os
from collections.abc import Iterator, Sequence
from functools import cache

from fable_runner.supplies import dependencies
from fable_runner.supplies.listed import folders_above, is_covered, outermost, path_within
from fable_runner.system.git import Git, split

INCLUDE_FILE = ".worktreeinclude"
_RULES = ("AGENTS.md", "AGENTS.override.md", ".codex")
_MOST_CHARACTERS = 20_000  # of paths for one command; Windows allows 32,767 in all


def find(top: str, ignored: Sequence[str]) -> list[str]:
    """Those of `ignored`, and of what is in them, that a copy gets. A folder that it gets whole is one path."""
    candidates = [path for path in ignored if not dependencies.is_built(top, path)]
    rules = [path for path in candidates if _is_rule(path)]
    others = [path for path in candidates if not _is_rule(path)]
    patterns = [f"--exclude={name}" for name in _RULES]
    if os.path.isfile(os.path.join(top, INCLUDE_FILE)):
        patterns.append(f"--exclude-from={INCLUDE_FILE}")
    else:
        others = [path for path in others if path.endswith("/")]
    kind_of = cache(lambda folder: dependencies.kind_of(os.path.join(top, folder)))
    matches = set(_matches(top, others, patterns))
    # A package's own AGENTS.md is no rule of the project.
    of_packages = {path for path in matches if _is_rule(path) and any(map(kind_of, folders_above(path)))}
    found = rules + _gathered(top, matches - of_packages, set(others))
    return found + _link_targets(top, found, set(candidates))


def _is_rule(path: str) -> bool:
    return any(name in _RULES for name in path.split("/"))


def _matches(top: str, paths: list[str], patterns: list[str]) -> Iterator[str]:
    for batch in _batches(paths):
        listed = Git(top)("--literal-pathspecs", "ls-files", "-z", "--others", "--ignored", *patterns, "--", *batch)
        yield from map(os.fsdecode, split(listed))


def _batches(paths: list[str]) -> Iterator[list[str]]:
    batch: list[str] = []
    size = 0
    for path in paths:
        if size > _MOST_CHARACTERS:
            yield batch
            batch, size = [], 0
        batch.append(path)
        size += len(path) + 3
    if batch:
        yield batch


def _gathered(top: str, matches: set[str], ignored: set[str]) -> list[str]:
    """Less what lies in a build folder, and with one path for each ignored folder in which everything matches."""
    above = {folder for path in matches for folder in folders_above(path)}
    folders = {folder for folder in above if is_covered(folder, ignored)}
    built = {folder for folder in folders if dependencies.is_built(top, folder)}
    whole = {path for path in matches if not is_covered(path, built)}
    for folder in sorted(folders - built, key=len, reverse=True):
        entries = [folder + name for name in os.listdir(os.path.join(top, folder))]
        if all(path in whole or path + "/" in whole for path in entries):
            whole.add(folder)
    return outermost(whole)


def _link_targets(top: str, paths: list[str], ignored: set[str]) -> list[str]:
    """An ignored AGENTS.md is often a link to another ignored file, without which it would lead nowhere."""
    links = [os.path.join(top, path) for path in paths if os.path.islink(os.path.join(top, path))]
    targets = [path_within(top, os.path.realpath(link)) for link in links]
    return [path for path in targets if path and is_covered(path, ignored)]
