"""Where `verify` runs its trials: in Codex's sandbox, with the outside network known to be closed."""

import os
from collections.abc import Callable, Sequence
from contextlib import ExitStack

from fable_runner.codex import sandbox
from fable_runner.errors import FableError
from fable_runner.plan.access import read_access
from fable_runner.plan.equipment import equip
from fable_runner.proof.bench import Bench
from fable_runner.proof.check import Launcher
from fable_runner.system.process import Exit, Sink, Supervisor
from fable_runner.text import clip, plain
from fable_runner.workspace import caches
from fable_runner.workspace.copies import Copy
from fable_runner.workspace.repository import Repository
from fable_runner.workspace.snapshots import IsDenied
from fable_runner.workspace.temporary import TemporaryCopies, temporary_copies


def open_bench(root: str, commands: Sequence[str], supervisor: Supervisor, stack: ExitStack) -> Bench | str:
    """A string says why there is none. The bench lasts as long as `stack`."""
    if sandbox.is_inside():
        return _inside_the_sandbox(root, commands, supervisor, stack)
    return _through_codex(root, commands, supervisor, stack)


def _inside_the_sandbox(root: str, commands: Sequence[str], supervisor: Supervisor, stack: ExitStack) -> Bench | str:
    if not sandbox.network_is_closed():
        return "this session's network is on, and a check may deploy something"
    cache_variables = caches.for_verify(root, commands).variables

    def launcher(copy: Copy, seconds: int) -> Launcher:
        variables = {**cache_variables, **copy.supplies.variables(os.environ)}

        def launch(argv: list[str], folder: str, output: Sink) -> Exit:
            return supervisor.run(argv, folder, seconds, output, env=variables | {"PWD": folder})

        return Launcher(launch, seconds, sandboxed=True, search_path=variables.get("PATH"))

    repository = Repository(root)
    # The sandbox itself keeps denied files from us.
    return _bench(repository, stack.enter_context(temporary_copies(repository)), lambda path: False, launcher)


def _bench(
    repository: Repository, temporary: TemporaryCopies, is_denied: IsDenied, launcher: Callable[[Copy, int], Launcher]
) -> Bench:
    copies = temporary.of(repository.top, is_denied)
    return Bench(copies, copies.snapshots.take_unless_fresh(), os.path.realpath(repository.root), launcher)
