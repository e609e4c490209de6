"""Finds the armed projects that an unarmed session may be mistaken for. Every SessionStart runs it: `os` alone."""

import os

from fable_runner import places

MOST_ENTRIES = 60  # that are looked at for a project which no hook or command has seen yet


def armed_below(folder: str) -> list[str]:
    candidates = {*places.known_projects_below(folder), *_nearest_folders(folder)}
    found = {os.path.normcase(each): each for each in candidates if os.path.exists(f"{each}/{places.LEDGER}")}
    return sorted(found.values())


def _nearest_folders(top: str) -> list[str]:
    folders = [top]
    room = MOST_ENTRIES
    for folder in folders:  # it grows as we go, so this is breadth first
        try:
            with os.scandir(folder) as entries:
                for entry in entries:
                    if not room:
                        return folders[1:]
                    room -= 1
                    if entry.is_dir(follow_symlinks=False) and not entry.name.startswith((".", "node_modules")):
                        folders.append(entry.path)
        except OSError:
            pass
    return folders[1:]


def armed_original(folder: str) -> str | None:
    """If the folder is in a linked worktree, the armed project at the same place in the main one."""
    top = places.find_git_root(folder)
    main = _main_worktree(top) if top else None
    if not (top and main):
        return None
    same_place = os.path.normpath(os.path.join(main, os.path.relpath(folder, top)))
    return places.find_project(same_place) or next(iter(armed_below(same_place)), None)


def _main_worktree(top: str) -> str | None:
    try:
        own = os.path.join(top, _first_line(os.path.join(top, ".git")).removeprefix("gitdir: "))
        common = os.path.normpath(os.path.join(own, _first_line(os.path.join(own, "commondir"))))
    except OSError, ValueError:  # a plain repository, or a submodule
        return None
    return os.path.dirname(common) if os.path.basename(common) == ".git" else None


def _first_line(path: str) -> str:
    if not os.path.isfile(path):
        raise FileNotFoundError(path)
    with open(path, "rb") as file:
        return os.fsdecode(file.readline(4096).strip())
