"""Where `verify` runs its trials: in Codex's sandbox, with the outside network known to be closed."""

import os
from collections.abc import Sequence
from contextlib import ExitStack
from functools import partial
from threading import Event

from fable_runner.codex import sandbox
from fable_runner.codex.client import Codex
from fable_runner.errors import FableError
from fable_runner.proof.bench import Bench, MakeLauncher
from fable_runner.proof.check import Launcher
from fable_runner.system.git import Git
from fable_runner.system.process import Exit, Sink, Supervisor
from fable_runner.system.trees import contents_of
from fable_runner.text import clip, plain
from fable_runner.workspace import caches
from fable_runner.workspace.copies import Copy
from fable_runner.workspace.repository import Repository
from fable_runner.workspace.snapshots import IsDenied
from fable_runner.workspace.temporary import TemporaryCopies, temporary_copies
lazy from fable_runner.plan.access import read_rights
lazy from fable_runner.plan.equipment import equip_for
lazy from fable_runner.run.children import ChildSettings
lazy from fable_runner.run.offline import apart, trial_launcher, why_unsafe


def open_bench(root: str, commands: Sequence[str], stack: ExitStack) -> Bench | str:
    """A string says why there is none. The bench lasts as long as `stack`."""
    if sandbox.is_inside():
        return _inside_the_sandbox(root, commands, stack)
    return _through_codex(root, commands, stack)


def _inside_the_sandbox(root: str, commands: Sequence[str], stack: ExitStack) -> Bench | str:
    if not sandbox.network_is_closed():
        return "this session's network is not known to be closed, and a check may deploy something"
    cache_variables = caches.for_verify(root, commands).variables
    repository = Repository(root)
    temporary, supervisor = _open(repository, stack)

    def launcher(copy: Copy, seconds: int, cut_short: Event) -> Launcher:
        variables = {**cache_variables, **copy.supplies.variables(os.environ)}

        def launch(argv: list[str], folder: str, output: Sink) -> Exit:
            return supervisor.run(argv, folder, seconds, output, env=variables | {"PWD": folder}, cut_short=cut_short)

        return Launcher(launch, seconds, sandboxed=True, search_path=variables.get("PATH"))

    # The sandbox itself keeps denied files from us.
    bench = _bench(repository, temporary, lambda path: False, launcher)
    # The sandbox puts an empty `.git` in the temp folder. Go passes over a worktree's, and fails on that one.
    bench.copies.home.mkdir(0o700, exist_ok=True)
    Git(str(bench.copies.home))("init", "--quiet", "--template=")
    return bench


def _through_codex(root: str, commands: Sequence[str], stack: ExitStack) -> Bench | str:
    repository = Repository(root)
    try:
        codex = Codex.find()
        _, rights = read_rights(codex, repository)
    except FableError as error:
        return f"trials need Codex's sandbox, and {clip(plain(str(error)), 200)}"
    rights = equip_for(codex, rights, root, commands, can_download=False)
    if reason := why_unsafe(rights):
        return reason
    temporary, supervisor = _open(repository, stack)
    rights = rights._replace(git_dir=str(temporary.store.git_dir))
    settings = ChildSettings(codex, supervisor, timeout=0, sandbox_checks=True, logs=None, rights=rights)
    bench = _bench(repository, temporary, rights.denies(repository.top), partial(trial_launcher, settings))
    return bench._replace(apart=apart(settings))


def _open(repository: Repository, stack: ExitStack) -> tuple[TemporaryCopies, Supervisor]:
    temporary = stack.enter_context(temporary_copies(repository))
    supervisor = stack.enter_context(Supervisor(temporary.token))
    stack.enter_context(supervisor.stop_on_signals())
    return temporary, supervisor


def _bench(
    repository: Repository,
    temporary: TemporaryCopies,
    is_denied: IsDenied,
    launcher: MakeLauncher,
) -> Bench:
    copies = temporary.of(repository.top, is_denied)
    tree = copies.snapshots.take_unless_fresh()
    return Bench(copies, tree, contents_of(copies.store.git(), tree), os.path.realpath(repository.root), launcher)
