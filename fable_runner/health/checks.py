"""What `doctor` looks at. It changes nothing."""

import os
import sys
from collections.abc import Iterator
from typing import Any

from fable_runner import places
from fable_runner.codex.client import OLDEST, SET_UP_SANDBOX, Codex
from fable_runner.errors import FableError
from fable_runner.health.capabilities import Capabilities
from fable_runner.health.finding import NOTE, OK, PROBLEM, Check, reinstall
from fable_runner.health.other_hooks import check_other_hooks
from fable_runner.health.sandbox import check_sandbox
from fable_runner.install import config, hook_files, profile, skill
from fable_runner.install.config_file import ConfigFile
from fable_runner.install.hook_commands import HOOKS, Hook, can_run_hooks, handler, hook_of, is_ours, parse
from fable_runner.ledger.parse import read_ledger
from fable_runner.plan.preflight import MERGE_TREE_SINCE
from fable_runner.project import describe_loss
from fable_runner.system.git import Git
from fable_runner.system.toml import lookup
from fable_runner.text import count


def run_checks() -> Iterator[Check]:
    yield Check("python", OK, f"{sys.version.split()[0]} at {sys.executable}")
    yield _git()
    found, codex = _codex()
    yield found
    if codex and codex.lacks_sandbox():
        yield Check("sandbox", NOTE, f"the runner needs Codex's Windows sandbox; {SET_UP_SANDBOX}")
    if codex:
        yield from check_sandbox(codex)
    yield _skill()
    for name, checks in (("hooks", _hooks(codex)), ("strict profile", _profile()), ("ledger", _ledger())):
        try:
            yield from checks
        except FableError as error:
            yield Check(name, PROBLEM, str(error), "correct that, and run doctor again")


def _git() -> Check:
    try:
        version = Git(places.package()).version()
    except FableError:
        return Check("git", NOTE, "not on PATH; the guards and verify work without it, but the runner does not")
    old = "; `run --isolate` needs 2.38" if version < MERGE_TREE_SINCE else ""
    return Check("git", NOTE if old else OK, ".".join(map(str, version)) + old)


def _codex() -> tuple[Check, Codex | None]:
    seen = Capabilities()
    if not seen.observe("found", lambda: seen.codex):
        if os.environ.get("FABLE_CODEX_BIN"):
            return Check("codex", PROBLEM, seen.reasons["found"], "correct FABLE_CODEX_BIN"), None
        return Check(
            "codex", NOTE, "not on PATH, so trust was not checked; FABLE_CODEX_BIN can name its executable"
        ), None
    version = seen.observe("version", seen.version)
    if not version or tuple(map(int, version.split("."))) < OLDEST:
        detail = f"{version} is older than 0.160" if version else seen.reasons["version"]
        return Check("codex", PROBLEM, detail, "run: npm install -g @openai/codex@latest"), None
    return Check("codex", OK, f"{version} at {seen.codex.program}"), seen.codex


def _skill() -> Check:
    found = skill.installed()
    if len(found) > 1:
        detail = f"duplicated in {' and '.join(map(str, found))}, so Codex loads none"
        return Check("skill", PROBLEM, detail, "move all but one out of skills/")
    if found and (extra := skill.in_project(hook_files.project_layers(os.getcwd()))):
        listed = " and ".join(map(str, extra))
        detail = f"this project has a second copy in {listed}, so here Codex loads none"
        return Check("skill", PROBLEM, detail, f"move {listed} out of skills/, and keep {found[0]}")
    if not found:
        return Check("skill", PROBLEM, "missing from Codex's skills folder", reinstall())
    if skill.pending_copy(found[0]):
        return Check("skill", PROBLEM, f"the copy in {found[0]} differs from this fable-mode", reinstall())
    return Check("skill", OK, str(found[0]))


def _hooks(codex: Codex | None) -> Iterator[Check]:
    file = ConfigFile()
    data = file.values()
    listing = None
    if codex:
        with codex.app_server() as ask:
            listing = ask("hooks/list", {"cwds": [os.getcwd()]})["data"][0]
    yield from _our_hooks(file, data, listing)
    yield from check_other_hooks(file, listing)


def _our_hooks(file: ConfigFile, data: dict[str, Any], listing: dict[str, Any] | None) -> Iterator[Check]:
    found = config.our_hooks(data)
    ours = [(hook_of(event, each), each) for event, _, _, each in found]
    matchers = {hook_of(event, each): data["hooks"][event][group].get("matcher") for event, group, _, each in found}
    if off := next((key for key in config.SWITCHES if lookup(data, ("features", key)) is False), None):
        yield Check("hooks", PROBLEM, f"disabled: features.{off} is false in {file.path}", reinstall())
        return
    for python in {parse(each)[0] for _, each in ours}:
        if not can_run_hooks(python):
            yield Check("hooks", PROBLEM, f"their interpreter, {python}, is missing or too old", reinstall())
    listed = list(filter(is_ours, listing["hooks"])) if listing else None
    for hook in HOOKS:
        entries = [each for its_hook, each in ours if its_hook == hook]
        reports = None if listed is None else [each for each in listed if hook_of(each["eventName"], each) == hook]
        problem = _problem(entries, reports)
        if not problem:
            python, script = parse(entries[0])
            wanted = handler(hook, python, os.path.dirname(os.path.dirname(script)))["command"]
            if (entries[0]["command"], matchers[hook]) != (wanted, hook.matcher):
                problem = "modified, or from another version", reinstall()
        yield _verdict(hook, problem, "trusted" if reports else "registered")


def _verdict(hook: Hook, problem: tuple[str, str] | None, state: str) -> Check:
    name = f"hook {hook.name}"
    if problem is None:
        return Check(name, OK, state)
    detail, fix = problem
    if hook.only_for and detail in ("missing", "untrusted", "disabled"):
        return Check(name, NOTE, f"{detail}, so {hook.only_for}; the rest works. To have it, {fix}")
    return Check(name, PROBLEM, detail, fix)


def _problem(entries: list[dict[str, Any]], reports: list[dict[str, Any]] | None) -> tuple[str, str] | None:
    """`reports` is Codex's own account of the hook, if there is a Codex to ask."""
    if len(entries) > 1 or len(reports or []) > 1:
        sources = " and ".join(dict.fromkeys(each["sourcePath"] for each in reports or []))
        return (
            f"duplicated {sources and 'in ' + sources}".strip(),
            f"delete it from any file but config.toml, then {reinstall()}",
        )
    if not entries:
        return "missing", reinstall()
    if not os.path.isfile(script := parse(entries[0])[1]):
        return f"its script is missing: {script}", reinstall()
    if reports is None:
        return None
    if not reports:
        return "disabled: Codex does not list it", "turn hooks on in this project's or your organisation's Codex config"
    if not reports[0]["enabled"]:
        return "disabled", "type /hooks in Codex and turn it on"
    if reports[0]["trustStatus"] not in ("trusted", "managed"):
        return reports[0]["trustStatus"], f"type /hooks in Codex and trust it, or {reinstall(' --trust')}"
    return None


def _profile() -> Iterator[Check]:
    file = ConfigFile(profile.FILE_NAME)
    if file.text is None or not profile.is_ours(file.text):
        yield Check(
            "strict profile", NOTE, "not installed (optional)" if file.text is None else f"{file.path} is not ours"
        )
        return
    data = file.values()
    folder = profile.python_path(data)[0]
    if any(lookup(data, switch) is not False for switch in profile.SWITCHES):
        yield Check("strict profile", PROBLEM, "it leaves native subagents on", reinstall(" --with-strict-runner"))
    elif not os.path.isdir(os.path.join(folder, "fable_runner")):
        yield Check("strict profile", PROBLEM, f"the runner is not in {folder}", reinstall(" --with-strict-runner"))
    else:
        yield Check("strict profile", OK, file.path)


def _ledger() -> Iterator[Check]:
    if loss := describe_loss(os.getcwd()):
        yield Check("ledger", NOTE, loss)
        return
    root = places.find_project(os.getcwd())
    if root is None:
        yield Check("ledger", NOTE, 'this folder has none yet; ask Codex to work "in fable mode", or run `init`')
        return
    ledger = read_ledger(root)
    for problem in ledger.problems:
        yield Check("ledger", PROBLEM, str(problem), f"edit line {problem.line}")
    if not ledger.problems:
        paused = "; paused, so the guards are off" if ledger.paused else ""
        yield Check("ledger", NOTE if paused else OK, f"{count(len(ledger.cards), 'card')} in {root}{paused}")
