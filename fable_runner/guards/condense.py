"""Keeps a log short: fewer facts that give the same `Turn`."""

from fable_runner.guards.facts import (
    Began,
    Changed,
    Charged,
    Ended,
    Fact,
    Found,
    FoundClosed,
    Modes,
    Outline,
    Patched,
    Promised,
    Prompted,
    Ran,
    SawLedger,
    Spawned,
)
from fable_runner.guards.turn import Turn

MOST_AGENTS = 32  # whose failures are remembered


def condense(turn: Turn) -> list[Fact]:
    kept = _of_the_session(turn)
    for kind in (Began, Prompted, Modes, Found, FoundClosed, Patched, Promised):
        if fact := turn.last(kind):
            kept.append(fact)
    if turn.ran_a_writing_command:
        kept.append(Ran("", failed=None, may_write=True, at=turn.wrote_at))
    kept += _merged(turn)
    kept += _outlines(turn)
    # The next version is compared with the latest, so that one stays even when it is parsed.
    kept += turn.unparsed or turn.all(SawLedger)[-1:]
    kept += turn.all(Spawned)
    kept += turn.holds
    if turn.has_ended:
        kept.append(Ended())
    return kept


def _of_the_session(turn: Turn) -> list[Fact]:
    failures = list(turn.failures.items())[-MOST_AGENTS:]
    kept: list[Fact] = [Ran(agent, failed=True, may_write=False, times=times) for agent, times in failures]
    if turn.session_changed_at:
        kept.append(Changed(turn.session_changed_at))
    return kept


def _merged(turn: Turn) -> list[Charged]:
    """One for each unparsed version, and one for all others. The last patch stays apart, since it may be refunded."""
    charges = turn.charges
    undecided = {seen.version for seen in turn.unparsed}
    groups: dict[int | None, Charged] = {}
    for charge in charges[:-1]:
        group = charge.version if charge.version in undecided else None
        if earlier := groups.get(group):
            files = charge.files | earlier.files
            charge = Charged(charge.version, files, earlier.lines + charge.lines, charge.transcript)
        groups[group] = charge
    return [*groups.values(), *charges[-1:]]


def _outlines(turn: Turn) -> list[Outline]:
    """The latest, and one to show that a card was open."""
    outlines = turn.all(Outline)
    first_open = [outline for outline in outlines[:-1] if outline.has_open_card][:1]
    return first_open + outlines[-1:]
