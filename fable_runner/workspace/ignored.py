"""Work that Git ignores. It cannot be merged, and a build folder or a virtual environment would not work elsewhere."""

from collections.abc import Iterable
from pathlib import Path

from fable_runner.system.files import content_digest
from fable_runner.text import some
from fable_runner.workspace.land import add_if_absent


def with_moved_files(worktree: Path, paths: set[str], deleted: list[Path]) -> set[str]:
    """Adds what was moved into an ignored folder, since there may be no other copy."""
    originals = [path for path in deleted if path.is_file()]
    sizes, digests = {path.stat().st_size for path in originals} - {0}, set(map(content_digest, originals))
    found = set(paths)
    for folder in (path for path in paths if sizes and path.endswith("/")):
        files = [path for path in (worktree / folder).rglob("*") if path.is_file()]
        moved = [path for path in files if path.stat().st_size in sizes and content_digest(path) in digests]
        found |= {path.relative_to(worktree).as_posix() for path in moved}
        if moved == files:  # nothing of it is discarded
            found.remove(folder)
    return found


def land(worktree: Path, project: Path, paths: Iterable[str]) -> list[str]:
    """Adds the files that the project lacks. Returns a note on the rest, if there is any."""
    left = sorted(path for path in paths if path.endswith("/") or not add_if_absent(worktree, project, path))
    return [f"made {some(left, 200)}, which Git ignores, so it was discarded with the worktree"] if left else []
