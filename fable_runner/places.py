"""Where things are. Every hook imports this, so it uses `os` alone."""

import os

LEDGER = ".fable/LEDGER.md"
SPEC = "docs/SPEC.md"
PROGRESS = "docs/PROGRESS.md"
RUNS = ".fable/runs"
CHILD_VARIABLE = "FABLE_ORCHESTRATOR_CHILD"


def find_project(folder: str) -> str | None:
    """The nearest folder with `.fable/`, looking no higher than a Git root."""
    while not os.path.isdir(os.path.join(folder, ".fable")):
        parent = os.path.dirname(folder)
        if parent == folder or _has_git(folder):
            return None
        folder = parent
    return folder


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


def package() -> str:
    return os.path.dirname(os.path.abspath(__file__))


def bundle() -> str:
    """The folder with SKILL.md, hooks/ and templates/: inside the package in a wheel, above it in a clone."""
    inner = os.path.join(package(), "bundle")
    return inner if os.path.isdir(inner) else os.path.dirname(package())
