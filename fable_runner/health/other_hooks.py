"""Hooks that are not ours, in every layer of Codex's config. One that is broken can keep any turn from ending."""

import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from fable_runner.health.finding import NOTE, PROBLEM, Check, reinstall
from fable_runner.install import hook_files, predecessor
from fable_runner.install.config_file import ConfigFile
from fable_runner.install.hook_commands import is_ours
from fable_runner.install.hook_files import DeclaredHook
from fable_runner.install.hook_scripts import missing_script

_IN_BOTH = "loading hooks from both"


def check_other_hooks(config: ConfigFile, listing: dict[str, Any] | None) -> Iterator[Check]:
    """`listing` is Codex's own account. It adds plugins' and managed hooks, but has none of a profile's."""
    files = list(dict.fromkeys(hook_files.personal_files() + hook_files.project_files(os.getcwd())))
    declared = hook_files.declared_hooks(files)
    listed = listing["hooks"] if listing else []
    turned_off = {_identity(_as_declared(each)) for each in listed if not each["enabled"]}
    hooks = {_identity(hook): hook for hook in [*map(_as_declared, listed), *declared]}
    for identity, hook in hooks.items():
        yield from _check_hook(hook, config, is_on=identity not in turned_off)
    yield from _in_both_files(declared)
    for warning in listing["warnings"] if listing else []:
        if _IN_BOTH not in warning:
            yield Check("hooks", NOTE, f"Codex warns: {warning}", "correct the file that it names, or delete it")


def _as_declared(listed: dict[str, Any]) -> DeclaredHook:
    event = listed["eventName"]
    return DeclaredHook(listed["sourcePath"], event[0].upper() + event[1:], listed.get("command") or "")


def _identity(hook: DeclaredHook) -> tuple[str, str, str]:
    return os.path.normcase(os.path.realpath(hook.source.removeprefix("\\\\?\\"))), hook.event, hook.command


def _check_hook(hook: DeclaredHook, config: ConfigFile, is_on: bool) -> Iterator[Check]:
    handler = {"command": hook.command}
    is_in_config = config.is_named_by(hook.source)
    if is_in_config and is_ours(handler):
        return
    name = f"other hook {hook.event}"
    script = missing_script(hook.command, os.getcwd())
    gone = f"its script is missing: {script}"
    if is_in_config and predecessor.is_its_hook(handler):
        detail = f"left by {predecessor.NAME}"
        yield Check(name, PROBLEM, f"{detail}, and {gone}" if script else detail, reinstall())
    elif script:
        fix = f"restore the script, or delete that hook from {hook.source}, or turn it off in /hooks"
        yield Check(name, PROBLEM if is_on else NOTE, gone, fix)


def _in_both_files(declared: list[DeclaredHook]) -> Iterator[Check]:
    sources = list(dict.fromkeys(Path(hook.source) for hook in declared))
    for json_file in sources:
        toml_file = json_file.with_name("config.toml")
        if json_file.name == "hooks.json" and toml_file in sources:
            detail = f'Codex warns of "{_IN_BOTH}" because {json_file} and {toml_file} each have some; all still run'
            fix = "move those in hooks.json to config.toml as [[hooks.EVENT]] tables, and trust them again in /hooks"
            yield Check("hooks.json", NOTE, detail, fix)
