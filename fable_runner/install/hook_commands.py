"""The hooks that we register, and the shell commands that start them."""

import os
import re
import shlex
import subprocess
import sys
from dataclasses import dataclass
from typing import Any

from fable_runner import OLDEST_PYTHON
from fable_runner.system.shell import WINDOWS_SPECIAL, posix_word, windows_program

# Other tools strip comments from config.toml, so each command says whose it is.
SIGNATURE = "#fable-mode"


@dataclass(frozen=True)
class Hook:
    event: str
    script: str
    title: str
    matcher: str | None = None
    only_for: str | None = None  # all that is lost without it, if the other hooks do not rely on it

    @property
    def name(self) -> str:
        """Its event, and its title too if an earlier hook has the same event."""
        return self.event if self == _hooks_for(self.event)[0] else f"{self.event} ({self.title})"


# A changed entry loses its trust, so new work gets a new entry, at the end.
HOOKS = (
    Hook("SessionStart", "session_start", "restore the round"),
    Hook("UserPromptSubmit", "user_prompt", "note the turn's start"),
    Hook("SubagentStart", "subagent_start", "brief the subagent"),
    Hook("PreToolUse", "plan_gate", "plan gate", "^(apply_patch|.*spawn_agent)$"),
    Hook("PostToolUse", "failure_streak", "watch for repeated failures", "^Bash$"),
    Hook("Stop", "stop", "check the round"),
    Hook(
        "PreToolUse",
        "goal_gate",
        "goal gate",
        "^(Bash|mcp__.*|.*update_goal)$",
        only_for="a /goal can be completed with cards open, and its first command may go unwatched",
    ),
)


def hook_of(event: str, entry: dict[str, Any]) -> Hook | None:
    """Which hook a registered handler stands for. One with a script that we do not know is the event's first."""
    hooks = _hooks_for(event)
    # On Windows, `hooks/list` gives command_windows as the command, and there the script is not the last word.
    command = str(entry.get("command", ""))
    named = [hook for hook in hooks if re.search(rf"""/{hook.script}\.py(['"]|$)""", command)]
    return next(iter(named or hooks), None)


def _hooks_for(event: str) -> list[Hook]:
    """`hooks/list` spells an event with a small first letter."""
    return [hook for hook in HOOKS if hook.event.lower() == event.lower()]


def is_ours(handler: Any) -> bool:
    return isinstance(handler, dict) and bool(
        re.search(f'-c "import os,sys;.* {SIGNATURE}"', str(handler.get("command")))
    )


def handler(hook: Hook, python: str, skill: str) -> dict[str, str | int]:
    script = os.path.join(skill, "hooks", hook.script + ".py")
    windows_python = windows_program(python) if sys.platform == "win32" else "py -3"
    python, script = python.replace(os.sep, "/"), script.replace(os.sep, "/")
    # No quoting is safe in both PowerShell and CMD, so there the path is a Python string with escapes.
    escaped = "".join(f"\\u{ord(c):04x}" if c in WINDOWS_SPECIAL or c in "'\\^&|<>()" else c for c in script)
    windows_loader = _loader(hook, f"'{escaped}'")
    return {
        "type": "command",
        "command": f'{posix_word(python)} -I -S -c "{_loader(hook, "sys.argv[1]")}" {posix_word(script)}',
        "command_windows": f'{windows_python} -I -S -c "{windows_loader}"',
        "timeout": 30,
        "statusMessage": f"fable-mode: {hook.title}",
    }


def _loader(hook: Hook, script: str) -> str:
    """Python exits 2 when its script is missing, and to Codex that means "block"; so the script is not run directly."""
    missing = "0"
    if hook.event == "SessionStart":
        missing = "print(__import__('json').dumps({'systemMessage':'fable: the guards are off; missing '+f}))"
    run = "exec(open(f,'rb').read(),{'__file__':f})"
    return f"import os,sys;f={script};{run} if os.path.isfile(f) else {missing} {SIGNATURE}"


def parse(entry: dict[str, Any]) -> tuple[str, str]:
    """The interpreter and the script that a registered handler runs."""
    try:
        words = shlex.split(str(entry.get("command", ""))) or [""]
    except ValueError:  # edited by hand; installing again repairs it
        words = [""]
    return os.path.normpath(words[0]), os.path.normpath(words[-1])


def choose_python(registered: str | None) -> str:
    """Hooks outlive a virtual environment, so they use its base. A changed spelling would lose their trust."""
    python = sys.executable
    if sys.prefix != sys.base_prefix:
        name = "python.exe" if sys.platform == "win32" else f"bin/python3.{sys.version_info.minor}"
        python = base if os.path.isfile(base := os.path.join(sys.base_prefix, name)) else python
    return registered if registered and (registered == python or can_run_hooks(registered)) else python


def can_run_hooks(python: str) -> bool:
    check = [python, "-I", "-S", "-c", f"import sys;sys.exit(sys.version_info<{OLDEST_PYTHON})"]
    try:
        return os.path.isabs(python) and subprocess.run(check, input=b"", capture_output=True).returncode == 0
    except OSError:
        return False
