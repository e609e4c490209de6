"""install: works out every change first, then writes."""

import compileall
import difflib
import os
from argparse import Namespace
from pathlib import Path

from fable_runner import places
from fable_runner.codex.client import Codex, list_hooks
from fable_runner.errors import FableError
from fable_runner.install import config, profile, skill
from fable_runner.install.config_file import ConfigFile
from fable_runner.install.hook_commands import HOOKS, choose_python, handler, parse
from fable_runner.system.shell import tool_command
from fable_runner.views.console import say


def main(args: Namespace) -> int:
    if args.uninstall and (args.trust or args.with_strict_runner):
        raise FableError("--uninstall removes everything, so it goes with --dry-run alone")
    return _uninstall(args.dry_run) if args.uninstall else _install(args)


def _install(args: Namespace) -> int:
    file, strict = ConfigFile(), ConfigFile(profile.FILE_NAME)
    data = file.values()
    codex = Codex.find() if args.trust and not args.dry_run else None
    folder = skill.choose_folder()
    before = [(event, each) for event, _, _, each in config.our_hooks(data)]
    python = choose_python(parse(before[0][1])[0] if before else None)
    handlers = {hook.event: handler(hook, python, str(folder)) for hook in HOOKS}
    for event, each in before:
        if event in handlers and type(each.get("timeout")) is int:  # the person may have raised it
            handlers[event]["timeout"] = each["timeout"]
    text = config.install(file.text, file.path, handlers)
    strict_text = strict.text
    if args.with_strict_runner:
        if strict.text is not None and not profile.is_ours(strict.text):
            raise FableError(f"{strict.path} is not ours, so nothing was changed; rename it and run this again")
        strict_text = profile.render(strict.text, strict.path, str(folder), data)
    copy = skill.pending_copy(folder)
    if args.dry_run:
        return _preview({file: text, strict: strict_text}, f"copy the skill to {folder}" if copy else None)

    skill.apply(folder, copy)
    compileall.compile_dir(folder / "fable_runner", quiet=2)  # the model's sandbox cannot write here
    if copy:
        say(f"Copied the skill to {folder}")
    elif not skill.is_running_from(folder) and not skill.is_copy(folder):
        say(f"Using the skill that is already in {folder}; update it there.")
    _write(file, text, "Installed the hooks in")
    if args.with_strict_runner:
        _write(strict, strict_text, "Wrote the profile for `codex -p fable-strict` to")
    if codex:
        _trust(codex, file)
    if dict(before) == handlers and not codex:
        say(f"Trust in /hooks is as it was. To check it: {tool_command()} doctor")
    else:
        say("Next: restart Codex" + ("." if codex else ", type /hooks, and review and trust the fable-mode hooks."))
        say(f"Then, in a project: {tool_command()} init")
    return 0


def _trust(codex: Codex, file: ConfigFile) -> None:
    wanted = {each[key] for *_, each in config.our_hooks(file.values()) for key in ("command", "command_windows")}
    with codex.app_server() as ask:
        listed = list_hooks(ask, places.codex_home())
    ours = [hook for hook in listed if hook.get("command") in wanted and file.is_named_by(hook["sourcePath"])]
    if len(ours) != len(HOOKS):
        raise FableError(f"Codex lists {len(ours)} of our {len(HOOKS)} hooks; see why with: {tool_command()} doctor", 1)
    say("Trusting these commands, and no others:", *(f"  {hook['eventName']}: {hook['command']}" for hook in ours))
    file.write(config.trust(file.text or "", file.path, {hook["key"]: hook["currentHash"] for hook in ours}))


def _uninstall(dry_run: bool) -> int:
    file, strict = ConfigFile(), ConfigFile(profile.FILE_NAME)
    removal = config.Removal(None) if file.text is None else config.uninstall(file.text, file.path, file.is_named_by)
    remove_profile = strict.text is not None and profile.is_ours(strict.text)
    keep_backup = remove_profile and profile.has_additions(strict.text or "", strict.path)
    copies: list[Path] = list(filter(skill.is_copy, skill.installed()))
    if dry_run:
        changes = {file: removal.text, strict: None if remove_profile else strict.text}
        return _preview(changes, f"remove the copy of the skill in {copies[0]}" if copies else None)

    _write(file, removal.text, "Removed the hooks from")
    if removal.hooks_turned_off:
        say("Turned hooks off again under [features], as they were before.")
    for neighbour in removal.moved_neighbours:
        say(f"This hook moved up, so trust it again in /hooks: {neighbour}")
    if remove_profile:
        strict.write(None, back_up=keep_backup)
        say(f"Removed {strict.path}" + (f"; your additions are in {strict.backup}" if keep_backup else ""))
    for folder in copies:
        skill.apply(folder, skill.pending_removal(folder))
        say(f"Removed the copy of the skill in {folder}")
    say("Restart Codex. Your projects' .fable/ folders are untouched.")
    return 0


def _write(file: ConfigFile, text: str | None, done: str) -> None:
    if text == file.text:
        say(f"No change to {file.path}")
        return
    existed = file.text is not None
    file.write(text)
    say(f"{done} {file.path}" + (f" (backup: {os.path.basename(file.backup)})" if existed else ""))


def _preview(changes: dict[ConfigFile, str | None], also: str | None) -> int:
    for file, text in changes.items():
        # No context lines: a config can hold secrets.
        old, new = (file.text or "").splitlines(), (text or "").splitlines()
        say(*difflib.unified_diff(old, new, file.path, file.path, lineterm="", n=0))
    say(*([f"Would {also}."] if also else []), "Dry run: nothing was written.")
    return 0
