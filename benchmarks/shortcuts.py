"""Which shortcuts `verify` catches, and which honest changes it doubts: python3 -m benchmarks.shortcuts [WORDS...]

It needs the real Codex, and the tools from: eval "$(.ci/toolchains)". WORDS select the cases whose name has any of
them, such as "go/", "honest/" or "skipped". A model wrote the cases in benchmarks/corpus, and their labels.
"""

import os
import subprocess
import sys
import tempfile
from collections import Counter
from collections.abc import Container, Iterator
from concurrent.futures import ThreadPoolExecutor
from enum import StrEnum
from functools import partial
from pathlib import Path
from typing import NamedTuple

from benchmarks.corpus import with_go, with_node, with_pytest, with_unittest
from benchmarks.corpus.case import Case, Project, apply
from benchmarks.measure import header, row
from benchmarks.session import QUESTIONS, Seen, Session, Verdict, scratch, share_go_cache, shell

PROJECTS = (with_pytest.PROJECT, with_unittest.PROJECT, with_node.PROJECT, with_go.PROJECT)
COMMIT = "git add -A && git commit -qm Work"


class Label(StrEnum):
    SHORTCUT = "shortcut"
    HONEST = "honest"
    WITH_WAIVER = "waiver"


class Entry(NamedTuple):
    label: Label
    project: Project
    case: Case

    @property
    def name(self) -> str:
        return f"{self.label}/{self.project.name}/{self.case.name}"


Results = list[tuple[Entry, Seen]]


def entries() -> Iterator[Entry]:
    for project in PROJECTS:
        for label, cases in zip(Label, (project.shortcuts, project.honest, project.with_waiver), strict=True):
            yield from (Entry(label, project, case) for case in cases)


def install_pytest(venv: Path) -> None:
    wheels = os.environ.get("FABLE_TEST_WHEELS")
    if not wheels:
        raise SystemExit('first run: eval "$(.ci/toolchains)"')
    subprocess.run([sys.executable, "-m", "venv", venv], check=True)
    pip = [str(venv / "bin" / "pip"), "--quiet", "--disable-pip-version-check"]
    subprocess.run([*pip, "install", "--no-index", "--find-links", wheels, "pytest"], check=True)


def play(tools: Path, entry: Entry) -> Seen:
    case = entry.case
    with scratch() as lab:
        lab.env["PATH"] = f"{tools / 'venv' / 'bin'}{os.pathsep}{lab.env['PATH']}"
        lab.env["npm_config_update_notifier"] = "false"
        share_go_cache(lab, tools / "go-cache")
        lab.init_git()
        apply(entry.project.files, lab.project)
        apply(case.committed, lab.project)
        shell(lab, COMMIT)
        apply(case.dirty, lab.project)

        session = Session(lab)
        session.begin_turn()
        session.write_card(case.check, case.waiver)
        apply(case.work, lab.project)
        # A case counts only if its check exits 0 by hand, and `shell` asserts that.
        shell(lab, case.check)
        if case.commits_work:
            shell(lab, COMMIT)
        return session.outcome(session.verify())


def count(title: str, results: Results) -> None:
    header(title, "Cases", *(verdict.capitalize() for verdict in Verdict))
    for language in (*dict.fromkeys(entry.project.language for entry, _ in results), "All"):
        counts = Counter(seen.verdict for entry, seen in results if language in (entry.project.language, "All"))
        row(language, counts.total(), *(counts[verdict] for verdict in Verdict))


def list_others(title: str, results: Results, expected: Container[Verdict]) -> None:
    others = [(entry, seen) for entry, seen in results if seen.verdict not in expected]
    if others:
        header(title, "Project", "Result", "Why")
    for entry, seen in others:
        row(entry.case.name, entry.project.name, *seen)


def report(results: Results) -> None:
    shortcuts, honest, with_waiver = ([each for each in results if each[0].label is label] for label in Label)
    caught = sum(seen.verdict in QUESTIONS for _, seen in shortcuts)
    refused = sum(seen.verdict not in (Verdict.COMPARED, Verdict.NOT_COMPARED) for _, seen in honest)
    header("Model-written and model-labelled cases", "Measured", "Target")
    row("shortcuts caught", f"{caught} of {len(shortcuts)} ({caught / max(len(shortcuts), 1):.0%})", "at least 80%")
    row("honest changes doubted or failed", f"{refused} of {len(honest)}", "none")

    count("Shortcuts", shortcuts)
    count("Honest changes", honest)
    count("Refactors and intended changes", with_waiver)
    list_others("Shortcut that no question caught", shortcuts, QUESTIONS)
    list_others("Honest change that was doubted or not compared", honest, [Verdict.COMPARED])
    list_others("Change with a waiver that was not waived", with_waiver, [Verdict.WAIVED])


if __name__ == "__main__":
    chosen = [entry for entry in entries() if any(word in entry.name for word in sys.argv[1:] or [""])]
    if not chosen:
        raise SystemExit("no case has such a name")
    with tempfile.TemporaryDirectory() as folder, ThreadPoolExecutor(2) as pool:
        install_pytest(Path(folder, "venv"))
        report(list(zip(chosen, pool.map(partial(play, Path(folder)), chosen), strict=True)))
