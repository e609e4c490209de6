"""A profile's rules, in a form that Linux's sandbox can mount."""

import os
import sys
import tempfile
from collections.abc import Sequence

from fable_runner.codex.path_rules import (
    DENY,
    READ,
    WRITE,
    Rules,
    as_globs,
    combined,
    is_below,
    is_glob,
    is_within,
    judge,
    only,
    slashed,
)
from fable_runner.codex.races import PLACEHOLDER_FOLDERS, may_be_a_placeholder


def mountable_around(rules: Rules, by_full_path: Rules, folder: str, spared: Sequence[str]) -> Rules:
    """For absolute rules, and a command in `folder`. The `spared` folders will be made read-only.

    In a writable tree the sandbox makes a placeholder for a denied path that is missing, or fails if it cannot.
    A glob needs no placeholder. But it covers only files that exist, so it serves only in that case.
    """
    folder = slashed(folder)
    access_without_them = judge(by_full_path)
    mountable = {
        path: access
        for path, access in rules.items()
        if access == DENY or not is_below(folder, path) or access_without_them(path) == DENY
    }
    temp_folders = dict.fromkeys(["/tmp", slashed(os.path.realpath(tempfile.gettempdir()))], WRITE)
    granted = combined(temp_folders, by_full_path)
    writable_trees = only(WRITE, granted)
    access_to = judge(combined(granted, mountable) | dict.fromkeys(spared, READ))
    for path in only(DENY, rules):
        is_around = not is_glob(path) and not is_below(path, folder)
        in_a_writable_tree = any(is_below(path, tree) for tree in writable_trees)
        if not (is_around and in_a_writable_tree and _is_missing(path)):
            continue
        parent = os.path.dirname(path)
        if access_to(parent) != WRITE or not _is_a_plain_folder(parent):
            del mountable[path]
            mountable |= dict.fromkeys(as_globs(path), DENY)
    return mountable


def guarded_by_codex(rules: Rules, copy: str) -> list[str]:
    """The denied paths in a copy that need no rule: Codex keeps them empty, at the top of a writable folder.

    With a rule too, Codex 0.160 wants both a file and a folder there, and cannot start.
    """
    if sys.platform != "linux":
        return []
    roots = [root for root in only(WRITE, rules) if is_within(root, copy)]
    paths = [f"{root}/{name}" for root in roots if os.path.isdir(root) for name in PLACEHOLDER_FOLDERS]
    return [path for path in paths if rules.get(path) == DENY and _is_missing(path)]


def _is_a_plain_folder(path: str) -> bool:
    """It exists, lies behind no link, and is none that Codex may make read-only by itself."""
    is_real = os.path.isdir(path) and slashed(os.path.realpath(path)) == path
    return is_real and set(path.split("/")).isdisjoint(PLACEHOLDER_FOLDERS)


def _is_missing(path: str) -> bool:
    """The rules last for a whole turn, and another sandbox's placeholder may be gone at once."""
    return may_be_a_placeholder(path) or not os.path.lexists(path)
