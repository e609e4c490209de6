"""A spare copy of each project's ledger and receipts, under CODEX_HOME, where `git clean` does not reach.

It may be the only copy, so it never expires. The per-command hooks import this, so it does without the parser.
"""

import os

from fable_runner import places
from fable_runner.system.files import read_bytes, remove, replace, write_atomic
from fable_runner.system.memory import project_name

MOST_BYTES = 2**25
MOST_EARLIER_COPIES = 9
_BOXES = (b"[ ]", b"[x]", b"[X]", b"[~]", b"[?]")


class Spare:
    def __init__(self, root: str) -> None:
        self.root = root
        self.folder = places.private("ledgers", project_name(root))
        self.ledger = os.path.join(self.folder, "LEDGER.md")
        self.receipts = os.path.join(self.folder, "receipts.json")
        self.stamps = os.path.join(self.folder, "stamps.json")
        self.link = os.path.join(self.folder, "link")  # where the ledger pointed, if it was a link
        self.loss_was_told = os.path.join(self.folder, "told")

    def exists(self) -> bool:
        return os.path.isfile(self.ledger)

    def proof_files(self) -> dict[str, str]:
        """Each one's copy. A receipt for a large file that has been committed since is stale without the stamps."""
        return {places.RECEIPTS: self.receipts, places.STAMPS: self.stamps}

    def keep(self, ledger: bytes | None = None) -> None:
        """Copies the project's state, or the given `ledger` in place of its own. In the sandbox it does nothing."""
        path = os.path.join(self.root, places.LEDGER)
        try:
            if ledger is None:
                ledger = read_file(path)
            if ledger is not None and self._make_way_for(ledger):
                _update(self.ledger, ledger)
                self._keep_link(path)
                self._keep_receipts()
        except OSError:
            pass

    def _make_way_for(self, ledger: bytes) -> bool:
        """Says whether it may take the place of the copy."""
        kept = read_file(self.ledger)
        if kept is None:
            os.makedirs(self.folder, 0o700, exist_ok=True)
            places.add_known_project(self.root)
            return True
        was_told = os.path.exists(self.loss_was_told)
        remove(self.loss_was_told)
        if kept == ledger or not has_cards(kept):
            return True
        if not has_cards(ledger):
            if was_told:  # the cards that follow will not know of the loss
                self._set_aside(kept)
            return False
        titles = _titles(kept)
        text = _without_comments(ledger)
        shared = [title for title in titles if title in text]
        # The ledger may have been lost, and written anew from what the model remembers of it.
        if was_told or 2 * len(shared) <= len(titles):
            self._set_aside(kept)
        if not shared:
            remove(self.receipts)
        return True

    def _set_aside(self, ledger: bytes) -> None:
        """The latest is `LEDGER.earlier.md`, and the one before it `LEDGER.earlier.2.md`."""
        numbers = ["", *(f".{number}" for number in range(2, MOST_EARLIER_COPIES + 1))]
        for pattern, data in (("LEDGER.earlier{}.md", ledger), ("receipts.earlier{}.json", read_file(self.receipts))):
            paths = [os.path.join(self.folder, pattern.format(number)) for number in numbers]
            for index in reversed(range(1, len(paths))):
                if os.path.exists(paths[index - 1]):
                    replace(paths[index - 1], paths[index])
            if data:
                _update(paths[0], data)

    def _keep_link(self, path: str) -> None:
        if os.path.islink(path):
            _update(self.link, os.fsencode(os.readlink(path)))
        else:
            remove(self.link)

    def _keep_receipts(self) -> None:
        """If they are missing, the old ones stay: the ledger may be the next to go."""
        for name, copy in self.proof_files().items():
            path = os.path.join(self.root, name)
            if not os.path.islink(path) and (data := read_file(path)):
                _update(copy, data)


def find_lost(folder: str) -> Spare | None:
    """The copy of the ledger that would apply in this folder, if that ledger is gone."""
    for root in places.up_to_git_root(folder):
        if os.path.exists(os.path.join(root, places.LEDGER)):
            return None
        spare = Spare(root)
        if spare.exists():
            return spare
        if os.path.isdir(os.path.join(root, ".fable")):
            return None
    return None


def read_file(path: str) -> bytes | None:
    """None unless it is a regular file of a sane size."""
    try:
        if os.path.isfile(path) and os.path.getsize(path) <= MOST_BYTES:
            return read_bytes(path)
    except FileNotFoundError:
        pass
    return None


def has_cards(ledger: bytes) -> bool:
    text = _without_comments(ledger)
    return any(box in text for box in _BOXES)


def _titles(ledger: bytes) -> list[bytes]:
    lines = [line for line in _without_comments(ledger).splitlines() if any(box in line for box in _BOXES)]
    return [line.partition(b"]")[2].partition(b" -- ")[0].strip() for line in lines]


def _without_comments(ledger: bytes) -> bytes:
    """The template's examples are in a comment. One that opens in the middle of a line may be a card's code."""
    first, *commented = (b"\n" + ledger).split(b"\n<!--")
    return first + b"".join(part.partition(b"-->")[2] for part in commented)


def _update(path: str, data: bytes) -> None:
    if read_file(path) != data:
        write_atomic(path, data, 0o600, durable=False)
