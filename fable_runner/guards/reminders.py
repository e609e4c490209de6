"""What a prompt is told about the round: how to yield, the questions that wait, and cards on another branch."""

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
    elsewhere = news_of_other_branches(event, root, current)
    if elsewhere:
        lines.append(f"Leave the cards of other branches as they are: {elsewhere}.")
    if not lines:
        return None
    for_the_model = tell_model("UserPromptSubmit", "fable-mode: " + "\n".join(lines))
    return together(for_the_model, tell_person(elsewhere) if elsewhere else None)


def news_of_other_branches(event: Event, root: str, current: Round) -> str | None:
    """A session hears it once, and again only if it has been back on that branch."""
    memory = Memory(root)
    name = session_file(event.session_id, "branches")
    branches = dict.fromkeys(current.elsewhere.values())
    told = memory.load(name)
    if branches != told:
        memory.save(name, branches)
    return messages.where_cards_wait(current) if branches.keys() - told.keys() else None
