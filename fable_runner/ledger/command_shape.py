"""Tells commands from prose. What merely looks like a command raises a problem, and is never run."""

from fable_runner.ledger.markdown import SPACES, mask_code

_JOINING_WORDS = ("", "and", "then", "and then", "and also", "&&", "+", "和", "且")
_PROGRAMS = frozenset(
    {"python", "python3", "py", "pytest", "uv", "tox", "ruff", "mypy"}
    | {"npm", "npx", "pnpm", "yarn", "bun", "node", "tsc"}
    | {"cargo", "mvn", "gradle", "dotnet", "ctest", "git", "grep", "curl", "sh", "bash"}
)


def only_commands(text: str) -> bool:
    """Whether it has nothing but code spans, and the words that join them."""
    gaps = mask_code(text).lower().removeprefix("run").split("`")
    return all(gap.strip(SPACES + ",，;；、.") in _JOINING_WORDS for gap in gaps)


def looks_like_command(value: str) -> bool:
    first, *rest = value.strip("'\"“‘").split() or [""]
    if len(rest) > 3 and all(word.strip(".,").isalpha() for word in rest):
        return False  # a sentence
    second = rest[0] if rest else ""
    has_option = second.startswith("./") or (second[:1] == "-" and second.lstrip("-")[:1].isalpha())
    is_verb_too = first in ("make", "go", "test", "just") and (len(rest) < 3 or rest[1].startswith(("./", "-")))
    is_program = first in _PROGRAMS or first.startswith("./") or "/bin/" in first
    is_script = not rest and first.isascii() and first.endswith((".sh", ".bat", ".cmd", ".ps1"))
    is_wrapped = second == "exec" or (second in _PROGRAMS and (first in ("run", "运行") or "=" in first))
    has_syntax = "&&" in rest or (has_option and first not in ("the", "a"))
    return is_program or is_verb_too or is_script or is_wrapped or has_syntax


def is_call(code: str) -> bool:
    """A code span with a lone path in it names a file."""
    return looks_like_command(code) and (" " in code or code.isalpha())
