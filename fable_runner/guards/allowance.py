"""The plan gate's decision: what a turn may do with no open card. Each function gives the reason to deny, if any."""

from fable_runner.guards.facts import Charged, Outline
from fable_runner.places import LEDGER

MOST_FILES = 5
MOST_LINES = 300
MOST_SPAWNS = 1
_ADD_A_CARD = (
    f"Add an open card to {LEDGER} first, in a patch of its own, then try again:\n"
    "- [ ] ID. What to do -- acceptance: `a command that can fail`"
)


def judge_patch(earlier: list[Charged], patch: Charged) -> str | None:
    patches = [*earlier, patch]
    files = len({path for each in patches for path in each.files})
    lines = sum(each.lines for each in patches)
    if files <= MOST_FILES and lines <= MOST_LINES:
        return None
    return (
        f"with no open card, a turn may patch {MOST_FILES} files and {MOST_LINES} lines; "
        f"this patch would bring it to {files} files, {lines} lines. {_ADD_A_CARD}"
    )


def judge_spawn(earlier: int, ledger: Outline, on_another_model: bool) -> str | None:
    if ledger.paused:
        return None
    if ledger.routing == "quality" and on_another_model:
        return "the ledger says ROUTING: quality, so subagents use the lead model. Spawn it again without `model`."
    if ledger.is_gated and earlier >= MOST_SPAWNS:
        return f"with no open card, a turn may start one subagent. {_ADD_A_CARD}"
    return None
