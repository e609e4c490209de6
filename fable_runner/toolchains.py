"""What we know of each toolchain. To add one, add an entry to `TOOLCHAINS`."""

from collections.abc import Mapping
from typing import NamedTuple


class Dependencies(NamedTuple):
    """An ignored folder that a copy of the project needs. It is known by its name, or by a file in it."""

    name: str = ""
    marker: str = ""
    naming_the_project: tuple[str, ...] = ()  # globs for its files in which the project's path is rewritten


class Cache(NamedTuple):
    """The sandbox cannot write the person's, so it gets a private one."""

    variables: tuple[str, ...]  # each is set to the private folder
    seed_from: tuple[str, ...] = ()  # a command that prints where the person's is, if a cold one is slow


class Build(NamedTuple):
    """A build folder names the original, so it is never copied."""

    marker: str  # a file at its top
    set_up: str = ""  # makes a new one at {folder}, if the checks do not


class Toolchain(NamedTuple):
    name: str
    signs: tuple[str, ...]  # files by which a project shows that it uses this one
    manifests: tuple[str, ...] = ()  # files that say what to install
    install: str = ""
    dependencies: Dependencies | None = None
    path_variables: tuple[str, ...] = ()  # in a copy, those that lead into the project lead into the copy
    in_a_copy: Mapping[str, str] = {}  # more variables; {copy} is its root
    cache: Cache | None = None
    build: Build | None = None


_VIRTUAL_ENVIRONMENT = Dependencies(
    marker="pyvenv.cfg",
    naming_the_project=("pyvenv.cfg", "bin/*", "Scripts/*", "*.pth", "*.egg-link", "*editable*.py", "direct_url.json"),
)
_NODE_MODULES = Dependencies(name="node_modules", naming_the_project=(".bin/*", ".modules.yaml", ".pnpm-*.json"))

# Where two have the same dependencies, the more particular one comes first.
TOOLCHAINS = (
    Toolchain(
        "uv",
        signs=("uv.lock",),
        manifests=("pyproject.toml", "uv.lock"),
        install="uv sync",
        dependencies=_VIRTUAL_ENVIRONMENT,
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
        cache=Cache(("npm_config_store_dir", "pnpm_config_store_dir")),
    ),
    Toolchain("Yarn", signs=("yarn.lock",), manifests=("package.json", "yarn.lock"), install="yarn install"),
    Toolchain(
        "npm",
        signs=("package.json",),
        manifests=("package.json", "package-lock.json"),
        install="npm install",
        dependencies=_NODE_MODULES,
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
        in_a_copy={"CARGO_TARGET_DIR": "{copy}/target"},  # a shared one passes broken code on another copy's binary
        build=Build(".rustc_info.json"),
    ),
    Toolchain("CMake", signs=("CMakeLists.txt",), build=Build("CMakeCache.txt", "cmake -S . -B {folder}")),
)
