"""Whether a check's exit status can be believed, and how to run it so that it can."""

import re

from fable_runner.system.shell import shell_argv

# Hooks call this module for every card and few commands need the parser, so `masking` is imported only for those.
TYPE_CHECKING = False
if TYPE_CHECKING:
    from fable_runner.ledger.masking import Review

Check = str | tuple[str, ...]  # a shell command, or an argv

_TOKEN = r"""2>&1|&&|\|\||[\n;&|()'"]|[^\s;&|()'"]+"""
_ADDED_EXITS = (["||", "exit", "1"], [";", "exit", "1"], [";", "else", "exit", "1"])


def hidden_failure(check: Check) -> str | None:
    """The fix for a check that cannot be run so that its failure shows."""
    review = _review(check)
    if review is None:
        return None
    return next((mask.fix for mask in review.masks if not mask.is_mended), None)


def honest_argv(check: Check) -> list[str]:
    """What to execute for a check that has no `hidden_failure`."""
    review = _review(check)
    if review is not None:
        return review.argv
    if isinstance(check, str):
        return shell_argv(check)
    return list(check)


def masking_ending(command: str) -> str | None:
    """The fix for a command that could hide a failure if it ran as written."""
    review = _review(command)
    if review is None:
        return None
    return min(review.masks, key=lambda mask: mask.is_mended).fix


def only_drops_masking(before: str, after: str) -> bool:
    """Whether `after` is `before` with some or all of its fixes applied, and no other change."""
    from bisect import bisect_left

    review = _review(before)
    if review is None or before == after:
        return False
    starts = [token.start() for token in re.finditer(_TOKEN, before)]
    removable = {bisect_left(starts, mask.start): bisect_left(starts, mask.end) for mask in review.masks}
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


def _review(check: Check) -> "Review | None":
    """None when nothing in the check hides a failure."""
    text = check
    if not isinstance(text, str):
        text = " ".join(text)
    # An `if` or a nested shell can hide nothing without one of these characters either.
    if {"|", "&", ";", "\n"}.isdisjoint(text.replace("&&", "").replace(">&", "")):
        return None
    from fable_runner.ledger.masking import review_argv, review_command

    if isinstance(check, str):
        return review_command(check)
    return review_argv(list(check))
