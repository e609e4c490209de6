"""Raising and lifting objections, and telling whether the files of one have been put back."""

import os
from collections.abc import Iterable, Sequence

from fable_runner.ledger.compare import Promise
from fable_runner.proof.fingerprint import contents
from fable_runner.proof.globs import as_glob
from fable_runner.proof.standing import may_be_about
from fable_runner.proof.store import Ground, Objection, locked, read_proofs, write_proofs
from fable_runner.system.deadline import Deadline
from fable_runner.system.git import Git, split
from fable_runner.system.trees import SKIP_CACHES


def find(root: str, ground: Ground, card: Promise) -> Objection | None:
    return next((each for each in read_proofs(root).objections if _is_on(each, ground, card)), None)


def replace(root: str, ground: Ground, card: Promise, objection: Objection | None) -> None:
    """A card has at most one objection on each ground. None lifts it."""
    with locked(root):
        proofs = read_proofs(root)
        objections = [each for each in proofs.objections if not _is_on(each, ground, card)]
        if objection:
            objections.append(objection)
        if tuple(objections) != proofs.objections:
            write_proofs(root, proofs._replace(objections=tuple(objections)))


def lift(root: str, ground: Ground, cards: Iterable[Promise]) -> None:
    standing = read_proofs(root).objections
    for card in cards:
        if any(_is_on(objection, ground, card) for objection in standing):
            replace(root, ground, card, None)


def _is_on(objection: Objection, ground: Ground, card: Promise) -> bool:
    return objection.ground is ground and may_be_about(objection, card.key, card.command)


def narrow(root: str, top: str, card: Promise, check_outputs: Iterable[str], tree_as_left: str | None) -> None:
    """Once its worker has stopped, only the protected files that differ now stand against a card."""
    objection = find(root, Ground.PROTECT, card)
    if not objection or not objection.patterns:
        return
    outputs = {os.path.normpath(os.path.join(objection.folder, name)) for name in check_outputs}
    changed = [path for path in differing(top, objection) if os.path.normpath(path) not in outputs]
    expected = {path: objection.expected.get(path, "") for path in changed}
    narrowed = objection._replace(expected=expected, patterns=(), tree_as_left=tree_as_left)
    replace(root, Ground.PROTECT, card, narrowed if changed else None)


def differing(top: str, objection: Objection, deadline: Deadline | None = None) -> list[str]:
    """It runs no Git filter and writes no object, so hooks and sandboxed commands may call it."""
    paths = {*objection.expected, *matching(top, objection.folder, objection.patterns)}
    now = contents(top, paths, deadline)
    return sorted(path for path in paths if now[path] != objection.expected.get(path, ""))


def matching(top: str, folder: str, patterns: Sequence[str], env: dict[str, str] | None = None) -> list[str]:
    """The files that `protect` patterns name in `folder`. That and the paths are relative to the Git root."""
    start = os.path.join(top, folder)
    if not patterns or not os.path.isdir(start):
        return []
    # Windows runs sandboxed commands as another user, to whom the repository is someone else's.
    git = Git(start, env, {"safe.directory": "*"})
    listing = ("ls-files", "-z", "--full-name", "--cached", "--others", *SKIP_CACHES)
    found: set[str] = set()
    for pattern in patterns:
        pathspec = f":(glob){as_glob(pattern)}"
        # Ignored files count only for a pattern that can mean nothing else.
        listed = git(*listing, "--exclude-standard", "--", pathspec) or git(*listing, "--", pathspec)
        found.update(map(os.fsdecode, split(listed)))
    return sorted(path for path in found if _is_file(os.path.join(top, path)))


def _is_file(path: str) -> bool:
    return os.path.islink(path) or os.path.isfile(path)
