"""Decides which ignored paths a copy of the project gets, and where each path of the original leads there."""

import os
from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

from fable_runner.supplies import dependencies, editable, included, overlay
from fable_runner.supplies import python_environments as python
from fable_runner.supplies.listed import folders_above, is_covered, outermost, path_within
from fable_runner.toolchains import TOOLCHAINS, Dependencies, used_in


class Selection(NamedTuple):
    paths: list[str]
    dependency_folders: dict[str, Dependencies]
    ours: set[str]  # the folders of the original that hold copies
    left_behind: list[str]  # ignored paths that are neither brought whole nor built
    overlays: overlay.Overlays
    moves: dict[str, str]  # besides the project's own
    toolchains: list[str]  # whose dependencies are brought

    def leaves_out(self, original: str, root: str, folder: str) -> bool:
        """Whether a folder in `root`, which is one of `paths`, stays behind."""
        if folder in self.ours or folder.endswith("/.fable/"):
            return True
        if kind := self.dependency_folders.get(root):
            return folder[len(root) : -1] in kind.caches
        return dependencies.is_built(original, folder)


def select(
    original: str,
    copy: str,
    overlays_home: str,
    ignored: Sequence[str],
    is_denied: Callable[[str], bool],
    env: Mapping[str, str],
) -> Selection:
    ours = set(filter(None, (path_within(original, path) for path in (os.path.dirname(copy), copy, overlays_home))))

    def is_allowed(path: str) -> bool:
        names = [each.rstrip("/") for each in (*folders_above(path), path)]
        return not (".fable" in path.split("/") or is_covered(path, ours) or any(map(is_denied, names)))

    found = {path: kind for path, kind in dependencies.find(original, ignored).items() if is_allowed(path)}
    real = {path: os.path.realpath(os.path.join(original, path)) for path in found}

    def stays_a_link(path: str) -> bool:
        """Otherwise the folder behind a link takes its place. A link to just any folder must not get that copied."""
        if dependencies.kind_of(real[path]) != found[path]:
            return True
        target = path_within(original, real[path])
        return target is not None and target != path and (target in found or not is_allowed(target))

    links = [path[:-1] for path in found if stays_a_link(path)]
    folders = {path: kind for path, kind in found.items() if path[:-1] not in links}
    environments = [python.at(real[path]) for path in folders if python.is_virtual(real[path])]
    overlays = overlay.find(original, copy, overlays_home, [each.prefix for each in environments], env)

    taken = set(found)
    rest = [path for path in ignored if not is_covered(path, taken) and not is_covered(path, ours)]
    others = included.find(original, rest)
    others += editable.generated(original, rest, [*environments, *overlays.environments.values()])
    paths = outermost({*folders, *links, *filter(is_allowed, others)})
    paths.sort(key=lambda path: path.count("/"))  # a junction needs its target, which is mostly in the root's folder
    brought = set(paths)
    left_behind = [path for path in rest if path not in brought and not dependencies.is_built(original, path)]

    moves = {real[path]: os.path.normpath(os.path.join(copy, path)) for path in folders}
    for folder in _interpreters(environments, env):
        if is_covered(path_within(original, folder) or ".", set(left_behind)):
            moves[folder] = folder
    toolchains = _toolchains(original, folders, overlays, env)
    return Selection(paths, folders, ours, left_behind, overlays, moves | overlays.moves, toolchains)


def _interpreters(environments: list[python.Environment], env: Mapping[str, str]) -> list[str]:
    """The folders of the Pythons in use. One that lies in the project and is not brought is used where it is."""
    homes = [python.setting(environment.prefix, "home") for environment in environments]
    return [os.path.realpath(folder) for folder in (*homes, *map(env.get, overlay.NAMING_VARIABLES)) if folder]


def _toolchains(
    original: str, folders: dict[str, Dependencies], overlays: overlay.Overlays, env: Mapping[str, str]
) -> list[str]:
    names = set()
    for folder, kind in folders.items():
        parent = os.path.dirname(os.path.normpath(os.path.join(original, folder)))
        names |= {toolchain.name for toolchain in used_in(parent, original) if toolchain.dependencies == kind}
    for toolchain in TOOLCHAINS:
        named = filter(None, map(env.get, toolchain.path_variables))
        if any(os.path.realpath(path) in overlays.moves for path in named):
            names.add(toolchain.name)
    return sorted(names)
