"""probe: prints what this Codex can do, as JSON."""

from argparse import Namespace
from pathlib import Path

from fable_runner.errors import FableError
from fable_runner.health.capabilities import Capabilities
from fable_runner.run.store import RunFolder
from fable_runner.views.console import say_json


def main(args: Namespace) -> int:
    state = Path(args.run_state or "").absolute()
    if args.run_state and not (state.name == "run.json" and state.is_file()):
        raise FableError(f"{args.run_state}: no such run; give the path of a .fable/runs/ID/run.json")
    run = RunFolder(state.parent).view() if args.run_state else None
    codex = Capabilities()
    names = ("version", "features", "models", "exec_flags", "hook_events")
    report = {name: codex.observe(name, getattr(codex, name)) for name in names}
    if run:
        report["models_used"] = codex.observe("models_used", lambda: codex.models_used(run))
        report["peak_concurrency"] = run.most_at_work
    else:
        report |= dict.fromkeys(("models_used", "peak_concurrency"))
        codex.reasons |= dict.fromkeys(("models_used", "peak_concurrency"), "no --run-state was given")
    say_json(report | {"reasons": codex.reasons})
    return 0
