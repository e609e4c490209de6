"""Where things are. Every hook imports this, so it uses `os` alone."""

import os
lazy from collections.abc import Iterator

LEDGER = ".fable/LEDGER.md"
RECEIPTS = ".fable/receipts.json"
STAMPS = ".fable/stamps.json"
MOST_LEDGER_BYTES = 2**20
SPEC = "docs/SPEC.md"
PROGRESS = "docs/PROGRESS.md"
RUNS = ".fable/runs"
CHILD_VARIABLE = "FABLE_ORCHESTRATOR_CHILD"


def find_project(folder: str) -> str | None:
    """The nearest folder with `.fable/`, looking no higher than a Git root."""
    for each in up_to_git_root(folder):
        if os.path.isdir(os.path.join(each, ".fable")):
            return each
    return None


def up_to_git_root(folder: str) -> Iterator[str]:
    yield folder
    while (parent := os.path.dirname(folder)) != folder and not _has_git(folder):
        folder = parent
        yield folder


def _has_git(folder: str) -> bool:
    """Codex's Linux sandbox puts an empty `.git` and `.codex` in the session's folder, and they mark no root."""
    git = os.path.join(folder, ".git")
    if os.path.isdir(git) and os.path.isdir(os.path.join(folder, ".codex")):
        return os.path.exists(os.path.join(git, "HEAD"))
    return os.path.lexists(git)


def find_git_root(folder: str) -> str | None:
    while not (os.path.isfile(git := os.path.join(folder, ".git")) or os.path.isfile(os.path.join(git, "HEAD"))):
        parent = os.path.dirname(folder)
        if parent == folder:
            return None
        folder = parent
    return folder


def codex_home() -> str:
    return os.path.abspath(os.path.expanduser(os.environ.get("CODEX_HOME") or os.path.join("~", ".codex")))


def private(*parts: str) -> str:
    """A path that sandboxed commands cannot write."""
    return os.path.join(codex_home(), "fable-mode", *parts)


def requests() -> str:
    """The folder that remembers which sessions named the mode. It expires with the projects' folders."""
    return private("projects", "requests")


def known_projects() -> list[str]:
    """Those that have a spare copy of their ledger, or were about to get a ledger. Each ends in a separator."""
    try:
        with open(private("ledgers", "projects"), "rb", buffering=0) as file:
            return os.fsdecode(file.read()).split("\0")[:-1]
    except OSError, ValueError:
        return []


def add_known_project(root: str) -> None:
    known = _as_known(os.path.realpath(root))
    if known in known_projects():
        return
    os.makedirs(private("ledgers"), 0o700, exist_ok=True)
    with open(private("ledgers", "projects"), "ab", opener=lambda path, flags: os.open(path, flags, 0o600)) as file:
        file.write(os.fsencode(known) + b"\0")


def known_projects_below(folder: str) -> list[str]:
    start = _as_known(folder)
    return [os.path.dirname(root) for root in known_projects() if root.startswith(start) and root != start]


def is_near_a_known_project(folder: str) -> bool:
    here = _as_known(folder)
    return any(here.startswith(root) or root.startswith(here) for root in known_projects())


def _as_known(folder: str) -> str:
    return os.path.normcase(os.path.join(folder, ""))


def package() -> str:
    return os.path.dirname(os.path.abspath(__file__))


def bundle() -> str:
    """The folder with SKILL.md, hooks/ and templates/: inside the package in a wheel, above it in a clone."""
    inner = os.path.join(package(), "bundle")
    return inner if os.path.isdir(inner) else os.path.dirname(package())


def is_hidden_from_git(root: str) -> bool:
    return os.path.lexists(os.path.join(root, ".fable", ".gitignore"))
