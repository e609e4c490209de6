"""Whether a summary with no passing test counts against a check. Some checks expect one, or only quote one."""

import re
import shlex

from fable_runner.ledger.command_roles import Role, program_name, simple_role
from fable_runner.ledger.exit_status import Check
from fable_runner.ledger.nested import commands_in, script_in
from fable_runner.proof.usage import is_watched, program_and_arguments, usage_of

_RUNS_NO_TEST = re.compile(
    r"--(co|collect-?only|setup-(only|plan)|fixtures|list(Tests|-tests)?|no-run|dry-run|show-only|benches)(=.*)?"
    r"|--?(bench|fuzz|list)(=.*)?|bench"
)
_UNREAD_RUNNER = re.compile(r"bats|prove|phpunit|ava|doctest|playwright|deno|gradlew?|mix|swift|.+\.sh")
_NEGATED = re.compile(r"""(?:^|[\s;&|("'])! +([^;&|\n]+)""")
_EXPECTS_A_FAILURE = re.compile(r"""\$\?"? +(-eq +[1-9]|==? +"?[1-9]|-ne +0|!= +"?0)""")


def is_meant_to_pass_tests(check: Check) -> bool:
    text = check if isinstance(check, str) else shlex.join(check)
    usage = usage_of(check, "")
    may_quote_a_log = usage.only_inspects or (bool(usage.inspected) and not usage.runs_tests)
    if may_quote_a_log or _expects_a_failure(text):
        return False
    commands = [words for words in commands_in(check) if not script_in(words)]
    if any(_RUNS_NO_TEST.fullmatch(word) for words in commands for word in words):
        return False
    runners = [program_and_arguments(words)[0] for words in commands if simple_role(words) is Role.TEST]
    if any(is_watched(runner, text) for runner in runners):
        return False
    # The summary is then another runner's, and this one may have passed tests unseen.
    return len(runners) < 2 or not any(_UNREAD_RUNNER.fullmatch(program_name(runner)) for runner in runners)


def _expects_a_failure(text: str) -> bool:
    negates_a_run = any(not usage_of(command, "").only_inspects for command in _NEGATED.findall(text))
    return negates_a_run or bool(_EXPECTS_A_FAILURE.search(text))
