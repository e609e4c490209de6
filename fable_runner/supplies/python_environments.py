"""Reads Python environments from their files. Nothing is executed, since a model may have written the program."""

import os
import re
import sys
from collections.abc import Iterator, Mapping
from typing import NamedTuple

from fable_runner.supplies.dependencies import may_name_the_project
from fable_runner.supplies.relocation import Relocation, anchored
from fable_runner.supplies.tool_files import home_of, matching, names_in, read

CONFIG = "pyvenv.cfg"
SCRIPTS = "Scripts" if sys.platform == "win32" else "bin"
_INTERPRETER = re.compile(r"(?:python|pypy)[\d.]*[tw]?(?:\.exe)?", re.IGNORECASE)
_SHEBANG = re.compile(r"""#!(?:/bin/sh\n'''exec' ("[^"]+"|'[^']+'|\S+)|\s*(?:\S*/env\s+)?(\S+))""")


class Environment(NamedTuple):
    prefix: str
    python: str
    version: str  # the name of its folder under lib/, such as python3.11
    sites: list[str]  # the folders of packages, in the order of the search path
    scripts: list[str]  # the folders where their commands are installed

    @property
    def is_virtual(self) -> bool:
        return is_virtual(self.prefix)


def is_virtual(prefix: str) -> bool:
    return os.path.isfile(os.path.join(prefix, CONFIG))


def is_interpreter(path: str) -> bool:
    return bool(_INTERPRETER.fullmatch(os.path.basename(path)))


def setting(prefix: str, key: str) -> str:
    found = re.search(rf"^{key}\s*=\s*(.*?)\s*$", read(os.path.join(prefix, CONFIG)), re.MULTILINE)
    return found[1] if found else ""


def which(name: str, env: Mapping[str, str]) -> str | None:
    folders = filter(os.path.isabs, env.get("PATH", "").split(os.pathsep))
    ending = ".exe" if sys.platform == "win32" and not name.endswith(".exe") else ""
    paths = (os.path.join(folder, name + ending) for folder in folders)
    return next((path for path in paths if os.path.isfile(path) and os.access(path, os.X_OK)), None)


def interpreter_of(script: str) -> str | None:
    """As its first lines name it, if that is Python. Behind `env` it is a bare name."""
    found = _SHEBANG.match(read(script, 2048))
    named = (found[1] or found[2]).strip("\"'") if found else ""
    return named if is_interpreter(named) else None


def at(prefix: str) -> Environment:
    """A virtual environment, or one of conda's."""
    prefix = os.path.realpath(prefix)
    sites = matching(prefix, "Lib/site-packages" if sys.platform == "win32" else "lib/p*/site-packages")
    sites = list(dict.fromkeys(map(os.path.realpath, sites)))
    version = os.path.basename(os.path.dirname(sites[0])) if sites else ""
    scripts = os.path.join(prefix, SCRIPTS)
    return Environment(prefix, os.path.join(scripts, "python"), version, sites, [scripts])


def of_program(program: str, project: str, env: Mapping[str, str]) -> Environment | None:
    """The environment in which it runs, if it is Python or a Python script."""
    program = _behind_pyenv(program, project, env)
    if is_interpreter(program):
        return _of_interpreter(program, env)
    folder = os.path.dirname(program)
    if program.endswith(".exe") and os.path.basename(folder) == SCRIPTS:
        return at(os.path.dirname(folder))
    python = interpreter_of(program)
    if python and not os.path.isabs(python):
        python = which(python, env)
    return _of_interpreter(_behind_pyenv(python, project, env), env) if python else None


def _behind_pyenv(program: str, project: str, env: Mapping[str, str]) -> str:
    shims, name = os.path.split(program)
    if os.path.basename(shims) != "shims":
        return program
    root = os.path.dirname(shims)
    chosen = env.get("PYENV_VERSION", "").split(":")[0] or _pyenv_version(project, root)
    versions = os.path.join(root, "versions")
    installed = [each for each in names_in(versions) if f"{each}.".startswith(f"{chosen}.")]
    if not installed:
        return program
    latest = max(installed, key=lambda each: [int(number) for number in re.findall(r"\d+", each)])
    return os.path.join(versions, latest, SCRIPTS, name)


def _pyenv_version(folder: str, root: str) -> str:
    while not (words := read(os.path.join(folder, ".python-version")).split()):
        if folder == os.path.dirname(folder):
            return read(os.path.join(root, "version")).strip().partition("\n")[0]
        folder = os.path.dirname(folder)
    return words[0]


def _of_interpreter(python: str, env: Mapping[str, str]) -> Environment:
    prefix = os.path.dirname(os.path.dirname(python))
    if is_virtual(prefix):
        return at(prefix)
    python = os.path.realpath(python)
    if sys.platform == "win32":
        return at(os.path.dirname(python))
    prefix = os.path.dirname(os.path.dirname(python))
    version = os.path.basename(python)
    if "." not in version:
        version = at(prefix).version
    users = [] if env.get("PYTHONNOUSERSITE") else _user_folders(version, env)
    sites = [site for site, _ in users] + [
        f"{prefix}/local/lib/{version}/dist-packages",  # Debian
        f"{prefix}/lib/python3/dist-packages",
        *(f"{prefix}/{lib}/{version}/site-packages" for lib in ("local/lib64", "local/lib", "lib64", "lib")),
    ]
    scripts = [folder for _, folder in users] + [f"{prefix}/local/bin", f"{prefix}/bin"]
    return Environment(prefix, python, version, list(filter(os.path.isdir, sites)), scripts)


def _user_folders(version: str, env: Mapping[str, str]) -> list[tuple[str, str]]:
    """Where `pip install --user` puts packages and commands."""
    base = env.get("PYTHONUSERBASE") or f"{home_of(env)}/.local"
    framework = f"{home_of(env)}/Library/Python/{version.removeprefix('python')}"
    return [
        (f"{base}/lib/{version}/site-packages", f"{base}/bin"),
        (f"{framework}/lib/python/site-packages", f"{framework}/bin"),
    ]


def base_of(environment: Environment, env: Mapping[str, str]) -> Environment | None:
    """The one whose packages it sees after its own."""
    if setting(environment.prefix, "include-system-site-packages").lower() != "true":
        return None
    name = "python.exe" if sys.platform == "win32" else environment.version
    return _of_interpreter(os.path.join(setting(environment.prefix, "home"), name), env)


def pointers(environment: Environment) -> Iterator[tuple[str, str]]:
    """The files by which editable installs add to its search path, each with a path that it names."""
    finder = Relocation({})
    for site in environment.sites:
        for name in names_in(site):
            path = os.path.join(site, name)
            if may_name_the_project(name):
                lines = [line for line in anchored(path, read(path).split("\n")) if not line.startswith("#")]
                yield from ((path, named) for line in lines for named in finder.paths_in(line))
            elif os.path.islink(path):  # `flit install --symlink`
                yield path, os.path.join(site, os.readlink(path))


def leads_into(environment: Environment, relocation: Relocation) -> bool:
    """Whether it imports from a folder that moves."""
    return any(relocation.path(path) != path for _, path in pointers(environment))
