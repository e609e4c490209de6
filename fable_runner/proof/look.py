"""Takes one look at a project: its own folder, the repositories inside it, and what its links lead to."""

import hashlib
import os
from functools import cache, cached_property
from typing import NamedTuple

from fable_runner import places
from fable_runner.proof.describe import Described, describe
from fable_runner.proof.file_version import Versions
from fable_runner.proof.large_files import Stamps
from fable_runner.proof.listing import (
    ASK_THE_DISK,
    SUBMODULE,
    Changes,
    Listing,
    Masks,
    Modes,
    content_at,
    content_of,
    entries_in,
    links_in,
    path_of,
    relative_to,
    with_changes,
    without_the_masked,
)
from fable_runner.proof.scope import NOTES, LinkRules, holds_home, is_within, notes_among
from fable_runner.proof.sources import Folder, Survey, TrackedFolder, open_folder
from fable_runner.system.git import GitError
from fable_runner.system.tether import Tether
from fable_runner.system.walk import TooManyFiles

# Saving replaces all that a memory held, so callers that ask about different files each have their own.
_LISTING_MEMORY = "hashes"
_LINKED_MEMORY = "linked-hashes"
_CONTENTS_MEMORY = "content-hashes"

MOST_LINKED_FILES = 10_000  # behind one link, where no repository lists them
_MOST_HUGE_FOLDERS = 10  # finding that one is huge takes time too


class Look(NamedTuple):
    """The project's files at one moment."""

    listing: Listing
    versions: Versions  # of the files that Git's index could not speak for
    project: bytes = b""  # its folder, where the paths start above that
    masks: Masks = frozendict()  # what the sandbox hid from the latest `verify`, and so from its checks

    @property
    def fingerprint(self) -> str:
        listing = without_the_masked(self.listing, self.masks) if self.masks else self.listing
        if self.project and len(entries_in(listing, self.project)) == len(listing):
            # With nothing beside the project, its place in the repository does not matter.
            listing = relative_to(listing, self.project)
        return hashlib.sha256(b"\0".join([*listing, *sorted(self.masks)])).hexdigest()


class Looker:
    """With no `stamps`, it goes by content alone: it reads every file, and follows no link."""

    def __init__(self, root: str, tether: Tether, stamps: Stamps | None) -> None:
        self._root = root
        self._tether = tether
        self._stamps = stamps
        self._listed: dict[str, Listing] = {}  # by each folder's real path
        self._huge: set[str] = set()

    def look_at_project(self, folder: Folder) -> Look:
        """`folder` is the project's own, or the top of its repository."""
        if folder.root == self._root:
            return self._look_and_follow(folder)
        project = _path_from(folder.root, self._root)
        look = self._files_in(folder)
        if not entries_in(look.listing, project):  # the repository may ignore each of its files
            own = self._files_in(Folder(self._root, self._tether.deadline))
            look = _with(look, _below(project, own))
        return self._with_links_followed(folder.root, look)._replace(project=project)

    def contents(self, folder: Folder, modes: Modes) -> Changes:
        return describe(folder, modes, _CONTENTS_MEMORY, None, self._inner_fingerprint).contents

    def _look_and_follow(self, folder: Folder, most_files: int | None = None) -> Look:
        look = self._files_in(folder) if isinstance(folder, TrackedFolder) else None
        if not (look and look.listing):  # no Git, or a repository above that ignores this whole folder
            look = self._files_in(Folder(folder.root, folder.deadline, most_files))
        return self._with_links_followed(folder.root, look)

    def _inner_fingerprint(self, top: str) -> str:
        return self._look_and_follow(open_folder(top, self._tether)).fingerprint

    def _files_in(self, folder: Folder) -> Look:
        survey = folder.survey()
        notes = notes_among(folder.root, [*survey.to_read, *survey.named_like_notes])
        left_out = {*survey.left_out, *NOTES, *notes, *self._ledger_in(folder), *self._listed_before(folder, survey)}
        wanted = self._stamped_before(folder, survey) | survey.to_read
        modes = {path: mode for path, mode in wanted.items() if path not in left_out}

        @cache
        def outline() -> Listing:
            return with_changes(survey.staged, dict.fromkeys(modes, SUBMODULE))

        def inner_fingerprint(top: str) -> str:
            # A link in there may lead back out. Until this listing is ready, any unread path may be a repository.
            self._listed[os.path.realpath(folder.root)] = outline()
            return self._inner_fingerprint(top)

        contents, versions = describe(folder, modes, _LISTING_MEMORY, self._stamps, inner_fingerprint)
        changes: Changes = dict.fromkeys(survey.deleted) | contents | dict.fromkeys(left_out)
        return Look(with_changes(survey.staged, changes), versions)

    def _stamped_before(self, folder: Folder, survey: Survey) -> Modes:
        """The files that keep their stamps, though they have been committed since."""
        if not (self._stamps and survey.staged):
            return {}
        paths = set(self._stamps.still_valid(folder.root)).difference(survey.deleted, survey.to_read)
        staged = {path: content_at(survey.staged, path) for path in paths}
        return {path: content.split()[0] for path, content in staged.items() if content}

    def _ledger_in(self, folder: Folder) -> list[bytes]:
        """The ledger may be a link to a file of the project, and a tick must not make its own receipt stale."""
        ledger = os.path.join(self._root, places.LEDGER)
        if not os.path.islink(ledger):
            return []
        return [_path_from(os.path.realpath(folder.root), os.path.realpath(ledger))]

    def _listed_before(self, folder: Folder, survey: Survey) -> list[bytes]:
        """A link may lead to a folder around the project, whose own files have been listed already."""
        around = os.path.realpath(folder.root)
        inside = [listed for listed in self._listed if listed != around and is_within(listed, around)]
        if not (inside and self._stamps):
            return []
        folders = tuple(_path_from(around, listed) + b"/" for listed in inside)
        paths = [*survey.to_read, *map(path_of, survey.staged)]
        return [path for path in paths if (path + b"/").startswith(folders)]

    @cached_property
    def _link_rules(self) -> LinkRules:
        return LinkRules(self._root)

    def _with_links_followed(self, root: str, look: Look) -> Look:
        """Adds what each link leads to, under the link's own name, unless it is listed under another."""
        if not self._stamps:
            return look
        self._listed[os.path.realpath(root)] = look.listing
        found = Described({}, {})
        linked_files = {}
        for link in links_in(look.listing):
            self._tether.deadline.check()
            target = self._link_rules.target_of(os.path.join(root, os.fsdecode(link)))
            if not target or self._is_listed(target):
                continue
            if os.path.isfile(target):
                linked_files[link] = os.fsencode(target)
            elif os.path.isdir(target):
                contents, versions = _below(link, self._linked_folder(target))
                found.contents.update(contents)
                found.versions.update(versions)
        look = _with(look, found)
        return _with(look, self._linked_files(root, look.listing, linked_files))

    def _is_listed(self, target: str) -> bool:
        for folder, listing in self._listed.items():
            if not is_within(target, folder):
                continue
            path = _path_from(folder, target)
            if target == folder or content_at(listing, path) or entries_in(listing, path):
                return True
            if _is_in_a_submodule(listing, path):
                return True
        return False

    def _linked_folder(self, target: str) -> Look:
        """Empty if it is too large to be a folder of sources."""
        top = places.find_git_root(target)
        if top and not holds_home(top):
            try:
                folder = open_folder(target, self._tether)
                return self._bounded_look(folder)
            except GitError:  # someone else's broken repository is no fault of the project's
                pass
        return self._bounded_look(Folder(target, self._tether.deadline))

    def _bounded_look(self, folder: Folder) -> Look:
        if folder.root in self._huge or len(self._huge) >= _MOST_HUGE_FOLDERS:
            return Look([], {})
        try:
            return self._look_and_follow(folder, MOST_LINKED_FILES)
        except TooManyFiles:
            self._huge.add(folder.root)
            return Look([], {})

    def _linked_files(self, root: str, listing: Listing, targets: dict[bytes, bytes]) -> Described:
        """Each link's own entry, with its target's mode and hash added."""
        found = Described({}, {})
        if not targets:
            return found
        anywhere = Folder(root, self._tether.deadline)
        anywhere.base = b""  # the targets' paths are absolute
        modes = dict.fromkeys(targets.values(), ASK_THE_DISK)
        contents, versions = describe(anywhere, modes, _LINKED_MEMORY, self._stamps, self._inner_fingerprint)
        for link, target in targets.items():
            if contents[target] and target in versions:
                found.contents[link] = b"%s %s" % (content_at(listing, link), contents[target])
                found.versions[link] = versions[target]
        return found


def _path_from(folder: str, path: str) -> bytes:
    return os.fsencode(path.removeprefix(os.path.join(folder, "")).replace(os.sep, "/"))


def _below(folder: bytes, look: Look) -> Described:
    contents: Changes = {b"%s/%s" % (folder, path_of(entry)): content_of(entry) for entry in look.listing}
    versions = {b"%s/%s" % (folder, path): version for path, version in look.versions.items()}
    return Described(contents, versions)


def _with(look: Look, more: Described) -> Look:
    if not more.contents:
        return look
    return Look(with_changes(look.listing, more.contents), look.versions | more.versions)


def _is_in_a_submodule(listing: Listing, path: bytes) -> bool:
    while path := path.rpartition(b"/")[0]:
        if content_at(listing, path).startswith(SUBMODULE):
            return True
    return False
