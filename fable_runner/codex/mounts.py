"""A profile's rules, in a form that Linux's sandbox can mount."""

import os
import tempfile

from fable_runner.codex.path_rules import DENY, WRITE, Rules, as_globs, is_below, is_glob, judge, only, slashed
from fable_runner.codex.races import PLACEHOLDER_FOLDERS, may_be_a_placeholder


def mountable_around(rules: Rules, by_full_path: Rules, folder: str) -> Rules:
    """For absolute rules, and a command in `folder`.

    In a writable tree the sandbox makes a placeholder for a denied path that is missing, and fails if a rule has made
    a folder above that path read-only. A glob needs no placeholder.
    """
    writable = [*only(WRITE, by_full_path), "/tmp", slashed(os.path.realpath(tempfile.gettempdir()))]
    access_without_them = judge(by_full_path)
    folder = slashed(folder)
    mountable: Rules = {}
    for path, access in rules.items():
        is_missing = access == DENY and not is_glob(path) and _is_missing(path)
        if is_missing and not is_below(path, folder) and any(is_below(path, tree) for tree in writable):
            mountable |= dict.fromkeys(as_globs(path), DENY)
        elif access == DENY or not is_below(folder, path) or access_without_them(path) == DENY:
            mountable[path] = access
    return mountable


def mountable_in_a_copy(rules: Rules, folder: str) -> Rules:
    """For rules that are absolute, or relative to `folder`.

    Codex keeps some missing folders empty by itself. If one is denied too, 0.160 wants both a file and a folder there.
    """
    guarded = {*PLACEHOLDER_FOLDERS, *(f"{slashed(folder)}/{name}" for name in PLACEHOLDER_FOLDERS)}
    needless = [path for path in guarded if rules.get(path) == DENY and _is_missing(os.path.join(folder, path))]
    return {path: access for path, access in rules.items() if path not in needless}


def _is_missing(path: str) -> bool:
    """The rules last for a whole turn, and another sandbox's placeholder may be gone at once."""
    return may_be_a_placeholder(path) or not os.path.lexists(path)
