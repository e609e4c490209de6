"""What the Stop guard found, in words for the model and for the person."""

from fable_runner.ledger.box import DONE
from fable_runner.places import LEDGER
from fable_runner.proof.standing import Round
from fable_runner.system.shell import tool_command
from fable_runner.text import clip, count, size, some

MOST_BYTES = 600
_WAYS_OUT = (
    "Stuck? Mark it `[~] -- deferred: why` or `[?] -- blocked: question`. Told to stop? Add a line `PAUSED: why`."
)


class Findings:
    """True if the turn should be held. What the model was `told` once is not said again."""

    def __init__(self, now: Round, vanished: list[str], changed: list[str], told: list[str]) -> None:
        self.now, self.stale, self.unexplained = now, now.stale(), now.unexplained()
        self.vanished, self.changed = vanished, changed
        self.hidden = [problem for problem in now.ledger.problems if problem.hides_work]
        said = set(told)
        dropped = [f"card {name} vanished" for name in vanished] + [f"acceptance changed on {name}" for name in changed]
        self.dropped = [finding for finding in dropped if finding not in said]
        self.misread = [problem for problem in self.hidden if problem.message not in said]
        self.once = self.dropped or [problem.message for problem in self.misread]

    def __bool__(self) -> bool:
        return bool(self.once or self.now.ledger.open_cards or self.stale or self.unexplained)

    def reason(self) -> str:
        """The most pressing finding alone, with the next step. The names get whatever room is left."""
        head, names, tail = self._most_pressing()
        head = f"fable-mode: {head}"
        if size(head + tail) > MOST_BYTES - 20:  # a very long install path
            tail = tail.removesuffix(_WAYS_OUT)
        return clip(head + some(names, MOST_BYTES - size(head + tail), "; ") + tail, MOST_BYTES)

    def _most_pressing(self) -> tuple[str, list[str], str]:
        tool, open_cards = tool_command(), self.now.ledger.open_cards
        if self.dropped:
            return (
                "in this turn, ",
                self.dropped,
                f".\nRestore that in {LEDGER}, or tell the person why. Then run: {tool} status",
            )
        if self.misread:
            return "", list(map(str, self.misread)), f".\nThen run: {tool} lint"
        if open_cards:
            first = open_cards[0]
            if first.command:
                step = f"Finish card {first.id}, then run: {tool} verify {first.id}"
            else:
                step = f"Finish card {first.id}, tick it with `-- evidence: what you saw`, then run: {tool} status"
            names = [card.label for card in open_cards[:3]]
            return f"{count(len(open_cards), 'open card')} in {LEDGER}: ", names, f".\n{step}\n{_WAYS_OUT}"
        if self.stale:
            names = [card.label for card in self.stale[:20]]
            return "ticked, but no check has passed on the current files: ", names, f".\nRun: {tool} verify"
        needs = [
            f"{c.id} needs `-- {'evidence: what you saw' if c.state == DONE else c.state + ': why'}`"
            for c in self.unexplained
        ]
        return f"in {LEDGER}, card ", needs, f".\nAdd that or reopen the card, then run: {tool} status"

    def summary(self) -> str:
        parts = [(number, standing) for standing, number in self.now.counts().items()] + [
            (len(self.unexplained), "with no evidence or reason"),
            (len(self.vanished), "removed"),
            (len(self.changed), "acceptance changed"),
            (len(self.hidden), "unreadable (see lint)"),
        ]
        return ", ".join(f"{number} {name}" for number, name in parts if number) or "no cards"
