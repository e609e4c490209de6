"""All that a model needs to run a round. Reading it from a file would cost a request."""

import os

from fable_runner import places
from fable_runner.ledger.lint import MOST_CARDS_WITHOUT_A_SPEC
from fable_runner.proof.scope import holds_home
from fable_runner.system.shell import check_shell, tool_command
from fable_runner.text import size

MOST_BYTES = 1500
_RULES = """\
fable-mode: only if the person is asking for fable mode, work like this.
1. Before the first edit, write {ledger}. It needs no init or lint.
Overwrite a finished round (its record is kept); add to an open one. One card for each piece of work:
SUITE: `the project's test command`
- [ ] 1. Title -- acceptance: `{shell} command that fails until this card is done`
Add `-- waiver: why` now if no test can fail without the card (a refactor), or it must change earlier tests.
If no command can check it, give acceptance in words, and tick it with `-- evidence: what you saw`.
2. Do a card with its test, then, as its test run: {tool} verify ID
Only that may tick a card with a command. The last card's verify also re-checks the others and SUITE.
3. Never drop a card, weaken a check or bend a test. The honest exits:
- [~] 2. Title -- deferred: why
- [?] 3. Title -- blocked: question
Not asked to finish? End with `WAITING: "the person's words"`.
Only above {most} cards, keep {spec} and {progress}. Claim only what a tool showed.
The rest, if needed: {skill}"""


def rules(root: str | None, folder: str) -> str:
    """`folder` is the session's."""
    skill = os.path.join(places.bundle(), "SKILL.md")
    tool = tool_command()
    wordings = (
        (tool, skill),
        (tool, "SKILL.md, beside that scripts folder"),
        ("python3 <the skill's folder>/scripts/fable.py", "the fable-mode skill's SKILL.md"),
    )
    for tool, skill in wordings:  # a very long install path leaves no room to give it twice
        text = _RULES.format(
            ledger=_ledger_path(root, folder),
            shell=check_shell(),
            tool=tool,
            most=MOST_CARDS_WITHOUT_A_SPEC,
            spec=places.SPEC,
            progress=places.PROGRESS,
            skill=skill,
        )
        if size(text) <= MOST_BYTES:
            break
    return text


def _ledger_path(root: str | None, folder: str) -> str:
    """The sandbox lets a session write only in its own folder, so that is where a new ledger goes."""
    if root == folder:
        return places.LEDGER
    if root:
        above = os.path.relpath(root, folder).replace(os.sep, "/")
        return f"{above}/{places.LEDGER}, with escalation if the sandbox refuses"
    if holds_home(folder):  # a ledger here would apply to every project below
        return f"{places.LEDGER} in the project's own folder, never in this one"
    if places.find_git_root(folder) not in (None, folder):
        return f"{places.LEDGER} in this session's folder, not at the Git root"
    return places.LEDGER
