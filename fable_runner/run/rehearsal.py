"""Before any model is asked, tries each of the workers' checks and the suite once, to see that it can run at all."""

import os
import time
from collections.abc import Callable, Sequence
from concurrent.futures import Executor, ThreadPoolExecutor
from typing import NamedTuple

from fable_runner.codex.permissions import Network
from fable_runner.errors import FableError
from fable_runner.ledger.exit_status import Check
from fable_runner.plan.tasks import Plan, Task
from fable_runner.proof.check import Launcher, run_check
from fable_runner.proof.obstacles import Obstacle, before_it_runs, find_obstacle
from fable_runner.run.children import ChildSettings
from fable_runner.run.offline import Offline, set_up_copy, why_unsafe
from fable_runner.system.large_trees import remove_large_tree
from fable_runner.system.process import Exit, Sink, Stopped, Supervisor
from fable_runner.workspace.copies import Copy
from fable_runner.workspace.repository import Location, Repository
from fable_runner.workspace.store import Store
from fable_runner.workspace.temporary import TemporaryCopies, temporary_copies

SECONDS = 5  # a check that is still running then has shown that it can start
_MOST_AT_ONCE = 24


class Hindered(NamedTuple):
    check: Check
    tasks: Sequence[Task]  # those that share it; none if it is only the suite
    obstacle: Obstacle


class Doomed(Exception):
    def __init__(self, hindered: Sequence[Hindered]) -> None:
        super().__init__()
        self.hindered = hindered


class _Trying(NamedTuple):
    check: Check
    location: Location
    is_isolated: bool  # it will run in a copy


def rehearse(
    repository: Repository,
    plan: Plan,
    settings_with: Callable[[Supervisor, Store], ChildSettings],
    tell: Callable[[str], None],
    chores: Executor,
) -> None:
    """Raises Doomed if a check cannot run with the rights that it will have.

    `chores` removes the copy, which can take longer than making it.
    """
    sharing: dict[_Trying, list[Task]] = {}
    for task in plan.tasks:
        if task.writes:
            sharing.setdefault(_Trying(task.check, repository.locate(task.workspace), plan.isolate), []).append(task)
    if plan.suite:
        suite = _Trying(plan.suite, repository.locate(repository.within), plan.isolate)
        if suite not in sharing:
            sharing[suite._replace(is_isolated=False)] = []
    if not sharing:
        return
    try:
        with (
            temporary_copies(repository, lambda folder: chores.submit(remove_large_tree, folder)) as temporary,
            Supervisor(temporary.token) as supervisor,
            supervisor.stop_on_signals(),
        ):
            rehearsal = _Rehearsal(plan, settings_with(supervisor, temporary.store), temporary)
            try:
                obstacles = rehearsal.run(list(sharing))
            finally:
                supervisor.check()  # Ctrl-C may have come while the copy was made, and ended Git
    except Stopped:
        raise FableError("interrupted; nothing was started", 1) from None
    except (FableError, OSError) as error:
        if plan.isolate:  # otherwise the run itself needs no copy
            raise
        tell(f"The checks were not tried first: {error}")
        return
    found = zip(sharing, obstacles, strict=True)
    hindered = [Hindered(trying.check, sharing[trying], obstacle) for trying, obstacle in found if obstacle]
    if hindered:
        raise Doomed(hindered)


class _Rehearsal:
    def __init__(self, plan: Plan, settings: ChildSettings, temporary: TemporaryCopies) -> None:
        self._plan = plan
        self._settings = settings
        self._rights = settings.rights
        self._temporary = temporary

    def run(self, tries: list[_Trying]) -> list[Obstacle | None]:
        locations = dict.fromkeys(each.location for each in tries)
        copies = {top: self._copy_of(top) for top in {location.top for location in locations}}
        for location in locations:
            self._prepare(copies[location.top], location)
        # With the original's files hidden, a check that would read them says so.
        hidden = {top: copy.twins_in_the_original() if self._plan.isolate else [] for top, copy in copies.items()}
        deadline = time.monotonic() + SECONDS

        def try_one(trying: _Trying) -> Obstacle | None:
            top = trying.location.top
            return self._try(trying, copies[top], hidden[top] if trying.is_isolated else [], deadline)

        with ThreadPoolExecutor(_MOST_AT_ONCE) as pool:
            return list(pool.map(try_one, tries))

    def _copy_of(self, top: str) -> Copy:
        copies = self._temporary.of(top, self._rights.denies(top))
        tree = copies.snapshots.take_unless_fresh()
        copy = copies.open(tree, copies.commit(tree))
        copy.bring_submodules()
        return copy

    def _prepare(self, copy: Copy, location: Location) -> None:
        os.makedirs(copy.place_of(location.folder), exist_ok=True)
        if self._plan.setup and (setback := set_up_copy(self._settings, self._plan.setup, copy, location.folder)):
            raise FableError("\n".join([f"nothing was started: {setback.summary}", *setback.quoted_detail()]), 1)

    def _try(self, trying: _Trying, copy: Copy, hidden: list[str], deadline: float) -> Obstacle | None:
        check, location, is_isolated = trying
        site = self._settings.site(location, copy if is_isolated else None)
        if self._rights.offline is Network.CLOSED:  # then a denial of the network may be our own doing
            site = site._replace(has_network=True)
        if obstacle := before_it_runs(check, site):
            return obstacle
        offline = Offline(self._settings, copy, hidden)

        def launch(argv: list[str], folder: str, output: Sink) -> Exit:
            seconds = deadline - time.monotonic()
            if seconds <= 0 or why_unsafe(self._rights):
                return Exit(0, timed_out=True)
            return offline.run(argv, folder, output, seconds)

        launcher = Launcher(launch, SECONDS, sandboxed=True, search_path=offline.search_path)
        return find_obstacle(check, run_check(check, copy.place_of(location.folder), launcher), site)
