"""The project's files as the guards see them: open cards are held even where no fingerprint can be had."""

from collections.abc import Callable

from fable_runner.errors import FableError
from fable_runner.guards.facts import UNKNOWN_FILES
from fable_runner.ledger.model import Ledger
from fable_runner.proof.standing import Files
from fable_runner.proof.store import Objection


class GuardedFiles:
    """After one failure it does not look again, since each look could take until its deadline.

    With a card open the round is unproved whatever the files hold, so a failure proves nothing and stops nothing.
    With none open, the answer depends on the files, and the failure is raised.
    """

    def __init__(self, files: Files, ledger: Ledger) -> None:
        self.branches = files.branches
        self._files = files
        self._has_open_card = bool(ledger.open_cards)
        self._failure: FableError | None = None

    @property
    def fingerprint(self) -> str:
        return self._ask(lambda: self._files.fingerprint, UNKNOWN_FILES)

    def differing(self, objection: Objection) -> list[str]:
        return self._ask(lambda: self._files.differing(objection), [])

    def _ask[T](self, question: Callable[[], T], fallback: T) -> T:
        if self._failure is None:
            try:
                return question()
            except (FableError, OSError) as error:
                self._failure = FableError(str(error))
        if self._has_open_card:
            return fallback
        raise self._failure
