"""Whether a check's exit status can be believed, and how to run it so that it can.

Hooks call this module for every card, and few commands need the parser. So quick looks spare them its import.
"""

import re
from bisect import bisect_left

from fable_runner.ledger.dialect import GLOBSTAR, foreign_syntax, needs_globstar
from fable_runner.ledger.masking import Review, review_argv, review_command
from fable_runner.ledger.negation import watched
from fable_runner.ledger.nested import rewritten, script_in, scripts_within
from fable_runner.system.shell import check_shell, shell_argv

Check = str | tuple[str, ...]  # a shell command, or an argv

_TOKEN = r"""2>&1|&&|\|\||[\n;&|()'"]|[^\s;&|()'"]+"""
_MAY_NEGATE = r"!|\$[(?]|\b(exit|return|false)\b|\*\*/"
_CALLS_A_SHELL = r"sh(\.exe)? +-"
_ADDED_EXITS = (["||", "exit", "1"], [";", "exit", "1"], [";", "else", "exit", "1"])


def refusal(check: Check) -> str | None:
    """Why the check is not run, and the fix. It follows the words "an acceptance that"."""
    if fix := wrong_shell(check):
        return fix
    if fix := hidden_failure(check):
        return f"hides its failure; {fix}"
    return None


def wrong_shell(check: Check) -> str | None:
    """The `refusal` of a check that its shell would misread."""
    for shell, script in _scripts(check):
        if fix := foreign_syntax(script, shell.lower()):
            return f"is not written for {shell}, which runs it: {fix}"
    return None


def hidden_failure(check: Check) -> str | None:
    """The fix for a check that cannot be run so that its failure shows."""
    review = _review(check)
    if review is None:
        return _unwatched_negation(check)
    return next((mask.fix for mask in review.masks if not mask.is_mended), None) or _unwatched_negation(check)


def honest_argv(check: Check) -> list[str]:
    """What to execute for a check that has no `refusal`."""
    review = _review(check)
    if review is not None:
        return _looking_honestly(review.argv)
    if isinstance(check, str):
        return _looking_honestly(shell_argv(check))
    return _looking_honestly(list(check))


def could_pass_wrongly(command: str) -> bool:
    """Whether a pass of the command, run just as it is written, proves nothing."""
    return bool(refusal(command)) or honest_argv(command) != shell_argv(command)


def masking_ending(command: str) -> str | None:
    """The fix for a command that could hide a failure if it ran as written."""
    review = _review(command)
    if review is None:
        return _unwatched_negation(command)
    return min(review.masks, key=lambda mask: mask.is_mended).fix


def only_drops_masking(before: str, after: str) -> bool:
    """Whether `after` is `before` with some or all of its fixes applied, and no other change."""
    review = _review(before)
    if before == after or (review is None and not wrong_shell(before)):
        return False
    masks = review.masks if review else []
    starts = [token.start() for token in re.finditer(_TOKEN, before)]
    removable = {bisect_left(starts, mask.start): bisect_left(starts, mask.end) for mask in masks}
    return _can_become(re.findall(_TOKEN, before), re.findall(_TOKEN, after), removable)


def _can_become(old: list[str], new: list[str], removable: dict[int, int]) -> bool:
    """Searches for a way through both lists of tokens that takes only the steps that a fix takes."""
    seen = set()
    waiting = [(0, 0)]
    while waiting:
        in_old, in_new = place = waiting.pop()
        if place in seen:
            continue
        seen.add(place)
        old_token = old[in_old : in_old + 1]
        new_token = new[in_new : in_new + 1]
        is_joined = old_token in ([";"], ["&"], ["\n"]) and new_token == ["&&"]
        if is_joined or (old_token and old_token == new_token):
            waiting.append((in_old + 1, in_new + 1))
        if in_old in removable:
            waiting.append((removable[in_old], in_new))
        if old_token == ["2>&1"] and in_old + 1 in removable:
            waiting.append((in_old + 1, in_new))
        for added in _ADDED_EXITS:
            if new[in_new : in_new + len(added)] == added:
                waiting.append((in_old, in_new + len(added)))
    return (len(old), len(new)) in seen


def _scripts(check: Check) -> list[tuple[str, str]]:
    """Each script of the check, after the name of the shell that reads it."""
    if isinstance(check, str) and not re.search(_CALLS_A_SHELL, check):
        return [(check_shell(), check)]
    if isinstance(check, str):
        outer = (check_shell(), check)
    elif found := script_in(list(check)):
        outer = (found.shell, found.text)
    else:
        return []
    shell, text = outer
    return [outer, *((inner.shell, inner.text) for inner, _ in scripts_within(text, shell.lower()))]


def _unwatched_negation(check: Check) -> str | None:
    """The fix for `sh -c "! grep x $FILE"`, whose script is not known until it runs."""
    if not isinstance(check, str) or not re.search(_CALLS_A_SHELL, check):
        return None
    for inner, word in scripts_within(check, check_shell().lower()):
        if not word.is_literal and _with_honest_looks(inner.text, inner.shell) != inner.text:
            return f"put the script of `{inner.shell} -c` in single quotes, or run it without that shell"
    return None


def _looking_honestly(argv: list[str]) -> list[str]:
    """Globs reach as deep as in the model's own shell, and an error does not pass for "nothing found"."""
    if not re.search(_MAY_NEGATE, " ".join(argv)):
        return argv
    return rewritten(argv, _with_honest_looks)


def _with_honest_looks(script: str, shell: str) -> str:
    if shell == "bash" and needs_globstar(script):
        return GLOBSTAR + watched(script)
    return watched(script)


def _review(check: Check) -> Review | None:
    """None when nothing in the check hides a failure."""
    text = check
    if not isinstance(text, str):
        text = " ".join(text)
    # An `if` or a nested shell can hide nothing without one of these characters either.
    if {"|", "&", ";", "\n"}.isdisjoint(text.replace("&&", "").replace(">&", "")):
        return None
    if isinstance(check, str):
        return review_command(check)
    return review_argv(list(check))
