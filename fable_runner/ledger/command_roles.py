"""What each part of a shell command is for, as far as its words show."""

import re
from enum import Flag, auto

from fable_runner.system.shell_syntax import Chain, Command, Pipeline, Script


class Role(Flag):
    """What a command is for. A compound command has the roles of all that it contains."""

    TEST = auto()  # a known test runner
    LINT = auto()  # a known linter, which an honest command may expect to fail
    OTHER = auto()  # any other program, which may be the check
    DISPLAY = auto()
    IDLE = auto()  # prints, cleans up or does nothing
    SETUP = auto()
    ASSIGN = auto()
    LEAVE = auto()  # ends a loop or the shell with success
    EXIT = auto()  # ends the shell, and can do so with a failure
    FAIL = auto()  # fails, and the shell goes on


KNOWN_CHECK = Role.TEST | Role.LINT
ANY_CHECK = KNOWN_CHECK | Role.OTHER | Role.DISPLAY
FAILING = Role.EXIT | Role.FAIL
VERDICT = KNOWN_CHECK | Role.OTHER | FAILING

_LAUNCHER = re.compile(
    r"env|timeout|nice|nohup|sudo|exec|stdbuf|xvfb-run|uvx?|poetry|pipenv|pdm|hatch|npx|bunx|bundle|run|coverage"
    r"|python[\d.]*|py|(ba)?sh|php"
    r"|\d[\d.]*[smh]?|dev"  # the values in `timeout 60` and `uv run --extra dev`
)
_TASK_RUNNER = r"(npm|pnpm|yarn|bun|deno|go|cargo|make|just|mvnw?|gradlew?|dotnet|mix|swift|rake|manage\.py|playwright)"
_TEST_TASK = r"(tests?(:\S+|[-_](unit|integration|e2e|all))?|check|nextest|jest|vitest)"
# The first match wins. Each is tried on the program's name and its arguments, after any launchers.
_ROLES = [
    (Role.OTHER, r"(?!echo|printf)\S+ (.* )?--(version|help) |kill -0 |wait \S|sort (.* )?(-[a-z]*[cC]|--check)"),
    (Role.OTHER, r"[gm]?awk .*\bexit\b|sed .*[qQ] ?[1-9]"),
    (Role.OTHER, r"(go|cargo) run |(npm|pnpm|yarn|bun|go|cargo) (install|add|i) "),
    (Role.TEST, r"(py\.?test|unittest|doctest|nose2|tox|nox|jest|vitest|mocha|ava|rspec|phpunit|ctest|bats|prove) "),
    (Role.TEST, rf"{_TASK_RUNNER} (.* )?{_TEST_TASK} |node (.* )?--test "),
    (Role.TEST, r"((run[-_]?)?tests?|test_\w+|\w+[._]test)\.(py|sh) "),
    (Role.TEST, r"(run[-_]?)?(check|verify|validate|smoke)[\w-]*\.(py|sh) "),
    (Role.LINT, r"(mypy|pyright|flake8|pylint|eslint|tsc|shellcheck|golangci-lint|ruff check|go vet|cargo clippy) "),
    (Role.LINT, r"(npm|pnpm|yarn|make) (run )?(lint|typecheck) "),
    (Role.DISPLAY, r"(tail|head|tee|cat|sed|sort|uniq|wc|cut|tr|[gm]?awk|less|more|nl|column|fold|tac|ts) "),
    (Role.DISPLAY, r"e?grep (?!(.* )?-[a-zA-Z]*[qc])(.* )?(-[a-zA-Z]*v|--invert-match)"),
    (Role.LEAVE, r"(exit|return) (/[bB] )?0 |(break|continue) "),
    (Role.EXIT, r"(exit|return) "),
    (Role.FAIL, r"false "),
    (Role.IDLE, r"(true|:|echo\.?|printf|read|pwd|date|ver|rem|rm|rmdir|del|p?kill|killall|wait|popd|deactivate) "),
    (Role.IDLE, r"docker(-compose| compose)? (stop|rm|kill|down|logs) "),
    (Role.SETUP, r"(cd|pushd|mkdir|mktemp|touch|cp|mv|chmod|sleep|set|export|unset|trap|source|\.) "),
]
_ROLE_PATTERNS = [(role, re.compile(pattern, re.DOTALL)) for role, pattern in _ROLES]
_SHELLS = frozenset(["bash", "sh", "dash", "zsh", "ksh", "cmd"])
_ASSIGNMENT = re.compile(r"\w+\+?=")


def program_name(program: str) -> str:
    return program.replace("\\", "/").rpartition("/")[2].lower().removesuffix(".exe").removesuffix(".cmd")


def shell_call(words: list[str]) -> tuple[int, int] | None:
    """For `sh -c script`: which word is the shell, and which the script."""
    first = next((index for index, word in enumerate(words) if program_name(word) in _SHELLS), len(words))
    for index in range(first + 2, len(words)):
        if re.fullmatch(r"-[a-z]*c[a-z]*|/[cC]", words[index - 1]):
            return first, index
    return None


def simple_role(words: list[str]) -> Role:
    for index, word in enumerate(words):
        if _ASSIGNMENT.match(word) or word.startswith("-") or _LAUNCHER.fullmatch(program_name(word)):
            continue
        if "-c" in words[:index]:  # the word is source code
            return Role.OTHER
        line = " ".join([program_name(word), *words[index + 1 :]])[:400] + " "
        role = next((role for role, pattern in _ROLE_PATTERNS if pattern.match(line)), Role.OTHER)
        if word.startswith("./") and role not in KNOWN_CHECK:  # a project's own ./sort is not the system's
            return Role.OTHER
        return role
    if all(map(_ASSIGNMENT.match, words)):
        return Role.ASSIGN
    return Role.OTHER


def words_of(command: Command) -> list[str]:
    return [word.text for word in command.words]


def roles_of(*nodes: Chain | Pipeline | Command) -> Role:
    roles = Role(0)
    for node in nodes:
        if isinstance(node, Chain):
            roles |= roles_of(*node.pipelines)
        elif isinstance(node, Command):
            roles |= _command_roles(node)
        else:
            roles |= roles_of(node.stages[0])
            roles |= roles_of(*node.stages[1:]) & ~Role.DISPLAY
            if node.is_negated or words_of(node.stages[0])[:1] == ["grep"]:  # even `grep -v` judges a file
                roles |= Role.OTHER
    return roles


def _command_roles(command: Command) -> Role:
    if command.kind == "function":
        return Role.SETUP
    roles = Role(0)
    if command.kind == "simple":
        roles = simple_role(words_of(command))
        if roles == Role.LINT and command.writes_file:  # its report is judged later
            return Role.OTHER
        if roles != Role.ASSIGN:  # only an assignment passes on the status of its substitution
            return roles
    inner = roles_of(*chains_in(command.conditions + command.bodies))
    if command.kind == "simple":
        return inner or roles
    if command.kind == "(" and Role.EXIT in inner:
        return inner & ~Role.EXIT | Role.FAIL
    return inner


def chains_in(scripts: list[Script]) -> Script:
    return [chain for script in scripts for chain in script]
