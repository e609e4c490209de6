"""A config and a profile in the shape that SeireiA/fable-mode leaves."""

import json

SCRIPTS = {
    "SessionStart": ("fable_profile_inject.py", "startup|resume|clear|compact"),
    "SubagentStart": ("fable_spawn_guard.py", None),
    "PostToolUse": ("fable_fail_streak.py", "^Bash$"),
    "Stop": ("fable_close_guard.py", None),
}
POSIX_FORM = 'python3 "{folder}/hooks/{script}"'


def old_block(folder, form=POSIX_FORM, switch="missing"):
    lines = ["# BEGIN fable-mode Codex hooks", f"# fable-mode previous features.hooks: {switch}", ""]
    for event, (script, matcher) in SCRIPTS.items():
        command = json.dumps(form.format(folder=folder, script=script))
        lines.append(f"[[hooks.{event}]]")
        if matcher:
            lines.append(f'matcher = "{matcher}"')
        lines += ["", f"[[hooks.{event}.hooks]]", 'type = "command"', f"command = {command}"]
        lines += [f"command_windows = {command.replace('python3', 'py -3')}", "timeout = 30", ""]
    return "\n".join([*lines, "# END fable-mode Codex hooks", ""])


def old_profile(python_path):
    return (
        "# fable-mode managed strict runner profile\n\n[features]\nmulti_agent = false\n\n"
        f"[shell_environment_policy]\nset = {{ PYTHONPATH = {json.dumps(str(python_path))} }}\n"
    )
