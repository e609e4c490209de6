"""What a turn is told about the round: how to yield, the questions that wait, and cards on another branch."""

from fable_runner.guards import messages
from fable_runner.guards.event import Event, Reply, tell_model, tell_person, together
from fable_runner.proof.standing import Round
from fable_runner.system.memory import Memory, session_file


def at_prompt(event: Event, root: str, current: Round) -> Reply:
    if current.ledger.paused:
        return None
    lines = [messages.HOW_TO_WAIT] if current.open_cards else []
    if current.blocked:
        lines.append(messages.questions(current))
    if elsewhere := _news_of_other_branches(root, session_file(event.session_id, "branches"), current):
        lines.append(f"Leave the cards of other branches as they are: {elsewhere}.")
    for_the_model = tell_model("UserPromptSubmit", "fable-mode: " + "\n".join(lines)) if lines else None
    return together(for_the_model, show_other_branches(event, root, current))


def show_other_branches(event: Event, root: str, current: Round) -> Reply:
    """Stop can tell the person alone, so what they have been shown is kept apart from what the model has heard."""
    if current.ledger.paused:
        return None
    elsewhere = _news_of_other_branches(root, session_file(event.session_id, "branches-shown"), current)
    return tell_person(elsewhere) if elsewhere else None


def _news_of_other_branches(root: str, reader: str, current: Round) -> str | None:
    """A reader hears it once, and again only after being back on that branch."""
    memory = Memory(root)
    branches = dict.fromkeys(current.elsewhere.values())
    told = memory.load(reader)
    if branches != told:
        memory.save(reader, branches)
    return messages.where_cards_wait(current) if branches.keys() - told.keys() else None
