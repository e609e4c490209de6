"""Why a run was not started, and the command that mends it."""

from argparse import Namespace
from collections.abc import Sequence

from fable_runner.proof.check import describe
from fable_runner.proof.obstacles import Mend
from fable_runner.run.rehearsal import Hindered
from fable_runner.system.shell import tool_command, word
from fable_runner.text import clip, count, plain, some_names

_MOST_SHOWN = 10


def doomed_text(hindered: Sequence[Hindered], args: Namespace) -> str:
    lines = [f"{count(len(hindered), 'check')} cannot run, so nothing was started:"]
    for check, tasks, obstacle in hindered[:_MOST_SHOWN]:
        whose = f"card {some_names([task.id for task in tasks])}" if tasks else "SUITE"
        lines.append(f"  {whose}: $ {clip(plain(describe(check)), 200)}")
        lines.append(f"    {plain(obstacle.cause)}; {obstacle.advice}")
    if len(hindered) > _MOST_SHOWN:
        lines.append(f"  and {len(hindered) - _MOST_SHOWN:,} more")
    mends = [each.obstacle.mend for each in hindered]
    if Mend() in mends:
        lines.append("Mend that first.")
    return "\n".join([*lines, f"Next: {_next_command(mends, args)}"])


def _next_command(mends: list[Mend], args: Namespace) -> str:
    isolate = args.isolate and not any(mend.in_place for mend in mends)
    setup = _joined([args.setup, *(mend.setup for mend in mends)]) if isolate else None
    options = {
        "--manifest": args.manifest,
        "--profile": args.profile,
        "--jobs": args.jobs,
        "--max-tokens": args.max_tokens,
        "--setup": setup,
    }
    flags = {
        "--isolate": isolate,
        "--any-model": args.any_model,
        "--keep-logs": args.keep_logs,
        "--unsandboxed-acceptance": args.unsandboxed_acceptance or any(mend.unsandboxed for mend in mends),
    }
    words = [tool_command(), "run", *(flag for flag, is_on in flags.items() if is_on)]
    words += [f"{option} {word(str(value))}" for option, value in options.items() if value]
    return _joined([*(mend.first for mend in mends), " ".join(words)])


def _joined(commands: list[str | None]) -> str:
    return " && ".join(dict.fromkeys(filter(None, commands)))
