"""What we know of each toolchain. To add one, add an entry to `TOOLCHAINS`."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple


class Dependencies(NamedTuple):
    """An ignored folder that a copy of the project needs. It is known by its name, or by a file in it."""

    name: str = ""
    marker: str = ""
    naming_the_project: tuple[str, ...] = ()  # globs for its files in which the project's path is rewritten
    caches: tuple[str, ...] = ()  # folders at its top that running the project writes; they are not copied
    notes: tuple[str, ...] = ()  # globs for files at its top that a tool updates though it installs nothing


class Cache(NamedTuple):
    """The sandbox cannot write the person's, so it gets a private one."""

    variables: tuple[str, ...]  # each is set to the private folder
    seed_from: tuple[str, ...] = ()  # a command that prints where the person's is, if a cold one is slow


class Build(NamedTuple):
    """A build folder names the original, so it is never copied."""

    marker: str  # a file at its top
    set_up: str = ""  # makes a new one at {folder}, if the checks do not


class Output(NamedTuple):
    """A folder for what is built. One that copies share passes broken code on another copy's binary."""

    variables: tuple[str, ...]  # that can name it; the first overrides the others and the setting
    setting: str  # the dotted key that names it in a TOML file
    config_files: tuple[str, ...]  # from the project, or from a folder above it
    home_variable: str  # names another folder that may hold such a file
    default: str


class Toolchain(NamedTuple):
    name: str
    signs: tuple[str, ...]  # files by which a project shows that it uses this one
    manifests: tuple[str, ...] = ()  # files that say what to install
    install: str = ""
    dependencies: Dependencies | None = None
    needs_its_folder: bool = False  # without that folder, nothing is installed
    path_variables: tuple[str, ...] = ()  # in a copy, those that lead into the project lead into the copy
    in_a_copy: Mapping[str, str] = {}  # more variables, where its dependencies were brought
    outputs: tuple[Output, ...] = ()
    cache: Cache | None = None
    build: Build | None = None


_VIRTUAL_ENVIRONMENT = Dependencies(
    marker="pyvenv.cfg",
    naming_the_project=("pyvenv.cfg", "bin/*", "Scripts/*", "*.pth", "*.egg-link", "*editable*.py", "direct_url.json"),
    notes=(".lock",),
)
_NODE_MODULES = Dependencies(
    name="node_modules",
    naming_the_project=(".bin/*", ".modules.yaml", ".pnpm-*.json"),
    caches=(".cache", ".tmp", ".vite", ".vite-temp", ".vitest", ".astro", ".vue-global-types"),
    notes=(".pnpm-workspace-state*",),
)
_CARGO_TARGET = Output(
    variables=("CARGO_TARGET_DIR", "CARGO_BUILD_TARGET_DIR"),
    setting="build.target-dir",
    config_files=(".cargo/config", ".cargo/config.toml"),
    home_variable="CARGO_HOME",
    default="target",
)

# Where two have the same dependencies, the more particular one comes first.
TOOLCHAINS = (
    Toolchain(
        "uv",
        signs=("uv.lock",),
        manifests=("pyproject.toml", "uv.lock"),
        install="uv sync",
        dependencies=_VIRTUAL_ENVIRONMENT,
        needs_its_folder=True,
        path_variables=("UV_PROJECT_ENVIRONMENT",),
        in_a_copy={"UV_NO_SYNC": "1"},
        cache=Cache(("UV_CACHE_DIR",)),
    ),
    Toolchain("Poetry", signs=("poetry.lock",), manifests=("pyproject.toml", "poetry.lock"), install="poetry install"),
    Toolchain(
        "pip",
        signs=("pyproject.toml", "setup.py", "setup.cfg"),
        manifests=("pyproject.toml", "setup.py", "setup.cfg"),
        install="python -m pip install -e .",
        dependencies=_VIRTUAL_ENVIRONMENT,
        path_variables=("VIRTUAL_ENV", "PYTHONPATH"),
        cache=Cache(("PIP_CACHE_DIR",)),
    ),
    Toolchain(
        "pip with requirements",
        signs=("requirements.txt",),
        manifests=("requirements.txt",),
        install="python -m pip install -r requirements.txt",
    ),
    Toolchain(
        "pnpm",
        signs=("pnpm-lock.yaml",),
        manifests=("package.json", "pnpm-lock.yaml"),
        install="pnpm install",
        dependencies=_NODE_MODULES,
        needs_its_folder=True,
        cache=Cache(("npm_config_store_dir", "pnpm_config_store_dir")),
    ),
    Toolchain(
        "Yarn",
        signs=("yarn.lock",),
        manifests=("package.json", "yarn.lock"),
        install="yarn install",
        dependencies=_NODE_MODULES,
        needs_its_folder=True,
    ),
    Toolchain(
        "npm",
        signs=("package.json",),
        manifests=("package.json", "package-lock.json"),
        install="npm install",
        dependencies=_NODE_MODULES,
        needs_its_folder=True,
        path_variables=("NODE_PATH",),
        cache=Cache(("npm_config_cache",)),
    ),
    Toolchain(
        "Go",
        signs=("go.mod", "go.work"),
        manifests=("go.mod", "go.sum"),
        install="go mod download",
        path_variables=("GOWORK",),
        cache=Cache(("GOCACHE",), seed_from=("go", "env", "GOCACHE")),
    ),
    Toolchain(
        "Cargo",
        signs=("Cargo.toml",),
        manifests=("Cargo.toml", "Cargo.lock"),
        install="cargo fetch",
        outputs=(
            _CARGO_TARGET,
            _CARGO_TARGET._replace(variables=("CARGO_BUILD_BUILD_DIR",), setting="build.build-dir"),
        ),
        build=Build(".rustc_info.json"),
    ),
    Toolchain("CMake", signs=("CMakeLists.txt",), build=Build("CMakeCache.txt", "cmake -S . -B {folder}")),
)


def used_in(folder: str, top: str) -> list[Toolchain]:
    """Those with a sign in `folder`, or above it as far as `top`. The most particular comes first.

    That is the table's order, however near the sign is: a member of a pnpm workspace has only a package.json.
    """
    above = (each for each in Path(folder).parents if each.is_relative_to(top))
    folders = [Path(folder), *above]

    def is_there(sign: str) -> bool:
        return any(os.path.isfile(each / sign) for each in folders)

    return [toolchain for toolchain in TOOLCHAINS if any(map(is_there, toolchain.signs))]
