"""Keeps `.fable/` and the run's own folder in place while workers and checks run."""

import os
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager

from fable_runner.errors import FableError
from fable_runner.places import LEDGER
from fable_runner.proof.keeper import PUT_BACK, Keeper
from fable_runner.run.store import RunFolder
from fable_runner.spare import Spare, read_file
from fable_runner.system.files import remove, write_atomic
from fable_runner.system.shell import is_inside

# A command that is still deleting the folder would fail if files came back under it.
GRACE_SECONDS = 1.0


class Upkeep:
    """`save_again` writes the run's state into its folder anew."""

    def __init__(
        self,
        folder: RunFolder,
        save_again: Callable[[], None],
        has_its_journal: Callable[[], bool],
        tell: Callable[[str], None] | None,
    ) -> None:
        self.keeper = Keeper(str(folder.path.parents[2]))
        self._tell = tell
        self._folder = folder
        self._save_again = save_again
        self._has_its_journal = has_its_journal
        self._plan_file = folder.path / "plan.json"
        self._plan: bytes | None = None
        self._real_folder = ""
        self._lock = threading.Lock()
        self._run_lock = ExitStack()
        self._damaged_since: float | None = None
        self._unsandboxed: list[object] = []  # one for each such child that is running

    def begin(self) -> None:
        self.keeper.begin()
        self._plan = self._plan_file.read_bytes() if self._plan_file.is_file() else None
        self._real_folder = os.path.realpath(self._folder.path)

    def close(self) -> None:
        self._run_lock.close()

    @contextmanager
    def around_a_child(self, sandboxed: bool = True) -> Iterator[None]:
        if not sandboxed:
            self._unsandboxed.append(object())
        try:
            yield
        finally:
            if not sandboxed:
                self._unsandboxed.pop()
            self.mend()

    def look(self) -> bool:
        """For each tick. Says whether the run's folder can be written."""
        with self._lock:
            if self.keeper.is_intact() and self._run_is_intact():
                self._damaged_since = None
                self.keeper.remember()
                return True
        now = time.monotonic()
        self._damaged_since = since = self._damaged_since or now
        # Outside the sandbox, a check may have used `git stash -a`, and its `pop` fails if the files are back.
        if now - since < GRACE_SECONDS or self._unsandboxed:
            return False
        self.mend()
        return True

    def mend(self) -> None:
        with self._lock:
            try:
                mended = self._mend()
            except FileNotFoundError:  # another child is still deleting
                time.sleep(GRACE_SECONDS)
                mended = self._mend()
        if mended and self._tell:
            self._tell(PUT_BACK)

    def _mend(self) -> bool:
        mended = self.keeper.mend()
        if self._run_is_intact():
            return mended
        self._mend_run()
        return True

    def _run_is_intact(self) -> bool:
        has_its_plan = self._plan is None or self._plan_file.exists()
        return has_its_plan and self._folder.snapshot.exists() and self._has_its_journal() and self._folder.is_alive()

    def _mend_run(self) -> None:
        path = self._folder.path
        for each in (path.parent, path):
            if each.is_symlink() and os.path.realpath(path) != self._real_folder:
                remove(str(each))
        path.mkdir(0o700, parents=True, exist_ok=True)
        if not self._folder.is_alive():  # the lock that we hold is on a file that was deleted
            self._run_lock.enter_context(self._folder.locked())
        if self._plan is not None:
            write_atomic(str(self._plan_file), self._plan, 0o600)
        self._save_again()


def note_ledger_link(root: str) -> None:
    """At the start of a run, when any link is the person's."""
    path = _note_path(root)
    os.makedirs(os.path.dirname(path), 0o700, exist_ok=True)
    write_atomic(path, os.fsencode(_real_ledger(root)), 0o600, durable=False)


def refuse_new_ledger_link(root: str) -> None:
    """For `resume`: a worker may have outlived its runner, and swapped the ledger then."""
    noted = read_file(_note_path(root))
    now = _real_ledger(root)
    if noted is None or os.fsdecode(noted) == now or is_inside(now, os.path.join(os.path.realpath(root), ".fable")):
        return
    raise FableError(
        f"{LEDGER} has become a link to {now} since the run started; put the file back, or start a new run"
    )


def _note_path(root: str) -> str:
    return os.path.join(Spare(root).folder, "path-at-run")


def _real_ledger(root: str) -> str:
    return os.path.realpath(os.path.join(root, LEDGER))
