"""What one card changed, over all of its stops and retries."""

from collections.abc import Sequence

from fable_runner.proof.comparison import Contents, Work
from fable_runner.proof.trial import changes_between
from fable_runner.system.git import Git
from fable_runner.workspace.protocol import Stretch


def own_work(git: Git, stretches: Sequence[Stretch], now: Contents, began: float) -> Work:
    """Whatever changed between two stretches is someone else's doing. `now` is the files at the end of the last."""
    before: dict[str, str] = {}
    theirs: dict[str, str] = {}
    left: str | None = None
    for stretch in stretches:
        if left:
            as_they_left = _changes(git, stretch.before, left)
            theirs |= {path: content for path, content in as_they_left.items() if path in before}
        before = _changes(git, stretch.before, stretch.after) | before
        left = stretch.after
    before = {path: content for path, content in before.items() if content != now.get(path, "")}
    return Work(before, {path: content for path, content in theirs.items() if path in before}, began=began)


def _changes(git: Git, before: str, after: str) -> dict[str, str]:
    return {} if before == after else changes_between(git, before, after)
