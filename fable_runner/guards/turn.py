"""What a session's facts say about its current turn. Nothing here is stored: it is all derived."""

from fable_runner.guards.facts import (
    Began,
    Changed,
    Charged,
    Ended,
    Fact,
    Found,
    Held,
    Modes,
    Outline,
    Patched,
    Prompted,
    Ran,
    Refunded,
    SawLedger,
    Snapshot,
    Spawned,
)

_PATCH_SECONDS = 1  # a patch is logged before it is applied


class Turn:
    def __init__(self, session_facts: list[Fact]) -> None:
        self.session_facts = session_facts
        starts = [index for index, fact in enumerate(session_facts) if type(fact) is Began]
        self.facts = session_facts[max(starts, default=0) :]

    def all[F: Fact](self, kind: type[F]) -> list[F]:
        return [fact for fact in self.facts if isinstance(fact, kind)]

    def last[F: Fact](self, kind: type[F]) -> F | None:
        return next((fact for fact in reversed(self.facts) if isinstance(fact, kind)), None)

    @property
    def began(self) -> Began:
        return self.last(Began) or Began("", 0.0, prompted=False)

    @property
    def modes(self) -> Modes:
        return self.last(Modes) or Modes(plan=False, read_only=False)

    @property
    def is_question(self) -> bool:
        prompt = self.last(Prompted)
        return prompt is not None and prompt.question

    @property
    def found(self) -> Found | None:
        return self.last(Found)

    @property
    def baseline(self) -> Snapshot | None:
        found = self.found
        if found is None or found.files is None:
            return None
        return found.ledger, found.files

    @property
    def ran_a_writing_command(self) -> bool:
        return any(command.may_write for command in self.all(Ran))

    @property
    def patched_at(self) -> float:
        return max((patch.at for patch in self.all(Patched)), default=0.0)

    @property
    def wrote_at(self) -> float:
        """When it was last known to be writing, or 0."""
        patches = [patch.at + _PATCH_SECONDS for patch in self.all(Patched)]
        commands = [command.at for command in self.all(Ran) if command.may_write]
        return max(patches + commands, default=0.0)

    @property
    def charges(self) -> list[Charged]:
        """The patches that count against the allowance, and those that may, since their ledger is not parsed yet."""
        free = {outline.version for outline in self.all(Outline) if not outline.is_gated}
        charges = []
        for fact in self.facts:
            if isinstance(fact, Charged) and fact.version not in free:
                charges.append(fact)
            elif isinstance(fact, Refunded) and charges and charges[-1].version == fact.version:
                charges.pop()
        return charges

    @property
    def spawns(self) -> int:
        return len(self.all(Spawned))

    @property
    def version(self) -> int:
        """Counts the versions of the ledger that the turn has seen."""
        seen = self.last(SawLedger)
        return seen.version if seen else 0

    @property
    def unparsed(self) -> list[SawLedger]:
        outline = self.last(Outline)
        parsed = outline.version if outline else 0
        return [seen for seen in self.all(SawLedger) if seen.version > parsed]

    @property
    def outline(self) -> Outline | None:
        """Of the latest version, if that has been parsed."""
        return None if self.unparsed else self.last(Outline)

    @property
    def saw_open_card(self) -> bool:
        return any(outline.has_open_card for outline in self.all(Outline))

    @property
    def holds(self) -> list[Held]:
        return self.all(Held)

    @property
    def told(self) -> set[str]:
        return {finding for hold in self.holds for finding in hold.told}

    @property
    def has_ended(self) -> bool:
        stops = [fact for fact in self.facts if isinstance(fact, Held | Ended)]
        return bool(stops) and isinstance(stops[-1], Ended)

    @property
    def session_changed_at(self) -> float:
        return max((fact.at for fact in self.session_facts if isinstance(fact, Changed)), default=0.0)

    @property
    def failures(self) -> dict[str, int]:
        """Each agent's failing commands in a row, over all turns. The agent that failed last comes last."""
        failures: dict[str, int] = {}
        for fact in self.session_facts:
            if isinstance(fact, Ran) and fact.failed is not None:
                earlier = failures.pop(fact.agent, 0)
                if fact.failed:
                    failures[fact.agent] = earlier + fact.times
        return failures
