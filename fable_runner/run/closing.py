"""The end of a run: checks finished cards against the final files, and ticks them with receipts."""

from dataclasses import replace

from fable_runner.ledger.box import BLOCKED, DEFERRED, DONE
from fable_runner.ledger.model import Card
from fable_runner.ledger.parse import read_ledger
from fable_runner.proof.check import run_check
from fable_runner.proof.prove import Identity, Verification, identity, mark_cards
from fable_runner.proof.standing import VERIFIED, Round
from fable_runner.run.context import Context, Failure, Job
from fable_runner.run.state import COMPLETED
from fable_runner.text import some


def close_cards(context: Context) -> None:
    root, run = context.repository.root, context.recorder.run
    finished = [Job(context, task) for task in context.plan.tasks if run.tasks[task.id].status == COMPLETED]
    jobs: dict[Identity, Job] = {
        (j.task.card_key, j.task.card_command): j for j in finished if j.task.card_key is not None
    }
    earlier = {(key, command) for key, command in context.plan.ticked}  # never a command that a worker added
    if not jobs and not (earlier and finished):
        return
    context.display.tell("Checking the finished cards against the final files")
    failures: dict[Identity, Failure] = {}

    def check(cards: list[Card]) -> int:
        job = Job(context, replace(jobs.get(identity(cards[0]), finished[0]).task, workspace=context.repository.within))
        code, failure = run_check(job, cards[0].command)
        failures.update({identity(card): failure for card in cards if failure})
        return code

    now = Round(root, read_ledger(root))
    for card in now.ledger.cards:
        if card.state in (DEFERRED, BLOCKED) and (job := jobs.pop(identity(card), None)):
            job.note(f"its card was marked {card.state} during the run, and is left so")
    cards = [card for card in now.ledger.cards if identity(card) in jobs]
    by_argv = [card for card in cards if not card.command and card.state != DONE]
    for card in by_argv:
        if failure := run_check(jobs[identity(card)], None)[1]:
            failures[identity(card)] = failure
    verification = Verification(root, check)
    failed_before = [card for card in now.ledger.open_cards if identity(card) in earlier and not now.has_passed(card)]
    verification.run([card for card in cards if card.command and now.standing(card) != VERIFIED] + failed_before)
    verification.run_stale(now.ledger, lambda card: identity(card) in earlier or identity(card) in jobs)
    verification.recheck()
    gone = {*verification.record(), *jobs.keys() - map(identity, cards)}
    if passed := set(map(identity, by_argv)) - failures.keys():
        mark_cards(root, lambda card: identity(card) in passed, passed=True)

    for name, job in jobs.items():
        if name in gone:
            job.fail(Failure("its card was removed, or its acceptance changed, during the run; restore it"))
        elif failure := failures.get(name):
            job.fail(Failure(f"{_suspected(context, job)}: on the final files, {failure.cause}", failure.detail))
    if reopened := {key: failure for (key, command), failure in failures.items() if (key, command) not in jobs}:
        for key, failure in reopened.items():
            context.display.tell(f"{key}: reopened: {failure.cause}{failure.quoted()}")
        causes = some([f"{key} ({failure.cause})" for key, failure in reopened.items()], 400)
        context.recorder.record(None, error=f"reopened card {causes}, ticked before this run")
    Round(root, read_ledger(root)).update_seal()


def _suspected(context: Context, job: Job) -> str:
    if job.worktree != context.repository.top:
        return "its work is in another worktree, not in the ledger's"
    if context.plan.setup:
        return "broken by a later change, or the project lacks what --setup provides"
    return "broken by a later change"
