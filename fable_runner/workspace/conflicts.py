"""Merge conflicts in a worktree: whether they are resolved, and what the card's model is told."""

import os
import re
from collections.abc import Iterable, Mapping, Sequence

from fable_runner.setback import Setback
from fable_runner.system.files import stamp
from fable_runner.text import plain, some

_MARKER = re.compile(rb"(<{7}|>{7}) [0-9a-f]{40}")
_HOW_TO_RESOLVE = (
    "Other work landed meanwhile, and has been merged into your files. Resolve each conflict so that both changes "
    "survive: between the markers, yours comes first. Where a file has no markers (it is binary, or one side deleted "
    "it), `git show HEAD:path` gives the project's version; write the right content, delete the file, or touch it to "
    "keep it as it is."
)


def unresolved(top: str, stamps: Mapping[str, Sequence[int]]) -> list[str]:
    return [path for path, then in stamps.items() if _is_unresolved(os.path.join(top, path), then)]


def _is_unresolved(path: str, stamp_after_merge: Sequence[int]) -> bool:
    if stamp_after_merge and stamp(path) == list(stamp_after_merge):
        return True
    if not os.path.isfile(path):
        return False
    with open(path, "rb") as file:
        return any(_MARKER.match(line) for line in file)


def setback(paths: Iterable[str]) -> Setback:
    names = [plain(path) for path in paths]
    listed = some(names, 3000, "\n")
    return Setback(f"merge conflict in {some(names, 200)}", f"{listed}\n\n{_HOW_TO_RESOLVE}", repairable=True)
