"""An environment that is not copied may hold gigabytes, so a copy gets a thin one of links to its packages."""

import os
import sys
from collections.abc import Mapping
from typing import NamedTuple

from fable_runner.supplies import mirror, poetry
from fable_runner.supplies import python_environments as python
from fable_runner.supplies.dependencies import may_name_the_project
from fable_runner.supplies.python_environments import CONFIG, SCRIPTS, Environment
from fable_runner.supplies.relocation import Relocation
from fable_runner.supplies.tool_files import names_in, read
from fable_runner.system.shell import is_inside

ACTIVE = "active"  # the name of the one that stands in for the Python on PATH
NAMING_VARIABLES = ("VIRTUAL_ENV", "UV_PROJECT_ENVIRONMENT")
_DATA_FOLDERS = ("share", "etc")  # which packages find through sys.prefix
# With the system's packages, a module that the copy no longer has would be found in the original.
_NEW_CONFIG = "home = {home}\ninclude-system-site-packages = false\nversion = {version}\n"


class Overlays(NamedTuple):
    environments: dict[str, Environment]  # by the name of the overlay
    moves: dict[str, str]
    poetry_choices: str | None  # None unless Poetry has an environment for the project


def find(original: str, copy: str, home: str, supplied: list[str], env: Mapping[str, str]) -> Overlays:
    """`supplied` are the real paths of the environments that are copied."""
    if sys.platform == "win32":  # links to files take a special right there
        return Overlays({}, {}, None)
    found, choices = _of_poetry(original, copy, env)
    project = Relocation({original: copy, copy: copy})
    named = {name: env[name] for name in NAMING_VARIABLES if os.path.isabs(env.get(name, ""))}
    programs = filter(None, (python.which(name, env) for name in ("python", "python3")))
    candidates = [(ACTIVE, python.of_program(program, original, env)) for program in programs]
    candidates += [(name.lower(), python.at(path)) for name, path in named.items() if python.is_virtual(path)]
    for name, environment in candidates:
        if not environment or name in found or environment in found.values() or environment.prefix in supplied:
            continue
        if python.leads_into(environment, project):
            found[name] = environment
    moves = {each.prefix: os.path.join(home, name) for name, each in found.items() if each.is_virtual}
    # A link in the project that Git tracks would lead to the environment itself.
    links = {path: os.path.realpath(path) for path in named.values() if is_inside(path, original)}
    moves |= {link: moves[real] for link, real in links.items() if real in moves}
    return Overlays(found, moves, choices)


def _of_poetry(original: str, copy: str, env: Mapping[str, str]) -> tuple[dict[str, Environment], str | None]:
    folder = poetry.folder(original, env)
    renames = poetry.renames(folder, original, copy)
    if not renames:
        return {}, None
    found: dict[str, Environment] = {}
    choices = read(os.path.join(folder, poetry.CHOICES))
    for old, new in renames.items():
        choices = choices.replace(old, new)
        names = [name for name in names_in(folder) if old in name and python.is_virtual(os.path.join(folder, name))]
        found |= {name.replace(old, new): python.at(os.path.join(folder, name)) for name in names}
    return found, choices


def make(overlays: Overlays, home: str, relocation: Relocation) -> None:
    """Afresh, which costs no more than to compare."""
    mirror.delete_any(home)
    if overlays.environments:
        os.mkdir(home, 0o700)
    for name, environment in overlays.environments.items():
        _make(environment, os.path.join(home, name), relocation)
    if overlays.environments and overlays.poetry_choices is not None:
        _write(os.path.join(home, poetry.CHOICES), overlays.poetry_choices)


def _write(path: str, text: str) -> None:
    with open(path, "x", encoding="utf-8", errors="surrogateescape") as file:
        file.write(text)


def _make(environment: Environment, overlay: str, relocation: Relocation) -> None:
    site = os.path.join(overlay, "lib", environment.version, "site-packages")
    os.makedirs(site)
    os.symlink("lib", os.path.join(overlay, "lib64"))
    for folder in environment.sites:
        _add_packages(folder, site, relocation)
    scripts = os.path.join(overlay, SCRIPTS)
    os.mkdir(scripts)
    interpreter = os.path.realpath(environment.python)
    for name in {"python", "python3", environment.version}:
        os.symlink(interpreter, os.path.join(scripts, name))
    if environment.is_virtual:
        _write(os.path.join(overlay, CONFIG), read(os.path.join(environment.prefix, CONFIG)))
        _add_commands(environment.scripts[0], scripts, relocation)
        others = names_in(environment.prefix)
    else:
        version = environment.version.removeprefix("python")
        _write(os.path.join(overlay, CONFIG), _NEW_CONFIG.format(home=os.path.dirname(interpreter), version=version))
        _add_scripts(environment, scripts)
        others = [name for name in names_in(environment.prefix) if name in _DATA_FOLDERS]
    for source, destination in _missing(environment.prefix, overlay, others):
        os.symlink(source, destination)


def _missing(folder: str, overlay: str, names: list[str]) -> list[tuple[str, str]]:
    present = {*names_in(overlay), "__pycache__"}  # whose bytecode would stand in for a module that is rewritten
    return [(os.path.join(folder, name), os.path.join(overlay, name)) for name in names if name not in present]


def _add_packages(folder: str, overlay: str, relocation: Relocation) -> None:
    for source, destination in _missing(folder, overlay, names_in(folder)):
        if os.path.islink(source) or (may_name_the_project(os.path.basename(source)) and os.path.isfile(source)):
            mirror.copy_entry(source, destination, relocation, rewrite=True)
        elif source.endswith(".dist-info") and os.path.isfile(os.path.join(source, "direct_url.json")):
            os.mkdir(destination)
            _add_packages(source, destination, relocation)
        else:
            os.symlink(source, destination)


def _add_commands(folder: str, overlay: str, relocation: Relocation) -> None:
    """Those of a virtual environment, whose place on PATH the overlay takes."""
    for source, destination in _missing(folder, overlay, names_in(folder)):
        if os.path.isdir(source) or "\0" in read(source, 1024):
            os.symlink(source, destination)
        else:
            mirror.copy_entry(source, destination, relocation, rewrite=True)


def _add_scripts(environment: Environment, overlay: str) -> None:
    """Only those that its interpreter runs. Other programs are found further down PATH."""
    new = os.path.join(overlay, "python")
    for folder in environment.scripts:
        for source, destination in _missing(folder, overlay, names_in(folder)):
            old = python.interpreter_of(source)
            if old and os.path.isabs(old) and _is_same_python(old, environment):
                folder_of_old, name = os.path.split(old)
                relocation = Relocation({os.path.join(os.path.realpath(folder_of_old), name): new})
                mirror.copy_entry(os.path.realpath(source), destination, relocation, rewrite=True)


def _is_same_python(path: str, environment: Environment) -> bool:
    is_in_another = python.is_virtual(os.path.dirname(os.path.dirname(path)))  # as a tool that pipx installed is
    return not is_in_another and os.path.realpath(path) == environment.python
