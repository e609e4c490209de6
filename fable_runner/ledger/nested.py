"""The scripts that a check hands to a shell, as in `sh -c script`."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

from fable_runner.ledger.command_roles import Role, chains_in, program_name, roles_of, shell_call, words_of
from fable_runner.system.shell import check_shell, posix_word
from fable_runner.system.shell_syntax import Command, Script, UnreadableError, Word, cmd_as_posix, parse

Rewrite = Callable[[str, str], str]  # takes a script and the name of its shell


class Nested(NamedTuple):
    shell: str
    text: str
    place: int  # among the words


def script_in(words: list[str]) -> Nested | None:
    call = shell_call(words)
    if call is None:
        return None
    first, index = call
    return Nested(program_name(words[first]), words[index], index)


def scripts_within(script: str, shell: str) -> list[tuple[Nested, Word]]:
    """Each with the word that holds it."""
    if shell == "cmd":
        return []
    try:
        commands = list(_simple_commands(parse(script)))
    except UnreadableError, RecursionError:
        return []
    found = []
    for command in commands:
        nested = script_in(words_of(command))
        if nested and roles_of(command) != Role.IDLE:
            found.append((nested, command.words[nested.place]))
    return found


def commands_in(check: str | tuple[str, ...]) -> list[list[str]]:
    """The words of each simple command, those in a nested shell too. The files that it redirects come last."""
    if isinstance(check, str):
        return _commands_of(check, check_shell().lower())
    return _with_nested(list(check))


def all_words(check: str | tuple[str, ...]) -> list[str]:
    """A semicolon ends each command."""
    return [each for command in commands_in(check) for each in (*command, ";")]


def outputs_of(check: str | tuple[str, ...]) -> set[str]:
    """The files that it redirects into."""
    commands = _parsed(check, check_shell().lower()) if isinstance(check, str) else None
    return {word.text for command in commands or () for word in command.outputs}


def _parsed(script: str, shell: str) -> list[Command] | None:
    try:
        return list(_simple_commands(parse(cmd_as_posix(script) if shell == "cmd" else script)))
    except UnreadableError, RecursionError:
        return None


def _commands_of(script: str, shell: str) -> list[list[str]]:
    commands = _parsed(script, shell)
    if commands is None:
        return [script.split()]
    found = []
    for command in commands:
        found += _with_nested([word.text for word in (*command.words, *command.inputs, *command.outputs)])
        found += [words_of(inner) for inner in _simple_commands(chains_in(command.bodies))]
    return found


def _with_nested(words: list[str]) -> list[list[str]]:
    nested = script_in(words)
    return [words, *(_commands_of(nested.text, nested.shell) if nested else [])]


def rewritten(argv: list[str], rewrite: Rewrite) -> list[str]:
    """The argv with its POSIX script rewritten, and those within that one."""
    outer = script_in(argv)
    if outer is None or outer.shell == "cmd":
        return argv
    text = outer.text
    within = sorted(scripts_within(text, outer.shell), key=lambda found: found[1].start, reverse=True)
    for inner, word in within:
        # Quoting a script anew would stop the outer shell from expanding it.
        if word.is_literal and inner.shell != "cmd" and (changed := rewrite(inner.text, inner.shell)) != inner.text:
            text = text[: word.start] + posix_word(changed) + text[word.end :]
    return [*argv[: outer.place], rewrite(text, outer.shell), *argv[outer.place + 1 :]]


def _simple_commands(script: Script) -> Iterator[Command]:
    for chain in script:
        for pipeline in chain.pipelines:
            for stage in pipeline.stages:
                if stage.kind == "simple":
                    yield stage
                else:
                    yield from _simple_commands(chains_in(stage.conditions + stage.bodies))
