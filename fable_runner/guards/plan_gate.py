"""PreToolUse: with no open card, a turn gets a small allowance of patches and one subagent."""

import os
import time

from fable_runner import places
from fable_runner.errors import FableError
from fable_runner.guards.event import Event, Reply, deny
from fable_runner.guards.session import Turn, session_of
from fable_runner.ledger.parse import Ledger, has_open_card, read_ledger_text
from fable_runner.system.files import stamp

MOST_FILES, MOST_LINES, MOST_SPAWNS = 5, 300, 1
_HEADERS = ("*** Add File:", "*** Update File:", "*** Delete File:")
_ADD_A_CARD = (
    f"Add an open card to {places.LEDGER} first, in a patch of its own, then try again:\n"
    "- [ ] ID. What to do -- acceptance: `a command that can fail`"
)


def decide(event: Event, root: str) -> Reply:
    tool = event.get("tool_name")
    is_patch = tool == "apply_patch"
    if not is_patch and not tool.endswith("spawn_agent"):
        return None
    try:
        text = read_ledger_text(root)
    except FableError:  # the Stop guard reports it
        return None
    with session_of(event, root) as session:
        turn = session.follow(event)
        session.watch_ledger()
        reason = _judge_patch(event, root, text, turn) if is_patch else _judge_spawn(event, Ledger(text), turn)
        if reason and not Ledger(text).paused:
            from fable_runner.guards.turn_start import read_modes

            read_modes(event, turn)
            if not turn.plan_mode:
                return deny(f"fable-mode: {reason}")
        if is_patch:
            turn.patched_at = time.time()
    return None


def _judge_spawn(event: Event, ledger: Ledger, turn: Turn) -> str | None:
    payload = event.parse()
    if ledger.routing == "quality" and payload["tool_input"].get("model") not in (None, "", payload.get("model")):
        return "the ledger says ROUTING: quality, so subagents use the lead model. Spawn it again without `model`."
    if ledger.open_cards or ledger.paused:
        return None
    if turn.spawns >= MOST_SPAWNS:
        return f"with no open card, a turn may start one subagent. {_ADD_A_CARD}"
    turn.spawns += 1
    return None


def _judge_patch(event: Event, root: str, ledger_text: str, turn: Turn) -> str | None:
    if has_open_card(ledger_text):
        return None
    lines = _lines_by_file(event.get("command"), event.get("workspace_cwd") or event.get("cwd"), root)
    return _allow_patch(turn, lines, stamp(event.get("transcript_path"))) if lines else None


def _allow_patch(turn: Turn, lines_by_file: dict[str, int], transcript: list[int]) -> str | None:
    if turn.patches:
        stamps, _, transcript_then = turn.patches[-1]
        if transcript != transcript_then and all(stamp(path) == then for path, then in stamps.items()):
            turn.patches.pop()  # Codex has moved on and no file was written: it did not apply
    patches = [*turn.patches, ({path: stamp(path) for path in lines_by_file}, sum(lines_by_file.values()), transcript)]
    files = len({path for stamps, _, _ in patches for path in stamps})
    lines = sum(count for _, count, _ in patches)
    if files > MOST_FILES or lines > MOST_LINES:
        return (
            f"with no open card, a turn may patch {MOST_FILES} files and {MOST_LINES} lines; "
            f"this patch would bring it to {files} files, {lines} lines. {_ADD_A_CARD}"
        )
    turn.patches = patches
    return None


def _lines_by_file(patch: str, cwd: str, root: str) -> dict[str, int]:
    """Added and removed lines, for the project's files other than the plan."""
    inside = os.path.normcase(os.path.join(os.path.realpath(root), ""))
    plan = [os.path.normcase(inside + name) for name in (places.SPEC, places.PROGRESS)]
    counts: dict[str, int] = {}
    path = ""
    for line in patch.split("\n"):
        if line.lstrip().startswith(_HEADERS):
            path = os.path.normcase(os.path.realpath(os.path.join(cwd, line.partition(":")[2].strip())))
            if path.startswith(inside) and path not in plan and not path.startswith(inside + ".fable" + os.sep):
                counts.setdefault(path, 0)
        elif path in counts and line.startswith(("+", "-")):
            counts[path] += 1
    return counts
