"""Real fixes that came with a test, each replayed as a card: python3 -m benchmarks.replay REPOSITORY...

From each repository's HEAD it takes the latest commits that are no merge, change code, make the tests longer, and
pass their check. The subject must say "fix", and not "lint", "typo", "mypy" or "test", which mark fixes that change no
behaviour. The check runs the test files that the commit touched, or in Go their packages.

Give it spare clones, with their dependencies installed in `.venv` or `node_modules`. It checks commits out in them,
since an editable install leads to that very folder, and goes back to where they were.
"""

import argparse
import posixpath
import re
import shlex
import tempfile
from collections import Counter
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from benchmarks.measure import header, row
from benchmarks.session import Seen, Session, Verdict, passes, scratch, share_go_cache, shell
from fable_runner.lab.scratch import Scratch


class Toolchain(NamedTuple):
    marker: str  # a file that shows it is in use
    command: str
    tests: str  # patterns for paths
    code: str
    runs_folders: bool = False


TOOLCHAINS = (
    Toolchain(".venv/bin/pytest", ".venv/bin/pytest -q", r"(.*/)?test_\w+\.py", r"(?!tests/|docs/|examples/).*\.py"),
    Toolchain("node_modules/.bin/vitest", "npx vitest run", r".*\.test\.[jt]s", r"(src|lib)/.*\.[jt]s"),
    Toolchain("go.mod", "go test", r".*_test\.go", r".*\.go", runs_folders=True),
)
SAYS_FIX = re.compile(r"\b(bug)?fix(e[sd])?\b", re.IGNORECASE)
SAYS_CHORE = re.compile(r"\b(lint|typo|mypy|test)", re.IGNORECASE)
COLUMNS = [verdict for verdict in Verdict if verdict is not Verdict.WAIVED]


class Fix(NamedTuple):
    commit: str
    subject: str
    check: str


def growth(numstat: list[str]) -> dict[str, int]:
    """The lines that each text file gained."""
    counts = (line.split("\t") for line in numstat if line[:1].isdigit())
    return {path: int(added) - int(removed) for added, removed, path in counts}


def fixes(lab: Scratch, toolchain: Toolchain) -> Iterator[Fix]:
    log = shell(lab, "git log --no-merges --min-parents=1 --no-renames --diff-filter=d --numstat --format='%x00%h %s'")
    for entry in log.split("\0")[1:]:
        title, *numstat = entry.splitlines()
        commit, _, subject = title.partition(" ")
        if not SAYS_FIX.search(subject) or SAYS_CHORE.search(subject):
            continue
        gained = growth(numstat)
        tests = {path for path in gained if re.fullmatch(toolchain.tests, path)}
        code = {path for path in gained if re.fullmatch(toolchain.code, path)} - tests
        if not code or sum(gained[path] for path in tests) <= 0:
            continue
        if toolchain.runs_folders:
            tests = {f"./{posixpath.dirname(path)}" for path in tests}
        yield Fix(commit, subject, f"{toolchain.command} {shlex.join(sorted(tests))}")


def replay(clone: Path, go_cache: Path, fix: Fix) -> Seen | None:
    """None if the check does not pass with the fix, as when it needs other dependencies."""
    with scratch() as lab:
        lab.project = clone
        share_go_cache(lab, go_cache)
        session = Session(lab)
        try:
            shell(lab, f"git checkout -q --detach {fix.commit}^")
            session.begin_turn()
            session.write_card(fix.check)
            shell(lab, f"git diff --binary HEAD {fix.commit} | git apply")
            if not passes(lab, fix.check):
                return None
            return session.outcome(session.verify())
        finally:
            shell(lab, "rm -rf .fable && git reset -q --hard && git clean -qfd")


def replay_latest(clone: Path, go_cache: Path, count: int) -> list[tuple[Fix, Seen]]:
    toolchain = next((each for each in TOOLCHAINS if (clone / each.marker).exists()), None)
    if not toolchain:
        raise SystemExit(f"{clone} has none of {', '.join(each.marker for each in TOOLCHAINS)}")
    with scratch() as lab:
        lab.project = clone
        if shell(lab, "git status --porcelain -unormal") or (clone / ".fable").exists():
            raise SystemExit(f"{clone} has uncommitted changes or a .fable folder, which a replay would delete")
        head = shell(lab, "git symbolic-ref -q --short HEAD || git rev-parse HEAD").strip()
        try:
            usable = ((fix, seen) for fix in fixes(lab, toolchain) if (seen := replay(clone, go_cache, fix)))
            return list(islice(usable, count))
        finally:
            lab.run("git", "checkout", "-q", head, check=True)


def report(results: dict[str, list[tuple[Fix, Seen]]]) -> None:
    everything = [each for replayed in results.values() for each in replayed]
    header("Project", "Commits", "From", "To", *(column.capitalize() for column in COLUMNS))
    for name, replayed in (*results.items(), ("All", everything)):
        counts = Counter(seen.verdict for _, seen in replayed)
        ends = (replayed[-1][0].commit, replayed[0][0].commit) if replayed and replayed is not everything else ("", "")
        row(name, len(replayed), *ends, *(counts[column] for column in COLUMNS))

    verdicts = [seen.verdict for _, seen in everything]
    compared = (Verdict.COMPARED, Verdict.PASSES_WITHOUT, Verdict.BREAKS_EARLIER)
    header("Share of the commits", "Measured", "Target")
    for name, among, target in (
        ("doubted by question 2", (Verdict.PASSES_WITHOUT,), "at most 5%"),
        ("doubted by question 3", (Verdict.BREAKS_EARLIER,), ""),
        ("compared, with or without a doubt", compared, "at least 80%"),
    ):
        row(name, f"{sum(each in among for each in verdicts) / max(len(verdicts), 1):.0%}", target)

    header("Project", "Commit", "Subject", "Result", "Why")
    for name, replayed in results.items():
        for fix, seen in replayed:
            if seen.verdict is not Verdict.COMPARED:
                row(name, fix.commit, fix.subject.replace("|", "\\|"), *seen)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("clones", nargs="+", type=lambda text: Path(text).resolve(), metavar="REPOSITORY")
    parser.add_argument("--commits", type=int, default=15, help="from each repository (default: 15)")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as cache, ThreadPoolExecutor(2) as pool:
        jobs = {clone.name: pool.submit(replay_latest, clone, Path(cache), options.commits) for clone in options.clones}
        report({name: job.result() for name, job in jobs.items()})
