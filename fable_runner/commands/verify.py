"""verify: a card is done when its command passes."""

from argparse import Namespace
from collections import defaultdict
from functools import cached_property

from fable_runner.codex import sandbox
from fable_runner.commands.comparing import compare_cards
from fable_runner.errors import FableError
from fable_runner.history.keeping import note_project_at
from fable_runner.ledger.model import Card, Ledger, Mark, Problem
from fable_runner.ledger.parse import read_ledger
from fable_runner.places import LEDGER, RECEIPTS
from fable_runner.project import require_project
from fable_runner.proof import comparisons, guarded
from fable_runner.proof.check import Launcher, Result, run_check
from fable_runner.proof.current import ProjectFiles
from fable_runner.proof.fingerprint import Lister, list_meanwhile
from fable_runner.proof.keeper import PUT_BACK, Keeper, bring_back_objections
from fable_runner.proof.look import Look
from fable_runner.proof.record import Ending, ensure_writable, record
from fable_runner.proof.standing import Round, assess
from fable_runner.proof.starts import Starts
from fable_runner.proof.store import read_proofs
from fable_runner.proof.sweep import Swept, sweep
from fable_runner.system.process import Exit, Sink, Stopped, Supervisor
from fable_runner.text import plain, some
from fable_runner.views import verify as view
from fable_runner.views.check_output import CheckOutput
from fable_runner.views.console import say
lazy from fable_runner.workspace import caches


def main(args: Namespace) -> int:
    root = require_project(needs_ledger=True)
    look = Lister(root)
    first_look = list_meanwhile(look)
    ledger = read_ledger(root)
    named = _select(assess(ledger, read_proofs(root), ProjectFiles(root)), args.ids)
    ensure_writable(root)
    if bring_back_objections(root):
        say(f"{RECEIPTS} was deleted while it held an objection, and has been put back.")
    keeper = Keeper(root)
    keeper.begin()
    try:
        exit_code = _Verifying(keeper, look, first_look(), args.timeout).run(ledger, named)
    except Stopped:
        raise FableError("interrupted; nothing more was recorded", 1) from None
    note_project_at(root)  # without the hooks, nothing else would see the round before it is overwritten
    return exit_code


class _Verifying:
    def __init__(self, keeper: Keeper, look: Lister, files: Look, timeout: int) -> None:
        self._keeper = keeper
        self._root = keeper.root
        self._look = look
        self._files = files  # as last seen
        self._timeout = timeout
        self._is_quiet = False  # whether a check that passes is shown only by its result

    def run(self, ledger: Ledger, named: list[Card]) -> int:
        before = self._assess(ledger)
        asked = _with_sharers(named, before) if named else _due(before)
        is_fine = self._check(before, asked, also=[] if named else before.checked)
        current = self._read_again()

        # With the last open card closed, the rest of the round is checked too, so that no further call is needed.
        self._is_quiet = bool(named)
        is_the_end = is_fine and not current.open_cards and not (named and current.was_finished)
        rest = _due(current) if is_the_end and named else []
        if rest:
            is_fine = self._check(current, rest, also=current.checked)
            current = self._read_again()
        runs_the_suite = is_the_end and is_fine and current.suite_is_due
        if runs_the_suite:
            is_fine = self._check_the_suite(current)
            current = self._read_again()

        reported = [*asked, *_doubted_among(rest if named else current.cards, current)]
        closed_a_card = is_fine and any(card.mark is not Mark.DONE or before.doubt(card) for card in named)
        say(*view.comparison_lines(reported, current), *view.lint_lines(current))
        say(*view.next_lines(current, not asked and not runs_the_suite, closed_a_card))
        return 0 if is_fine else 1

    def _check_the_suite(self, current: Round) -> bool:
        stale = set(current.stale)
        fresh = [card for card in current.checked if card not in stale]
        return self._settle(current, [], fresh, current.ledger.suite)

    def _check(self, current: Round, asked: list[Card], also: list[Card]) -> bool:
        """Checks that write files make fresh receipts stale, and none of `also` is left so."""
        unfinished = set(current.unfinished)
        if self._object_to_protected_files(current, [card for card in asked if card in unfinished]):
            current = self._assess(current.ledger)
        held_back = {card: lines for card in asked if (lines := view.why_not_checked(self._root, card, current))}
        due = [card for card in asked if card not in held_back]
        is_fine = self._settle(current, due, [card for card in also if card not in asked]) if due else True
        for lines in held_back.values():
            say(*lines)
        return is_fine and not held_back

    def _assess(self, ledger: Ledger) -> Round:
        return assess(ledger, read_proofs(self._root), ProjectFiles(self._root, self._files.fingerprint))

    def _read_again(self) -> Round:
        return self._assess(read_ledger(self._root))

    def _object_to_protected_files(self, current: Round, cards: list[Card]) -> bool:
        return guarded.object_to_changes(self._root, current, Starts(self._root, self._files), cards)

    def _settle(self, current: Round, due: list[Card], also: list[Card], suite: str | None = None) -> bool:
        """Checks and records, and says whether all passed. `also` are checked only if files change meanwhile."""
        checks = {card: card.command for card in [*due, *also] if card.command}
        commands = [*(checks[card] for card in due), *filter(None, [suite])]
        with Supervisor() as supervisor, supervisor.stop_on_signals():
            run = _Checker(supervisor, self._keeper, self._timeout, checks, suite, current, self._is_quiet)
            swept = sweep(commands, run, self._look, self._files, checks.values(), announce=view.say_files_changed)
        self._files = swept.files
        self._compare(current, checks, swept)
        endings = record(self._keeper, current.ledger, checks, swept)
        guarded.note_freed(self._root, self._read_again(), Starts(self._root, self._files))
        self._keeper.remember()
        say(*view.ending_lines(endings, swept.unseen))
        suite_holds = not suite or (swept.trials[suite].result.passed and not swept.unseen)
        return suite_holds and set(endings.values()) <= {Ending.TICKED}

    def _compare(self, current: Round, checks: dict[Card, str], swept: Swept[str]) -> None:
        results = {card: swept.trials[command].result for card, command in checks.items() if command in swept.trials}
        asked = [card for card in results if _is_compared(card, current)]
        passes = {card: results[card] for card in asked if results[card].passed}
        if passes and not swept.unseen:
            comparisons.keep(self._root, compare_cards(self._root, current, passes, self._files))


def _due(current: Round) -> list[Card]:
    misread = [card for card in current.checked if card.faults]
    return list(dict.fromkeys([*current.stale, *misread]))


def _doubted_among(cards: list[Card], current: Round) -> list[Card]:
    keys = {card.key for card in cards}
    return [card for card in current.doubted if card.key in keys]


def _with_sharers(named: list[Card], current: Round) -> list[Card]:
    """Stale cards with the same command would be checked after the last open card, and it need not run twice."""
    if not set(current.open_cards) <= set(named):
        return named
    commands = {card.command for card in named if card in current.unfinished}
    sharing = [card for card in current.stale if card.command in commands]
    return list(dict.fromkeys([*named, *sharing]))


def _is_compared(card: Card, current: Round) -> bool:
    """A finished card keeps the proof that it had, but its doubt may still be answered."""
    if current.doubt(card):
        return True
    return card.must_show_work and not (card.mark is Mark.DONE and current.is_sealed(card))


def _select(current: Round, ids: list[str]) -> list[Card]:
    """A new round may use the id of an earlier round's card, and then the id means the new one."""
    unfinished = set(current.unfinished)
    taken = {card.id for card in unfinished}
    by_id = defaultdict(list)
    for card in current.ledger.cards:
        if card in unfinished or card.id not in taken:
            by_id[card.id].append(card)
    names = (name.rstrip(".") for given in ids for name in given.replace(",", " ").split())
    cards = []
    for name in dict.fromkeys(names):
        if name not in by_id:
            raise FableError(f"{LEDGER} has no card {plain(name)}; its ids are: {some(list(by_id), 200) or 'none'}")
        card, *twins = by_id[name]
        if fault := _fault(card, twins):
            raise FableError(str(Problem(card.line, f"card {card.id} {fault}")))
        cards.append(card)
    return cards


def _fault(card: Card, twins: list[Card]) -> str | None:
    if twins:
        return f"shares its id with line {twins[0].line}; give each card its own"
    if card.faults:
        return card.faults[0]
    if not card.command:
        return 'has no command; add "-- acceptance: `command`", or tick it with "-- evidence: ..."'
    return None


class _Checker:
    """Runs a command with our own rights, and shows it as it goes."""

    def __init__(
        self,
        supervisor: Supervisor,
        keeper: Keeper,
        timeout: int,
        checks: dict[Card, str],
        suite: str | None,
        current: Round,
        quiet: bool,
    ) -> None:
        self.current = current
        self.quiet = quiet
        self.output = CheckOutput(quiet)
        self.supervisor = supervisor
        self.keeper = keeper
        self.launcher = Launcher(self._launch, timeout, sandboxed=sandbox.is_inside())
        self.commands = [*checks.values(), *filter(None, [suite])]
        self.cards_by_command = defaultdict(list)
        for card, command in checks.items():
            self.cards_by_command[command].append(card)

    def __call__(self, command: str) -> Result:
        self.output = CheckOutput(self.quiet)
        if not self.quiet:
            say(f"$ {command}")
        try:
            result = run_check(command, self.keeper.root, self.launcher)
        finally:
            if self.keeper.mend():
                say(PUT_BACK)
        if self.quiet and not result.passed:
            say(f"$ {command}")
            self.output.finish()
        say(*view.result_lines(self.cards_by_command[command], result, self.current))
        return result

    @cached_property
    def _variables(self) -> dict[str, str]:
        if not self.launcher.sandboxed:
            return {}
        return dict(caches.for_verify(self.keeper.root, self.commands).variables)

    def _launch(self, argv: list[str], folder: str, sink: Sink) -> Exit:
        def both(chunk: bytes) -> None:
            sink(chunk)
            self.output(chunk)

        exit = self.supervisor.run(argv, folder, self.launcher.timeout, both, env=self._variables)
        if not self.quiet:
            self.output.finish()
        return exit
