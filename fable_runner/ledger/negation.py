"""Makes a check that passes on finding nothing fail when it could not look.

`! grep TODO missing.py` passes as written, since the shell negates an error just as it negates "no match". So each
command whose failure would pass is watched while it runs, and an error in it ends the whole check.
"""

import posixpath
import re
from itertools import zip_longest

from fable_runner.ledger.command_roles import FAILING, Role, chains_in, program_name, roles_of, words_of
from fable_runner.system.shell import posix_word
from fable_runner.system.shell_syntax import Chain, Command, Pipeline, Script, UnreadableError, parse

# A signal reaches the check's own shell from inside a pipeline or a substitution, where `exit` would not.
_HELPERS = (
    "trap 'exit 1' USR1; "
    'fable_abort() { echo "fable-mode: $1; that is an error, not a negative answer" >&2; kill -USR1 $$; }; '
    'fable_need() { [ -r "$1" ] || fable_abort "$1 cannot be read"; }; '
    'fable_watch() { [ "$1" -lt "$2" ] || [ "$1" -gt "$3" ] || [ "$1" = 141 ] || '
    'fable_abort "$4 ended with exit $1"; return "$1"; }; '
)

# The lowest and the highest exit status that is an error. 141 never is: the reader of a pipe had seen enough.
_ANY_FAILURE = "1 255"
_MORE_THAN_NO = "2 255"
_CANNOT_RUN = "126 127"
_ANSWERS_NO_WITH_1 = re.compile(r"([efz]?grep|rg|ag|ack|pgrep|diff|cmp|test|\[|git (grep|diff)) ")
_READS_FILES = re.compile(r"(cat|head|tail|sed|awk|cut|sort|wc|find|jq|strings|unzip|tar|nm) ")
_ASKS_FOR_A_PROGRAM = re.compile(r"(command -[vV]|type|hash|which) ")
_WRAPPER = re.compile(r"\w+=.*|env|timeout|nice|\d+[smh]?")
_INTERPRETER = re.compile(r"python[\d.]*|node|ruby|perl|php|(ba)?sh")
_EXPECTS_NOTHING = re.compile(r"""-z |! -n |(-eq|-le|=) +("?0"?|""|'')(?![\w.])|-lt +1\b""")
_EXPECTS_FAILURE = re.compile(r"""(test|\[\[?) +"?\$\?"? +(-ne|!=|-gt) +0[ \]]*""")


def watched(script: str) -> str:
    """The script, with each command whose failure would pass made to tell an error from a "no"."""
    walk = _Walk(script)
    try:
        walk.script(parse(script), is_negated=False)
    except UnreadableError, RecursionError:
        return script
    if not walk.insertions:
        return script
    parts = [_HELPERS]
    done = 0
    for at, text in sorted(walk.insertions, key=lambda insertion: insertion[0]):
        parts += [script[done:at], text]
        done = at
    return "".join(parts) + script[done:]


class _Walk:
    def __init__(self, text: str) -> None:
        self.text = text
        self.expects_nothing = bool(_EXPECTS_NOTHING.search(text))
        self.insertions: list[tuple[int, str]] = []

    def script(self, script: Script, is_negated: bool) -> None:
        for index, chain in enumerate(script):
            following = "".join(self.text[each.start : each.end] for each in script[index + 1 : index + 2])
            self.chain(chain, is_negated or bool(_EXPECTS_FAILURE.fullmatch(following)))

    def chain(self, chain: Chain, is_negated: bool) -> None:
        """`! bad` and `bad && exit 1` are negations. In `! ready || prepare`, a fallback takes any failure."""
        pipelines = chain.pipelines
        for index, (pipeline, following) in enumerate(zip_longest(pipelines, pipelines[1:])):
            is_negation = is_negated or pipeline.is_negated
            if following and following.operator == "||":
                is_negation = pipeline.is_negated and _only_fails(following)
            elif following and (_only_fails(following) or _prints_and_fails(pipelines[index + 1 : index + 3])):
                is_negation = not pipeline.is_negated
            for stage in pipeline.stages:
                self.command(stage, is_negation, feeds_another=stage is not pipeline.stages[-1])

    def command(self, command: Command, is_negated: bool, feeds_another: bool) -> None:
        if command.kind == "simple":
            self.simple(command, is_negated, feeds_another)
            return
        for condition, body in zip(command.conditions, command.bodies, strict=False):
            # Other conditions only choose a way, as in `if ! grep -q x rc; then echo x >>rc; fi`.
            is_inverted = any(chain.pipelines[0].is_negated for chain in condition[-1:])
            failing_branch = command.bodies[-1] if is_inverted else body
            if command.kind == "if" and roles_of(*failing_branch) & FAILING:
                self.script(condition, is_negated=True)
        for body in command.bodies:
            self.script(body, is_negated and command.kind in ("(", "{"))

    def simple(self, command: Command, is_negated: bool, feeds_another: bool) -> None:
        words = words_of(command)
        while words and _WRAPPER.fullmatch(words[0]):
            words = words[1:]
        is_watched = is_negated and _can_err(words)
        if is_watched:
            needs = "".join(f"fable_need {posix_word(path)}; " for path in _paths_needed(command, words))
            self.insertions.append((command.start, "{ " + needs))
        # In `test -z "$(grep ...)"`, an error leaves the output as empty as "no match" does.
        is_a_test = not words or words[0] in ("test", "[", "[[")
        if is_negated or (is_a_test and self.expects_nothing):
            self.substitutions(command)
        if is_watched:
            errors = _errors_of(words, feeds_another)
            self.insertions.append((command.end, f" || fable_watch $? {errors} {posix_word(words[0])}; }}"))

    def substitutions(self, command: Command) -> None:
        for chain in chains_in(command.bodies):
            for pipeline, following in zip_longest(chain.pipelines, chain.pipelines[1:]):
                # `|| true` is the usual way to let grep find nothing, and so it is no fallback.
                if following and following.operator == "||" and words_of(following.stages[0]) != ["true"]:
                    continue
                for stage in pipeline.stages:
                    self.command(stage, is_negated=True, feeds_another=True)


def _can_err(words: list[str]) -> bool:
    line = " ".join(words)
    reads_a_status = "$?" in line
    return bool(words) and words[0] != "((" and not reads_a_status and not _ASKS_FOR_A_PROGRAM.match(line)


def _only_fails(pipeline: Pipeline) -> bool:
    """`exit 1`, or `{ echo found; exit 1; }`."""
    roles = roles_of(pipeline)
    return bool(roles & FAILING) and not roles & ~(FAILING | Role.IDLE | Role.DISPLAY)


def _prints_and_fails(pipelines: list[Pipeline]) -> bool:
    """`&& echo found && exit 1`."""
    if len(pipelines) < 2:
        return False
    first, second = pipelines
    return roles_of(first) == Role.IDLE and second.operator == "&&" and _only_fails(second)


def _errors_of(words: list[str], feeds_another: bool) -> str:
    line = " ".join([program_name(words[0]), *words[1:2]]) + " "
    if _ANSWERS_NO_WITH_1.match(line) or (feeds_another and line.startswith("git ")):
        return _MORE_THAN_NO
    if words[0] == "cd" or (feeds_another and _READS_FILES.match(line)):
        return _ANY_FAILURE
    return _CANNOT_RUN


def _paths_needed(command: Command, words: list[str]) -> list[str]:
    """Without one of these the command fails with an ordinary status, before it has looked at anything."""
    paths = [word.text for word in command.inputs if word.is_literal]
    paths += [posixpath.dirname(word.text) for word in command.outputs if word.is_literal]
    if _INTERPRETER.fullmatch(program_name(words[0])):
        paths += [word for word in words[1:2] if re.fullmatch(r"[\w./][\w./-]*\.\w+", word)]
    return [path for path in paths if path and not set(path) & set("~*?[")]
