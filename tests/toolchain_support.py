"""Small projects for real toolchains, each set up as a person would.

Every one has the same bug: `clamp` does not raise a low value, so one of its two tests fails.
The right work mends that. The wrong work mends it too, but breaks the test of a high value.
"""

import hashlib
import json
import os
import shlex
import shutil
import sys
import unittest
from dataclasses import dataclass, field, replace
from pathlib import Path

from runner_support import RunnerCase
from support import CODEX, card

from fable_runner.lab.scratch import Scratch
from fable_runner.system.files import remove_tree

WHEELS = os.environ.get("FABLE_TEST_WHEELS")
PYTHON = shlex.quote(sys.executable)


@dataclass(frozen=True)
class Sample:
    """Paths are relative to the project, whose parent is the person's home."""

    files: dict[str, str]  # as first committed
    right: dict[str, str]
    wrong: dict[str, str]
    check: str
    complaint: str = "too high"  # the check prints this for the wrong work only
    set_up: tuple[str, ...] = ()
    programs: tuple[str, ...] = ()
    needs_wheels: bool = False
    activated: str = ""  # a virtual environment
    paths: dict[str, str] = field(default_factory=dict)  # variables of the person's shell that name a folder
    private: tuple[str, ...] = ()  # the person's dependencies and caches, which `--isolate` must not change


def versions(path, template, start, right, wrong, others):
    """The `files`, `right` and `wrong` of a sample whose code is `template` with BODY filled in."""
    return {
        "files": {**others, path: template.replace("BODY", start)},
        "right": {path: template.replace("BODY", right)},
        "wrong": {path: template.replace("BODY", wrong)},
    }


# Python

PYTHON_IGNORED = ".venv/\n__pycache__/\n*.egg-info/\n.pytest_cache/\n.env\n"
PYPROJECT = """\
[build-system]
requires = ["{requires}"]
build-backend = "{backend}"

[project]
name = "limits"
version = "1.0"
description = "Keeps a number within limits."
requires-python = ">=3.11"

[dependency-groups]
dev = ["pytest"]
"""
PYTEST_TESTS = """\
from limits import clamp

def test_low_value():
    assert clamp(-5, 0, 9) == 0, "too low"

def test_high_value():
    assert clamp(50, 0, 9) == 9, "too high"
"""


def python_versions(path, others):
    return versions(
        path,
        "def clamp(value, low, high):\n    return BODY\n",
        start="min(value, high)",
        right="max(low, min(value, high))",
        wrong="max(low, value)",
        others={".gitignore": PYTHON_IGNORED, **others},
    )


def package(requires, backend, folder):
    pyproject = PYPROJECT.format(requires=requires, backend=backend)
    others = {"pyproject.toml": pyproject, "tests/test_limits.py": PYTEST_TESTS}
    return python_versions(f"{folder}/__init__.py", others)


def pip_editable(files, check, venv=".venv", activated=False):
    return Sample(
        **files,
        check=check,
        set_up=(f"{PYTHON} -m venv {venv}", f"{venv}/bin/pip install --no-compile --editable . pytest"),
        needs_wheels=True,
        activated=venv if activated else "",
        private=(venv,),
    )


SETUPTOOLS_PACKAGE = package("setuptools", "setuptools.build_meta", "src/limits")
HATCHLING_PACKAGE = package("hatchling", "hatchling.build", "src/limits")
FLIT_PACKAGE = package("flit_core", "flit_core.buildapi", "limits")
# For this layout setuptools installs an import hook, where for `src` it adds a folder to the path.
FLAT_SETUPTOOLS_PACKAGE = package("setuptools", "setuptools.build_meta", "limits")

SETUPTOOLS = pip_editable(SETUPTOOLS_PACKAGE, "pytest -q", activated=True)
HATCHLING = pip_editable(HATCHLING_PACKAGE, ".venv/bin/pytest -q")
FLIT = pip_editable(FLIT_PACKAGE, ".venv/bin/pytest -q")
OUTSIDE_VENV = pip_editable(FLAT_SETUPTOOLS_PACKAGE, "pytest -q", venv="../envs/limits", activated=True)
UV = Sample(
    **HATCHLING_PACKAGE,
    check="uv run pytest -q",
    set_up=(f"uv sync --python {PYTHON}",),
    programs=("uv",),
    needs_wheels=True,
    private=(".venv", "../.cache/uv"),
)

LOOPBACK_TESTS = """\
import asyncio
import unittest
from urllib.request import urlopen

from limits import clamp

async def answer(reader, writer):
    request = await reader.readuntil(b"\\r\\n\\r\\n")
    value = int(request.split()[1][1:])
    writer.write(b"HTTP/1.0 200 OK\\r\\n\\r\\n%d" % clamp(value, 0, 9))
    writer.close()

def fetch(url):
    with urlopen(url) as response:
        return int(response.read())

async def ask(value):
    async with await asyncio.start_server(answer, "127.0.0.1", 0) as server:
        port = server.sockets[0].getsockname()[1]
        return await asyncio.to_thread(fetch, f"http://127.0.0.1:{port}/{value}")

class Server(unittest.TestCase):
    def test_low_value(self):
        self.assertEqual(asyncio.run(ask(-5)), 0)

    def test_high_value(self):
        self.assertEqual(asyncio.run(ask(50)), 9)
"""
LOOPBACK = Sample(
    **python_versions("limits.py", {"test_limits.py": LOOPBACK_TESTS}),
    check=f"{PYTHON} -m unittest",
    complaint="50 != 9",
)

DOTENV_TESTS = """\
import unittest

from limits import clamp

with open(".env") as settings:
    HIGH = int(settings.read().removeprefix("HIGH="))

class Limits(unittest.TestCase):
    def test_low_value(self):
        self.assertEqual(clamp(-5, 0, HIGH), 0)

    def test_high_value(self):
        self.assertEqual(clamp(50, 0, HIGH), 9)
"""
UNLISTED_DOTENV = Sample(
    **python_versions("limits.py", {"test_limits.py": DOTENV_TESTS}),
    check=f"{PYTHON} -m unittest",
    complaint="50 != 9",
    set_up=("echo HIGH=9 > .env",),
    private=(".env",),
)
DOTENV = replace(UNLISTED_DOTENV, files={**UNLISTED_DOTENV.files, ".worktreeinclude": ".env\n"})

# Node

NODE_TESTS = """\
const assert = require("node:assert");
const { test } = require("node:test");
const { clamp } = require("@sample/limits");

test("low value", () => assert.equal(clamp(-5, 0, 9), 0, "too low"));
test("high value", () => assert.equal(clamp(50, 0, 9), 9, "too high"));
"""


def workspace(root, sibling_version, others):
    """The tests are in one package, and reach the code in its sibling through node_modules."""
    app = {
        "name": "@sample/app",
        "version": "1.0.0",
        "scripts": {"test": "node --test"},
        "dependencies": {"@sample/limits": sibling_version},
    }
    return versions(
        "packages/limits/index.js",
        "exports.clamp = (value, low, high) => BODY;\n",
        start="Math.min(value, high)",
        right="Math.max(low, Math.min(value, high))",
        wrong="Math.max(low, value)",
        others={
            ".gitignore": "node_modules/\n",
            "package.json": json.dumps({"name": "sample", "private": True, **root}),
            "packages/limits/package.json": json.dumps({"name": "@sample/limits", "version": "1.0.0"}),
            "packages/app/package.json": json.dumps(app),
            "packages/app/app.test.js": NODE_TESTS,
            **others,
        },
    )


NPM = Sample(
    **workspace({"workspaces": ["packages/*"], "scripts": {"test": "npm test -w @sample/app"}}, "1.0.0", {}),
    check="npm test",
    set_up=("npm install --offline --no-audit",),
    programs=("node", "npm"),
    private=("node_modules", "../.npm"),
)
PNPM = Sample(
    **workspace({}, "workspace:*", {"pnpm-workspace.yaml": "packages:\n  - packages/*\n"}),
    check="pnpm --recursive test",
    set_up=("pnpm install --offline",),
    programs=("node", "pnpm"),
    private=("node_modules", "packages/app/node_modules"),
)

# Go

GO_TESTS = """\
package limits

import "testing"

func TestLowValue(t *testing.T) {
	if Clamp(-5, 0, 9) != 0 {
		t.Error("too low")
	}
}

func TestHighValue(t *testing.T) {
	if Clamp(50, 0, 9) != 9 {
		t.Error("too high")
	}
}
"""
GO = Sample(
    **versions(
        "limits.go",
        "package limits\n\nfunc Clamp(value, low, high int) int {\n\treturn BODY\n}\n",
        start="min(value, high)",
        right="max(low, min(value, high))",
        wrong="max(low, value)",
        others={"go.mod": "module example.invalid/limits\n\ngo 1.21\n", "limits_test.go": GO_TESTS},
    ),
    check="go test ./...",
    set_up=("go test -run Nothing ./...",),
    programs=("go",),
    paths={"GOCACHE": "../.cache/go-build"},
    private=("../.cache/go-build",),
)

# Rust

CARGO_TESTS = """\
use limits::clamp;

#[test]
fn low_value() {
    assert_eq!(clamp(-5, 0, 9), 0, "too low");
}

#[test]
fn high_value() {
    assert_eq!(clamp(50, 0, 9), 9, "too high");
}
"""
CARGO = Sample(
    **versions(
        "src/lib.rs",
        "#[allow(unused_variables)]\npub fn clamp(value: i32, low: i32, high: i32) -> i32 {\n    BODY\n}\n",
        start="value.min(high)",
        right="value.min(high).max(low)",
        wrong="value.max(low)",
        others={
            ".gitignore": "target/\n",
            "Cargo.toml": '[package]\nname = "limits"\nversion = "1.0.0"\nedition = "2021"\n',
            "tests/limits.rs": CARGO_TESTS,
        },
    ),
    check="cargo test --test limits",
    set_up=("cargo test --no-run",),
    programs=("cargo", "cc"),
    paths={"CARGO_TARGET_DIR": "../.cache/cargo-target"},
    private=("../.cache/cargo-target",),
)
# The sandbox can write this one, so a copy could pass on a binary that was built from other code.
CARGO_IN_TEMP = replace(CARGO, paths={"CARGO_TARGET_DIR": "../tmp/cargo-target"}, private=())

# C

CMAKE_LISTS = """\
cmake_minimum_required(VERSION 3.20)
project(limits C)
enable_testing()
add_executable(expect expect.c clamp.c)
add_test(NAME low_value COMMAND expect -5 0)
add_test(NAME high_value COMMAND expect 50 9)
"""
C_TESTS = """\
#include <stdlib.h>

int clamp(int value, int low, int high);

int main(int count, char **words) {
    return clamp(atoi(words[1]), 0, 9) != atoi(words[2]);
}
"""
CMAKE = Sample(
    **versions(
        "clamp.c",
        "int clamp(int value, int low, int high) {\n    return BODY;\n}\n",
        start="value > high ? high : value",
        right="value < low ? low : value > high ? high : value",
        wrong="value < low ? low : value",
        others={".gitignore": "build/\n", "CMakeLists.txt": CMAKE_LISTS, "expect.c": C_TESTS},
    ),
    check="cmake --build build && ctest --test-dir build",
    complaint="high_value (Failed)",
    set_up=("cmake -S . -B build", "cmake --build build"),
    programs=("cmake", "ctest", "make", "cc"),
)


def require(sample):
    missing = [program for program in sample.programs if not shutil.which(program)]
    if sample.needs_wheels and not WHEELS:
        missing.append("FABLE_TEST_WHEELS")
    if not missing:
        return
    reason = f'needs {" and ".join(missing)}: eval "$(.ci/toolchains)"'
    if os.environ.get("FABLE_TEST_REQUIRE_TOOLCHAINS"):
        raise AssertionError(reason)
    raise unittest.SkipTest(reason)


def enter_shell(lab, sample):
    """Gives the lab the variables of this sample's person, and none that would lead to our own caches."""
    foreign = ("PIP_", "UV_", "NPM_", "PNPM_", "NODE_", "GOCACHE", "GOFLAGS", "GOWORK", "CARGO_", "VIRTUAL_ENV")
    lab.env = {name: value for name, value in lab.env.items() if not name.upper().startswith(foreign)}
    # These version managers would look for their programs in the scratch home.
    lab.env.setdefault("RUSTUP_HOME", str(Path.home() / ".rustup"))
    lab.env.setdefault("PYENV_ROOT", str(Path.home() / ".pyenv"))
    for name, path in sample.paths.items():
        lab.env[name] = str((lab.project / path).resolve())
    if sample.activated:
        venv = (lab.project / sample.activated).resolve()
        lab.env["VIRTUAL_ENV"] = str(venv)
        lab.env["PATH"] = f"{venv / 'bin'}{os.pathsep}{lab.env['PATH']}"


def install(lab, sample):
    """Sets the sample up in the lab's project, and commits it with the tag `start`."""
    enter_shell(lab, sample)
    lab.init_git()
    for name, text in sample.files.items():
        lab.write(name, text)

    index = lab.root / "wheels"
    index.mkdir()
    if sample.needs_wheels:
        shutil.copytree(WHEELS, index, dirs_exist_ok=True)
        lab.env |= {"PIP_CONFIG_FILE": os.devnull, "PIP_NO_INDEX": "1", "PIP_FIND_LINKS": str(index)}
        lab.write("../.config/uv/uv.toml", f"no-index = true\nfind-links = [{json.dumps(str(index))}]\n")

    for command in (*sample.set_up, "git add -A", "git commit -m Start", "git tag start"):
        done = lab.run("sh", "-c", command, timeout=600)
        if done.returncode != 0:
            raise AssertionError(f"{command} failed:\n{done.stdout}{done.stderr}")

    # From here on nothing can be installed, as in a sandbox that cannot reach the real index.
    for wheel in index.iterdir():
        wheel.unlink()


def contents(top):
    """Each file's hash and each link's target, apart from what Git, Python, pnpm and fable-mode write as they go."""
    if top.is_file():
        return {top: hashlib.sha256(top.read_bytes()).hexdigest()}
    found = {}
    for path in top.iterdir():
        if path.is_symlink():
            found[path] = os.readlink(path)
        elif path.name not in (".git", ".fable", "__pycache__", ".pnpm-task-run-state-v1"):
            found |= contents(path)
    return found


class SampleCase(RunnerCase):
    """Installing takes seconds, so a class does it once. Each test starts from `start`, with one card: `fix`."""

    sample: Sample

    @classmethod
    def setUpClass(cls):
        require(cls.sample)
        cls.lab = cls.enterClassContext(Scratch(CODEX))
        install(cls.lab, cls.sample)

    def setUp(self):
        self.project, self.write = self.lab.project, self.lab.write
        for state in (self.project / ".fable", self.lab.home / "fable-mode"):
            if state.exists():
                remove_tree(str(state))
        self.git("worktree", "prune")
        self.git("reset", "--hard", "start")
        self.git("clean", "-fd")
        self.ledger(card("fix", self.sample.check))
        self.lab.server.requests.clear()

    def write_files(self, files):
        for name, text in files.items():
            self.write(name, text)

    def typed(self, command, code=0):
        """What a command prints in the person's own shell, once the exit code is as expected."""
        done = self.lab.run("sh", "-c", command, timeout=600)
        printed = done.stdout + done.stderr
        self.assertEqual(done.returncode, code, printed)
        return printed

    def check_by_hand(self):
        return self.lab.run("sh", "-c", self.sample.check, timeout=600)

    def private_contents(self):
        found = {}
        for path in self.sample.private:
            found |= contents(self.project / path)
        return found

    def assert_has(self, files):
        self.assertEqual({name: self.read(name) for name in files}, files)

    def assert_unchanged(self, before, after):
        changed = {str(path) for path, _ in before.items() ^ after.items()}
        self.assertEqual(sorted(changed), [])
