"""Finds the places where a shell command loses the status of a check, and mends the pipelines among them."""

import re

from fable_runner.ledger.command_roles import (
    ANY_CHECK,
    FAILING,
    KNOWN_CHECK,
    VERDICT,
    Role,
    chains_in,
    program_name,
    roles_of,
    shell_call,
    simple_role,
    words_of,
)
from fable_runner.system.shell import check_shell, posix_word, shell_argv
from fable_runner.system.shell_syntax import Chain, Command, Pipeline, Script, UnreadableError, cmd_as_posix, parse
from fable_runner.text import clip, plain

_ENDLESS = re.compile(
    r"^yes\b|/dev/(u?random|zero)|\bwhile (true|:)|^(watch|ping)\b"
    r"|^(tail|journalctl|(docker|kubectl) .*logs) (.* )?(-[fF]|--follow)\b"
)

# Functions, because Bash 3.2 under `set -e` goes on after a subshell that failed.
_HELPERS = (
    'fable_status() { local s; for s in "$@"; do [ "$s" = 0 ] || return "$s"; done; }; '
    'fable_drain() { command -p cat >/dev/null; return "$1"; }; '
)


class Mask:
    """One place that hides a failure. Its fix may remove the text from `start` to `end`."""

    def __init__(self, fix: str, start: int, end: int) -> None:
        self.fix = fix
        self.start = start
        self.end = end
        self.is_mended = False


class Review:
    def __init__(self, masks: list[Mask], argv: list[str]) -> None:
        self.masks = masks
        self.argv = argv


def review_command(command: str) -> Review | None:
    walk = _Walk(command, check_shell().lower(), set(), ANY_CHECK)
    if not walk.masks:
        return None
    return Review(walk.masks, shell_argv(walk.mended()))


def review_argv(argv: list[str]) -> Review | None:
    nested = _nested_shell(argv, ANY_CHECK)
    if nested is None:
        return None
    index, walk = nested
    if not walk.is_changed:
        return Review(walk.masks, argv)
    return Review(walk.masks, [*argv[:index], walk.mended(), *argv[index + 1 :]])


def _roles_after(roles: list[Role]) -> list[Role]:
    later = [Role(0)]
    for role in reversed(roles[1:]):
        later.append(later[-1] | role)
    return later[::-1]


def _swallows(check: Role, reaction: Role, checks: Role) -> bool:
    """Whether a failed check ends in success when `reaction` is what runs next."""
    if reaction & VERDICT:
        return False
    if Role.ASSIGN in reaction and checks == KNOWN_CHECK:  # a later check can read the variable
        return False
    if Role.SETUP in reaction:  # as in `test -d out || mkdir out`
        return bool(check & KNOWN_CHECK)
    return bool(check & checks)


def _set_options(words: list[str], options: set[str]) -> None:
    for previous, word in zip(["", *words], words, strict=False):
        sign = previous[:1]
        if re.fullmatch(r"[-+][a-z]*e[a-z]*", word):
            sign, word = word[0], "errexit"
        if word in ("errexit", "pipefail") and sign == "-":
            options.add(word)
        elif word in ("errexit", "pipefail"):
            options.discard(word)


def _nested_shell(words: list[str], checks: Role) -> tuple[int, _Walk] | None:
    """For `sh -c script` with a script that hides a failure: which word the script is, and the walk through it."""
    call = shell_call(words)
    if call is None:
        return None
    first, index = call
    shell = program_name(words[first])
    script = words[index]
    if shell == "cmd":
        script = " ".join(words[index:])
    options: set[str] = set()
    _set_options(words[first:index], options)
    walk = _Walk(script, shell, options, checks)
    return (index, walk) if walk.masks else None


def _own_roles(chain: Chain) -> Role:
    """A negated command prepares for nothing, so it is as surely a check as a linter is."""
    last = chain.pipelines[-1]
    is_cleanup = not roles_of(*last.stages) & ANY_CHECK
    if last.is_negated and not is_cleanup:
        return roles_of(chain) | Role.LINT
    return roles_of(chain)


class _Walk:
    """A visit to each part of a command whose status matters.

    `checks` holds the roles whose failure must show there. Where a real check comes later, an unknown program may be
    only preparing for it, so the known checks alone count.
    """

    def __init__(self, text: str, shell: str, options: set[str], checks: Role) -> None:
        self.text = text
        self.shell = shell
        self.options = options
        self.masks: list[Mask] = []
        self.edits: list[tuple[int, int, str]] = []
        self.last_wait = max(text.rfind(wait) for wait in ("wait $", 'wait "$', "wait %"))
        self.has_exiting_function = False
        self.is_tested = False  # left of && or || and in a condition, the shell ignores `set -e`
        if shell == "cmd":
            text = cmd_as_posix(text)
        try:
            self.script(parse(text), checks)
        except UnreadableError, RecursionError:
            return

    @property
    def is_changed(self) -> bool:
        return bool(self.edits)

    def mended(self) -> str:
        parts = []
        if self.shell == "bash":
            parts.append(_HELPERS)
        done = 0
        for start, end, replacement in sorted(self.edits, key=lambda edit: edit[0]):
            parts += [self.text[done:start], replacement]
            done = end
        return "".join(parts) + self.text[done:]

    def ask_to_remove(self, start: int, end: int) -> Mask:
        mask = Mask(f"remove `{clip(plain(self.text[start:end]), 40)}`", start, end)
        self.masks.append(mask)
        return mask

    def script(self, script: Script, checks: Role) -> None:
        """Only the last command of a list gives it its status, so a check before that one must be guarded.

        `pytest; echo done`            hidden: nothing after the check can fail
        `pytest; test -f a`            hidden: a known check is dropped
        `./build; test -f a`           fine: an unknown program may be preparing for the check
        `pytest; s=$?; rm a; exit $s`  fine: the status is kept
        """
        if not script:
            return
        roles = [_own_roles(chain) for chain in script]
        last = script[-1]
        always_fails = re.fullmatch(r"exit [1-9]\d*|false", self.text[last.start : last.end])
        for chain, following, own, later in zip(script, script[1:], roles, _roles_after(roles), strict=False):
            counted = KNOWN_CHECK if later & VERDICT else checks
            can_be_judged_later = counted == KNOWN_CHECK
            is_recorded = own & (Role.LEAVE | Role.ASSIGN) or self.is_status_read(chain, following)
            if self.stops_on_failure(chain, counted) or (is_recorded and can_be_judged_later):
                self.chain(chain, counted, following)
            elif own & counted and not always_fails:
                self.chain(chain, counted, following)
                separator = self.text[chain.separator_at].replace("\n", "line breaks")
                removable_end = chain.end if later & VERDICT else last.end
                self.masks.append(Mask(f"join its commands with && in place of {separator}", chain.end, removable_end))
            else:
                for pipeline in chain.pipelines:
                    self.note_options(pipeline.stages[0])
        if last.separator == "&" and (checks == ANY_CHECK or roles[-1] & checks):
            self.ask_to_remove(last.end, last.separator_at + 1)
        self.chain(last, checks, None)

    def stops_on_failure(self, chain: Chain, checks: Role) -> bool:
        if chain.separator == "&":
            return False
        # An exit guards only the checks before it.
        roles = [role for role in map(roles_of, chain.pipelines) if role & (checks | Role.EXIT)]
        if roles and Role.EXIT in roles[-1]:
            return True
        if self.has_exiting_function:  # any word may be a call to it
            return True
        if "errexit" not in self.options or self.is_tested or chain.pipelines[-1].is_negated:
            return False
        return chain.pipelines[-1].operator == "||" or not roles_of(*chain.pipelines[:-1]) & checks

    def is_status_read(self, chain: Chain, following: Chain) -> bool:
        if chain.separator == "&":
            return chain.end < self.last_wait
        reader = following.pipelines[0]
        if roles_of(reader) == Role.IDLE and not reader.stages[0].writes_file:
            return False
        return bool(re.search(r"\$\{?\?|PIPESTATUS|^exit$|(?i:errorlevel)", self.text[reader.start : reader.end]))

    def note_options(self, command: Command) -> None:
        if words_of(command)[:1] == ["set"]:
            _set_options(words_of(command), self.options)
        if command.kind == "function" and Role.EXIT in roles_of(*chains_in(command.bodies)):
            self.has_exiting_function = True

    def chain(self, chain: Chain, checks: Role, following: Chain | None) -> None:
        """What follows `||` decides in place of a check that failed.

        `pytest || true`               hidden
        `pytest || (cat log; exit 1)`  fine: it still fails
        `test -d out || mkdir out`     fine: that is no check
        """
        pipelines = chain.pipelines
        roles = [roles_of(pipeline) for pipeline in pipelines]
        # A card's several commands arrive as ( a ) && ( b ), and each of them is a check.
        is_joined = all(pipeline.stages[0].kind == "(" for pipeline in pipelines)
        was_tested = self.is_tested
        earlier = Role(0)
        for index, (pipeline, later) in enumerate(zip(pipelines, _roles_after(roles), strict=True)):
            counted = KNOWN_CHECK if later & VERDICT and not is_joined else checks
            if pipeline.operator == "||":
                # `bad && exit 1 || true` is a way to write `! bad`.
                is_negation = pipelines[index - 1].operator == "&&" and Role.EXIT in roles[index - 1]
                if not is_negation and _swallows(earlier, roles[index] | later & FAILING, counted):
                    self.ask_to_remove(pipelines[index - 1].end, pipeline.end)
            earlier |= roles[index]
            self.is_tested = was_tested or pipeline is not pipelines[-1]
            reader = next(iter(pipelines[index + 1 : index + 2]), following)
            if pipeline.is_negated or (reader and "PIPESTATUS" in self.text[reader.start : reader.end]):
                continue
            self.pipeline(pipeline, counted)
        self.is_tested = was_tested

    def pipeline(self, pipeline: Pipeline, checks: Role) -> None:
        stages = pipeline.stages
        roles = [roles_of(stage) for stage in stages]
        last = len(stages) - 1
        deciding = max((index for index, role in enumerate(roles) if role & VERDICT), default=0)
        counted = sorted({deciding, last, *(index for index, role in enumerate(roles) if Role.TEST in role)})
        needs_mending = counted[0] < last and bool(roles[counted[0]] & ANY_CHECK) and "pipefail" not in self.options
        if needs_mending:
            mask = self.ask_to_remove(stages[counted[0]].end, pipeline.end)
            mask.is_mended = self.shell == "bash"
        for index in counted:
            self.command(stages[index], checks)
        if needs_mending and self.shell == "bash":
            self.mend(pipeline, counted, Role.TEST in roles[counted[0]])

    def mend(self, pipeline: Pipeline, counted: list[int], starts_with_test: bool) -> None:
        """Makes the pipeline fail when any of the counted stages does."""
        sources = [self.text[stage.start : stage.end][:400] for stage in pipeline.stages]
        if any(map(_ENDLESS.search, sources)) and not starts_with_test:
            # Only SIGPIPE can end it, so that is no failure.
            statuses = [f"${{PIPESTATUS[{index}]/141/0}}" for index in counted]
        else:
            statuses = [f"${{PIPESTATUS[{index}]}}" for index in counted]
            # A stage that stopped reading early would kill the check before it reached its verdict.
            for stage in pipeline.stages[counted[0] + 1 :]:
                self.edits.append((stage.start, stage.start, "{ "))
                self.edits.append((stage.end, stage.end, "; fable_drain $?; }"))
        self.edits.append((pipeline.start, pipeline.start, "{ "))
        self.edits.append((pipeline.end, pipeline.end, f"; fable_status {' '.join(statuses)}; }}"))

    def command(self, command: Command, checks: Role) -> None:
        self.note_options(command)
        if command.kind == "function":
            return
        if command.kind == "simple":
            self.nested_shell(command, checks)
            # In `n=$(grep x file | wc -l)` the output is the point, so only a test's substitution is visited.
            if (
                not command.bodies
                or simple_role(words_of(command)) != Role.ASSIGN
                or Role.TEST not in roles_of(command)
            ):
                return
        reaction = roles_of(*chains_in(command.bodies))
        if command.kind == "if":
            self.conditions(command, reaction, checks)
        ends_in_negation = any(body[-1].pipelines[-1].is_negated for body in command.bodies if body)
        if command.kind in ("for", "while") and (Role.TEST in reaction or ends_in_negation):
            is_stopped = all(self.stops_on_failure(chain, KNOWN_CHECK) for chain in chains_in(command.bodies))
            if not is_stopped and not reaction & (Role.EXIT | Role.LEAVE | Role.ASSIGN):
                self.masks.append(Mask("add `|| exit 1` to the test in its loop", command.end, command.end))
        outer_options = set(self.options)
        for body in command.bodies:
            self.script(body, checks)
        if command.kind == "(":
            self.options = outer_options

    def conditions(self, command: Command, reaction: Role, checks: Role) -> None:
        if _swallows(roles_of(*chains_in(command.conditions)), reaction, checks):
            self.masks.append(Mask("end the failing branch of its `if` with `exit 1`", command.end, command.end))
        was_tested = self.is_tested
        self.is_tested = True
        for condition in command.conditions:
            self.script(condition, KNOWN_CHECK)
        self.is_tested = was_tested

    def nested_shell(self, command: Command, checks: Role) -> None:
        nested = _nested_shell(words_of(command), checks)
        if nested is None or roles_of(command) == Role.IDLE:
            return
        index, walk = nested
        word = command.words[index]
        # Quoting the script anew would stop the outer shell from expanding it.
        can_rewrite = word.is_literal and self.shell != "cmd"
        for mask in walk.masks:
            mask.is_mended = mask.is_mended and can_rewrite
            mask.start += word.start + 1
            mask.end += word.start + 1
            self.masks.append(mask)
        if walk.is_changed and can_rewrite:
            self.edits.append((word.start, word.end, posix_word(walk.mended())))
