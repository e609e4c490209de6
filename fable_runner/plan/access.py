"""Which Codex a run talks to, and with which rights. `run` and `resume` both read it afresh."""

import os
import sys
from collections.abc import Iterable, Sequence
from contextlib import suppress
from typing import NamedTuple

from fable_runner import places
from fable_runner.codex.client import Codex
from fable_runner.codex.layers import Config, nearest_configured, read_configs
from fable_runner.codex.path_rules import is_glob, wild_part
from fable_runner.codex.permissions import Rights, rights_for
from fable_runner.codex.profile import profiles_with_provider
from fable_runner.codex.session import current_session
from fable_runner.errors import FableError
from fable_runner.plan.tasks import Task
from fable_runner.workspace.repository import Location, Repository

_SOUND_GLOBS_SINCE = (0, 162)


class Access(NamedTuple):
    codex: Codex
    rights: Rights
    default_model: str  # empty if the choice is left to Codex


def read_access(repository: Repository, tasks: Sequence[Task], profile: str | None) -> Access:
    """For a command that will start cards."""
    codex = Codex.find(profile)
    locations = _locations(repository, tasks)
    project, rights = read_rights(codex, repository, locations.values())
    provider = current_session().provider
    if provider and provider != project.provider:
        raise FableError(_other_provider(provider, project.provider))
    _refuse_blind_readers(rights, tasks, locations)
    _refuse_unenforced_globs(codex, rights, locations.values())
    return Access(codex, rights, project.model)


def read_rights_of_a_run(repository: Repository, tasks: Sequence[Task], profile: str | None) -> Rights:
    """For a command that starts no card, and so has nothing to refuse."""
    _, rights = read_rights(Codex.find(profile), repository, _locations(repository, tasks).values())
    return rights


def read_rights(codex: Codex, repository: Repository, locations: Iterable[Location] = ()) -> tuple[Config, Rights]:
    """With the project's config. `locations` are the other folders that commands will start in."""
    root = os.path.realpath(repository.root)
    visited = {Location(os.path.realpath(os.getcwd()), repository.top), *locations}
    configured = {nearest_configured(*location) for location in visited}
    project, *nested = read_configs(codex, [root, *sorted(filter(None, configured - {root}))])
    other_tops = sorted({location.top for location in visited} - {repository.top})
    rights = rights_for(project, [repository.top, *other_tops], nested, current_session().denied)
    return project, rights._replace(needed=(os.path.realpath(codex.program), os.path.realpath(places.codex_home())))


def _locations(repository: Repository, tasks: Sequence[Task]) -> dict[str, Location]:
    locations = {}
    for workspace in {task.workspace for task in tasks}:
        with suppress(FableError):  # whoever uses that workspace reports it
            locations[workspace] = repository.locate(workspace)
    return locations


def _other_provider(of_session: str, of_run: str) -> str:
    flags = " or ".join(f"--profile {name}" for name in profiles_with_provider(of_session))
    flags = flags or "--profile NAME, for a profile that sets that model_provider"
    return (
        f'this session uses the provider "{of_session}", but the cards would go to "{of_run}"; '
        f"start a new run with {flags}, or run this command outside the session"
    )


def _refuse_blind_readers(rights: Rights, tasks: Sequence[Task], locations: dict[str, Location]) -> None:
    readers = {task.workspace: task.id for task in tasks if not task.writes and task.workspace in locations}
    for workspace, task_id in readers.items():
        denied = rights.denied_above(locations[workspace].folder)
        if denied and sys.platform == "linux":
            raise FableError(
                f"card {task_id} only reads, and Codex would show it no file, since your permission profile denies "
                f"{denied}; deny the folders beside the project instead, or make the card a worker"
            )


def _refuse_unenforced_globs(codex: Codex, rights: Rights, locations: Iterable[Location]) -> None:
    """An older Codex on Linux matches a glob's folders from where the command runs, which may be a copy."""
    uses_a_subfolder = any(location.folder != location.top for location in locations)
    unsound = [rule for rule in rights.denied_globs if _depends_on_the_place(rule, uses_a_subfolder)]
    if unsound and sys.platform == "linux" and codex.version() < _SOUND_GLOBS_SINCE:
        has_brackets = any(is_glob(top) for top in rights.tops)
        rule = "a deny rule in a project with brackets in its path" if has_brackets else f"the deny rule {unsound[0]}"
        raise FableError(
            f"in a copy or a subfolder, this Codex would not enforce {rule}; update Codex to 0.162 or later"
        )


def _depends_on_the_place(rule: str, uses_a_subfolder: bool) -> bool:
    first, *rest = wild_part(rule)
    if first == "**":
        names = [name for name in rest if name != "**"]
        return uses_a_subfolder and len(names) > 1
    return bool(rest)
