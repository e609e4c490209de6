"""status --findings: what a run's verifiers found, read from Codex's threads."""

from collections.abc import Iterator, Mapping

from fable_runner.codex.client import Codex
from fable_runner.codex.sandbox import ESCALATE, is_inside
from fable_runner.proof.standing import FAILED_VERDICT
from fable_runner.run.handoff import read_findings
from fable_runner.run.state import Run
from fable_runner.run.store import RunFolder
from fable_runner.setback import Setback
from fable_runner.text import plain
from fable_runner.views.console import say, say_json


def show(root: str, run_id: str | None, as_json: bool) -> int:
    """Exits 1 if some findings cannot be read."""
    run = RunFolder.find(root, run_id).view()
    threads = [thread for task in run.tasks.values() for thread in task.verdicts.threads]
    findings = read_findings(Codex.find(), threads) if threads else {}
    is_whole = all(thread in findings for thread in threads)
    if as_json:
        say_json({"run_id": run.run_id, "findings": list(_as_json(run, findings))})
    elif not threads:
        say(f"Run {run.run_id} has no findings on record.")
    else:
        say(f"Run {run.run_id}", *_as_lines(run, findings))
        if not is_whole and is_inside():
            say(f"Codex may not be able to open its threads inside its sandbox. {ESCALATE}")
    return 0 if is_whole else 1


def _as_lines(run: Run, findings: Mapping[str, str]) -> Iterator[str]:
    for name, task in run.tasks.items():
        threads = task.verdicts.threads
        since = "" if task.verdicts.objects else "; it has passed the work since"
        for number, thread in enumerate(threads, 1):
            yield f"  {plain(name)}: fail {number} of {len(threads)}, in thread {thread}{since}"
            if thread in findings:
                yield from Setback(FAILED_VERDICT, findings[thread]).quoted_detail()
            else:
                yield "    Codex could not read that thread."


def _as_json(run: Run, findings: Mapping[str, str]) -> Iterator[dict[str, str | None]]:
    for name, task in run.tasks.items():
        for thread in task.verdicts.threads:
            yield {"task": name, "thread_id": thread, "text": findings.get(thread)}
