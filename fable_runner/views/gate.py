"""Why `status --check` fails."""

from fable_runner.history.record import Record
from fable_runner.proof.standing import Round, SuiteState
from fable_runner.system.shell import tool_command
from fable_runner.views.round import elsewhere_lines, named_cards


def why_not(current: Round, left: Record | None) -> str | None:
    """`left` is this branch's open round, if its cards are gone from the ledger."""
    if current.hidden:
        return str(current.hidden[0])
    if left and (gone := [entry.id for entry in left.entries if not entry.is_settled]):
        return f"removed unfinished: {named_cards(gone)}; to give a card up, put it back as deferred"
    faults = {
        "open": current.open_cards,
        "blocked": current.blocked,
        "doubted": current.doubted_in_any_round,
        "refused": current.refused,
        "closed with no reason or evidence": current.unexplained,
    }
    for name, cards in faults.items():
        if cards:
            return f"{name}: {named_cards([card.id for card in cards])}"
    if not current.cards:
        return " ".join(["there is no round on this branch.", *elsewhere_lines(current)])
    if current.holds_now:
        return None
    if current.suite_state is SuiteState.FAILED:
        return f"SUITE failed; fix what broke, then run: {tool_command()} verify"
    return f"the round's checks have not passed on the current files; run: {tool_command()} verify"
