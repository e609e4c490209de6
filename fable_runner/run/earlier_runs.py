"""The tests that a card changed in runs which did not finish it. They must not become the next run's start."""

from collections.abc import Callable, Collection, Iterator
from contextlib import suppress
from functools import cached_property

from fable_runner.errors import FableError
from fable_runner.plan.tasks import Task
from fable_runner.proof.comparison import Contents, Work
from fable_runner.proof.seal import read_seal
from fable_runner.proof.trial import changes_between
from fable_runner.run.state import Status
from fable_runner.run.store import RunFolder, run_ids
from fable_runner.system.git import Git
from fable_runner.system.trees import contents_of
from fable_runner.workspace.folders import git_dir_of
from fable_runner.workspace.protocol import Stretch
from fable_runner.workspace.store import Store

_MOST_RUNS = 20


class EarlierRuns:
    def __init__(self, root: str, store: Store) -> None:
        self._root = root
        self._store = store

    def stretches_of(self, task: Task) -> list[Stretch]:
        """Newest first. Their trees are brought into this run's store."""
        finished = {each.key.title for each in read_seal(self._root).cards}
        found = []
        for run_id, earlier, stretch in self._unfinished:
            if _is_the_same(task, earlier, finished) and self._store.fetch(list(stretch), run_id):
                found.append(stretch)
        return found

    @cached_property
    def _unfinished(self) -> list[tuple[str, Task, Stretch]]:
        found: list[tuple[str, Task, Stretch]] = []
        for run_id in run_ids(self._root)[-_MOST_RUNS:]:
            if run_id < self._store.run_id and git_dir_of(run_id).exists():
                with suppress(FableError, OSError):  # a damaged run must not block new ones
                    found += _unfinished_in(RunFolder.find(self._root, run_id))
        return found[::-1]


def _unfinished_in(folder: RunFolder) -> Iterator[tuple[str, Task, Stretch]]:
    if folder.status() is Status.COMPLETED:
        return
    states = folder.load().tasks
    for task in folder.load_plan().tasks:
        state = states.get(task.id)
        for edit in state.edits if state and state.has_edits_to_undo else ():
            if edit.after:
                yield folder.run_id, task, Stretch(edit.before, edit.after)


def _is_the_same(task: Task, earlier: Task, finished: Collection[str]) -> bool:
    """Its card may have been reworded or renumbered, or given another command.

    `finished` has the titles of past rounds. A later round uses their ids again, often with the same command.
    """
    keeps_its_title = bool(task.title) and task.title == earlier.title
    keeps_its_place = task.id == earlier.id and task.check == earlier.check and earlier.title not in finished
    return task.workspace == earlier.workspace and (keeps_its_title or keeps_its_place)


def with_their_tests(
    work: Work, now: Contents, stretches: list[Stretch], is_a_test: Callable[[str], bool], git: Git, top: str
) -> Work:
    """A test that the person has edited or committed since is theirs. `git` is the store's, and `top` the worktree."""

    def at_this_start(path: str) -> str:
        return work.before.get(path, now.get(path, ""))

    older: dict[str, str] = {}
    for stretch in stretches:
        as_left = changes_between(git, stretch.after, stretch.before)
        for path, old in changes_between(git, *stretch).items():
            if is_a_test(path) and as_left[path] == older.get(path, at_this_start(path)):
                older[path] = old
    head = Git(top).head() if older else None
    committed = contents_of(git, head) if head else {}
    older = {path: old for path, old in older.items() if not head or committed.get(path, "") != at_this_start(path)}
    before = {path: old for path, old in {**work.before, **older}.items() if old != now.get(path, "")}
    return work._replace(before=before, theirs={path: old for path, old in work.theirs.items() if path in before})
