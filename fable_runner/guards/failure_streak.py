"""PostToolUse for Bash: lints a ledger that the command wrote, and speaks up at every third failure in a row."""

import time

from fable_runner.codex.transcript import command_result
from fable_runner.guards import arming
from fable_runner.guards.event import Event, Reply, tell_model, together
from fable_runner.guards.facts import Ran
from fable_runner.guards.log import Log
from fable_runner.guards.watch import outline

EVERY = 3
QUESTIONS = (
    "fable-mode: {} commands in a row have failed. Before the next try, ask in this order: "
    "1. Is the check wrong? 2. Is the new code really running? 3. Is the product wrong? "
    "Then fix the whole kind of fault."
)


def decide(event: Event, root: str) -> Reply:
    command = _command(event)
    with Log(root, event.session_id) as log:
        log.follow(event)
        log.append(command)
        before = arming.seen_text(log)
        arming.see_ledger(log)
        findings = arming.new_findings(log, before, arming.seen_text(log))
        return together(tell_model("PostToolUse", findings) if findings else None, _questions(log, command))


def _questions(log: Log, command: Ran) -> Reply:
    if not command.failed:
        return None
    failures = log.turn.failures[command.agent]
    if failures % EVERY or outline(log).paused:
        return None
    return tell_model("PostToolUse", QUESTIONS.format(failures))


def _command(event: Event) -> Ran:
    exit_code, only_read = command_result(event.get("transcript_path"), event.get("tool_use_id"))
    failed = None if exit_code is None else exit_code != 0
    may_write = not only_read or _may_write(event.get("command"))
    return Ran(event.agent_id, failed, may_write, at=time.time())


def _may_write(command: str) -> bool:
    """Codex takes a command with these for a read or a search too."""
    return any(word in command for word in ("tee ", "xargs ", " -delete", " -exec"))
