"""Turns files from the store, which are raw bytes, into what `git add` would make of them."""

import os
import tempfile
from collections.abc import Mapping
from pathlib import Path

from fable_runner.system.git import Git, join, split
from fable_runner.system.trees import index_entries, tree_with
from fable_runner.workspace.repository import git_folder
from fable_runner.workspace.store import Store

_LINK = b"120000"


def _with_their_settings(top: str, store: Store, work_tree: str | None = None) -> Git:
    """The person's repository, except that new objects go to the store."""
    store.open()
    env = store.env | {"GIT_OBJECT_DIRECTORY": str(store.git_dir / "objects")}
    if work_tree:
        env |= {"GIT_DIR": git_folder(top), "GIT_WORK_TREE": work_tree}
    return Git(work_tree or top, env, {"core.splitIndex": "false", "core.sparseCheckout": "false"})


def tree_as_added(top: str, store: Store, tree: str, raw: Mapping[str, bytes | None]) -> str:
    """`tree` is one of the person's. The result has the files of `raw` in it, and lacks those with no content."""
    files = {path: content for path, content in raw.items() if content and not content.startswith(_LINK)}
    filtered = _filtered(top, store, files)
    others = {path: content for path, content in files.items() if path not in filtered}
    gone = [path for path, content in raw.items() if not content]
    hashes = filtered | _converted(top, store, tree, others, gone)
    added = {path: content.split()[0] + b" " + hashes[path] for path, content in files.items()}
    return tree_with(Git(top, store.env_for(top)), tree, {**raw, **added})


def _filtered(top: str, store: Store, files: Mapping[str, bytes]) -> dict[str, bytes]:
    """The hashes of the files that have a filter. It runs in the project, since its command may lie there."""
    git = _with_their_settings(top, store)
    records = split(git("check-attr", "-z", "--stdin", "filter", data=join(map(os.fsencode, files))))
    hashes = {}
    for path, name in zip(map(os.fsdecode, records[::3]), records[2::3], strict=True):
        if name not in (b"unspecified", b"unset"):
            data = git("cat-file", "blob", files[path].split()[1].decode())
            hashes[path] = git("hash-object", "-w", "--stdin", f"--path={path}", data=data).strip()
    return hashes


def _converted(top: str, store: Store, tree: str, files: Mapping[str, bytes], gone: list[str]) -> dict[str, bytes]:
    """They are added over `tree`, because what Git does to line ends depends on the version that it has."""
    if not files:
        return {}
    with tempfile.TemporaryDirectory(dir=store.git_dir) as scratch:
        folder = Path(scratch, "files")
        folder.mkdir()
        raw_index = os.path.join(scratch, "raw")
        raw = Git(str(folder), store.env_for(str(folder)))
        raw("update-index", "-z", "--index-info", data=index_entries(files), index=raw_index)
        raw("checkout-index", "--all", index=raw_index)

        index = os.path.join(scratch, "index")
        git = _with_their_settings(top, store, str(folder))
        git("read-tree", tree, index=index)
        if gone:  # a .gitattributes may be among them
            git("update-index", "--force-remove", "-z", "--stdin", data=join(map(os.fsencode, gone)), index=index)
        git("update-index", "--add", "--replace", "-z", "--stdin", data=join(map(os.fsencode, files)), index=index)
        entries = (entry.split(b"\t", 1) for entry in split(git("ls-files", "-z", "--stage", index=index)))
        return {os.fsdecode(path): header.split()[1] for header, path in entries if os.fsdecode(path) in files}
