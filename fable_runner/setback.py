"""Why a card cannot go on as it is."""

from typing import NamedTuple

from fable_runner.text import plain_lines


class Setback(NamedTuple):
    cause: str
    detail: str = ""  # may hold a model's text or a command's output, so it is shown but never saved
    repairable: bool = False  # its model may be able to mend it
    halts: bool = False  # no card could go on, so it is not this one's fault
    hint: str = ""  # for the person, not the model
    resets_at: float | None = None  # when the limit that halts it ends

    @property
    def summary(self) -> str:
        return f"{self.cause}; {self.hint}" if self.hint else self.cause

    def prefixed(self, circumstance: str) -> Setback:
        return self._replace(cause=circumstance + self.cause)

    def quoted_detail(self) -> list[str]:
        return [f"    | {line}" for line in plain_lines(self.detail).splitlines()]
