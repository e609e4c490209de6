"""Tells a check that cannot run from one that merely fails. No model can mend the first kind, so none is asked."""

import os
import re
import shutil
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from fable_runner.codex import sandbox
from fable_runner.ledger.command_roles import ANY_CHECK, simple_role
from fable_runner.ledger.exit_status import Check
from fable_runner.ledger.nested import all_words, commands_in, script_in
from fable_runner.proof import missing
from fable_runner.proof.check import Outcome, Result
from fable_runner.supplies.dependencies import kind_of
from fable_runner.supplies.included import INCLUDE_FILE
from fable_runner.supplies.tool_files import read
from fable_runner.system.git import exact_pattern
from fable_runner.system.shell import appended, in_folder, is_inside, with_path, word
from fable_runner.text import clip, plain
from fable_runner.toolchains import TOOLCHAINS, Toolchain, used_in
from fable_runner.workspace.copies import Copy

_BUILT = re.compile(r"_?(build|dist|out|target|bin|obj)\b.*")
_LOG = re.compile(r"(\.log|(^|/)(logs?|coverage|reports?)/)$")
_DOWNLOADS = re.compile(r"download|fetch|registry|install", re.IGNORECASE)
_HAS_DEPENDENCIES = re.compile(
    r'[dD]ependencies"\s*:\s*\{\s*"|"workspaces"|^\[\[package\]\]|^ +specifier:', re.MULTILINE
)
_MOST_BYTES = 16 * 2**20  # of a lock file
_IN_DEPENDENCIES = re.compile(r"(^|/)(\.?v?env[^/]*/(bin|Scripts)|node_modules)/")
_PROGRAM_FOLDERS = ("bin", "Scripts", ".bin")


class Mend(NamedTuple):
    """How to start the run so that the check can work."""

    first: str = ""  # a command, to type in the current folder
    setup: str = ""
    unsandboxed: bool = False
    in_place: bool = False


class Obstacle(NamedTuple):
    cause: str
    advice: str
    mend: Mend = Mend()


class Site(NamedTuple):
    """Where a card's check runs, and with which rights."""

    top: str  # of the person's worktree
    folder: str  # the card's, in that worktree
    isolated: Copy | None  # the copy, for a card that works in one
    sandboxed: bool
    has_network: bool
    writes_the_project: bool  # it may, though its rehearsal may not

    @property
    def working_folder(self) -> str:
        return self.isolated.place_of(self.folder) if self.isolated else self.folder

    @property
    def working_top(self) -> str:
        return self.isolated.top if self.isolated else self.top


def before_it_runs(check: Check, site: Site) -> Obstacle | None:
    ways_back = site.isolated.supplies.ways_back(all_words(check), os.environ) if site.isolated else []
    return _reads_the_original(ways_back[0]) if ways_back else None


def find_obstacle(check: Check, result: Result, site: Site) -> Obstacle | None:
    if result.outcome in (Outcome.PASSED, Outcome.NO_TESTS, Outcome.TIMED_OUT):
        return None
    if site.isolated and (obstacle := _of_the_copy(check, result, site, site.isolated)):
        return obstacle
    if result.outcome in (Outcome.NO_PROGRAM, Outcome.CANNOT_START):
        return _of_the_program(check, result, site)
    return _of_the_packages(result, site) or _of_the_sandbox(check, result, site)


def _of_the_copy(check: Check, result: Result, site: Site, copy: Copy) -> Obstacle | None:
    if path := next(_sources_of_the_original(result.output, copy), None):
        return _reads_the_original(f"its output names {path}")
    path = missing.left_out_path(all_words(check), result, site.working_folder, copy)
    if path is None:
        return None
    cause = f"it needs {plain(path)}, which a copy of the project does not have"
    if path.startswith("../"):
        return Obstacle(cause, "that lies outside the repository, so run without --isolate", Mend(in_place=True))
    if command := _set_up_for(os.path.join(copy.original, path), site.folder):
        return Obstacle(cause, f"a build folder cannot be copied, so add --setup {word(command)}", Mend(setup=command))
    is_built = path.endswith("/") and _BUILT.fullmatch(Path(path).name)
    if _LOG.search(path) or (is_built and _has_steps(check)):
        return None  # the original's is left from an earlier time, and the card's work may write it again
    if is_built:
        return Obstacle(cause, "have the check build it, or run without --isolate", Mend(in_place=True))
    listing = appended(exact_pattern(path), os.path.relpath(os.path.join(copy.original, INCLUDE_FILE)))
    return Obstacle(cause, f"Git ignores it, so list it in {INCLUDE_FILE}", Mend(first=listing))


def _has_steps(check: Check) -> bool:
    """Then one command may build what the next one uses."""
    return sum(simple_role(words) in ANY_CHECK for words in commands_in(check) if not script_in(words)) > 1


def _reads_the_original(sign: str) -> Obstacle:
    advice = "use relative paths, or run without --isolate"
    return Obstacle(f"in a copy it would read the original project: {plain(sign)}", advice, Mend(in_place=True))


def _sources_of_the_original(output: str, copy: Copy) -> Iterator[str]:
    """A dependency may have been compiled with its old path in it, so only the project's own files count."""
    supplied = tuple(copy.supplies.paths)
    for found in re.finditer(r"(?<![\w./-])" + re.escape(copy.original) + r"[/\\]([^\s'\"`:,()]+)", output):
        path = found[1].replace("\\", "/")
        is_supplied = f"{path}/".startswith(supplied)
        is_of_git = path.split("/")[0] == ".git"
        if not is_supplied and not is_of_git and os.path.lexists(os.path.join(copy.top, path)):
            yield found[0]


def _set_up_for(built: str, folder: str) -> str | None:
    for toolchain in TOOLCHAINS:
        build = toolchain.build
        if build and build.set_up and os.path.isfile(os.path.join(built, build.marker)):
            return build.set_up.format(folder=word(os.path.relpath(built, folder)))
    return None


def _of_the_program(check: Check, result: Result, site: Site) -> Obstacle | None:
    program = result.subject
    if os.path.dirname(program) and _may_come_to_exist(program, check, result, site):
        return None
    if result.outcome is Outcome.CANNOT_START:
        return Obstacle(result.cause, "make it executable, or correct the check")
    if folder := _folder_with(program, site):
        advice = f"it is in {plain(os.path.relpath(folder))}, which is not on PATH"
        return Obstacle(result.cause, advice, Mend(first=with_path(folder)))
    if uninstalled := _installing(os.path.basename(program), site):
        return _not_installed(result.cause, uninstalled, site)
    if not os.path.dirname(program) and any(map(_may_set_path, commands_in(check))):
        return None  # it may look among the project's own scripts
    return Obstacle(result.cause, "install it, or correct the check")


def _may_set_path(words: list[str]) -> bool:
    reads_a_script = words[:1] in (["."], ["source"]) and not words[-1].endswith("activate")
    return reads_a_script or any(each.startswith("PATH=") for each in words)


def _may_come_to_exist(program: str, check: Check, result: Result, site: Site) -> bool:
    """It is the card's to write, or only the copy that it was tried in lacks it."""
    path = os.path.normpath(os.path.join(site.folder, program))
    if not site.isolated and result.outcome is Outcome.NO_PROGRAM and os.path.isfile(path):
        return True
    if not is_inside(path, site.top):
        return not os.path.isabs(program) and any(words[:1] == ["cd"] for words in commands_in(check))
    is_a_dependency = _IN_DEPENDENCIES.search(Path(os.path.relpath(path, site.top)).as_posix())
    return not (is_a_dependency and _cannot_install(site))


def _folder_with(program: str, site: Site) -> str | None:
    """The folder of a dependency that has the program, as a virtual environment that was not activated."""
    for dependencies in _dependency_folders(site.folder, site.top):
        for folder in (os.path.join(dependencies, name) for name in _PROGRAM_FOLDERS):
            if folder not in os.get_exec_path() and shutil.which(program, path=folder):
                return folder
    return None


def _dependency_folders(folder: str, top: str) -> Iterator[str]:
    for each in _folders_up(folder, top):
        yield from (str(entry) for entry in sorted(each.iterdir()) if kind_of(str(entry)))


def _folders_up(folder: str, top: str) -> list[Path]:
    return [each for each in (Path(folder), *Path(folder).parents) if each.is_dir() and is_inside(str(each), top)]


def _uninstalled(site: Site) -> list[Toolchain]:
    """The project's toolchains whose dependency folder is not there."""
    present = {kind_of(folder) for folder in _dependency_folders(site.working_folder, site.working_top)}
    used = used_in(site.working_folder, site.working_top)
    return [each for each in used if each.needs_its_folder and each.dependencies not in present]


def _installing(name: str, site: Site) -> Toolchain | None:
    """The toolchain that would install it. What no manifest names may be the card's to write."""
    folders = _folders_up(site.working_folder, site.working_top)
    for toolchain in _uninstalled(site):
        text = "\n".join(read(str(folder / file), _MOST_BYTES) for folder in folders for file in toolchain.manifests)
        if _HAS_DEPENDENCIES.search(text) and re.search(rf"(?<![\w.-]){re.escape(name)}(?![\w.-])", text):
            return toolchain
    return None


def _cannot_install(site: Site) -> bool:
    """What a worker installs in its copy does not land."""
    return site.isolated is not None or not site.has_network


def _not_installed(cause: str, toolchain: Toolchain, site: Site) -> Obstacle:
    advice = f"the project's dependencies are not installed, so run `{toolchain.install}`"
    return Obstacle(cause, advice, Mend(first=in_folder(toolchain.install, os.path.relpath(site.folder))))


def _of_the_packages(result: Result, site: Site) -> Obstacle | None:
    package = missing.package(result.output)
    if package and _cannot_install(site) and (toolchain := _installing(package.name, site)):
        return _not_installed(f"acceptance lacks a package: {_quoted(package.line)}", toolchain, site)
    return None


def _of_the_sandbox(check: Check, result: Result, site: Site) -> Obstacle | None:
    denial = sandbox.denial(result.output) if site.sandboxed else None
    if denial is None or (denial.is_network and site.has_network):
        return None
    cause = f"the sandbox denies what the acceptance needs: {_quoted(denial.line)}"
    if denial.is_network and _DOWNLOADS.search(result.output):
        if toolchain := _downloading(check, site) or next(iter(_uninstalled(site)), None):
            return _not_installed(cause, toolchain, site)
        if not site.isolated:  # the copy that it was tried in may lack what the project has, such as .tox/
            return None
    if site.writes_the_project and re.search(re.escape(site.top + os.sep) + r"(?!\.git\b)", denial.line):
        return None
    return Obstacle(cause, "--unsandboxed-acceptance lifts it", Mend(unsandboxed=True))


def _downloading(check: Check, site: Site) -> Toolchain | None:
    """The toolchain whose own program the check starts."""
    words = all_words(check)
    return next((each for each in used_in(site.folder, site.top) if each.install.partition(" ")[0] in words), None)


def _quoted(line: str) -> str:
    return clip(plain(line), 200)
