"""PreToolUse: with no open card, a turn gets a small allowance of patches and one subagent."""

import os
import time

from fable_runner import places
from fable_runner.guards import arming
from fable_runner.guards.allowance import judge_patch, judge_spawn
from fable_runner.guards.event import Event, Reply, deny, tell_model
from fable_runner.guards.facts import Charged, Patched, Refunded, Spawned
from fable_runner.guards.log import Log
from fable_runner.guards.watch import outline
from fable_runner.system.files import stamp
lazy from fable_runner.guards.modes import note_modes
lazy from fable_runner.guards.patched_ledger import after_patch

_HEADERS = ("*** Add File:", "*** Update File:", "*** Delete File:")


def decide(event: Event, root: str) -> Reply:
    tool = event.get("tool_name")
    is_patch = tool == "apply_patch"
    if not is_patch and not tool.endswith("spawn_agent"):
        return None
    with Log(root, event.session_id) as log:
        log.follow(event)
        arming.see_ledger(log)
        reason = _charge_patch(event, log) if is_patch else _charge_spawn(event, log)
        if reason and not _is_plan_mode(event, log):
            return deny(f"fable-mode: {reason}")
        if is_patch:
            log.append(Patched(time.time()))
            return _see_patched_ledger(event, log)
    return None


def before_arming(event: Event, folder: str) -> Reply:
    """For a patch in an unarmed project, which is never denied. It may write the first ledger."""
    for root in places.up_to_git_root(folder):
        if after_patch("", event.get("command"), _folder_of(event), os.path.join(root, places.LEDGER)):
            with Log(root, event.session_id) as log:
                log.follow(event)
                log.append(Patched(time.time()))
                return _see_patched_ledger(event, log)
    return None


def _see_patched_ledger(event: Event, log: Log) -> Reply:
    path = os.path.join(log.root, places.LEDGER)
    if b"LEDGER.md" not in event.payload and not os.path.islink(path):
        return None
    text = arming.seen_text(log)
    patched = after_patch(text, event.get("command"), _folder_of(event), path)
    if patched is None:
        return None
    arming.expect(event, log, patched)
    findings = arming.new_findings(log, text, patched)
    return tell_model("PreToolUse", findings) if findings else None


def _folder_of(event: Event) -> str:
    return event.get("workspace_cwd") or event.get("cwd")


def _is_plan_mode(event: Event, log: Log) -> bool:
    note_modes(log, event)
    return log.turn.modes.plan


def _charge_spawn(event: Event, log: Log) -> str | None:
    payload = event.parse()
    on_another_model = payload["tool_input"].get("model") not in (None, "", payload.get("model"))
    ledger = outline(log)
    reason = judge_spawn(log.turn.spawns, ledger, on_another_model)
    if ledger.is_gated and not reason:
        log.append(Spawned())
    return reason


def _charge_patch(event: Event, log: Log) -> str | None:
    known = log.turn.outline
    if known and not known.is_gated:
        return None
    lines = _lines_by_file(event.get("command"), _folder_of(event), log.root)
    if not lines:
        return None
    files = {path: stamp(path) for path in lines}
    patch = Charged(log.turn.version, files, sum(lines.values()), stamp(event.get("transcript_path")))
    earlier = log.turn.charges
    if earlier and _did_not_apply(earlier[-1], patch):
        log.append(Refunded(earlier[-1].version))

    # A patch that fits is let through whatever the ledger says, so only one that does not has it parsed.
    if judge_patch(log.turn.charges, patch) and not outline(log).is_gated:
        return None
    reason = judge_patch(log.turn.charges, patch)
    if not reason:
        log.append(patch)
    return reason


def _did_not_apply(earlier: Charged, patch: Charged) -> bool:
    """Codex has moved on, and none of its files was written."""
    return earlier.transcript != patch.transcript and all(stamp(path) == then for path, then in earlier.files.items())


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
