"""install: works out every change first, then writes."""

import compileall
import difflib
import os
from argparse import Namespace

from fable_runner import places
from fable_runner.codex.client import Codex, list_hooks
from fable_runner.errors import FableError
from fable_runner.install import config, hook_files, predecessor, profile, skill
from fable_runner.install.config_file import ConfigFile, all_or_nothing
from fable_runner.install.hook_commands import HOOKS, Hook, choose_python, handler, hook_of, parse
from fable_runner.install.hook_scripts import missing_script
from fable_runner.system.shell import tool_command
from fable_runner.text import count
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
    before = [(hook_of(event, each), each) for event, _, _, each in config.our_hooks(data)]
    python = choose_python(parse(before[0][1])[0] if before else None)
    handlers = {hook: handler(hook, python, str(folder)) for hook in HOOKS}
    for hook, each in before:
        if hook and type(each.get("timeout")) is int:  # the person may have raised it
            handlers[hook]["timeout"] = each["timeout"]
    text = config.install(file.text, file.path, handlers, file.is_named_by)
    wants_profile = args.with_strict_runner or profile.is_inherited(strict.text or "")
    strict_text = strict.text
    if wants_profile:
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
    with all_or_nothing(file, strict):
        strict.write(strict_text)
        file.write(text)
        if codex:
            _trust(codex, file)
    _report(file, "Installed the hooks in")
    if inherited := config.predecessor_hooks(data):
        say(f"They replace {count(len(inherited), 'hook')} of {predecessor.NAME}.")
    if wants_profile:
        _report(strict, "Wrote the profile for `codex -p fable-strict` to")
    _warn_of_missing_scripts()
    changed = [hook for hook in HOOKS if (hook, handlers[hook]) not in before]
    if codex or len(changed) == len(HOOKS):
        say("Next: restart Codex" + ("." if codex else ", type /hooks, and review and trust the fable-mode hooks."))
        say('Then ask it to do a task "in fable mode". A project needs no setup.')
    elif changed:
        _ask_for_trust(changed)
    else:
        say(f"Trust in /hooks is as it was. To check it: {tool_command()} doctor")
    return 0


def _ask_for_trust(hooks: list[Hook]) -> None:
    say(f"Next: restart Codex, type /hooks, and trust {count(len(hooks), 'new hook')}. The others' trust is as it was.")
    for hook in hooks:
        meanwhile = f" Until then {hook.only_for}; the rest works." if hook.only_for else ""
        say(f'  {hook.event}, "fable-mode: {hook.title}".{meanwhile}')


def _warn_of_missing_scripts() -> None:
    for hook in hook_files.declared_hooks(hook_files.personal_files()):
        if script := missing_script(hook.command, os.getcwd()):
            say(f"Warning: a {hook.event} hook in {hook.source} runs {script}, which is gone. Restore or delete it.")


def _trust(codex: Codex, file: ConfigFile) -> None:
    wanted = {each[key] for *_, each in config.our_hooks(file.values()) for key in ("command", "command_windows")}
    with codex.app_server() as ask:
        listed = list_hooks(ask, places.codex_home())
    ours = [hook for hook in listed if hook.get("command") in wanted and file.is_named_by(hook["sourcePath"])]
    if len(ours) != len(HOOKS):
        fix = f"install without --trust, then see why with: {tool_command()} doctor"
        raise FableError(f"Codex lists {len(ours)} of our {len(HOOKS)} hooks, so they were not installed; {fix}", 1)
    say("Trusting these commands, and no others:", *(f"  {hook['eventName']}: {hook['command']}" for hook in ours))
    file.write(config.trust(file.text or "", file.path, {hook["key"]: hook["currentHash"] for hook in ours}))


def _uninstall(dry_run: bool) -> int:
    file, strict = ConfigFile(), ConfigFile(profile.FILE_NAME)
    removal = config.Removal(None) if file.text is None else config.uninstall(file.text, file.path, file.is_named_by)
    remove_profile = strict.text is not None and profile.is_ours(strict.text)
    keep_backup = remove_profile and profile.has_additions(strict.text or "", strict.path)
    copies = skill.copies()
    if dry_run:
        changes = {file: removal.text, strict: None if remove_profile else strict.text}
        return _preview(changes, f"remove the copy of the skill in {copies[0]}" if copies else None)

    with all_or_nothing(file, strict):
        file.write(removal.text)
        if remove_profile:
            strict.write(None, back_up=keep_backup)
    _report(file, "Removed the hooks from")
    if removal.hooks_turned_off:
        say("Turned hooks off again under [features], as they were before.")
    if remove_profile:
        say(f"Removed {strict.path}" + (f"; your additions are in {strict.backup}" if keep_backup else ""))
    for folder in copies:
        skill.apply(folder, skill.pending_removal(folder))
        say(f"Removed the copy of the skill in {folder}")
    say("Restart Codex. Your projects' .fable/ folders are untouched.")
    return 0


def _report(file: ConfigFile, done: str) -> None:
    if file.text == file.original:
        say(f"No change to {file.path}")
    elif file.original is None:
        say(f"{done} {file.path}")
    else:
        say(f"{done} {file.path} (backup: {os.path.basename(file.backup)})")


def _preview(changes: dict[ConfigFile, str | None], also: str | None) -> int:
    for file, text in changes.items():
        # No context lines: a config can hold secrets.
        old, new = (file.text or "").splitlines(), (text or "").splitlines()
        say(*difflib.unified_diff(old, new, file.path, file.path, lineterm="", n=0))
    say(*([f"Would {also}."] if also else []), "Dry run: nothing was written.")
    return 0
