"""Finds text in the files that a copy was given. A file that lacked it once is not read again."""

import os
from collections import defaultdict

from fable_runner.system.git import Git, split

_NOT_RUN = ("*.md", "*.rst", "*.txt", "*.log", "*.fable/*", "*.codex/*", "*.vscode/*", "*.idea/*")
_MOST_PATH_BYTES = 8000  # a command line must hold them

# Index entries, by the text that they lack. An entry has the content's hash and the path, so it holds in any copy.
_lacking: defaultdict[str, set[bytes]] = defaultdict(set)


def files_with(git: Git, text: str) -> list[str]:
    """Binary files, and those that no check would run, are left out."""
    unread = set(split(git("ls-files", "-z", "--stage"))) - _lacking[text]
    if not unread:
        return []
    paths = {entry: entry.partition(b"\t")[2] for entry in unread}
    wanted = [f":(literal){os.fsdecode(path)}" for path in paths.values()]
    if sum(map(len, wanted)) > _MOST_PATH_BYTES:
        wanted = ["."]
    left_out = [f":(exclude){pattern}" for pattern in _NOT_RUN]
    found = set(split(git("grep", "--cached", "-lzIF", "-e", text, "--", *wanted, *left_out, allow=1)))
    _lacking[text].update([entry for entry, path in paths.items() if path not in found])
    return sorted(map(os.fsdecode, found))
