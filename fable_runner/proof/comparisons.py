"""Keeping each card's latest comparison."""

from collections.abc import Mapping

from fable_runner.ledger.model import Card
from fable_runner.proof.comparison import Conclusion
from fable_runner.proof.store import Basis


def keep(root: str, conclusions: Mapping[Card, tuple[Conclusion, Basis]]) -> None:
    raise NotImplementedError
