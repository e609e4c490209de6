"""Where Codex finds the skill, and the copy we keep there when fable-mode itself lives elsewhere."""

import json
import os
import re
from pathlib import Path

from fable_runner import places
from fable_runner.errors import FableError
from fable_runner.install import leftovers
from fable_runner.system.files import remove, write_atomic

NAME = "fable-mode"
# Lists the files of a copy that we made, so that we never replace or remove any other.
INVENTORY = ".fable-mode-copy.json"
_PARTS = ("SKILL.md", "LICENSE", "install_codex.py", "docs", "hooks", "scripts", "templates")
_DEPTH = 6
_NAMED = re.compile(rb"^name:\s*[\"']?fable-mode[\"']?\s*$", re.MULTILINE)


def installed() -> list[Path]:
    """Every folder that Codex takes for this skill in any project. With two, it loads neither."""
    return _found_under(_personal_folders())


def in_project(layers: list[Path]) -> list[Path]:
    """The further ones that Codex finds in a project's folders."""
    tops = [layer / owner / "skills" for layer in layers for owner in (".codex", ".agents")]
    personal = installed()
    return [folder for folder in _found_under(_personal_folders() + tops) if folder not in personal]


def _personal_folders() -> list[Path]:
    return [Path(places.codex_home(), "skills"), Path.home() / ".agents" / "skills"]


def _default_folder() -> Path:
    return Path(places.codex_home(), "skills", NAME)


def _found_under(tops: list[Path]) -> list[Path]:
    found: dict[str, Path] = {}
    for top in tops:
        for folder, children, names in os.walk(top, followlinks=True):
            too_deep = len(Path(folder).parts) - len(top.parts) >= _DEPTH
            children[:] = [] if too_deep else sorted(child for child in children if not child.startswith("."))
            skill = Path(folder, "SKILL.md")
            if "SKILL.md" in names and os.access(skill, os.R_OK) and _NAMED.search(skill.read_bytes()[:2000]):
                found.setdefault(os.path.realpath(folder), Path(folder))
    return list(found.values())


def is_copy(folder: Path) -> bool:
    return (folder / INVENTORY).is_file()


def copies() -> list[Path]:
    """Those that we made, with one that a killed install or uninstall left incomplete."""
    folders = dict.fromkeys([*installed(), _default_folder()])
    return [folder for folder in folders if is_copy(folder) or leftovers.are_all_in(folder)]


def is_running_from(folder: Path) -> bool:
    return folder.exists() and folder.samefile(places.bundle())


def choose_folder() -> Path:
    found = installed()
    if len(found) > 1:
        listed = " and ".join(map(str, found))
        raise FableError(f"{listed} all hold this skill, so Codex would load none; move all but one out of skills/")
    folder = found[0] if found else _default_folder()
    usable = is_copy(folder) or (folder / "fable_runner" / "guards" / "wire.py").is_file()
    if not usable and folder.exists() and not leftovers.are_all_in(folder):
        raise FableError(f"{folder} holds something else; move it out of skills/ and run this again")
    return folder


def pending_copy(folder: Path) -> dict[str, bytes | None]:
    """What to write, or with None to remove, to bring our copy up to date. A clone is its owner's to update."""
    if is_running_from(folder) or ((folder / "SKILL.md").exists() and not is_copy(folder)):
        return {}
    bundle, package = Path(places.bundle()), Path(places.package())
    sources = {
        p.relative_to(bundle).as_posix(): p for part in _PARTS for p in [bundle / part, *(bundle / part).rglob("*")]
    }
    sources |= {p.relative_to(package.parent).as_posix(): p for p in package.rglob("*.py")}
    wanted = {
        name: path.read_bytes()
        for name, path in sorted(sources.items())
        if path.is_file() and "__pycache__" not in name and not name.startswith("fable_runner/bundle/")
    }
    wanted = {INVENTORY: json.dumps({"version": 1, "files": list(wanted)}).encode()} | wanted
    changed = {n: data for n, data in wanted.items() if not (folder / n).is_file() or (folder / n).read_bytes() != data}
    return {**{name: None for name in _inventory(folder) if name not in wanted}, **changed}


def pending_removal(folder: Path) -> dict[str, bytes | None]:
    return dict.fromkeys([*_inventory(folder), INVENTORY])


def apply(folder: Path, changes: dict[str, bytes | None]) -> None:
    if not changes:
        return
    leftovers.remove_under(folder)
    for name, data in changes.items():
        path = folder / name
        for compiled in path.parent.glob(f"__pycache__/{path.stem}.*.pyc"):
            compiled.unlink()
        if data is None:
            remove(str(path))
        else:
            path.parent.mkdir(parents=True, exist_ok=True)
            write_atomic(str(path), data, 0o644, durable=False)
    for parent, _, _ in os.walk(folder, topdown=False):
        if not os.listdir(parent) and not os.path.islink(parent):
            os.rmdir(parent)


def _inventory(folder: Path) -> list[str]:
    try:
        return [name for name in json.loads((folder / INVENTORY).read_bytes())["files"] if ".." not in name]
    except FileNotFoundError, ValueError, LookupError:
        return []
