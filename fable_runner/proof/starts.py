"""What each card has changed since its start in a session. It only reads, so it works inside the sandbox."""

import os
from collections.abc import Mapping
from functools import cached_property

from fable_runner.codex.session import latest_turn, transcript_of
from fable_runner.errors import FableError
from fable_runner.ledger.model import Card, CardKey
from fable_runner.ledger.parse import read_ledger
from fable_runner.proof.bindings import Binding, Edit, RunPlans, bind, edits_before, follow, read_bindings
from fable_runner.proof.comparison import Contents, Work
from fable_runner.proof.listing import Listing, content_at
from fable_runner.proof.look import Look
from fable_runner.proof.pulls import without_pulls
from fable_runner.proof.scope import is_left_out
from fable_runner.proof.snapshots import GIT_SETTINGS, Shelf, Snapshot, changes, denial, hash_in, top_of
from fable_runner.proof.sources import FILTERED
from fable_runner.system.git import Git, split


class Starts:
    def __init__(self, root: str, now: Look) -> None:
        self.top = top_of(root, now) or ""  # empty where there can be no snapshot
        self._root = root
        self._now = now
        self._shelf = Shelf(root)
        self._session_id = os.environ.get("CODEX_SESSION_ID", "")
        self._stored = read_bindings(root)
        self._since: dict[float, Contents | None] = {}
        self._dirty: dict[float, Contents] = {}

    def work_of(self, card: Card) -> Work | None:
        """None if there is no snapshot of its start."""
        binding = self.binding_of(card)
        work = binding and self.work_with_pulls(binding)
        if not (binding and binding.start and work):
            return None
        try:
            dirty = self._dirty_at(binding.start)
            committed = {path: content for path, content in dirty.items() if path not in binding.adopted}
            if committed:
                work = work._replace(at_last_commit=self.differing({**work.before, **committed}, binding.start))
            return self.without_pulls(work, binding)
        except FableError, OSError:
            return None

    def binding_of(self, card: Card) -> Binding | None:
        """None unless it has a start."""
        if not self.top or not self._stored.noted_at:
            return None
        binding = self._bound.get(card.key) or bind(card, self._open_turn)
        if not binding.start or self._runs.mention(binding.key) or self._runs.mention(card.key):
            return None
        unnoted = {} if binding.is_away else self._unnoted_edits
        return binding.seen_as(card)._replace(edits={**binding.edits, **unnoted})

    def work_with_pulls(self, binding: Binding) -> Work | None:
        start = binding.start
        changed = self._changed_since(start) if start else None
        if start is None or changed is None:
            return None
        before = self.differing({**changed, **binding.adopted}, start)
        edits = {path: edit.content for path, edit in binding.edits.items()}
        theirs = {path: edits[path] for path in before if edits.get(path, before[path]) != before[path]}
        return Work(before, theirs, saved=(self._shelf.contents,), began=start.at)

    def without_pulls(self, work: Work, binding: Binding) -> Work:
        """A pull between two turns is among the person's edits already."""
        known = {path: edit.seen_at for path, edit in binding.edits.items()}
        return without_pulls(self.top, work, self.content_now, known)

    def differing(self, contents: Contents, start: Snapshot) -> dict[str, str]:
        """The sandbox hides a denied file, which is no change."""
        is_denied = denial(self.top, start.denied)
        differing = [path for path, content in contents.items() if content != self.content_now(path)]
        return {path: contents[path] for path in differing if not (is_denied(path) or is_left_out(self.top, path))}

    def content_now(self, path: str) -> str:
        return content_at(self._now.listing, os.fsencode(path)).decode()

    @cached_property
    def _bound(self) -> Mapping[CardKey, Binding]:
        """By key, since a tick makes another value of the card."""
        try:
            cards = read_ledger(self._root).cards
        except FableError, OSError:
            return {binding.key: binding for binding in self._stored.cards}
        return {card.key: binding for card, binding in follow(self._stored.cards, cards).items()}

    @cached_property
    def _runs(self) -> RunPlans:
        return RunPlans(self._root)

    @cached_property
    def _open_turn(self) -> Snapshot | None:
        """No hook sees a goal's turn begin, or the end of a turn in a project that is not armed."""
        turn = self._stored.turns.get(self._session_id)
        if turn and self._latest_turn[0] in ("", turn.turn_id):
            return turn.start
        return None

    @cached_property
    def _latest_turn(self) -> tuple[str, float]:
        return latest_turn(transcript_of(self._session_id))

    @cached_property
    def _unnoted_edits(self) -> dict[str, Edit]:
        """No prompt has noted the person's edits in a goal's turn, or when they run `verify` themselves."""
        latest = self._stored.latest
        seen = self._shelf.listing(latest) if latest and not self._open_turn else None
        return {} if seen is None else edits_before(self._latest_turn[1], self.top, seen, self._now.listing)

    def _changed_since(self, snapshot: Snapshot) -> Contents | None:
        if snapshot.at not in self._since:
            listing = self._shelf.listing(snapshot)
            self._since[snapshot.at] = None if listing is None else _old_contents(listing, self._now.listing)
        return self._since[snapshot.at]

    def _dirty_at(self, start: Snapshot) -> Contents:
        """What the last commit had, wherever the files then differed from it."""
        if start.at not in self._dirty:
            self._dirty[start.at] = self._compared_with_head(start) if start.head else {}
        return self._dirty[start.at]

    def _compared_with_head(self, start: Snapshot) -> Contents:
        git = Git(self.top, settings=GIT_SETTINGS)
        committed = list(map(_as_listed, split(git("ls-tree", "-r", "-z", start.head))))
        differing = changes(committed, self._shelf.listing(start) or [])
        # A stamp, a submodule or a followed link is never listed as a commit has it.
        plain = {path: old for path, (old, new) in differing.items() if all(map(_is_plain, (old, new)))}
        # Nor is a file of Git LFS, or of any other filter.
        filtered = set(map(os.fsdecode, split(git("ls-files", "-z", "--", FILTERED)))) if plain else set()
        return {path: old for path, old in plain.items() if path not in filtered and not self._is_beyond_git(path)}

    def _is_beyond_git(self, path: str) -> bool:
        folder = os.path.dirname(os.path.join(os.path.realpath(self.top), path))
        is_behind_a_link = os.path.realpath(folder) != os.path.normpath(folder)
        return is_behind_a_link or is_left_out(self.top, path)


def _old_contents(old: Listing, new: Listing) -> Contents:
    return {path: was for path, (was, _) in changes(old, new).items()}


def _is_plain(content: str) -> bool:
    return not content or bool(hash_in(content))


def _as_listed(entry: bytes) -> bytes:
    """From what `ls-tree` prints."""
    header, _, path = entry.partition(b"\t")
    mode, _kind, name = header.split()
    return b"H %s %s 0\t%s" % (mode, name, path)
