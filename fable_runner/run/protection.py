"""Keeps a card from editing its check away, across attempts, stops and runs."""

import os
from contextlib import suppress

from fable_runner.plan.tasks import Task
from fable_runner.proof import named_files, objections
from fable_runner.proof.fingerprint import contents
from fable_runner.proof.protected import ProtectedFiles
from fable_runner.proof.standing import protected_files_changed
from fable_runner.proof.store import Ground, Objection
from fable_runner.run.events import BaselineTaken, CheckWrote, ProtectedLeft
from fable_runner.run.recorder import TaskLog
from fable_runner.setback import Setback
from fable_runner.system.files import content_digest
from fable_runner.system.git import GitError
from fable_runner.system.trees import Change
from fable_runner.text import plain, some

_WHOSE_EDIT = (
    "by the card before its runner died or by you since; put back what is not yours, as a retry keeps the rest"
)


class Protection:
    """`root` is the project's, where the card works among its files. Then `verify` must know of any violation too."""

    def __init__(self, task: Task, log: TaskLog, files: ProtectedFiles, root: str | None) -> None:
        self._task = task
        self._log = log
        self._files = files
        self._root = root

    def begin(self) -> Setback | None:
        """Call it each time the card starts."""
        setback = self._first_begin() if self._log.state.baseline is None else self._pick_up()
        if not setback:
            self._watch()
        return setback

    def ensure_baseline(self) -> None:
        if self._log.state.baseline is None and (self._task.protect or self._task.writes):
            tree = self._files.tree() if self._task.protect else None
            named = self._named_files() if self._task.writes else {}
            self._log.emit(BaselineTaken(tree, named))

    def before_check(self) -> Setback | None:
        if violation := self._compare(new_files_are_output=False):
            return violation
        self._flag_named_files()
        return None

    def after_check(self) -> Setback | None:
        """The check ran the model's code. A new file is its own output, such as a log."""
        return self._compare(new_files_are_output=True)

    def put_down(self) -> None:
        """For a card that stops unfinished."""
        if not self._tree:
            return
        with suppress(GitError, OSError):  # without it, the baseline simply stays
            as_left = self._files.tree()
            self._log.emit(ProtectedLeft(as_left))
            if self._root and self._task.card:
                outputs = self._log.state.check_outputs
                objections.narrow(self._root, self._files.top, self._task.card, outputs, as_left)

    def lift(self) -> None:
        """For a card whose protected files are as they should be, and whose worker is done."""
        self._object(None)

    @property
    def _tree(self) -> str | None:
        baseline = self._log.state.baseline
        return baseline.protected_tree if baseline else None

    def _named_files(self) -> dict[str, str]:
        """A card that works again may go on editing a file that it made itself."""
        made: set[str] = set()
        with suppress(GitError):  # the run's store was deleted while it lay still
            for edit in self._log.state.edits:
                changes = self._files.changes(edit.before, edit.after or edit.before)
                made.update(self._files.local(change.path) for change in changes if not change.old)
        digests = named_files.digests(self._task.check, self._files.folder)
        return {name: digest for name, digest in digests.items() if os.path.normpath(name) not in made}

    def _move_baseline(self, tree: str) -> None:
        baseline = self._log.state.baseline
        self._log.emit(BaselineTaken(tree, baseline.named_files if baseline else {}))

    def _compare(self, new_files_are_output: bool) -> Setback | None:
        if not self._tree:
            return None
        now = self._files.tree()
        changes = self._files.changes(self._tree, now)
        if new_files_are_output and (added := [self._files.local(each.path) for each in changes if not each.old]):
            self._log.emit(CheckWrote(added))
        changes = self._without_outputs(changes)
        return self._files.violation(changes, self._tree, now) if changes else None

    def _without_outputs(self, changes: list[Change]) -> list[Change]:
        outputs = set(self._log.state.check_outputs)
        return [change for change in changes if change.old or self._files.local(change.path) not in outputs]

    def _flag_named_files(self) -> None:
        baseline = self._log.state.baseline
        digests = baseline.named_files if baseline else {}
        folder = self._files.folder
        if edited := [name for name, then in digests.items() if content_digest(os.path.join(folder, name)) != then]:
            self._log.note(f"changed {some(edited, 200)}, which its own acceptance names; review that, or protect it")

    def _pick_up(self) -> Setback | None:
        """Moves the baseline for a card that starts again.

        A protected file that changed
        - before the card was put down is the card's doing, and stays a violation;
        - after that is the doing of the person or another card, and joins the baseline;
        - around a kill is nobody knows whose, so the card fails once, and a retry keeps what is then there.
        """
        state = self._log.state
        before = self._tree
        as_left = state.baseline.tree_as_left if state.baseline else None
        if not before or (state.checkout and not as_left):  # in a worktree of ours, every edit is the card's
            return None
        now = self._files.tree()
        changes = self._files.changes(as_left or before, now)
        self._move_baseline(self._files.with_changes(before, changes))
        was_killed = self._task.writes and not as_left
        if was_killed and (unexplained := self._without_outputs(changes)):
            violation = self._files.violation(unexplained, before, now)
            return Setback(f"{violation.cause}, {_WHOSE_EDIT}", violation.detail)
        return None

    def _objection(self) -> Objection | None:
        if not (self._root and self._task.card and self._task.protect):
            return None
        return objections.find(self._root, Ground.PROTECT, self._task.card)

    def _object(self, objection: Objection | None) -> None:
        if self._root and self._task.card and self._tree:
            objections.replace(self._root, Ground.PROTECT, self._task.card, objection)

    def _first_begin(self) -> Setback | None:
        for pattern in self._files.unmatched():
            self._log.note(f"protect: {plain(pattern)} matched no file when the card started")
        objection = self._objection()
        changed = objections.differing(self._files.top, objection) if objection else []
        if not (objection and objection.tree and changed):
            self.ensure_baseline()
            return None
        # What the card changed in an earlier run must not become this one's baseline.
        if not self._files.store.fetch(list(filter(None, [objection.tree, objection.tree_as_left])), objection.run):
            return Setback(f"{protected_files_changed(changed)}, in an earlier run; `verify` says how to put them back")
        self.ensure_baseline()
        self._move_baseline(objection.tree)
        if objection.tree_as_left:
            self._log.emit(ProtectedLeft(objection.tree_as_left))
        return self._pick_up()

    def _watch(self) -> None:
        """Objects in advance to any change, so that the objection stands even if the runner is killed."""
        card = self._task.card
        if not (self._root and card and self._tree):
            return
        files = self._files
        expected = contents(files.top, files.paths())
        # What the card has changed already is still expected as it was before.
        earlier = self._objection()
        for change in self._without_outputs(files.changes(self._tree, files.tree())):
            in_tree = (change.old or b"").decode()
            expected[change.path] = earlier.expected.get(change.path, in_tree) if earlier else in_tree
        objection = Objection(Ground.PROTECT, card.key, card.command, expected, self._tree, run=files.store.run_id)
        self._object(objection._replace(folder=files.within, patterns=tuple(files.patterns)))
