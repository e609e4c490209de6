"""Which file a hook's command runs. Nothing is executed, and where only a shell could tell, nothing is claimed."""

import os
import re
import shlex
import sys
from collections.abc import Iterator
from itertools import dropwhile, takewhile

from fable_runner import places

_INTERPRETER = re.compile(
    r"(py|pythonw?[\d.]*|uv|node|deno|bun|tsx|ruby|perl|php|(ba|z|da|fi)?sh|pwsh|powershell|source|\.)(\.exe)?"
)
_SCRIPT = re.compile(r".*\.(py|[cm]?[jt]s|rb|pl|php|(ba|z|fi)?sh|ps1)", re.IGNORECASE)
_TAKES_CODE = re.compile(r"-[a-z]{0,2}c|-m|-command|-encodedcommand|--eval", re.IGNORECASE)
_PREFIX = re.compile(r"\w+=.*|(.*/)?env|exec|nohup")
# What follows one of these may be meant to run only where its script exists.
_CONDITIONS = frozenset(("test", "[", "[[", "if", "case", "command", "which", "type", "Test-Path"))
_GIT_ROOT = "$(git rev-parse --show-toplevel)"
_VARIABLE = re.compile(r"\$env:(\w+)|\$(\w+)|\${(\w+)(?::-([^}]*))?}|%(\w+)%")
_ONLY_A_SHELL_KNOWS = re.compile(r"[$`*?]|%\w+%|://|\A~")


def missing_script(command: str, folder: str) -> str | None:
    """A file that the command would run from `folder`, and that is not there."""
    root = places.find_git_root(folder) or folder
    starts = [folder, root]  # a project's hook is often written for a session at its root
    for words in _simple_commands(command.replace(_GIT_ROOT, "${GIT_ROOT}")):
        if words[0] in _CONDITIONS:
            return None
        if words[0] == "cd":
            target = _expanded(words[-1], root)
            if target is None:
                return None
            starts = [os.path.join(start, target) for start in starts]
            continue
        for word in _files_run(words):
            path = _expanded(word, root)
            if path and not _is_there(word, starts) and not _is_there(path, starts):
                return os.path.normpath(os.path.join(starts[0], path))
    return None


def _is_there(path: str, starts: list[str]) -> bool:
    endings = ("", ".exe", ".cmd", ".bat") if sys.platform == "win32" else ("",)
    return any(os.path.exists(os.path.join(start, path + ending)) for start in starts for ending in endings)


def _simple_commands(command: str) -> list[list[str]]:
    lexer = shlex.shlex(command, posix=True, punctuation_chars="();<>|&\n")
    lexer.whitespace = " \t\r"
    lexer.whitespace_split = True
    if sys.platform == "win32":
        lexer.escape = ""
    try:
        words = list(lexer)
    except ValueError:
        return []
    commands: list[list[str]] = [[]]
    for word in takewhile(lambda word: not re.fullmatch(r"[;|&]*\(+|<<", word), words):  # a subshell, a here-document
        if re.fullmatch(r"[;|&\n]+", word):
            commands.append([])
        else:
            commands[-1].append(word)
    trimmed = [list(dropwhile(_PREFIX.fullmatch, takewhile(_is_no_redirection, each))) for each in commands]
    return [each for each in trimmed if each]


def _is_no_redirection(word: str) -> bool:
    return not re.fullmatch(r"&?[<>]+&?", word)


def _files_run(words: list[str]) -> Iterator[str]:
    program, *arguments = words
    if os.path.dirname(program):
        yield program
    if not _INTERPRETER.fullmatch(os.path.basename(program).lower()):
        return
    for previous, argument in zip(words, arguments, strict=False):
        if _TAKES_CODE.fullmatch(argument) or argument in ("--directory", "--cwd"):
            return
        if argument.startswith("-") or (previous == "-e" and not program.endswith("sh")):
            continue
        is_a_value = previous.startswith("-")
        if _SCRIPT.fullmatch(argument) or (os.path.dirname(argument) and not is_a_value):
            yield argument
            return


def _expanded(word: str, git_root: str) -> str | None:
    variables = {"HOME": os.path.expanduser("~"), **os.environ, "GIT_ROOT": git_root}

    def value(found: re.Match[str]) -> str:
        name = found[1] or found[2] or found[3] or found[5]
        default = _VARIABLE.sub(value, found[4] or "")
        return variables.get(name) or default or found[0]

    path = os.path.expanduser(_VARIABLE.sub(value, word))
    return None if _ONLY_A_SHELL_KNOWS.search(path) else path
