"""Guesses whether text is a command. A guess only ever raises a problem: it never decides what runs."""

from fable_runner.core.markdown import SPACES, mask_code

_JOINING_WORDS = ("", "and", "then", "also", "and then", "and also", "&&", "+", "和", "且")
_PROGRAMS = frozenset(
    {"python", "python3", "py", "pytest", "uv", "poetry", "tox", "ruff", "mypy", "ruby", "rake", "rspec", "php"}
    | {"npm", "npx", "pnpm", "yarn", "bun", "deno", "node", "tsc", "jest", "vitest", "eslint"}
    | {"cargo", "mvn", "gradle", "dotnet", "cmake", "ctest", "git", "grep", "curl", "sh", "bash", "pwsh", "cd"}
)
_ALSO_WORDS = ("make", "go", "test", "just", "bundle", "docker", "swift", "true", "false")
_SCRIPTS = (".sh", ".bat", ".cmd", ".ps1")


def only_commands(text: str) -> bool:
    """Whether it has nothing but code spans, and the words that join them."""
    gaps = mask_code(text).lower().removeprefix("run").split("`")
    return all(gap.strip(SPACES + ",，;；、.") in _JOINING_WORDS for gap in gaps)


def looks_like_command(value: str) -> bool:
    first, *rest = value.removeprefix("run ").removeprefix("运行").strip("'\"“‘").split() or [""]
    if len(rest) > 3 and all(word.strip(".,").isalpha() for word in rest):
        return False  # a sentence
    second = rest[0] if rest else ""
    has_option = second.startswith("./") or (second[:1] == "-" and second.lstrip("-")[:1].isalpha())
    name, equals, _ = first.partition("=")
    return (
        first in _PROGRAMS
        or "&&" in rest
        or first.startswith("./")
        or first.endswith(_SCRIPTS)
        or "/bin/" in first
        or bool(equals and name.isupper() and second in _PROGRAMS)
        or (first in _ALSO_WORDS and (len(rest) < 3 or second == "exec" or rest[1].startswith(("./", "-"))))
        or (has_option and first not in ("the", "a"))
    )
