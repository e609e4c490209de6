"""The command that a card's acceptance gives, and the faults that could make us run less than the writer meant."""

from fable_runner.ledger.command_shape import looks_like_command, only_commands
from fable_runner.ledger.markdown import code_in, code_spans
from fable_runner.text import clip, plain

CANNOT_RUN = "has an acceptance that cannot be run; put the command between two backticks"
_SEVERAL_SPANS = "has several `spans` in its acceptance; keep backticks for the command alone"
_BUILD_ON_EACH_OTHER = "has commands that build on each other; join them with && between one pair of backticks"

_CHANGE_THE_SHELL = ("cd", "export", "source", ".")


def read_acceptance(values: list[str], named_checks: list[str], strays: list[str]) -> tuple[str | None, list[str]]:
    """The command and the faults. The last two arguments are signs of a check elsewhere in the card."""
    found = []
    faults = []
    for value in values:
        found += code_in(value)
        if fault := _fault_in(value):
            faults.append(fault)
    commands = list(dict.fromkeys(found))
    joined = _join(commands)

    if any(map(_only_prepares_the_shell, commands[:-1])):
        faults.append(_BUILD_ON_EACH_OTHER)
    left_out = [stray for stray in strays if stray not in joined]
    if not commands:
        left_out += named_checks
    if left_out:
        faults.append(would_not_run(left_out[0]))
    return joined or None, faults


def would_not_run(command: str) -> str:
    """The command is empty if only its label was found."""
    if not command:
        return 'seems to have a check that would not be run; write "acceptance:" before it'
    shown = clip(plain(command), 60)
    return f'seems to have a check that would not be run; write it as "acceptance: `{shown}`"'


def _fault_in(value: str) -> str | None:
    spans = code_spans(value)
    if len(spans) > 1:
        _, end_of_code = spans[-1]
        if not only_commands(value[:end_of_code]):
            return _SEVERAL_SPANS
    if not spans and (not value or "`" in value or looks_like_command(value)):
        return CANNOT_RUN
    return None


def _only_prepares_the_shell(command: str) -> bool:
    """Its effect would be lost, since the next command starts afresh."""
    words = command.split()
    return bool(words) and words[0] in _CHANGE_THE_SHELL and "&&" not in command


def _join(commands: list[str]) -> str:
    """Each gets a subshell, so that it starts afresh and cannot hide another's failure."""
    if len(commands) == 1:
        return commands[0]
    return " && ".join(f"( {command} )" for command in commands)
