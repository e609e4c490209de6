"""PostToolUse for Bash: at every third failure in a row, asks the model to step back."""

from fable_runner.codex.transcript import command_result
from fable_runner.errors import FableError
from fable_runner.guards.event import Event, Reply, tell_model
from fable_runner.guards.session import session_of

EVERY = 3
QUESTIONS = (
    "fable-mode: {} commands in a row have failed. Before the next try, ask in this order: "
    "1. Is the check wrong? 2. Is the new code really running? 3. Is the product wrong? "
    "Then fix the whole kind of fault."
)


def decide(event: Event, root: str) -> Reply:
    exit_code, only_read = command_result(event.get("transcript_path"), event.get("tool_use_id"))
    with session_of(event, root) as session:
        turn = session.follow(event)
        turn.ran_command |= not only_read or _may_write(event.get("command"))
        session.watch_ledger()
        if exit_code is None:
            return None
        streak = session.streaks[event.agent_id] = session.streaks.get(event.agent_id, 0) + 1 if exit_code else 0
    if streak == 0 or streak % EVERY or _is_paused(root):
        return None
    return tell_model("PostToolUse", QUESTIONS.format(streak))


def _may_write(command: str) -> bool:
    """Codex takes a command with these for a read or a search too."""
    return any(word in command for word in ("tee ", "xargs ", " -delete", " -exec"))


def _is_paused(root: str) -> bool:
    from fable_runner.ledger.parse import read_ledger

    try:
        return bool(read_ledger(root).paused)
    except FableError:
        return False
