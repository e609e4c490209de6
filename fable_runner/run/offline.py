"""Tries checks in a copy. A check may deploy something, so it gets no network, whatever its rights are otherwise."""

import os
from collections.abc import Sequence
from functools import partial
from threading import Event

from fable_runner.codex.permissions import Network, Rights
from fable_runner.proof.bench import Apart
from fable_runner.proof.check import Launcher
from fable_runner.run.children import ChildSettings, set_up
from fable_runner.setback import Setback
from fable_runner.system.files import remove_tree
from fable_runner.system.process import Exit, Sink
from fable_runner.workspace.copies import Copy


def why_unsafe(rights: Rights) -> str | None:
    if not rights.can_close_network:
        return "the outside network cannot be closed here"
    if not rights.can_spare_the_project:
        return "a check in a copy could write the project here"
    return None


def is_confined_like_a_trial(settings: ChildSettings) -> bool:
    """Whether a worker's own check has no right that a trial lacks."""
    rights = settings.rights
    has_a_trials_network = rights.offline is Network.AS_CONFIGURED
    return settings.sandbox_checks and has_a_trials_network and not rights.writable_in_the_project


class Offline:
    """`hidden` are the paths that its checks cannot read."""

    def __init__(self, settings: ChildSettings, copy: Copy, hidden: Sequence[str]) -> None:
        self._settings = settings
        self._hidden = hidden
        self._variables = settings.variables_in(copy)
        self.search_path = self._variables.get("PATH")

    def run(self, argv: list[str], folder: str, output: Sink, seconds: float, cut_short: Event | None = None) -> Exit:
        """Ask `why_unsafe` first."""
        sparing = self._settings.rights._replace(spares_the_project=True)
        rights = sparing.for_sandbox(folder, sparing.offline, self._variables, self._hidden)
        if sparing.own_temp:
            # Only inside: sandboxes agree on their mount points through TMPDIR, and fail to start if theirs differ.
            argv = ["env", *(f"{name}={sparing.own_temp}" for name in ("TMPDIR", "TEMP", "TMP")), *argv]
        argv = self._settings.codex.sandboxed(argv, rights)
        return self._settings.supervisor.run(argv, folder, seconds, output, cut_short=cut_short)


def trial_launcher(settings: ChildSettings, copy: Copy, seconds: int, cut_short: Event) -> Launcher:
    # A check that read the original would find the work there, or miss it, whatever the copy holds.
    offline = Offline(settings, copy, hidden=copy.twins_in_the_original())
    run = partial(offline.run, seconds=seconds, cut_short=cut_short)
    return Launcher(run, seconds, sandboxed=True, search_path=offline.search_path)


def apart(settings: ChildSettings) -> Apart | None:
    rights = settings.rights
    if not rights.can_give_own_temp:
        return None
    return Apart(partial(_launcher_with_own_temp, settings), is_airtight=not rights.grants_other_folders)


def _launcher_with_own_temp(settings: ChildSettings, copy: Copy, seconds: int, cut_short: Event) -> Launcher:
    temp = f"{copy.top}.tmp"
    remove_tree(temp)  # the last trial in this copy may have left a lock
    os.mkdir(temp, 0o700)
    own = settings._replace(rights=settings.rights._replace(own_temp=temp))
    return trial_launcher(own, copy, seconds, cut_short)


def set_up_copy(
    settings: ChildSettings, command: str, copy: Copy, folder: str, cut_short: Event | None = None
) -> Setback | None:
    """Runs --setup, which alone may download. `folder` is in the original."""
    place = copy.place_of(folder)

    def launch(argv: list[str], output: Sink) -> Exit:
        rights = settings.rights.for_sandbox(place, Network.OPEN, settings.variables_in(copy))
        argv = settings.codex.sandboxed(argv, rights)
        return settings.supervisor.run(argv, place, settings.timeout, output, cut_short=cut_short)

    return set_up(command, launch)
