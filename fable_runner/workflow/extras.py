"""What is in an isolated worktree besides the card's work: by-products, submodules and ignored files."""

import json
import os
import shutil
import zlib
from pathlib import Path

from fable_runner.core.walk import CACHES, walk
from fable_runner.system.files import remove_tree, stamp, write_atomic
from fable_runner.system.git import split
from fable_runner.workflow.apply import add_if_absent
from fable_runner.workflow.trees import Trees


class Extras:
    """Its notes are kept beside the worktree, so that they survive a kill."""

    def __init__(self, trees: Trees, fresh: bool) -> None:
        self.trees, self.folder, self.notes = trees, Path(trees.folder), Path(trees.folder + ".extras")
        stored = json.loads(self.notes.read_bytes()) if not fresh and self.notes.exists() else {}
        self.by_products: dict[str, list[int]] = stored.get("by_products", {})
        self.submodules: dict[str, int] = stored.get("submodules", {})
        self.ignored_by_setup: list[str] = stored.get("ignored_by_setup", [])
        if fresh:
            self.notes.unlink(missing_ok=True)

    def _save(self) -> None:
        stored = {name: getattr(self, name) for name in ("by_products", "submodules", "ignored_by_setup")}
        write_atomic(str(self.notes), json.dumps(stored).encode(), durable=False)

    def set_aside(self, after_setup: bool = False) -> None:
        """What setup or a check has written since the last snapshot will not land, unless the model writes it again."""
        self.by_products = {
            path: stamp(str(self.folder / path)) for path in self.trees.changed() + self.trees.untracked()
        }
        if after_setup:
            self.ignored_by_setup = self._ignored()
            self.submodules = {path: self._digest(path) for path in self.submodules}
        self._save()

    def untouched(self) -> set[str]:
        return {path for path, then in self.by_products.items() if stamp(str(self.folder / path)) == then}

    def copy_submodules(self, project: str) -> None:
        """A new worktree has them empty."""
        if not (self.folder / ".gitmodules").exists():
            return
        for entry in split(self.trees.git("ls-files", "-z", "--stage")):
            if entry.startswith(b"160000") and Path(project, path := os.fsdecode(entry.partition(b"\t")[2])).is_dir():
                remove_tree(str(self.folder / path))
                shutil.copytree(Path(project, path), self.folder / path, symlinks=True, ignore=lambda *_: [".git"])
                self.submodules[path] = self._digest(path)
        self._save()

    def edited_submodules(self) -> list[str]:
        return [path for path, digest in self.submodules.items() if self._digest(path) != digest]

    def _digest(self, submodule: str) -> int:
        folder = str(self.folder / submodule)
        return zlib.crc32(repr([(path, stamp(os.path.join(folder, path))) for path in sorted(walk(folder))]).encode())

    def carry_ignored(self, project: str) -> list[str]:
        """Gives the project the ignored files that it lacks. Returns what is left behind, such as a build folder."""
        made = set(self._ignored()) - set(self.ignored_by_setup)
        return sorted(
            path for path in made if path.endswith("/") or not add_if_absent(self.folder, Path(project), path)
        )

    def _ignored(self) -> list[str]:
        listed = self.trees.git("status", "--porcelain", "-z", "--no-renames", "-uall", "--ignored=matching")
        paths = (os.fsdecode(entry[3:]) for entry in split(listed) if entry.startswith(b"!!"))
        return [path for path in paths if {*CACHES, ".fable"}.isdisjoint(path.split("/"))]
