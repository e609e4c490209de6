"""Tells commands from prose. What merely looks like a command raises a problem, and is never run."""

import re

from fable_runner.ledger.markdown import SPACES, code_in, code_spans, mask_code

_JOINING_WORDS = ("", "and", "then", "and then", "and also", "&&", "+", "和", "且")
_PROGRAMS = frozenset(
    {"python", "python3", "py", "pytest", "uv", "tox", "ruff", "mypy"}
    | {"npm", "npx", "pnpm", "yarn", "bun", "node", "tsc"}
    | {"cargo", "mvn", "gradle", "dotnet", "ctest", "git", "grep", "curl", "sh", "bash"}
)
_PROGRAMS_THAT_ARE_WORDS = ("make", "go", "test", "just")
_SCRIPT_ENDINGS = (".sh", ".bat", ".cmd", ".ps1")
_TASKS = ("test", "check", "build", "lint", "run", "vet", "clippy", "verify")
_PROGRAM_AND_ARGUMENT = r"(\w+=\S* |! )*[a-z][\w./-]* [^\s=]"
_SUCCESS = ("pass", "succeed", "exits", "is green", "is clean", "通过")


def only_commands(text: str) -> bool:
    """Whether it has nothing but code spans, and the words that join them."""
    gaps = mask_code(text).lower().removeprefix("run").split("`")
    return all(gap.strip(SPACES + ",，;；、.") in _JOINING_WORDS for gap in gaps)


def calls_in(text: str) -> list[str]:
    """The code spans that run something. One with a lone path in it names a file."""
    commands = filter(looks_like_command, code_in(text))
    return [command for command in commands if " " in command or command.isalpha()]


def command_at_start(value: str) -> str | None:
    """The command after a word such as "Verify:", which more often leads to prose, a flag or the name of a file."""
    value = value.strip(SPACES)
    spans = code_spans(value)
    if not spans or spans[0][0] > 0:
        before_next_field = value.partition(" -- ")[0]
        return before_next_field if _is_bare_command(before_next_field) else None
    _, end = spans[0]
    code = value[:end].strip("`" + SPACES)
    if looks_like_command(code) or re.match(_PROGRAM_AND_ARGUMENT, code):
        return code
    rest = value[end:].lstrip(SPACES)
    is_all_that_is_said = not rest[:1].isalpha() or rest.startswith(_SUCCESS)
    if code.isalpha() and code.islower() and is_all_that_is_said:
        return code
    return None


def _is_bare_command(text: str) -> bool:
    """With no backticks, "make it fail" and "python packaging" must not pass for commands."""
    if not looks_like_command(text):
        return False
    program, *arguments = text.split()
    if not arguments:
        return program not in _PROGRAMS_THAT_ARE_WORDS
    first = arguments[0].rstrip(".,")
    names_a_file = re.search(r"/|\.[a-z]", f"{program} {first}")
    is_a_program = program.islower() or "=" in program
    return is_a_program and bool(names_a_file or first in (*_TASKS, *_PROGRAMS) or _is_option_or_path(first))


def looks_like_command(text: str) -> bool:
    words = text.strip("'\"“‘").split()
    if not words:
        return False
    program, *arguments = words
    if _is_sentence(arguments):
        return False
    if program in _PROGRAMS or program.startswith("./") or "/bin/" in program:
        return True
    if program in _PROGRAMS_THAT_ARE_WORDS and (len(arguments) < 3 or arguments[1].startswith(("./", "-"))):
        return True
    if not arguments:
        return program.isascii() and program.endswith(_SCRIPT_ENDINGS)
    if "&&" in arguments or _is_wrapper(program, arguments[0]):
        return True
    return _is_option_or_path(arguments[0]) and program not in ("the", "a")  # "the --fast flag"


def _is_sentence(words: list[str]) -> bool:
    return len(words) > 3 and all(word.strip(".,").isalpha() for word in words)


def _is_wrapper(first: str, second: str) -> bool:
    """`bundle exec rspec`, `run pytest` or `CI=1 pytest`."""
    if second == "exec":
        return True
    return second in _PROGRAMS and (first in ("run", "运行") or "=" in first)


def _is_option_or_path(word: str) -> bool:
    if word.startswith("-"):
        return word.lstrip("-")[:1].isalpha()
    return word.startswith("./")
