"""Timing and fixtures that the benchmarks share."""

import compileall
import os
import statistics
import subprocess
import time
from collections.abc import Callable

from fable_runner import places
from fable_runner.lab.scratch import Scratch


def as_installed(checkout: str) -> str:
    """Compiles it, as the installer does. Otherwise PYTHONDONTWRITEBYTECODE would decide the figures."""
    compileall.compile_dir(os.path.join(checkout, "fable_runner"), quiet=2)
    return os.path.abspath(checkout)


as_installed(places.bundle())


def timed(action: Callable[[], object]) -> float:
    began = time.perf_counter()
    action()
    return time.perf_counter() - began


def medians(rounds: int, *actions: Callable[[], object]) -> list[float]:
    """In seconds. The actions take turns, so that a busy moment hits them all alike."""
    samples = [[timed(action) for action in actions] for _ in range(rounds + 1)]
    return [statistics.median(column) for column in zip(*samples[1:], strict=True)]


def launcher(lab: Scratch, argv: list[str], data: bytes = b"") -> Callable[[], bytes]:
    # With no timeout, since waiting with one polls and rounds the time up.
    return lambda: (
        subprocess.run(argv, cwd=lab.project, env=lab.env, input=data, stdout=subprocess.PIPE, check=True).stdout
    )


def row(*cells: object) -> None:
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)


def header(*cells: str) -> None:
    print()
    row(*cells)
    print("|---" * len(cells) + "|")


def ms(seconds: float) -> str:
    return f"{seconds * 1000:.1f} ms" if seconds < 0.1 else f"{seconds * 1000:,.0f} ms"


def cards(count: int, command: str = "true", mark: str = " ") -> str:
    return "".join(
        f"- [{mark}] {n}. Handle case {n} of the parser -- acceptance: `{command.format(n)}`\n" for n in range(count)
    )


def repository(lab: Scratch, files: int) -> None:
    """Committed files in folders of 100, of which 20 are then changed."""
    lab.init_git()
    paths = [lab.write(f"src/p{n // 2500}/m{n // 100}/file_{n}.py", f"value = {n}\n" * 20) for n in range(files)]
    for path in paths:  # as in a checkout that is not seconds old
        os.utime(path, (1e9, 1e9))
    lab.run("git", "add", "-A", check=True)
    lab.run("git", "-c", "gc.auto=0", "commit", "-qm", "Start", check=True)
    lab.run("git", "gc", "-q", check=True, timeout=600)
    for path in paths[:: max(files // 20, 1)]:
        path.write_text("changed\n")
