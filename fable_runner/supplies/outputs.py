"""Keeps a copy from building into a folder that the original, or another copy, builds into too."""

import os
from collections.abc import Iterator, Mapping
from pathlib import Path

from fable_runner.supplies.relocation import Relocation
from fable_runner.supplies.tool_files import home_of, matching, toml_setting
from fable_runner.system.shell import is_inside
from fable_runner.toolchains import TOOLCHAINS, Output


def variables(copy: str, env: Mapping[str, str], relocation: Relocation) -> dict[str, str]:
    """Where no folder is shared, nothing is set, and each crate builds where it always does."""
    overrides = {}
    for toolchain in TOOLCHAINS:
        is_at_the_root = any(os.path.isfile(os.path.join(copy, sign)) for sign in toolchain.signs)
        for output in toolchain.outputs:
            shared = shared_folder(output, copy, env)
            if not shared:
                continue
            if is_inside(moved := relocation.path(shared), copy):
                overrides[output.variables[0]] = moved
            elif is_at_the_root:
                overrides[output.variables[0]] = os.path.join(copy, output.default)
            else:  # a relative one is taken from the folder where the command runs
                overrides[output.variables[0]] = output.default
    return overrides


def shared_folder(output: Output, top: str, env: Mapping[str, str]) -> str | None:
    """The folder outside `top` that its builds would use."""
    return next((path for path in _configured(output, top, env) if not is_inside(path, top)), None)


def _configured(output: Output, copy: str, env: Mapping[str, str]) -> Iterator[str]:
    """The folders that a build in the copy may use."""
    if value := next(filter(None, map(env.get, output.variables)), None):
        yield os.path.normpath(os.path.join(copy, value))
        return
    for name in output.config_files:
        home = env.get(output.home_variable) or os.path.join(home_of(env), os.path.dirname(name))
        above = [os.path.join(folder, name) for folder in (Path(copy), *Path(copy).parents)]
        for file in (*matching(copy, f"*/{name}"), *above, os.path.join(home, os.path.basename(name))):
            if value := toml_setting(file, output.setting):
                yield os.path.normpath(os.path.join(os.path.dirname(os.path.dirname(file)), value))
