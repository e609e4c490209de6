"""What we know of each toolchain. To add one, add an entry to `TOOLCHAINS`."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple


class Dependencies(NamedTuple):
    """An ignored folder that a copy of the project needs. It is known by its name, or by a file in it."""

    name: str = ""
    marker: str = ""
    entries: tuple[str, ...] = ()  # what else such a folder has at its top; any other name may be source
    naming_the_project: tuple[str, ...] = ()  # globs for its files in which the project's path is rewritten
    caches: tuple[str, ...] = ()  # folders at its top that running the project writes; they are not copied
    notes: tuple[str, ...] = ()  # globs for files at its top that a tool updates though it installs nothing


class Cache(NamedTuple):
    """The sandbox cannot write the person's, so it gets a private one."""

    variables: tuple[str, ...]  # each is set to the private folder
    usual: tuple[str, ...] = ()  # where the person's is if none is set, on any platform
    seed_from: tuple[str, ...] = ()  # a command that prints where the person's is, if a cold one is slow
    also: Mapping[str, str] = {}  # more variables
    also_from: tuple[str, ...] = ()  # a command whose lines fill {0}, {1}... in them; a path becomes a file: URL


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
    downloads: Cache | None = None  # the person's serves until something is fetched, so only copies that can get one
    build: Build | None = None


_VIRTUAL_ENVIRONMENT = Dependencies(
    marker="pyvenv.cfg",
    entries=("bin", "Scripts", "lib", "Lib", "lib64", "include", "Include", "share", "etc", "man", "CACHEDIR.TAG"),
    naming_the_project=("pyvenv.cfg", "bin/*", "Scripts/*", "*.pth", "*.egg-link", "*editable*.py", "direct_url.json"),
    notes=(".lock",),
)
_NODE_MODULES = Dependencies(
    name="node_modules",
    naming_the_project=(".bin/*", ".modules.yaml", ".pnpm-*.json"),
    caches=(
        ".cache",
        ".tmp",
        ".vite",
        ".vite-temp",
        ".vitest",
        ".astro",
        ".vue-global-types",
        ".pnpm-task-run-state-v1",
    ),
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
        cache=Cache(("UV_CACHE_DIR",), usual=("~/.cache/uv", "~/AppData/Local/uv/cache")),
    ),
    Toolchain("Poetry", signs=("poetry.lock",), manifests=("pyproject.toml", "poetry.lock"), install="poetry install"),
    Toolchain(
        "pip",
        signs=("pyproject.toml", "setup.py", "setup.cfg"),
        manifests=("pyproject.toml", "setup.py", "setup.cfg"),
        install="python -m pip install -e .",
        dependencies=_VIRTUAL_ENVIRONMENT,
        path_variables=("VIRTUAL_ENV", "PYTHONPATH"),
        cache=Cache(("PIP_CACHE_DIR",), usual=("~/.cache/pip", "~/Library/Caches/pip", "~/AppData/Local/pip/Cache")),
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
        # With another store, pnpm installs node_modules afresh. That must never be the person's.
        downloads=Cache(
            ("npm_config_store_dir", "pnpm_config_store_dir"),
            usual=("~/.local/share/pnpm/store", "~/Library/pnpm/store", "~/AppData/Local/pnpm/store"),
            # It asks first, except in CI, where it would also freeze the lockfile. Version 10 reads only npm_config_*.
            also={
                "npm_config_ci": "true",
                "npm_config_frozen_lockfile": "false",
                "pnpm_config_confirm_modules_purge": "false",
            },
        ),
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
        cache=Cache(
            ("npm_config_cache", "NPM_CONFIG_CACHE"),
            usual=("~/.npm", "~/AppData/Local/npm-cache"),
            also={"npm_config_update_notifier": "false"},  # a cold cache would make any command ask the registry
        ),
    ),
    Toolchain(
        "Go",
        signs=("go.mod", "go.work"),
        manifests=("go.mod", "go.sum"),
        install="go mod download",
        path_variables=("GOWORK",),
        cache=Cache(
            ("GOCACHE",),
            usual=("~/.cache/go-build", "~/Library/Caches/go-build", "~/AppData/Local/go-build"),
            seed_from=("go", "env", "GOCACHE"),
        ),
        downloads=Cache(
            ("GOMODCACHE",),
            usual=("~/go/pkg/mod",),
            also={"GOPROXY": "{0}/cache/download,{1}"},  # the person's modules come first, and need no network
            also_from=("go", "env", "GOMODCACHE", "GOPROXY"),
        ),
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
MANIFESTS = frozenset(name for toolchain in TOOLCHAINS for name in toolchain.manifests)


def used_in(folder: str, top: str) -> list[Toolchain]:
    """Those with a sign in `folder`, or above it as far as `top`. The most particular comes first.

    That is the table's order, however near the sign is: a member of a pnpm workspace has only a package.json.
    """
    above = (each for each in Path(folder).parents if each.is_relative_to(top))
    folders = [Path(folder), *above]

    def is_there(sign: str) -> bool:
        return any(os.path.isfile(each / sign) for each in folders)

    return [toolchain for toolchain in TOOLCHAINS if any(map(is_there, toolchain.signs))]
